#include "align/space.h"

#include "align/settings.h"
#include "base/order.h"
#include "linalg/points.h"

#include <math.h>
#include <string.h>

/* A sample sorted by subcluster, its subclusters' means and the covariance about them. */
typedef struct {
    ca_points cells, means;
    double *within;
} summary;

static ca_status summarize(ca_device *device, ca_arena *arena, const ca_subclusters *subclusters,
                           ca_points sample, summary *s) {
    CA_ARENA(scratch, device->error);
    ca_points residuals;
    CA_TRY(ca_subclusters_sort(arena, subclusters, sample, &s->cells));
    CA_TRY(ca_subclusters_sort(&scratch, subclusters, sample, &residuals));
    CA_TRY(ca_points_means(arena, s->cells, subclusters->starts, subclusters->count, &s->means));
    for (int64_t subcluster = 0; subcluster < subclusters->count; subcluster++)
        for (int64_t row = subclusters->starts[subcluster];
             row < subclusters->starts[subcluster + 1]; row++)
            ca_add_scaled(ca_point(residuals, row), -1, ca_point(s->means, subcluster),
                          sample.cols);
    CA_NEW(arena, s->within, sample.cols * sample.cols);
    return ca_points_scatter(device, residuals,
                             1 / (double)ca_max(1, sample.rows - subclusters->count), s->within);
}

static void scale_point(ca_points points, int64_t row, double factor) {
    for (int64_t col = 0; col < points.cols; col++)
        ca_point(points, row)[col] *= (float)factor;
}

/* Axes along which a covariance, once shrunk, is 1. */
static ca_status whiten(ca_device *device, ca_arena *arena, const double *covariance, int64_t order,
                        ca_points *axes) {
    double *variances, mean = 0;
    CA_TRY(ca_points_axes(device, arena, covariance, order, axes, &variances));
    for (int64_t at = 0; at < order; at++)
        mean += variances[at] / (double)order;
    for (int64_t at = 0; at < order && mean > 0; at++)
        scale_point(*axes, at,
                    1 / sqrt((1 - ca_align_defaults.space.shrinkage) * variances[at] +
                             ca_align_defaults.space.shrinkage * mean));
    return CA_OK;
}

typedef struct {
    ca_device *device;
    const ca_labelled *labelled;
    const ca_subclusters *subclusters;
    summary plain;
    ca_points shifts, axes;
    ca_points shifted, placed; /* the subclusters' means, less their shifts; and then on the axes */
} aligner;

static ca_status place_means(aligner *a, ca_arena *arena) {
    for (int64_t subcluster = 0; subcluster < a->subclusters->count; subcluster++)
        for (int64_t col = 0; col < a->shifted.cols; col++)
            ca_point(a->shifted, subcluster)[col] =
                ca_point(a->plain.means, subcluster)[col] -
                ca_point(a->shifts, a->subclusters->batch_of[subcluster])[col];
    return ca_points_project(a->device, arena, a->shifted, a->axes, &a->placed);
}

/* Geman and McClure's weights, at the scale of the median misfit, leave out false anchors. */
static ca_status fit_shifts(aligner *a, ca_arena *arena, const ca_anchors *anchors,
                            double *weights) {
    CA_ARENA(scratch, arena->error);
    double *misfits;
    CA_NEW_UNSET(&scratch, misfits, anchors->count);
    memcpy(weights, anchors->weights, (size_t)anchors->count * sizeof *weights);
    for (int round = 0; round < ca_align_defaults.space.reweightings; round++) {
        CA_TRY(ca_anchors_shifts(arena, a->subclusters, a->labelled->batches, anchors, weights,
                                 a->plain.means, &a->shifts));
        CA_TRY(place_means(a, &scratch));
        for (int64_t at = 0; at < anchors->count; at++)
            weights[at] = misfits[at] = ca_squared_distance(
                ca_point(a->placed, anchors->subclusters[at][0]),
                ca_point(a->placed, anchors->subclusters[at][1]), a->placed.cols);
        const double usual = anchors->count ? ca_quantile(misfits, anchors->count, 0.5) + 1e-6 : 1;
        for (int64_t at = 0; at < anchors->count; at++)
            weights[at] = anchors->weights[at] / pow(1 + weights[at] / usual, 2);
    }
    return CA_OK;
}

