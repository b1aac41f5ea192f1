#include "classify/pools.h"

#include "base/random.h"
#include "classify/components.h"
#include "device/distance.h"
#include "linalg/points.h"

#include <string.h>

static ca_status find_coordinates(ca_device *device, ca_arena *arena, const ca_pools *pools,
                                  ca_csr x, float **coordinates) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 found;
    CA_TRY(ca_cells_project(device, &scratch, x, pools->loadings, &found));
    CA_NEW_UNSET(arena, *coordinates, found.rows * found.cols);
    for (int64_t row = 0; row < found.rows; row++)
        for (int64_t axis = 0; axis < found.cols; axis++)
            (*coordinates)[row * found.cols + axis] =
                (float)(ca_row(found, row)[axis] + pools->offsets[axis]);
    return CA_OK;
}

ca_status ca_find_nearest(ca_device *device, ca_arena *arena, const float *coordinates,
                          int64_t cells, ca_matrix points, int64_t count, int32_t **nearest) {
    CA_ARENA(scratch, device->error);
    ca_matrix own;
    float *squares;
    CA_NEW_UNSET(&scratch, squares, cells * count);
    CA_NEW_UNSET(arena, *nearest, cells * count);
    CA_TRY(ca_matrix_new(device, &scratch, cells, points.cols, coordinates, &own));
    return ca_nearest_on_host(device, own, points, count, *nearest, squares);
}

static ca_status assign(ca_device *device, ca_arena *arena, const ca_pools *pools,
                        const float *coordinates, int64_t cells, int32_t **pool_of) {
    CA_ARENA(scratch, device->error);
    ca_matrix centroids;
    CA_TRY(ca_matrix_new(device, &scratch, pools->count, pools->loadings.rows, pools->centroids,
                         &centroids));
    return ca_find_nearest(device, arena, coordinates, cells, centroids, 1, pool_of);
}

ca_status ca_pools_place(ca_device *device, ca_arena *arena, const ca_pools *pools, ca_csr x,
                         int32_t **pool_of) {
    CA_ARENA(scratch, device->error);
    float *coordinates;
    CA_TRY(find_coordinates(device, &scratch, pools, x, &coordinates));
    return assign(device, arena, pools, coordinates, x.rows, pool_of);
}

/* Numbers the pools by their first cells, and drops those that have none. */
static ca_status renumber(ca_arena *arena, int64_t cells, ca_pools *pools) {
    CA_ARENA(scratch, arena->error);
    const int64_t axes = pools->loadings.rows;
    const float *old = pools->centroids;
    int32_t *numbers, count = 0; /* from 1 */
    CA_NEW(&scratch, numbers, pools->count);
    CA_NEW_UNSET(arena, pools->centroids, pools->count * axes);
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t pool = pools->pool_of[cell];
        if (!numbers[pool]) {
            memcpy(pools->centroids + count * axes, old + pool * axes, (size_t)axes * sizeof *old);
            numbers[pool] = ++count;
        }
        pools->pool_of[cell] = numbers[pool] - 1;
    }
    pools->count = count;
    return CA_OK;
}

static ca_status find_directions(ca_arena *arena, const ca_pools *pools, int64_t cells,
                                 float **directions) {
    const int64_t axes = pools->loadings.rows;
    CA_NEW_UNSET(arena, *directions, cells * axes);
    memcpy(*directions, pools->coordinates, (size_t)(cells * axes) * sizeof **directions);
    for (int64_t cell = 0; cell < cells; cell++)
        ca_unit_length(*directions + cell * axes, axes);
    return CA_OK;
}

/* A number for each cell that depends on the genes that it detects, and not on its place. */
static ca_status fingerprint(const ca_context *context, ca_arena *arena, ca_csr x,
                             uint64_t **keys) {
    const uint64_t key = ca_random_key(context->seed, "query pools");
    if (!context->device->shares_host_memory)
        CA_TRY(ca_csr_download(context->device, arena, x, &x));
    CA_NEW(arena, *keys, x.rows);
    for (int64_t row = 0; row < x.rows; row++)
        for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++)
            (*keys)[row] += x.values[at] > 0 ? ca_random(key, (uint64_t)x.columns[at]) : 0;
    return CA_OK;
}

