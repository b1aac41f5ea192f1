#include "classify/judge.h"

#include "base/order.h"
#include "classify/adapt.h"

#include <math.h>
#include <string.h>

enum { COMPONENTS = 32 };

/* Adapting counts for nothing at the first of these distances, and most from the second on. */
static const double SAME_STUDY = 0.015, OTHER_STUDY = 0.045, MOST_STRENGTH = 0.8;

/* Likewise for variety. In a batch of one type, nothing tells its effect from the type's identity.
 */
static const double ONE_TYPE = 0.25, SEVERAL_TYPES = 0.4;

/* The quantile of a batch's novelty that is taken to be of a known type. */
static const double TYPICAL = 0.2;

/* A cell is new when its novelty passes that by this much. */
static const double BEYOND_TYPICAL = 0.85;

/*
 * Some types spread or shift more than others. A type's limit follows this quantile of its own
 * cells by this share, but not far upwards, since all of them may be new.
 */
static const double CLOSEST = 0.1, FOLLOWING = 0.4, MOST_FOLLOWED = 0.5;

/* A cell is not new for lying between types whose own means win by less than this. */
static const double LEAST_MARGIN = 8;

/* Joins each feature's vectors, and finds the features of the types' means. */
static ca_status assemble(ca_device *device, ca_arena *arena, const ca_matrix64 *parts,
                          ca_matrix64 means, ca_judge *judge) {
    for (int feature = 0; feature < CA_FEATURES; feature++)
        judge->starts[feature + 1] = judge->starts[feature] + parts[feature].rows;
    CA_TRY(ca_host_new(arena, judge->starts[CA_FEATURES], means.cols, &judge->vectors));
    CA_NEW(arena, judge->offsets, judge->vectors.rows);
    for (int feature = 0; feature < CA_FEATURES; feature++)
        if (parts[feature].rows)
            memcpy(ca_row(judge->vectors, judge->starts[feature]), parts[feature].data,
                   (size_t)(parts[feature].rows * means.cols) * sizeof *means.data);
    memcpy(judge->offsets, judge->solution->offsets, (size_t)means.rows * sizeof *judge->offsets);
    return ca_host_dots(device, arena, means, judge->vectors, &judge->centres);
}

static double spread_of(const ca_judge *judge) {
    const double types = (double)judge->centres.rows;
    double spread = 0;
    for (int64_t axis = judge->starts[CA_SEPARATING]; axis < judge->starts[CA_PLAIN]; axis++) {
        double sum = 0, squares = 0;
        for (int64_t type = 0; type < judge->centres.rows; type++) {
            const double place = ca_row(judge->centres, type)[axis];
            sum += place;
            squares += place * place;
        }
        spread += (squares - sum * sum / types) / types;
    }
    return spread;
}

static ca_status find_allowances(ca_arena *arena, ca_judge *judge) {
    const int64_t types = judge->centres.rows;
    double *scores;
    CA_NEW_UNSET(arena, scores, types);
    CA_NEW_UNSET(arena, judge->allowances, types);
    for (int64_t type = 0; type < types; type++) {
        for (int64_t other = 0; other < types; other++)
            scores[other] = ca_row(judge->centres, type)[other] + judge->offsets[other];
        judge->allowances[type] = fmax(LEAST_MARGIN - ca_margin(scores, types), 0);
    }
    return CA_OK;
}

ca_status ca_judge_alone(ca_device *device, ca_arena *arena, const ca_solution *solution,
                         ca_judge *judge) {
    CA_ARENA(scratch, device->error);
    const ca_matrix64 means = solution->means;
    ca_matrix64 parts[CA_FEATURES] = {
        [CA_SCORES] = solution->weights, [CA_KERNEL] = solution->kernel_axes};
    *judge = (ca_judge){.solution = solution};
    CA_TRY(ca_host_basis(device, &scratch, solution->weights, &solution->covariance,
                         &parts[CA_SEPARATING]));
    CA_TRY(ca_host_basis(device, &scratch, means, NULL, &parts[CA_PLAIN]));
    CA_TRY(assemble(device, arena, parts, means, judge));
    CA_NEW(arena, judge->lengths, means.rows);
    for (int64_t type = 0; type < means.rows; type++)
        judge->lengths[type] = ca_dot64(ca_row(means, type), ca_row(means, type), means.cols);
    judge->spread = spread_of(judge);
    return find_allowances(arena, judge);
}

static ca_status span_batch(ca_device *device, ca_arena *arena, const ca_solution *solution,
                            const ca_components *components, ca_matrix64 expected,
                            ca_matrix64 *parts) {
    ca_matrix64 vectors;
    CA_TRY(ca_host_stack(arena, solution->weights, components->loadings, &vectors));
    CA_TRY(ca_host_basis(device, arena, vectors, &solution->covariance, &parts[CA_SEPARATING]));
    CA_TRY(ca_host_stack(arena, expected, components->mean, &vectors));
    CA_TRY(ca_host_stack(arena, vectors, components->patterns, &vectors));
    return ca_host_basis(device, arena, vectors, NULL, &parts[CA_PLAIN]);
}