static ca_status fit_axes(aligner *a, ca_arena *arena, const ca_anchors *anchors,
                          const double *weights) {
    CA_ARENA(scratch, arena->error);
    const int64_t cols = a->shifted.cols;
    ca_points misfits;
    double *covariance, total = 0;
    CA_TRY(ca_points_new(&scratch, anchors->count, cols, &misfits));
    for (int64_t at = 0; at < anchors->count; at++) {
        total += weights[at];
        for (int side = 0; side < 2; side++)
            ca_add_scaled(ca_point(misfits, at), (float)((side ? -1 : 1) * sqrt(weights[at])),
                          ca_point(a->shifted, anchors->subclusters[at][side]), cols);
    }
    CA_NEW_COPY(&scratch, covariance, a->plain.within, cols * cols);
    CA_TRY(ca_points_scatter(a->device, misfits, 1 / total, covariance));
    double batches = 0;
    for (int64_t batch = 0; batch < a->labelled->batches; batch++)
        batches += ca_sampled_labels(a->labelled, batch) > 0;
    CA_TRY(ca_points_scatter(a->device, a->shifts, ca_align_defaults.space.shift_weight / batches,
                             covariance));
    return whiten(a->device, arena, covariance, cols, &a->axes);
}

static ca_status align(aligner *a, ca_arena *arena, ca_points guide) {
    summary guided;
    CA_TRY(summarize(a->device, arena, a->subclusters, guide, &guided));
    CA_TRY(whiten(a->device, arena, guided.within, guide.cols, &a->axes));
    CA_TRY(ca_points_project(a->device, arena, guided.means, a->axes, &a->placed));
    CA_TRY(whiten(a->device, arena, a->plain.within, a->plain.cells.cols, &a->axes));
    CA_TRY(ca_points_new(arena, a->subclusters->count, a->plain.cells.cols, &a->shifted));
    for (int round = 0; round < ca_align_defaults.space.matchings; round++) {
        CA_ARENA(scratch, arena->error);
        ca_anchors anchors;
        double *weights;
        CA_TRY(
            ca_anchors_find(a->device, &scratch, a->labelled, a->subclusters, a->placed, &anchors));
        CA_NEW_UNSET(&scratch, weights, anchors.count);
        CA_TRY(fit_shifts(a, arena, &anchors, weights));
        CA_TRY(fit_axes(a, arena, &anchors, weights));
        CA_TRY(place_means(a, arena));
    }
    return CA_OK;
}

/* A Wiener filter: an axis along which the labels hardly differ holds little but noise. */
static ca_status keep_signal(ca_device *device, ca_arena *arena, const ca_labelled *labelled,
                             ca_points cells, ca_points *filtered) {
    CA_ARENA(scratch, arena->error);
    ca_points means, axes;
    double *between, *variances;
    CA_TRY(ca_points_centre(cells, arena->error));
    CA_TRY(ca_points_means(&scratch, cells, labelled->starts, labelled->count, &means));
    means.rows = 0;
    for (int32_t label = 0; label < labelled->count; label++)
        if (ca_sampled_cells(labelled, label))
            memmove(ca_point(means, means.rows++), ca_point(means, label),
                    (size_t)means.cols * sizeof(float));
    CA_TRY(ca_points_centre(means, arena->error));
    CA_NEW(&scratch, between, cells.cols * cells.cols);
    CA_TRY(ca_points_scatter(device, means, 1 / (double)means.rows, between));
    CA_TRY(ca_points_axes(device, &scratch, between, cells.cols, &axes, &variances));
    axes.rows = ca_min(axes.rows, ca_max(1, means.rows - 1));
    for (int64_t at = 0; at < axes.rows; at++)
        scale_point(
            axes, at,
            sqrt(fmax(0, variances[at]) / (variances[at] + ca_align_defaults.space.half_signal)));
    return ca_points_project(device, arena, cells, axes, filtered);
}

