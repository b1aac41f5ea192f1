/*
 * A folder of any tool. The first byte chooses the names of its files, and their contents follow,
 * parted by '|'. Files for which the input is too short are absent.
 */
#include "support.h"

#include <stdio.h>
#include <string.h>

static const char *const folders[][7] = {
    {"barcodes.tsv", "features.tsv", "matrix.mtx", "UniqueAndMult-EM.mtx"},
    {"a.barcodes.txt", "a.genes.txt", "a.mature.mtx", "a.genes.names.txt", "a.nascent.mtx",
     "a.ambiguous.mtx", "a.barcodes.prefix.txt"},
    {"quants_mat_rows.txt", "quants_mat_cols.txt", "quants_mat.mtx", "gene_id_to_name.tsv"},
    {"cell_metadata.csv", "all_genes.csv", "count_matrix.mtx"}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    const char *const *names = folders[*data % CA_COUNT(folders)];
    const uint8_t *limit = data + size;
    int count = 0;
    for (; count < CA_COUNT(*folders) && names[count] && data < limit; count++) {
        const uint8_t *start = data + 1, *end = memchr(start, '|', limit - start);
        data = end ? end : limit;
        fuzz_write(names[count], start, data - start);
    }
    ca_dataset dataset;
    if (fuzz_open(&(ca_dataset_settings){.arguments = {(const char *[]){"."}, 1}}, &dataset))
        fuzz_read_matrix(dataset.files);
    while (count--)
        remove(names[count]);
    return 0;
}
