/*
 * Adapting is a few rounds of expectation-maximization for Gaussians with one covariance, in the
 * span of the discriminant's weights and the batch's components. Its axes are chosen so that the
 * reference's covariance is the identity.
 */
#include "classify/adapt.h"

#include "base/order.h"

#include <math.h>

/* How much a type's cells in a batch count against the reference. */
static double trust_in(const ca_classify_settings *settings, double cells) {
    return cells / (cells + settings->adapting.trusted_cells);
}

static double type_distance(const ca_adapting_cells *batch, int64_t type, double cells,
                            const double *sums, const double *squares) {
    const ca_solution *solution = batch->solution;
    double distance = 0;
    for (int64_t gene = 0; gene < solution->means.cols; gene++) {
        const double mean = sums[gene] / cells, move = mean - ca_row(solution->means, type)[gene];
        const double noise = (squares[gene] / cells - mean * mean) / (cells - 1);
        distance += (move * move - noise) / solution->variances[gene];
    }
    return distance / (double)ca_max(solution->measured, 1) -
           fmin(1 / solution->fitted->counts[type], batch->settings->adapting.outnumbering / cells);
}

/*
 * A batch of one type is split between labels by noise alone, so its labels' means lie much closer
 * than the reference's. Both spreads are taken along the weights, at the batch's composition.
 */
static ca_status measure_variety(ca_device *device, const ca_adapting_cells *batch,
                                 ca_matrix64 sums, const double *counts, double cells,
                                 double *variety) {
    CA_ARENA(scratch, device->error);
    const ca_solution *solution = batch->solution;
    const ca_classify_settings *settings = batch->settings;
    ca_matrix64 found, known;
    double spread = 0, known_spread = 0, whole_spread = 0;
    CA_TRY(ca_host_dots(device, &scratch, sums, solution->weights, &found));
    CA_TRY(ca_host_dots(device, &scratch, solution->means, solution->weights, &known));
    for (int64_t type = 0; type < sums.rows; type++)
        for (int64_t other = 0; other < sums.rows; other++) {
            const double weight = counts[other] / (cells * cells);
            spread += weight * (ca_row(found, type)[type] - ca_row(found, type)[other]);
            const double apart = ca_row(known, type)[type] - ca_row(known, type)[other];
            known_spread += weight * counts[type] * apart;
            whole_spread += apart / (double)(sums.rows * sums.rows);
        }
    const double noise =
        fmin(settings->adapting.noise_spread, settings->adapting.noise_share * whole_spread);
    *variety =
        noise > 0 ? spread / (fmin(known_spread, settings->adapting.wide_spread) + noise) : 0;
    return CA_OK;
}

/* Of the cells that are known with at least this probability. */
static ca_status measure_cells(ca_device *device, const ca_adapting_cells *batch, double least,
                               ca_difference *difference) {
    CA_ARENA(scratch, device->error);
    const int64_t types = batch->scores.cols;
    int32_t *type_of;
    double *counts, taken = 0, cells = 0, sum = 0;
    ca_matrix64 sums, squares;
    CA_NEW_UNSET(&scratch, type_of, batch->x.rows);
    CA_NEW(&scratch, counts, types);
    for (int64_t row = 0; row < batch->x.rows; row++) {
        const double *own = ca_row(batch->pooled->probabilities, row);
        type_of[row] = batch->known[row] < least ? -1 : (int32_t)ca_greatest(own, types);
        if (type_of[row] >= 0)
            counts[type_of[row]]++;
    }
    CA_TRY(ca_cells_moments(device, &scratch, batch->x, type_of, types, false, &sums, &squares));
    for (int64_t type = 0; type < types; type++) {
        taken += counts[type];
        if (counts[type] < 2)
            continue;
        sum += counts[type] *
               type_distance(batch, type, counts[type], ca_row(sums, type), ca_row(squares, type));
        cells += counts[type];
    }
    *difference = (ca_difference){.distance = cells > 0 ? sum / cells : INFINITY};
    return cells > 0 ? measure_variety(device, batch, sums, counts, taken, &difference->variety)
                     : CA_OK;
}

