/* Each input is read as a table for --obs, as a gene map and as a manifest. */
#include "expression/genes.h"
#include "support.h"

static const char *const inputs[] = {"a.csv", "b.csv", NULL};

static void read_as_obs(bool of_both) {
    ca_run *run = fuzz_run(inputs + !of_both);
    const ca_input_settings settings = {.obs = "table"};
    ca_dataset dataset;
    fuzz_check(ca_dataset_open(run, &settings, "label", &dataset), run->context->error);
}

static void read_as_gene_map(void) {
    ca_run *run = fuzz_run(inputs);
    ca_dataset dataset;
    ca_names genes, aliases;
    ca_gene_map maps[2];
    if (fuzz_check(ca_dataset_open(run, &(ca_input_settings){.gene_map = "table"}, NULL, &dataset),
                   run->context->error))
        fuzz_check(ca_genes_join(run, &dataset, &genes, &aliases, maps), run->context->error);
}

/* The files that it names are not opened, as they could be anywhere. */
static void read_as_manifest(void) {
    const ca_run *run = fuzz_run((const char *[]){"table", NULL});
    ca_study_list list;
    fuzz_check(ca_study_list_read(run->arena, run->inputs, run->context->progress, &list),
               run->context->error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_write_studies();
    fuzz_write("table", data, size);
    read_as_obs(size % 2);
    read_as_gene_map();
    read_as_manifest();
    return 0;
}
