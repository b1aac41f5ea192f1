/* Trains on cells in memory and labels others, without a file. It also runs under MPI. */
#include <cellarbor.h>

#include <stdio.h>

enum { TYPES = 3, GENES = 300, CELLS = 600 };

/* A matrix of counts in CSR, as a caller would have one already. */
typedef struct {
    int64_t offsets[CELLS + 1];
    int32_t indices[CELLS * GENES], types[CELLS];
    float values[CELLS * GENES];
} counts;

/* Each type has more counts in its own 30 genes. */
static void simulate(uint64_t random, counts *made) {
    int64_t entries = 0;
    for (int32_t cell = 0; cell < CELLS; made->offsets[++cell] = entries) {
        made->types[cell] = cell % TYPES;
        for (int32_t gene = 0; gene < GENES; gene++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            made->indices[entries] = gene;
            made->values[entries] = (float)((random >> 33) % (gene / 30 == cell % TYPES ? 20 : 4));
            entries += made->values[entries] > 0;
        }
    }
}

static void show_stage(void *state, const char *stage, const char *note, double share) {
    if (!note && share == 0)
        (void)fprintf(state, "%s\n", stage);
}

int main(void) {
    static counts known, unknown;
    static char names[GENES][8];
    const char *genes[GENES], *types[TYPES] = {"B cell", "T cell", "monocyte"};
    for (int gene = 0; gene < GENES; gene++) {
        (void)snprintf(names[gene], sizeof names[gene], "G%d", gene);
        genes[gene] = names[gene];
    }
    simulate(1, &known);
    simulate(2, &unknown);

    const cellarbor_column column = {"cell_type", types, known.types, TYPES};
    const cellarbor_study reference = {.name = "reference",
                                       .cells = CELLS,
                                       .genes = GENES,
                                       .gene_names = genes,
                                       .offsets = known.offsets,
                                       .indices = known.indices,
                                       .values = known.values,
                                       .columns = &column,
                                       .column_count = 1};
    const cellarbor_study query = {.name = "query",
                                   .cells = CELLS,
                                   .genes = GENES,
                                   .gene_names = genes,
                                   .offsets = unknown.offsets,
                                   .indices = unknown.indices,
                                   .values = unknown.values};

    cellarbor_context context = {.progress = show_stage, .state = stderr};
    cellarbor_model *model = NULL;
    cellarbor_labels *labels = NULL;
    const char *const options[] = {"label-key", "cell_type", NULL};
    cellarbor_status status =
        cellarbor_train(&context, &(cellarbor_dataset){&reference, 1}, NULL, options, &model);
    if (status == CELLARBOR_OK)
        status =
            cellarbor_annotate(&context, &(cellarbor_dataset){&query, 1}, model, NULL, &labels);

    if (status != CELLARBOR_OK)
        (void)fprintf(stderr, "%s\n", context.message);
    for (int cell = 0; labels && cellarbor_rank() == 0 && cell < 6; cell++)
        (void)printf("%s\t%s\t%.2f\n", types[unknown.types[cell]],
                     model->nodes.names[labels->best_nodes[cell]], labels->confidence[cell]);
    cellarbor_labels_free(labels);
    cellarbor_model_free(model);
    cellarbor_stop();
    return (int)status;
}