/* New cells can only add to the distance, and so can leaving out a part of a type. */
ca_status ca_measure_difference(ca_device *device, const ca_adapting_cells *batch,
                                ca_difference *difference) {
    ca_difference of_all;
    CA_TRY(measure_cells(device, batch, 0, &of_all));
    CA_TRY(measure_cells(device, batch, 0.5, difference));
    difference->distance = fmin(difference->distance, of_all.distance);
    return CA_OK;
}

/*
 * Shrinks the means towards their centre along each direction in which noise is much of their
 * spread (Efron and Morris 1972). Otherwise a small type lies further out than its new cells do.
 */
static ca_status denoise(ca_device *device, const ca_adapting_cells *batch, ca_matrix64 means) {
    const ca_solution *solution = batch->solution;
    const double most = batch->settings->adapting.most_shrinkage;
    CA_ARENA(scratch, device->error);
    const float *counts = solution->fitted->counts;
    ca_matrix64 centre, scaled, dots, vectors, along;
    double *values, cells = 0;
    CA_TRY(ca_host_new(&scratch, 1, means.cols, &centre));
    CA_TRY(ca_host_new(&scratch, means.rows, means.cols, &scaled));
    for (int64_t type = 0; type < means.rows; type++)
        cells += counts[type];
    for (int64_t type = 0; type < means.rows; type++)
        ca_host_add(centre, counts[type] / cells, CA_ROWS(means, type, 1));
    for (int64_t type = 0; type < means.rows; type++) {
        ca_host_add(CA_ROWS(scaled, type, 1), sqrt((double)counts[type]), CA_ROWS(means, type, 1));
        ca_host_add(CA_ROWS(scaled, type, 1), -sqrt((double)counts[type]), centre);
    }
    CA_TRY(ca_host_dots(device, &scratch, scaled, scaled, &dots));
    CA_TRY(ca_host_eigen(device, &scratch, dots, dots.rows, &values, &vectors));
    CA_TRY(ca_host_product(device, &scratch, vectors, CA_AS_IS, scaled, CA_AS_IS, &along));
    for (int64_t at = 0; at < along.rows; at++)
        for (int64_t axis = 0; axis < along.cols; axis++)
            ca_row(along, at)[axis] *=
                most * values[at] > solution->freedom ? solution->freedom / values[at] : most;
    CA_TRY(ca_host_product(device, &scratch, vectors, CA_TRANSPOSED, along, CA_AS_IS, &along));
    for (int64_t type = 0; type < means.rows; type++)
        ca_host_add(CA_ROWS(means, type, 1), -1 / sqrt((double)counts[type]),
                    CA_ROWS(along, type, 1));
    return CA_OK;
}

typedef struct {
    ca_device *device;
    const ca_classify_settings *settings;
    const ca_adapting_cells *batch;
    ca_matrix64 points;
    ca_matrix64 centres;    /* the reference's means */
    ca_matrix64 posteriors; /* cells by types: scores, and then weighted probabilities */
    double *cell_weights, total;
    ca_matrix64 products; /* of the points, likewise weighted */
    ca_matrix64 weights;
    double *offsets;
} mixture;

/* Adds each row's product with itself, times a weight. */
static ca_status add_outer(ca_device *device, ca_matrix64 matrix, double weight, ca_matrix64 rows) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 products;
    CA_TRY(ca_host_product(device, &scratch, rows, CA_TRANSPOSED, rows, CA_AS_IS, &products));
    ca_host_add(matrix, weight, products);
    return CA_OK;
}