static ca_status find_means(ca_arena *arena, ca_space *space) {
    const ca_subclusters *subclusters = &space->subclusters;
    CA_TRY(ca_points_means(arena, space->cells, subclusters->starts, subclusters->count,
                           &space->subcluster_means));
    CA_TRY(ca_points_means(arena, space->cells, space->labelled->starts, space->labelled->count,
                           &space->label_means));
    double scatter = 0;
    for (int64_t subcluster = 0; subcluster < subclusters->count; subcluster++)
        for (int64_t row = subclusters->starts[subcluster];
             row < subclusters->starts[subcluster + 1]; row++)
            scatter += ca_squared_distance(ca_point(space->cells, row),
                                           ca_point(space->subcluster_means, subcluster),
                                           space->cells.cols);
    space->noise = fmax(1e-3, scatter / (double)ca_max(1, space->cells.rows - subclusters->count));
    return CA_OK;
}

static ca_status find_guide_means(ca_arena *arena, ca_points guide, ca_space *space) {
    CA_ARENA(scratch, arena->error);
    const ca_labelled *labelled = space->labelled;
    double *variances, labels = 0;
    CA_NEW(&scratch, variances, guide.cols);
    CA_TRY(ca_points_means(arena, guide, labelled->starts, labelled->count, &space->guide_means));
    for (int32_t label = 0; label < labelled->count; label++) {
        const float *mean = ca_point(space->guide_means, label);
        const double weight = 1 / (double)ca_max(1, ca_sampled_cells(labelled, label));
        labels += ca_sampled_cells(labelled, label) > 0;
        for (int64_t row = labelled->starts[label]; row < labelled->starts[label + 1]; row++)
            for (int64_t col = 0; col < guide.cols; col++) {
                const double offset = ca_point(guide, row)[col] - mean[col];
                variances[col] += weight * offset * offset;
            }
    }
    for (int64_t col = 0; col < guide.cols; col++) {
        const double square = variances[col] * (double)guide.cols / labels;
        for (int32_t label = 0; label < labelled->count; label++)
            ca_point(space->guide_means, label)[col] *= square > 0 ? (float)(1 / sqrt(square)) : 0;
    }
    return CA_OK;
}

ca_status ca_space_new(const ca_context *context, ca_arena *arena, const ca_labelled *labelled,
                       ca_points plain, ca_points guide, ca_space *space) {
    CA_ARENA(scratch, context->error);
    *space = (ca_space){.labelled = labelled};
    const ca_subclusters *subclusters = &space->subclusters;
    CA_TRY(ca_subclusters_find(context, arena, labelled, plain, &space->subclusters));
    aligner a = {context->device, labelled, .subclusters = subclusters};
    CA_TRY(summarize(a.device, &scratch, subclusters, plain, &a.plain));
    CA_TRY(align(&a, &scratch, guide));
    for (int64_t subcluster = 0; subcluster < subclusters->count; subcluster++)
        for (int64_t row = subclusters->starts[subcluster];
             row < subclusters->starts[subcluster + 1]; row++)
            ca_add_scaled(ca_point(a.plain.cells, row), -1,
                          ca_point(a.shifts, subclusters->batch_of[subcluster]), plain.cols);
    ca_points whitened;
    CA_TRY(ca_points_project(a.device, &scratch, a.plain.cells, a.axes, &whitened));
    CA_TRY(keep_signal(a.device, arena, labelled, whitened, &space->cells));
    for (int64_t row = 0; row < space->cells.rows; row++)
        ca_unit_length(ca_point(space->cells, row), space->cells.cols);
    CA_TRY(find_means(arena, space));
    return find_guide_means(arena, guide, space);
}
