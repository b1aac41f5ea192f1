#include "align/subclusters.h"

#include "align/settings.h"
#include "transport/near_points.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static double weight_of(const ca_subclusters *subclusters, const int64_t *ends) {
    double siblings = 1, noise = 1;
    for (int side = 0; side < 2; side++) {
        const int64_t *firsts = &subclusters->firsts[subclusters->annotation_of[ends[side]]];
        siblings *= (double)(firsts[1] - firsts[0]);
        noise += ca_align_defaults.space.noisy_cells /
                 (double)ca_subcluster_cells(subclusters, ends[side]);
    }
    return pow(siblings, -0.25) / noise;
}

/* A lone label is nearest to something whatever its type, and its shift would hide the rest. */
static bool can_anchor(const ca_labelled *labelled, int64_t batch) {
    return ca_sampled_labels(labelled, batch) > 1;
}

/* Appends the anchors between two batches, as pairs of int64_t. */
static ca_status anchor_pair(ca_device *device, const ca_labelled *labelled,
                             const ca_subclusters *subclusters, ca_matrix means,
                             const int64_t batches[2], GArray *found) {
    CA_ARENA(scratch, device->error);
    const ca_share own = ca_subclusters_of_batch(subclusters, labelled, batches[0]);
    const ca_share other = ca_subclusters_of_batch(subclusters, labelled, batches[1]);
    const ca_matrix sides[] = {CA_ROWS(means, own.first, own.count),
                               CA_ROWS(means, other.first, other.count)};
    int32_t *nearest[2];
    float *squares;
    CA_NEW_UNSET(&scratch, squares, ca_max(own.count, other.count));
    for (int way = 0; way < 2; way++) {
        CA_NEW_UNSET(&scratch, nearest[way], sides[way].rows);
        CA_TRY(ca_find_near(device, sides[way], sides[1 - way],
                            ca_sampled_labels(labelled, batches[1 - way]), 1, nearest[way],
                            squares));
    }
    for (int64_t at = 0; at < own.count; at++)
        if (nearest[1][nearest[0][at]] == at)
            g_array_append_vals(found, (int64_t[]){own.first + at, other.first + nearest[0][at]},
                                1);
    return CA_OK;
}

ca_status ca_anchors_find(ca_device *device, ca_arena *arena, const ca_labelled *labelled,
                          const ca_subclusters *subclusters, ca_points means, ca_anchors *anchors) {
    CA_ARENA(scratch, device->error);
    const ca_partners *partners = &labelled->wanted.partners;
    ca_matrix points;
    CA_TRY(ca_points_centre(means, device->error));
    CA_TRY(ca_matrix_new(device, &scratch, means.rows, means.cols, means.data, &points));
    g_autoptr(GArray) found = g_array_new(false, false, sizeof *anchors->subclusters);
    for (int64_t batch = 0; batch < labelled->batches; batch++)
        for (int64_t at = partners->starts[batch]; at < partners->starts[batch + 1]; at++)
            if (partners->items[at] > batch && can_anchor(labelled, batch) &&
                can_anchor(labelled, partners->items[at]))
                CA_TRY(anchor_pair(device, labelled, subclusters, points,
                                   (int64_t[]){batch, partners->items[at]}, found));
    CA_NEW_COPY(arena, anchors->subclusters, found->data, anchors->count = found->len);
    CA_NEW_UNSET(arena, anchors->weights, anchors->count);
    for (int64_t at = 0; at < anchors->count; at++)
        anchors->weights[at] = weight_of(subclusters, anchors->subclusters[at]);
    return CA_OK;
}

/* All the anchors of two batches. */
typedef struct {
    int32_t batches[2];
    double weight;
} bond;

enum { MOST_STEPS = 2000 };

/*
 * Conjugate gradients on the bonds' Laplacian. From 0, they reach the solution whose shifts add up
 * to 0. `rest` is the right side at first, and `room` has two more such vectors.
 */
static void solve(const bond *bonds, int64_t count, int64_t batches, double *rest, double *room,
                  double *shifts) {
    double *way = room, *image = room + batches, size = 0;
    for (int64_t at = 0; at < batches; at++) {
        shifts[at] = 0;
        way[at] = rest[at];
        size += rest[at] * rest[at];
    }
    const double enough = 1e-18 * size;
    for (int step = 0; step < MOST_STEPS && size > enough; step++) {
        double curvature = 0, left = 0;
        for (int64_t at = 0; at < batches; at++)
            image[at] = 1e-6 * way[at];
        for (const bond *b = bonds; b < bonds + count; b++) {
            const double pull = b->weight * (way[b->batches[0]] - way[b->batches[1]]);
            image[b->batches[0]] += pull;
            image[b->batches[1]] -= pull;
        }
        for (int64_t at = 0; at < batches; at++)
            curvature += way[at] * image[at];
        for (int64_t at = 0; at < batches; at++) {
            shifts[at] += size / curvature * way[at];
            rest[at] -= size / curvature * image[at];
            left += rest[at] * rest[at];
        }
        for (int64_t at = 0; at < batches; at++)
            way[at] = rest[at] + left / size * way[at];
        size = left;
    }
}

ca_status ca_anchors_shifts(ca_arena *arena, const ca_subclusters *subclusters, int64_t batches,
                            const ca_anchors *anchors, const double *weights, ca_points means,
                            ca_points *shifts) {
    CA_ARENA(scratch, arena->error);
    const int64_t cols = means.cols;
    bond *bonds;
    double *pulls, *room;
    int64_t count = 0;
    CA_NEW_UNSET(&scratch, bonds, anchors->count);
    CA_NEW(&scratch, pulls, batches * cols);
    CA_NEW_UNSET(&scratch, room, 4 * batches * cols);
    for (int64_t at = 0; at < anchors->count; at++) {
        const int64_t *ends = anchors->subclusters[at];
        const bond own = {{subclusters->batch_of[ends[0]], subclusters->batch_of[ends[1]]}, 0};
        if (!count || memcmp(own.batches, bonds[count - 1].batches, sizeof own.batches) != 0)
            bonds[count++] = own;
        bonds[count - 1].weight += weights[at];
#pragma omp simd
        for (int64_t col = 0; col < cols; col++) {
            const double pull =
                weights[at] * (ca_point(means, ends[0])[col] - ca_point(means, ends[1])[col]);
            pulls[own.batches[0] * cols + col] += pull;
            pulls[own.batches[1] * cols + col] -= pull;
        }
    }
    CA_TRY(ca_points_new(arena, batches, cols, shifts));
#pragma omp parallel for if (batches > 64)
    for (int64_t col = 0; col < cols; col++) {
        double *rest = room + 4 * batches * col, *solved = rest + batches;
        for (int64_t batch = 0; batch < batches; batch++)
            rest[batch] = pulls[batch * cols + col];
        solve(bonds, count, batches, rest, solved + batches, solved);
        for (int64_t batch = 0; batch < batches; batch++)
            ca_point(*shifts, batch)[col] = (float)solved[batch];
    }
    return CA_OK;
}