static double ramp(double value, double from, double to) {
    return fmin(fmax((value - from) / (to - from), 0), 1);
}

static ca_status fit_batch(const ca_context *context, ca_arena *arena, const ca_judge *alone,
                           ca_csr x, ca_matrix64 scores, bool looks_new, ca_judge *judge) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const ca_solution *solution = alone->solution;
    ca_difference difference;
    ca_components components;
    CA_TRY(ca_measure_difference(device, &scratch, solution, x, scores, &difference));
    if (looks_new && difference.variety < SEVERAL_TYPES)
        return CA_OK;
    CA_TRY(ca_components_find(context, &scratch, x, COMPONENTS, &components));
    if (!components.loadings.rows)
        return CA_OK;
    judge->strength = MOST_STRENGTH * ramp(difference.distance, SAME_STUDY, OTHER_STUDY) *
                      ramp(difference.variety, ONE_TYPE, SEVERAL_TYPES);
    ca_matrix64 parts[CA_FEATURES] = {[CA_SCORES] = solution->weights,
                                      [CA_KERNEL] = solution->kernel_axes,
                                      [CA_PLACE] = components.loadings};
    double *offsets = NULL;
    CA_TRY(span_batch(device, &scratch, solution, &components, difference.expected, parts));
    if (judge->strength > 0)
        CA_TRY(ca_adapt(device, &scratch, solution, parts[CA_SEPARATING], x, scores,
                        &parts[CA_ADAPTED], &offsets));
    CA_TRY(assemble(device, arena, parts, difference.expected, judge));
    for (int64_t type = 0; offsets && type < scores.cols; type++)
        judge->offsets[judge->starts[CA_ADAPTED] + type] = offsets[type];
    for (int64_t axis = 0; axis < components.loadings.rows; axis++)
        judge->offsets[judge->starts[CA_PLACE] + axis] =
            -ca_dot64(ca_row(components.loadings, axis), components.mean.data, x.cols);
    return CA_OK;
}

static ca_status set_baselines(ca_arena *arena, const double *novelty, ca_judge *judge) {
    CA_ARENA(scratch, arena->error);
    const int64_t cells = judge->anchors.rows, types = judge->centres.rows;
    ca_by_type by_type;
    double *sorted;
    CA_NEW_UNSET(&scratch, sorted, cells);
    CA_NEW_UNSET(arena, judge->anchor_novelty, cells);
    CA_NEW_UNSET(arena, judge->baselines, types);
    for (int64_t cell = 0; cell < cells; cell++)
        sorted[cell] = judge->anchor_novelty[cell] = novelty[cell];
    const double typical = ca_quantile(sorted, cells, TYPICAL);
    CA_TRY(ca_type_quantiles(&scratch, CA_COLUMNS(judge->anchors, 0, types), novelty, CLOSEST,
                             &by_type));
    for (int64_t type = 0; type < types; type++)
        judge->baselines[type] = typical + BEYOND_TYPICAL +
                                 FOLLOWING * ca_trust(by_type.counts[type]) *
                                     fmin(by_type.quantiles[type] - typical, MOST_FOLLOWED);
    return CA_OK;
}

static ca_status set_anchors(ca_device *device, ca_arena *arena, ca_unit_cells sample,
                             ca_judge *judge) {
    CA_ARENA(scratch, device->error);
    int64_t *cells;
    ca_verdicts verdicts;
    CA_NEW_UNSET(arena, cells, sample.x.rows);
    judge->anchor_cells = memcpy(cells, sample.cells, (size_t)sample.x.rows * sizeof *cells);
    CA_TRY(ca_judge_features(device, arena, judge, sample.x, &judge->anchors));
    CA_TRY(ca_judge_places(device, arena, judge, judge->anchors, &judge->places));
    CA_TRY(ca_judge_cells(device, &scratch, judge, sample, &verdicts));
    return set_baselines(arena, verdicts.novelty, judge);
}

ca_status ca_judge_batch(const ca_context *context, ca_arena *arena, const ca_judge *alone,
                         ca_unit_cells sample, ca_judge *judge) {
    CA_ARENA(scratch, context->error);
    const int64_t cells = sample.x.rows, types = alone->centres.rows;
    ca_verdicts first;
    ca_matrix64 scores;
    *judge = *alone;
    CA_TRY(ca_judge_cells(context->device, &scratch, alone, sample, &first));
    const bool looks_new = ca_quantile(first.novelty, cells, TYPICAL) > 0;
    CA_TRY(ca_host_new(&scratch, cells, types, &scores));
    for (int64_t cell = 0; cell < cells; cell++)
        memcpy(ca_row(scores, cell), ca_row(first.features, cell),
               (size_t)types * sizeof *scores.data);
    CA_TRY(fit_batch(context, arena, alone, sample.x, scores, looks_new, judge));
    return ca_feature_size(judge, CA_PLACE) ? set_anchors(context->device, arena, sample, judge)
                                            : CA_OK;
}
