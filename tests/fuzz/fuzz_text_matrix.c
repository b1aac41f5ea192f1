/* CSV and TSV matrices in both orientations, and the telling of formats. */
#include "support.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* HDF5's own parser is not under test. */
    if (memmem(data, size, "\211HDF", 4))
        return 0;
    fuzz_write("matrix.csv", data, size);

    ca_study_input input = {"matrix.csv", .cells_in = (ca_cells_in)(size % 3)};
    const ca_dataset_settings settings = {.added = {&input, 1}};
    ca_dataset dataset;
    if (fuzz_open(&settings, &dataset))
        fuzz_read_matrix(dataset.files);
    return 0;
}
