/* Each input is read as a table for --obs, as a gene map and as a manifest. */
#include "expression/genes.h"
#include "support.h"

static const char *inputs[] = {"a.csv", "b.csv"};

static void read_as_obs(bool of_both) {
    const ca_dataset_settings settings = {
        {inputs + !of_both, 1 + of_both}, .obs = "table", .label_key = "label"};
    fuzz_open(&settings, &(ca_dataset){0});
}

static void read_as_gene_map(void) {
    ca_arena *arena;
    const ca_context *context = fuzz_context(&arena);
    const ca_dataset_settings settings = {{inputs, 2}, .gene_map = "table"};
    ca_dataset dataset;
    ca_names genes, aliases;
    ca_gene_map maps[2];
    if (fuzz_check(ca_dataset_open(context, arena, &settings, &dataset), context->error))
        fuzz_check(ca_genes_join(context, arena, &dataset, &genes, &aliases, maps), context->error);
}

/* The files that it names are not opened, as they could be anywhere. */
static void read_as_manifest(void) {
    ca_arena *arena;
    const ca_context *context = fuzz_context(&arena);
    ca_study_list list;
    fuzz_check(ca_study_list_read(arena, (ca_names){(const char *[]){"table"}, 1},
                                  context->progress, &list),
               context->error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_write_studies();
    fuzz_write("table", data, size);
    read_as_obs(size % 2);
    read_as_gene_map();
    read_as_manifest();
    return 0;
}
