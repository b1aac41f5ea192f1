#include "report/space.h"

#include "base/order.h"
#include "classify/components.h"
#include "linalg/matrix.h"
#include "preprocess/moments.h"

#include <string.h>

enum { MOST_GENES = 320, AXES = 22, SIMILAR_GENES = 50 };

/* Minus each gene's variance beyond the usual one of genes with a similar mean, as in scran. */
static ca_status rank_genes(ca_arena *arena, const ca_moments *moments, int64_t genes,
                            double *keys) {
    int64_t *order;
    CA_NEW_UNSET(arena, order, genes);
    ca_order_rising(moments->means, genes, order);
    for (int64_t first = 0; first < genes; first += SIMILAR_GENES) {
        const int64_t count = ca_min(SIMILAR_GENES, genes - first), *own = order + first;
        double variances[SIMILAR_GENES];
        for (int64_t at = 0; at < count; at++)
            variances[at] = moments->variances[own[at]];
        const double usual = ca_quantile(variances, count, 0.25);
        for (int64_t at = 0; at < count; at++)
            keys[own[at]] = usual - moments->variances[own[at]];
    }
    return CA_OK;
}

static ca_status choose_genes(const ca_context *context, ca_arena *arena, const int32_t *group_of,
                              const bool *usable, ca_cell_source *source) {
    CA_ARENA(scratch, context->error);
    const int64_t genes = ca_slabs_cols(source->values);
    ca_moments moments;
    double *keys;
    int64_t *order;
    bool *is_chosen;
    int32_t *columns;
    CA_TRY(ca_gene_moments(context, &scratch, source->values, group_of + source->cells.first, 1,
                           false, &moments));
    CA_NEW_UNSET(&scratch, keys, genes);
    CA_NEW_UNSET(&scratch, order, genes);
    CA_NEW(&scratch, is_chosen, genes);
    CA_NEW_UNSET(arena, columns, MOST_GENES);
    CA_TRY(rank_genes(&scratch, &moments, genes, keys));
    ca_order_rising(keys, genes, order);
    for (int64_t at = 0, chosen = 0; at < genes && chosen < MOST_GENES; at++)
        chosen += is_chosen[order[at]] = usable[order[at]] && moments.variances[order[at]] > 0;
    for (int32_t gene = 0; gene < genes; gene++)
        if (is_chosen[gene])
            columns[source->genes++] = gene;
    source->columns = columns;
    return CA_OK;
}

static ca_status connect(const ca_context *context, ca_arena *arena, const ca_rows *rows,
                         ca_map *map) {
    CA_ARENA(scratch, context->error);
    ca_unit_cells block;
    ca_components components;
    ca_matrix64 places = {0};
    float *points;
    CA_TRY(ca_rows_block(context->device, &scratch, rows, 0, &block));
    CA_TRY(ca_components_find(context, &scratch, block.x, AXES, &components));
    if (components.loadings.rows)
        CA_TRY(ca_cells_project(context->device, &scratch, block.x, components.loadings, &places));
    CA_NEW_UNSET(&scratch, points, places.rows * places.cols);
    ca_host_narrow(places, points);
    ca_comm alone = ca_comm_alone(context->error);
    return ca_map_connect(&alone, context->device, arena, points, places.cols, map);
}

ca_status ca_map_connect_by_genes(const ca_context *context, ca_arena *arena, ca_slabs *values,
                                  ca_share cells, const bool *usable, ca_map *map) {
    CA_ARENA(scratch, context->error);
    ca_cell_source source = {.values = values, .cells = cells};
    int32_t *group_of;
    ca_rows rows;
    CA_NEW_UNSET(&scratch, group_of, cells.total);
    memset(group_of, -1, (size_t)cells.total * sizeof *group_of);
    for (int64_t at = 0; at < map->count; at++)
        group_of[map->cells[at]] = 0;
    CA_TRY(choose_genes(context, &scratch, group_of, usable, &source));
    if (!source.genes) {
        map->count = 0;
        return CA_OK;
    }
    CA_TRY(ca_rows_gather(context, &scratch, &source, group_of, 1, (const int32_t[]){0}, &rows));
    return context->comm->rank == 0 ? connect(context, arena, &rows, map) : CA_OK;
}