/* Turns each type's sums into its new mean, and fills in the covariance. */
static ca_status move_types(const mixture *self, const double *counts, ca_matrix64 means,
                            ca_matrix64 covariance) {
    CA_ARENA(scratch, self->device->error);
    const double share =
        self->settings->adapting.own_scatter /
        (self->total + self->settings->adapting.scatter_cells * (double)means.cols);
    double weight = 0;
    ca_matrix64 sums, moves; /* each row times the root of its weight */
    CA_TRY(ca_host_new(&scratch, means.rows, means.cols, &sums));
    CA_TRY(ca_host_new(&scratch, means.rows, means.cols, &moves));
    for (int64_t row = 0; row < means.cols; row++)
        for (int64_t col = 0; col < means.cols; col++)
            ca_row(covariance, row)[col] =
                share * ca_row(self->products, row)[col] + (row == col) * (1 - share * self->total);
    for (int64_t type = 0; type < means.rows; type++) {
        double *mean = ca_row(means, type);
        const double *centre = ca_row(self->centres, type);
        const double trust = trust_in(self->settings, counts[type]);
        weight += trust;
        ca_host_add(CA_ROWS(sums, type, 1), 1 / sqrt(counts[type]), CA_ROWS(means, type, 1));
        for (int64_t col = 0; col < means.cols; col++) {
            const double move = mean[col] / counts[type] - centre[col];
            ca_row(moves, type)[col] = sqrt(trust) * move;
            mean[col] = centre[col] + trust * move;
        }
    }
    CA_TRY(add_outer(self->device, covariance, -share, sums));
    return add_outer(self->device, covariance, self->settings->adapting.damping / weight, moves);
}

static ca_status maximize(ca_arena *arena, mixture *self) {
    CA_ARENA(scratch, self->device->error);
    const int64_t types = self->centres.rows, axes = self->centres.cols;
    double *counts;
    ca_matrix64 means, covariance;
    CA_NEW_UNSET(&scratch, counts, types);
    for (int64_t type = 0; type < types; type++)
        counts[type] = 1e-12;
    for (int64_t cell = 0; cell < self->posteriors.rows; cell++)
        for (int64_t type = 0; type < types; type++)
            counts[type] += ca_row(self->posteriors, cell)[type];
    CA_TRY(ca_host_product(self->device, &scratch, self->posteriors, CA_TRANSPOSED, self->points,
                           CA_AS_IS, &means));
    CA_TRY(ca_host_new(&scratch, axes, axes, &covariance));
    CA_TRY(move_types(self, counts, means, covariance));
    CA_TRY(ca_host_solve(self->device, arena, covariance, means, &self->weights));
    for (int64_t type = 0; type < types; type++)
        self->offsets[type] = log(counts[type] + self->settings->adapting.prior_cells) -
                              ca_dot64(ca_row(self->weights, type), ca_row(means, type), axes) / 2;
    return CA_OK;
}

/*
 * In the first rounds a cell weighs as the cube of its margin, up to a quantile of its type's. A
 * group of cells that a type barely won then cannot draw that type to itself.
 */
static ca_status weigh_by_margin(const mixture *self) {
    CA_ARENA(scratch, self->device->error);
    const int64_t cells = self->posteriors.rows, types = self->posteriors.cols;
    int32_t *type_of;
    int64_t *starts, *order;
    double *margins, *sorted;
    CA_NEW_UNSET(&scratch, type_of, cells);
    CA_NEW_UNSET(&scratch, margins, cells);
    CA_NEW_UNSET(&scratch, sorted, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        type_of[cell] = (int32_t)ca_greatest(ca_row(self->posteriors, cell), types);
        margins[cell] = ca_margin(ca_row(self->posteriors, cell), types);
    }
    CA_TRY(ca_list_by_group(&scratch, type_of, cells, types, &starts, &order));
    for (int64_t type = 0; type < types; type++) {
        const int64_t *own = order + starts[type], count = starts[type + 1] - starts[type];
        for (int64_t at = 0; at < count; at++)
            sorted[at] = margins[own[at]];
        const double clear =
            count ? ca_quantile(sorted, count, self->settings->adapting.clear_margin) : 0;
        for (int64_t at = 0; at < count; at++)
            self->cell_weights[own[at]] =
                margins[own[at]] < clear ? pow(margins[own[at]] / clear, 3) : 1;
    }
    return CA_OK;
}

