#include "classify/known_types.h"

#include "base/order.h"

static ca_status find_quartiles(ca_arena *arena, ca_known_types *known) {
    CA_ARENA(scratch, arena->error);
    const int64_t types = known->levels.rows, genes = known->levels.genes;
    const int64_t below = (types - 2) / 4 + 1;
    double *values;
    int64_t *order;
    CA_NEW_UNSET(&scratch, values, types);
    CA_NEW_UNSET(&scratch, order, types);
    CA_NEW(arena, known->quartiles, genes);
    for (int64_t gene = 0; gene < genes; gene++) {
        int64_t zeros = 0;
        for (int64_t type = 0; type < types; type++)
            zeros += (values[type] = known->levels.mid[type * genes + gene]) == 0;
        if (zeros >= below)
            continue;
        ca_order_least(values, types, below, order);
        known->quartiles[gene] = (float)values[order[below - 1]];
    }
    return CA_OK;
}

static void describe_gene(const ca_known_types *known, int32_t gene) {
    const int64_t types = known->levels.rows;
    double sum = 0, squares = 0;
    for (int64_t type = 0; type < types; type++) {
        const ca_levels row = ca_levels_row(known->levels, type);
        sum += row.mid[gene];
        squares +=
            row.mid[gene] * row.mid[gene] - ca_level_error(row, gene) * ca_level_error(row, gene);
    }
    const double mean = sum / (double)types;
    known->weights[gene] =
        (float)sqrt(fmax(squares / (double)types - mean * mean, 0) / (mean + 0.3));
    for (int64_t type = 0; type < types; type++) {
        const ca_levels row = ca_levels_row(known->levels, type);
        ca_markers_consider(&known->markers[type], gene, row.low[gene],
                            (float)((sum - row.mid[gene]) / (double)(types - 1)));
        ca_markers_consider(&known->broad_markers[type], gene, row.low[gene],
                            known->quartiles[gene]);
    }
}

ca_status ca_known_types_describe(ca_arena *arena, ca_mean_profiles profiles, const int32_t *genes,
                                  int64_t count, ca_known_types *known) {
    const int64_t types = profiles.rows;
    CA_TRY(ca_levels_of(arena, profiles, genes, count, 0, &known->levels));
    CA_TRY(find_quartiles(arena, known));
    CA_NEW_UNSET(arena, known->weights, known->screened);
    CA_NEW_UNSET(arena, known->markers, types);
    CA_NEW_UNSET(arena, known->broad_markers, types);
    known->total = 0;
    for (int64_t type = 0; type < types; type++) {
        ca_markers_start(&known->markers[type], known->settings->evidence.markers);
        ca_markers_start(&known->broad_markers[type], known->settings->evidence.broad_markers);
        for (int64_t gene = 0; gene < count; gene++)
            known->total += profiles.means[type * profiles.genes + genes[gene]] / (double)types;
    }
    for (int32_t gene = 0; gene < known->screened; gene++)
        describe_gene(known, gene);
    return CA_OK;
}
