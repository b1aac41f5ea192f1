/* The cells that genes, components and models are fitted on, where the studies have very many. */
#include "expression/read_steps.h"

#include "base/random.h"

enum { FEWEST_OF_STRATUM = 20, FEWEST_OF_TYPE = 48, MOST_STRATA = 1 << 22 };

/* A reference with more labels is sampled by label alone. */
enum { MANY_LABELS = 256 };

/* A table of labels by batches. The missing label and batch come first. */
typedef struct {
    const ca_dataset *dataset;
    int64_t labels, batches;
    double *values;
} strata;

static double *stratum_of(const strata *table, int64_t cell) {
    const int64_t batch = table->batches > 1 ? table->dataset->batch_of[cell] + 1 : 0;
    return &table->values[(table->dataset->label_of[cell] + 1) * table->batches + batch];
}

static double sum_of(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += values[at];
    return sum;
}

/* Turns some labels' numbers of cells into chances of being drawn. */
static void find_chances(double *values, int64_t labels, int64_t batches, double wanted,
                         double fewest) {
    const double cells = sum_of(values, labels * batches);
    double filled = 0;
    for (int64_t at = 0; at < labels * batches; at++)
        filled += values[at] > 0;
    const double of_stratum = fmax(fewest, wanted / 4 / fmax(1, filled));
    for (double *row = values; row < values + labels * batches; row += batches) {
        const double for_label = wanted / 2 / (double)labels / fmax(1, sum_of(row, batches));
        for (double *value = row; value < row + batches; value++)
            if (*value > 0)
                *value = fmax(fmax(wanted / cells, for_label), of_stratum / *value);
    }
}

/* Unmarks the cells that are not drawn. */
static ca_status draw(ca_error *error, const ca_dataset *dataset, uint64_t key,
                      const ca_expression_settings *settings, bool *is_sampled) {
    CA_ARENA(scratch, error);
    const int64_t cells = dataset->cells.total, wanted = settings->fit_cells;
    const bool by_label = settings->is_reference && dataset->labels.count > MANY_LABELS;
    int64_t included = 0;
    for (int64_t cell = 0; cell < cells; cell++)
        included += is_sampled[cell];
    if (!wanted || included <= wanted)
        return CA_OK;
    strata table = {dataset, dataset->labels.count + 1, .batches = dataset->batches.count + 1};
    table.batches = by_label || table.labels * table.batches > MOST_STRATA ? 1 : table.batches;
    CA_NEW(&scratch, table.values, table.labels * table.batches);
    for (int64_t cell = 0; cell < cells; cell++)
        *stratum_of(&table, cell) += is_sampled[cell];
    find_chances(table.values, 1, table.batches, (double)wanted, FEWEST_OF_STRATUM);
    find_chances(table.values + table.batches, table.labels - 1, table.batches, (double)wanted,
                 by_label ? FEWEST_OF_TYPE : FEWEST_OF_STRATUM);
    for (int64_t cell = 0, drawn = 0; cell < cells; cell++)
        if (is_sampled[cell])
            is_sampled[cell] =
                ca_random_uniform(key, (uint64_t)drawn++) < *stratum_of(&table, cell);
    return CA_OK;
}

ca_status ca_fit_sample(ca_arena *arena, const ca_dataset *dataset, int64_t seed,
                        const ca_expression_settings *settings, const ca_assays *assays,
                        bool **is_sampled) {
    CA_ARENA(scratch, arena->error);
    const int64_t cells = dataset->cells.total;
    const uint64_t key = ca_random_key(seed, "cells to fit");
    bool *is_narrow;
    CA_NEW_UNSET(arena, *is_sampled, cells);
    CA_NEW_UNSET(&scratch, is_narrow, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        const bool is_included = !ca_is_excluded(dataset, cell);
        is_narrow[cell] = is_included && assays && !assays->core.has_assay[assays->assay_of[cell]];
        (*is_sampled)[cell] = is_included && !is_narrow[cell];
    }
    CA_TRY(draw(arena->error, dataset, key, settings, *is_sampled));
    CA_TRY(draw(arena->error, dataset, key, settings, is_narrow));
    for (int64_t cell = 0; cell < cells; cell++)
        (*is_sampled)[cell] |= is_narrow[cell];
    return CA_OK;
}