/*
 * k-means++, with each centroid drawn by a race between the cells' own random numbers. So a few
 * more cells, or another order of them, leave the pools and the labels almost as they were.
 */
static ca_status seed_pools(const ca_context *context, ca_csr x, const float *directions,
                            const ca_pools *pools) {
    CA_ARENA(scratch, context->error);
    const int64_t axes = pools->loadings.rows;
    uint64_t *keys;
    double *squares, *speeds;
    CA_TRY(fingerprint(context, &scratch, x, &keys));
    CA_NEW_UNSET(&scratch, squares, x.rows);
    CA_NEW_UNSET(&scratch, speeds, x.rows);
    for (int64_t pool = 0; pool < pools->count; pool++) {
        float *centroid = pools->centroids + pool * axes;
        for (int64_t row = 0; row < x.rows; row++) {
            float square = 0;
#pragma omp simd reduction(+ : square)
            for (int64_t axis = 0; axis < (pool ? axes : 0); axis++) {
                const float apart = directions[row * axes + axis] - centroid[axis - axes];
                square += apart * apart;
            }
            squares[row] = pool ? fmin(squares[row], square) : 4;
            speeds[row] = -squares[row] / log(ca_random_uniform(keys[row], (uint64_t)pool));
        }
        memcpy(centroid, directions + ca_greatest(speeds, x.rows) * axes,
               (size_t)axes * sizeof *centroid);
    }
    return CA_OK;
}

ca_status ca_pools_find(const ca_context *context, ca_arena *arena,
                        const ca_classify_settings *settings, ca_csr x, int64_t types,
                        ca_pools *pools) {
    CA_ARENA(scratch, context->error);
    ca_components components;
    float *directions;
    const int64_t wanted =
        ca_max(settings->batches.components, ca_min(types, settings->batches.most_components));
    CA_TRY(ca_components_find(context, arena, x, wanted, &components));
    *pools = (ca_pools){.loadings = components.loadings};
    const int64_t axes = pools->loadings.rows;
    if (!axes)
        return CA_OK;
    pools->count =
        ca_min(x.rows, lround(fmax(settings->batches.pools_per_root * sqrt((double)x.rows),
                                   settings->batches.pools_per_type * (double)types)));
    CA_NEW_UNSET(arena, pools->offsets, axes);
    CA_NEW(&scratch, pools->centroids, pools->count * axes);
    for (int64_t axis = 0; axis < axes; axis++)
        pools->offsets[axis] =
            -ca_dot64(ca_row(pools->loadings, axis), components.mean.data, x.cols);
    CA_TRY(find_coordinates(context->device, arena, pools, x, &pools->coordinates));
    CA_TRY(find_directions(&scratch, pools, x.rows, &directions));
    CA_TRY(seed_pools(context, x, directions, pools));
    CA_TRY(
        ca_kmeans_from(context->device, directions, x.rows, axes, pools->count, pools->centroids));
    CA_TRY(assign(context->device, arena, pools, pools->coordinates, x.rows, &pools->pool_of));
    return renumber(arena, x.rows, pools);
}

ca_status ca_pools_link(ca_device *device, ca_arena *arena, const ca_pools *pools, int64_t cells,
                        int64_t neighbours, ca_matrix64 *links) {
    CA_ARENA(scratch, device->error);
    const int64_t axes = pools->loadings.rows, found = ca_min(neighbours + 1, cells / pools->count);
    ca_matrix points;
    int32_t *nearest;
    float *directions;
    double *totals;
    CA_NEW(&scratch, totals, pools->count);
    CA_TRY(find_directions(&scratch, pools, cells, &directions));
    for (int64_t cell = 0; cell < cells; cell++)
        totals[pools->pool_of[cell]] += (double)found;
    CA_TRY(ca_matrix_new(device, &scratch, cells, axes, directions, &points));
    CA_TRY(ca_find_nearest(device, &scratch, directions, cells, points, found, &nearest));
    CA_TRY(ca_host_new(arena, pools->count, pools->count, links));
    for (int64_t at = 0; at < cells * found; at++) {
        const int32_t pool = pools->pool_of[at / found];
        ca_row(*links, pool)[pools->pool_of[nearest[at]]] += 1 / totals[pool];
    }
    return CA_OK;
}
