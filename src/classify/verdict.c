/*
 * Novelty is how far a cell lies from its likeliest type, less how clearly that type wins. In a
 * batch, a squared distance is the product of the cell's departure and its neighbours' mean
 * departure: their noise is independent, so it cancels, and a shallow cell does not look new.
 */
#include "classify/judge.h"

#include "base/order.h"
#include "device/distance.h"

#include <math.h>

/* The powers of the separating distance, of which the plain one has the rest, and of the margin. */
static const double SEPARATING_POWER = 0.5, MARGIN_POWER = 0.3;

/* A plain distance is a share of the mean's squared length, and counts as at least this. */
static const double BATCH_FLOOR = 0.01, ALONE_FLOOR = 1e-3;

/* The novelty at which a cell that is judged alone is new. */
static const double ALONE_BASELINE = -2;

/* With leeway, a typical cell of the reference has at most this novelty. */
static const double OWN_NOVELTY = 0.6;

/* The neighbours' shares in adapted probabilities, too little to overrule a sure cell, and novelty.
 */
static const double SMOOTHING = 0.45, NOVELTY_SMOOTHING = 0.65;

ca_status ca_judge_features(ca_device *device, ca_arena *arena, const ca_judge *judge, ca_csr x,
                            ca_matrix64 *features) {
    CA_TRY(ca_cells_project(device, arena, x, judge->vectors, features));
    for (int64_t row = 0; row < x.rows; row++) {
        double *own = ca_row(*features, row);
        for (int64_t at = 0; at < features->cols; at++)
            own[at] += judge->offsets[at];
        if (ca_feature_size(judge, CA_ADAPTED))
            ca_softmax(own + judge->starts[CA_ADAPTED], ca_feature_size(judge, CA_ADAPTED));
    }
    return CA_OK;
}

ca_status ca_judge_places(ca_device *device, ca_arena *arena, const ca_judge *judge,
                          ca_matrix64 features, ca_matrix *places) {
    CA_ARENA(scratch, device->error);
    const int64_t axes = ca_feature_size(judge, CA_PLACE);
    float *host;
    CA_NEW_UNSET(&scratch, host, features.rows * axes);
    for (int64_t row = 0; row < features.rows; row++)
        for (int64_t axis = 0; axis < axes; axis++)
            host[row * axes + axis] = (float)ca_row(features, row)[judge->starts[CA_PLACE] + axis];
    return ca_matrix_new(device, arena, features.rows, axes, host, places);
}

static double log_margin(const ca_judge *judge, const double *scores) {
    const int64_t types = judge->centres.rows;
    return log(ca_margin(scores, types) + judge->allowances[ca_greatest(scores, types)] + 1);
}

static double departure(const ca_judge *judge, ca_feature feature, int64_t type, const double *own,
                        const double *near) {
    const double *centre = ca_row(judge->centres, type);
    double product = 0;
    for (int64_t at = judge->starts[feature]; at < judge->starts[feature + 1]; at++)
        product += (own[at] - centre[at]) * (near[at] - centre[at]);
    return fmax(product, 0) / (feature == CA_PLAIN ? judge->lengths[type] + ALONE_FLOOR : 1);
}

static double combine(double plain, double separating, double margin) {
    return (1 - SEPARATING_POWER) * log(plain) + SEPARATING_POWER * log(separating) -
           MARGIN_POWER * margin;
}

static double on_fixed_scale(const ca_judge *judge, double plain, double separating,
                             const double *scores) {
    return combine(plain + ALONE_FLOOR, (separating + 1) / (judge->spread + 1),
                   log_margin(judge, scores)) -
           ALONE_BASELINE;
}

static double novelty_alone(const ca_judge *judge, const double *own) {
    const int64_t type = ca_greatest(own, judge->centres.rows);
    return on_fixed_scale(judge, departure(judge, CA_PLAIN, type, own, own),
                          departure(judge, CA_SEPARATING, type, own, own), own) -
           judge->leeway;
}

/* Noise departs by the covariance's trace on the plain axes, and by 1 on each separating one. */
ca_status ca_judge_allow_for_noise(ca_device *device, ca_judge *alone) {
    CA_ARENA(scratch, device->error);
    const ca_metric *covariance = &alone->solution->covariance;
    const int64_t types = alone->centres.rows;
    const ca_matrix64 axes =
        CA_ROWS(alone->vectors, alone->starts[CA_PLAIN], ca_feature_size(alone, CA_PLAIN));
    ca_matrix64 shared;
    double *scores, *novelty;
    CA_NEW_UNSET(&scratch, scores, types);
    CA_NEW_UNSET(&scratch, novelty, types);
    CA_TRY(ca_host_dots(device, &scratch, axes, covariance->factors, &shared));
    double plain = ca_dot64(shared.data, shared.data, shared.rows * shared.cols);
    for (int64_t axis = 0; axis < axes.rows; axis++)
        for (int64_t gene = 0; gene < axes.cols; gene++)
            plain += covariance->diagonal[gene] * pow(ca_row(axes, axis)[gene], 2);
    for (int64_t type = 0; type < types; type++) {
        for (int64_t other = 0; other < types; other++)
            scores[other] = ca_row(alone->centres, type)[other] + alone->offsets[other];
        novelty[type] = on_fixed_scale(alone, plain / (alone->lengths[type] + ALONE_FLOOR),
                                       (double)ca_feature_size(alone, CA_SEPARATING), scores);
    }
    alone->leeway = fmax(ca_quantile(novelty, types, 0.5) - log(OWN_NOVELTY), 0);
    return CA_OK;
}

