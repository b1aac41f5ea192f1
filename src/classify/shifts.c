#include "classify/evidence.h"

#include "base/order.h"

static void list_genes(const ca_known_types *known, const ca_marker_set *set, int32_t *genes) {
    for (int32_t at = 0; at < CA_MOVED_GENES; at++)
        genes[at] = at < set->count ? known->genes[set->items[at].gene] : -1;
}

/* `shares` are the pools' in the type's cells, and `mean` is room for each gene. */
static void find_moved_genes(const ca_known_types *known, ca_levels pools, const double *shares,
                             float *mean, ca_type_shift *shift) {
    const ca_levels type = ca_levels_row(known->levels, shift->type);
    ca_marker_set up, down;
    ca_markers_start(&up, CA_MOVED_GENES);
    ca_markers_start(&down, CA_MOVED_GENES);
    for (int64_t gene = 0; gene < pools.genes; gene++)
        mean[gene] = 0;
    for (int64_t pool = 0; pool < pools.rows; pool++)
        for (int64_t gene = 0; shares[pool] > 0 && gene < pools.genes; gene++)
            mean[gene] += (float)shares[pool] * pools.mid[pool * pools.genes + gene];
    for (int32_t gene = 0; gene < pools.genes; gene++) {
        const float rise = mean[gene] - type.high[gene], fall = type.low[gene] - mean[gene];
        if (fmaxf(rise, fall) > known->settings->shifts.least_move)
            ca_markers_offer(rise > 0 ? &up : &down,
                             (ca_marker_gene){gene, .score = fmaxf(rise, fall)});
    }
    list_genes(known, &up, shift->up);
    list_genes(known, &down, shift->down);
}

ca_status ca_find_shifts(const ca_known_types *known, const ca_pooled_cells *cells,
                         const ca_pool_results *pools, const int32_t *type_of,
                         ca_type_shifts *shifts, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t types = known->levels.rows;
    double *sizes, *counts, *keys, *shares;
    int64_t *order;
    float *mean;
    CA_NEW(&scratch, sizes, cells->pools);
    CA_NEW(&scratch, shares, cells->pools);
    CA_NEW(&scratch, counts, types);
    CA_NEW(&scratch, keys, types);
    CA_NEW_UNSET(&scratch, order, types);
    CA_NEW_UNSET(&scratch, mean, cells->levels.genes);
    for (int64_t cell = 0; cell < cells->points.rows; cell++)
        if (type_of[cell] >= 0) {
            const int32_t pool = cells->pool_of[cell];
            sizes[pool]++;
            counts[pools->types[pool]]++;
            keys[pools->types[pool]] -= pools->shifts[pool];
        }
    for (int64_t type = 0; type < types; type++)
        keys[type] = counts[type] < (double)known->settings->shifts.fewest_cells
                         ? 0
                         : keys[type] / counts[type];
    ca_order_rising(keys, types, order);
    for (shifts->count = 0; shifts->count < ca_min(types, CA_SHIFTED_TYPES); shifts->count++) {
        const int64_t type = order[shifts->count];
        if (keys[type] == 0)
            break;
        for (int64_t pool = 0; pool < cells->pools; pool++)
            shares[pool] = pools->types[pool] == type ? sizes[pool] / counts[type] : 0;
        shifts->items[shifts->count] = (ca_type_shift){(int32_t)type, .shift = (float)-keys[type]};
        find_moved_genes(known, cells->levels, shares, mean, &shifts->items[shifts->count]);
    }
    return CA_OK;
}
