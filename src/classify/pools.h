/* Small clusters of alike cells, by k-means on their principal components. Not collective. */
#ifndef CA_CLASSIFY_POOLS_H
#define CA_CLASSIFY_POOLS_H

#include "classify/profiles.h"
#include "classify/rows.h"
#include "classify/settings.h"

/* On the host. A cell's coordinates are the loadings times its values, plus the offsets. */
typedef struct {
    int64_t count; /* 0 if the cells are all alike */
    ca_matrix64 loadings;
    double *offsets;
    float *coordinates; /* cells by components */
    float *centroids;   /* of length 1; a cell is in the pool of the nearest */
    int32_t *pool_of;   /* no pool is without cells */
} ca_pools;

/* `x` is on the device, and has rows. There is room to keep apart at least `types` kinds of cell.
 */
CA_CHECKED ca_status ca_pools_find(const ca_context *context, ca_arena *arena,
                                   const ca_classify_settings *settings, ca_csr x, int64_t types,
                                   ca_pools *pools);

/* The rows of the `count` points, on the device, that are nearest to each of some cells. */
CA_CHECKED ca_status ca_find_nearest(ca_device *device, ca_arena *arena, const float *coordinates,
                                     int64_t cells, ca_matrix points, int64_t count,
                                     int32_t **nearest);

/* On the host: the pool of any cells. */
CA_CHECKED ca_status ca_pools_place(ca_device *device, ca_arena *arena, const ca_pools *pools,
                                    ca_csr x, int32_t **pool_of);

/* Pools by pools: the share of a pool's cells' nearest neighbours that lie in each. */
CA_CHECKED ca_status ca_pools_link(ca_device *device, ca_arena *arena, const ca_pools *pools,
                                   int64_t cells, int64_t neighbours, ca_matrix64 *links);

/*
 * Joins pools, the closest first, until those that are left differ by genes that are on in one and
 * off in the other. `sizes` are the pools' cells; they and the profiles are destroyed. Groups are
 * numbered by their first pools.
 */
CA_CHECKED ca_status ca_merge_pools(const ca_classify_settings *settings, ca_mean_profiles pools,
                                    double *sizes, const int32_t *genes, int64_t gene_count,
                                    int32_t *group_of, int64_t *groups, ca_error *error);

#endif
