#include "linalg/points.h"

#include "base/random.h"
#include "device/distance.h"

#include <string.h>

enum { SEEDING_ROUNDS = 20, LLOYD_ROUNDS = 10 };

typedef struct {
    ca_device *device;
    const float *host;
    ca_matrix points, centres;
    float *centroids, *squares;
    int32_t *nearest;
} clustering;

static ca_status assign(clustering *c, int64_t first, int64_t count) {
    const int64_t depth = c->points.cols;
    CA_TRY(CA_PUT(c->device, c->centres, c->centroids + first * depth, count * depth));
    return ca_nearest_on_host(c->device, c->points, CA_ROWS(c->centres, 0, count), 1, c->nearest,
                              c->squares);
}

/* k-means++ (Arthur and Vassilvitskii 2007), drawing a few centroids in each pass. */
static ca_status seed(clustering *c, uint64_t key) {
    CA_ARENA(scratch, c->device->error);
    const int64_t count = c->points.rows, depth = c->points.cols, k = c->centres.rows;
    double *weights, total = (double)count;
    CA_NEW(&scratch, weights, count);
    for (int64_t at = 0; at < count; at++)
        weights[at] = 1;
    for (int64_t chosen = 0; chosen < k;) {
        const int64_t first = chosen;
        for (int64_t end = ca_min(k, first + ca_div_up(k, SEEDING_ROUNDS)); chosen < end;
             chosen++) {
            double left = total * ca_random_uniform(key, (uint64_t)chosen);
            int64_t point = 0;
            while (point < count - 1 && (left -= weights[point]) > 0)
                point++;
            memcpy(c->centroids + chosen * depth, c->host + point * depth,
                   (size_t)depth * sizeof *c->host);
            total -= weights[point];
            weights[point] = 0;
        }
        CA_TRY(assign(c, first, chosen - first));
        total = 0;
        for (int64_t at = 0; at < count; at++)
            total += weights[at] =
                first && weights[at] < c->squares[at] ? weights[at] : c->squares[at];
    }
    return CA_OK;
}

/* Without a key, the centroids are the start. */
static ca_status cluster_points(ca_device *device, const uint64_t *key, float *points,
                                int64_t count, int64_t depth, int64_t k, float *centroids) {
    CA_ARENA(scratch, device->error);
    for (int64_t point = 0; point < count; point++)
        ca_unit_length(points + point * depth, depth);
    clustering c = {device, points, .centroids = centroids};
    CA_TRY(ca_matrix_new(device, &scratch, count, depth, points, &c.points));
    CA_TRY(ca_matrix_new(device, &scratch, k, depth, NULL, &c.centres));
    CA_NEW(&scratch, c.squares, count);
    CA_NEW(&scratch, c.nearest, count);
    if (key)
        CA_TRY(seed(&c, *key));
    for (int round = 0; round < LLOYD_ROUNDS; round++) {
        CA_TRY(assign(&c, 0, k));
        /* A trace of the old centroid keeps one that has lost all of its points. */
        for (int64_t at = 0; at < k * depth; at++)
            centroids[at] *= 1e-6F;
        for (int64_t point = 0; point < count; point++)
            for (int64_t at = 0; at < depth; at++)
                centroids[c.nearest[point] * depth + at] += points[point * depth + at];
        for (int64_t cluster = 0; cluster < k; cluster++)
            ca_unit_length(centroids + cluster * depth, depth);
    }
    return CA_OK;
}

ca_status ca_kmeans(ca_device *device, uint64_t key, float *points, int64_t count, int64_t depth,
                    int64_t k, float *centroids) {
    return cluster_points(device, &key, points, count, depth, k, centroids);
}

ca_status ca_kmeans_from(ca_device *device, float *points, int64_t count, int64_t depth, int64_t k,
                         float *centroids) {
    return cluster_points(device, NULL, points, count, depth, k, centroids);
}