/* Turns scores into posteriors. */
static ca_status expect(ca_arena *arena, mixture *self, bool is_wary) {
    CA_ARENA(scratch, self->device->error);
    ca_matrix64 weighted;
    CA_TRY(ca_host_new(&scratch, self->points.rows, self->points.cols, &weighted));
    if (is_wary)
        CA_TRY(weigh_by_margin(self));
    self->total = 0;
    for (int64_t cell = 0; cell < self->points.rows; cell++) {
        const double weight =
            ca_ramp_at(self->settings->adapting.earning, self->batch->known[cell]) *
            (is_wary ? self->cell_weights[cell] : 1);
        ca_softmax(ca_row(self->posteriors, cell), self->posteriors.cols);
        for (int64_t type = 0; type < self->posteriors.cols; type++)
            ca_row(self->posteriors, cell)[type] *= weight;
        for (int64_t axis = 0; axis < weighted.cols; axis++)
            ca_row(weighted, cell)[axis] = weight * ca_row(self->points, cell)[axis];
        self->total += weight;
    }
    return ca_host_product(self->device, arena, weighted, CA_TRANSPOSED, self->points, CA_AS_IS,
                           &self->products);
}

static ca_status score_points(ca_arena *arena, const mixture *self, ca_matrix64 *scores) {
    CA_TRY(ca_host_dots(self->device, arena, self->points, self->weights, scores));
    for (int64_t cell = 0; cell < scores->rows; cell++)
        for (int64_t type = 0; type < scores->cols; type++)
            ca_row(*scores, cell)[type] += self->offsets[type];
    return CA_OK;
}

static ca_status score_with_pools(const mixture *self, double weight) {
    CA_ARENA(scratch, self->device->error);
    ca_matrix64 scores;
    CA_TRY(score_points(&scratch, self, &scores));
    for (int64_t cell = 0; cell < scores.rows; cell++) {
        const double *pool = ca_row(self->batch->pool_scores, self->batch->pooled->pool_of[cell]);
        for (int64_t type = 0; type < scores.cols; type++)
            ca_row(self->posteriors, cell)[type] = ca_row(scores, cell)[type] + weight * pool[type];
    }
    return CA_OK;
}

ca_status ca_adapt(ca_device *device, ca_arena *arena, const ca_adapting_cells *batch,
                   double of_pools, ca_matrix64 *weights, double *offsets, ca_matrix64 *scores) {
    CA_ARENA(scratch, device->error);
    const ca_classify_settings *settings = batch->settings;
    const ca_matrix64 centres = batch->pooled->centres, first = batch->posteriors;
    mixture self = {device, settings, batch, batch->pooled->points, .offsets = offsets};
    CA_NEW(&scratch, self.cell_weights, first.rows);
    CA_TRY(ca_host_new(&scratch, centres.rows, centres.cols, &self.centres));
    ca_host_add(self.centres, 1, centres);
    CA_TRY(denoise(device, batch, self.centres));
    CA_TRY(ca_host_new(&scratch, first.rows, first.cols, &self.posteriors));
    for (int64_t at = 0; at < first.rows * first.cols; at++)
        self.posteriors.data[at] =
            of_pools * log(first.data[at] + 1e-300) / settings->evidence.of_probability +
            (1 - of_pools) * ca_row(batch->scores, at / first.cols)[at % first.cols];
    for (int round = 0; round < settings->adapting.rounds; round++) {
        if (round > 0)
            CA_TRY(score_with_pools(&self, of_pools * settings->adapting.of_pools));
        CA_TRY(expect(&scratch, &self, round < settings->adapting.wary_rounds));
        CA_TRY(maximize(arena, &self));
    }
    *weights = self.weights;
    return score_points(arena, &self, scores);
}
