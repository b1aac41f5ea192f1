#include "align/subclusters.h"

#include "align/settings.h"
#include "device/distance.h"

#include <glib.h>
#include <math.h>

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

/* Appends the anchors between one batch and all later ones, as pairs of int64_t. */
static ca_status anchor_batch(ca_device *device, const ca_labelled *labelled,
                              const ca_subclusters *subclusters, ca_matrix means, int64_t batch,
                              GArray *found) {
    CA_ARENA(scratch, device->error);
    const ca_share own = ca_subclusters_of_batch(subclusters, labelled, batch);
    const int64_t later = own.first + own.count;
    const ca_matrix own_means = CA_ROWS(means, own.first, own.count);
    int32_t *back, *forth;
    float *squares;
    CA_NEW_UNSET(&scratch, back, subclusters->count);
    CA_NEW_UNSET(&scratch, forth, own.count);
    CA_NEW_UNSET(&scratch, squares, subclusters->count);
    CA_TRY(ca_nearest_on_host(device, CA_ROWS(means, later, subclusters->count - later), own_means,
                              1, back + later, squares));
    for (int64_t next = batch + 1; next < labelled->batches; next++) {
        const ca_share other = ca_subclusters_of_batch(subclusters, labelled, next);
        if (!can_anchor(labelled, next))
            continue;
        CA_TRY(ca_nearest_on_host(device, own_means, CA_ROWS(means, other.first, other.count), 1,
                                  forth, squares));
        for (int64_t at = 0; at < own.count; at++)
            if (back[other.first + forth[at]] == at)
                g_array_append_vals(found, (int64_t[]){own.first + at, other.first + forth[at]}, 1);
    }
    return CA_OK;
}

ca_status ca_anchors_find(ca_device *device, ca_arena *arena, const ca_labelled *labelled,
                          const ca_subclusters *subclusters, ca_points means, ca_anchors *anchors) {
    CA_ARENA(scratch, device->error);
    ca_matrix points;
    CA_TRY(ca_points_centre(means, device->error));
    CA_TRY(ca_matrix_new(device, &scratch, means.rows, means.cols, means.data, &points));
    g_autoptr(GArray) found = g_array_new(false, false, sizeof *anchors->subclusters);
    for (int64_t batch = 0; batch < labelled->batches; batch++)
        if (can_anchor(labelled, batch))
            CA_TRY(anchor_batch(device, labelled, subclusters, points, batch, found));
    CA_NEW_COPY(arena, anchors->subclusters, found->data, anchors->count = found->len);
    CA_NEW_UNSET(arena, anchors->weights, anchors->count);
    for (int64_t at = 0; at < anchors->count; at++)
        anchors->weights[at] = weight_of(subclusters, anchors->subclusters[at]);
    return CA_OK;
}

/* Gauss-Jordan elimination of a positive definite system; the right sides follow in each row. */
static void solve(double *system, int64_t order, int64_t width) {
    for (int64_t pivot = 0; pivot < order; pivot++)
        for (int64_t row = 0; row < order; row++) {
            const double *from = system + pivot * width;
            const double factor = row == pivot ? 0 : system[row * width + pivot] / from[pivot];
#pragma omp simd
            for (int64_t col = pivot; col < width; col++)
                system[row * width + col] -= factor * from[col];
        }
}

ca_status ca_anchors_shifts(ca_arena *arena, const ca_subclusters *subclusters, int64_t batches,
                            const ca_anchors *anchors, const double *weights, ca_points means,
                            ca_points *shifts) {
    CA_ARENA(scratch, arena->error);
    const int64_t width = batches + means.cols;
    double *system;
    CA_NEW(&scratch, system, batches * width);
    for (int64_t batch = 0; batch < batches; batch++)
        system[batch * width + batch] = 1e-6; /* picks the solution whose shifts add up to 0 */
    for (int64_t at = 0; at < anchors->count; at++)
        for (int side = 0; side < 2; side++) {
            const int64_t own = anchors->subclusters[at][side],
                          other = anchors->subclusters[at][1 - side];
            double *row = system + subclusters->batch_of[own] * width;
            row[subclusters->batch_of[own]] += weights[at];
            row[subclusters->batch_of[other]] -= weights[at];
#pragma omp simd
            for (int64_t col = 0; col < means.cols; col++)
                row[batches + col] +=
                    weights[at] * (ca_point(means, own)[col] - ca_point(means, other)[col]);
        }
    solve(system, batches, width);
    CA_TRY(ca_points_new(arena, batches, means.cols, shifts));
    for (int64_t batch = 0; batch < batches; batch++)
        for (int64_t col = 0; col < means.cols; col++)
            ca_point(*shifts, batch)[col] =
                (float)(system[batch * width + batches + col] / system[batch * width + batch]);
    return CA_OK;
}