/* Means over a cell's nearest anchors, other than itself. */
typedef struct {
    double *features, margin, novelty;
} neighbourhood;

static void pool_neighbours(const ca_judge *judge, int64_t cell, const int32_t *nearest,
                            const double *margins, neighbourhood *near) {
    const int64_t first = judge->starts[CA_SEPARATING], end = judge->starts[CA_PLACE];
    double *restrict features = near->features;
    near->margin = near->novelty = 0;
    for (int64_t at = first; at < end; at++)
        features[at] = 0;
    for (int taken = 0; taken < CA_NEIGHBOURS; taken++, nearest++) {
        nearest += judge->anchor_cells[*nearest] == cell;
        const double *anchor = ca_row(judge->anchors, *nearest);
        for (int64_t at = first; at < end; at++)
            features[at] += anchor[at] * (1.0 / CA_NEIGHBOURS);
        near->margin += margins[*nearest] / CA_NEIGHBOURS;
        near->novelty += judge->baselines ? judge->anchor_novelty[*nearest] / CA_NEIGHBOURS : 0;
    }
}

/* Until the judge has baselines, this is the anchors' first novelty. */
static double novelty_in_batch(const ca_judge *judge, const double *own,
                               const neighbourhood *near) {
    const int64_t types = judge->centres.rows, type = ca_greatest(own, types);
    const double first = combine(
        departure(judge, CA_PLAIN, type, own, near->features) + BATCH_FLOOR,
        departure(judge, CA_SEPARATING, type, own, near->features) + (double)types, near->margin);
    return judge->baselines
               ? first + NOVELTY_SMOOTHING * (near->novelty - first) - judge->baselines[type]
               : first;
}

static ca_status judge_in_batch(ca_device *device, const ca_judge *judge, const int64_t *cells,
                                const ca_verdicts *verdicts) {
    CA_ARENA(scratch, device->error);
    const int64_t rows = verdicts->features.rows;
    const int64_t found = CA_NEIGHBOURS + 1;
    ca_matrix places;
    int32_t *nearest;
    float *squares;
    double *margins;
    neighbourhood near;
    CA_NEW_UNSET(&scratch, nearest, rows * found);
    CA_NEW_UNSET(&scratch, squares, rows * found);
    CA_NEW(&scratch, near.features, verdicts->features.cols);
    CA_NEW_UNSET(&scratch, margins, judge->anchors.rows);
    for (int64_t anchor = 0; anchor < judge->anchors.rows; anchor++)
        margins[anchor] = log_margin(judge, ca_row(judge->anchors, anchor));
    CA_TRY(ca_judge_places(device, &scratch, judge, verdicts->features, &places));
    CA_TRY(ca_nearest_on_host(device, places, judge->places, found, nearest, squares));
    for (int64_t row = 0; row < rows; row++) {
        double *own = ca_row(verdicts->features, row);
        pool_neighbours(judge, cells[row], nearest + row * found, margins, &near);
        verdicts->novelty[row] = novelty_in_batch(judge, own, &near);
        for (int64_t at = judge->starts[CA_ADAPTED]; at < judge->starts[CA_PLACE]; at++)
            own[at] += SMOOTHING * (near.features[at] - own[at]);
    }
    return CA_OK;
}

ca_status ca_judge_cells(ca_device *device, ca_arena *arena, const ca_judge *judge,
                         ca_unit_cells block, ca_verdicts *verdicts) {
    CA_TRY(ca_judge_features(device, arena, judge, block.x, &verdicts->features));
    verdicts->adapted = CA_COLUMNS(verdicts->features, judge->starts[CA_ADAPTED],
                                   ca_feature_size(judge, CA_ADAPTED));
    CA_NEW_UNSET(arena, verdicts->novelty, block.x.rows);
    if (judge->anchors.rows)
        return judge_in_batch(device, judge, block.cells, verdicts);
    for (int64_t row = 0; row < block.x.rows; row++)
        verdicts->novelty[row] = novelty_alone(judge, ca_row(verdicts->features, row));
    return CA_OK;
}
