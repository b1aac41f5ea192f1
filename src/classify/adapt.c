/*
 * Adapting is a few rounds of expectation-maximization for Gaussians with one covariance, in the
 * span of the discriminant's weights and the batch's components. Its axes are chosen so that the
 * reference's covariance is the identity.
 */
#include "classify/adapt.h"

#include "base/order.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 6, WARY_ROUNDS = 3 };

/*
 * In the first rounds a cell weighs as the cube of its margin, up to this quantile of its type's.
 * A group of cells that a type barely won then cannot draw that type to itself.
 */
static const double CLEAR_MARGIN = 0.9;

/* The weights, in the covariance, of the batch's own scatter and of the types' moves. */
static const double OWN_SCATTER = 0.7, DAMPING = 0.1;

/* The scatter has half that weight with this many cells for each axis. */
static const double SCATTER_CELLS = 20;

/* Noise is taken out of the reference's means, but no difference between them is more than halved.
 */
static const double MOST_SHRINKAGE = 0.5;

/* In squared deviations: what noise can give the labels of one type, and what it cannot. */
static const double NOISE_SPREAD = 30, WIDE_SPREAD = 100;

/* The first is at most this share of the spread of all types, which may be close relatives. */
static const double NOISE_SHARE = 0.3;

/* The weight of a type's own cells in what is expected of it. They may all be new. */
static const double OWN_VOICE = 0.2;

/* A batch with this many times a type's cells can mend the noise in its mean, so that counts. */
static const double OUTNUMBERING = 5;

/* A type's prior is its cells in the batch, plus these. */
static const double PRIOR_CELLS = 5;

/* The scores of cells that the Gaussians were fitted to are too sure by about this factor. */
static const double TEMPERATURE = 1.5;

ca_status ca_type_quantiles(ca_arena *arena, ca_matrix64 scores, const double *values, double share,
                            ca_by_type *by_type) {
    CA_ARENA(scratch, arena->error);
    int64_t *starts, *order;
    double *sorted;
    CA_NEW_UNSET(arena, by_type->type_of, scores.rows);
    CA_NEW(arena, by_type->counts, scores.cols);
    CA_NEW(arena, by_type->quantiles, scores.cols);
    CA_NEW(&scratch, starts, scores.cols + 1);
    CA_NEW_UNSET(&scratch, order, scores.rows);
    CA_NEW_UNSET(&scratch, sorted, scores.rows);
    for (int64_t row = 0; row < scores.rows; row++)
        by_type->type_of[row] = (int32_t)ca_greatest(ca_row(scores, row), scores.cols);
    ca_order_by_group(by_type->type_of, scores.rows, scores.cols, starts, order);
    for (int64_t at = 0; at < scores.rows; at++)
        sorted[at] = values[order[at]];
    for (int64_t type = 0; type < scores.cols; type++) {
        const int64_t count = starts[type + 1] - starts[type];
        by_type->counts[type] = (double)count;
        by_type->quantiles[type] = count ? ca_quantile(sorted + starts[type], count, share) : 0;
    }
    return CA_OK;
}

static ca_status find_margins(ca_arena *arena, ca_matrix64 scores, double share, double **margins,
                              ca_by_type *by_type) {
    CA_NEW_UNSET(arena, *margins, scores.rows);
    for (int64_t row = 0; row < scores.rows; row++)
        (*margins)[row] = ca_margin(ca_row(scores, row), scores.cols);
    return ca_type_quantiles(arena, scores, *margins, share, by_type);
}

static double type_distance(const ca_solution *solution, int64_t type, double cells,
                            const double *sums, const double *squares) {
    double distance = 0;
    for (int64_t gene = 0; gene < solution->means.cols; gene++) {
        const double mean = sums[gene] / cells, move = mean - ca_row(solution->means, type)[gene];
        const double noise = (squares[gene] / cells - mean * mean) / (cells - 1);
        distance += (move * move - noise) / solution->variances[gene];
    }
    return distance / (double)ca_max(solution->measured, 1) -
           fmin(1 / solution->fitted->counts[type], OUTNUMBERING / cells);
}

/* Weighted sums for a line through the types' means of one gene: the batch's on the reference's. */
typedef struct {
    double weight, known, found, squares, products;
} line;

static line add_point(line sums, double weight, double known, double found) {
    return (line){sums.weight + weight, sums.known + weight * known, sums.found + weight * found,
                  sums.squares + weight * known * known, sums.products + weight * known * found};
}

/* A platform that catches a gene better stretches it. Its variance holds the slope near 1. */
static void expect_gene(const ca_solution *solution, ca_matrix64 means, const double *counts,
                        int64_t gene, ca_matrix64 expected) {
    const double variance = solution->variances[gene];
    line all = {0};
    for (int64_t type = 0; type < means.rows; type++)
        all = add_point(all, ca_trust(counts[type]), ca_row(solution->means, type)[gene],
                        ca_row(means, type)[gene]);
    for (int64_t type = 0; type < means.rows; type++) {
        const double known = ca_row(solution->means, type)[gene];
        const line own = add_point(all, (OWN_VOICE - 1) * ca_trust(counts[type]), known,
                                   ca_row(means, type)[gene]);
        const double slope = fmax(own.products - own.known * own.found / own.weight + variance, 0) /
                             (own.squares - own.known * own.known / own.weight + variance);
        ca_row(expected, type)[gene] = slope * known + (own.found - slope * own.known) / own.weight;
    }
}

/*
 * A batch of one type is split between labels by noise alone, so its labels' means lie much closer
 * than the reference's. Both spreads are taken along the weights, at the batch's composition.
 */
static ca_status measure_variety(ca_device *device, const ca_solution *solution, ca_matrix64 sums,
                                 const double *counts, double cells, double *variety) {
    CA_ARENA(scratch, device->error);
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
    const double noise = fmin(NOISE_SPREAD, NOISE_SHARE * whole_spread);
    *variety = noise > 0 ? spread / (fmin(known_spread, WIDE_SPREAD) + noise) : 0;
    return CA_OK;
}

ca_status ca_measure_difference(ca_device *device, ca_arena *arena, const ca_solution *solution,
                                ca_csr x, ca_matrix64 scores, ca_difference *difference) {
    CA_ARENA(scratch, device->error);
    ca_by_type by_type;
    double *margins, *clear, cells = 0;
    ca_matrix64 sums, squares;
    *difference = (ca_difference){0};
    CA_TRY(find_margins(&scratch, scores, 0.5, &margins, &by_type));
    CA_TRY(ca_cells_moments(device, &scratch, x, by_type.type_of, scores.cols, &sums, &squares));
    for (int64_t type = 0; type < scores.cols; type++) {
        const double count = by_type.counts[type];
        if (count < 2)
            continue;
        difference->distance +=
            count * type_distance(solution, type, count, ca_row(sums, type), ca_row(squares, type));
        cells += count;
    }
    difference->distance /= fmax(cells, 1);
    CA_TRY(measure_variety(device, solution, sums, by_type.counts, (double)x.rows,
                           &difference->variety));

    /* The clearer half of a type's cells is the least likely to hold new ones. */
    CA_NEW(&scratch, clear, scores.cols);
    for (int64_t row = 0; row < x.rows; row++) {
        int32_t *type = by_type.type_of + row;
        if (margins[row] < by_type.quantiles[*type])
            *type = -1;
        else
            clear[*type]++;
    }
    CA_TRY(ca_cells_moments(device, &scratch, x, by_type.type_of, scores.cols, &sums, &squares));
    CA_TRY(ca_host_new(arena, scores.cols, x.cols, &difference->expected));
    for (int64_t at = 0; at < sums.rows * sums.cols; at++)
        sums.data[at] /= fmax(clear[at / sums.cols], 1);
    for (int64_t gene = 0; gene < x.cols; gene++)
        expect_gene(solution, sums, clear, gene, difference->expected);
    return CA_OK;
}

/*
 * Shrinks the means towards their centre along each direction in which noise is much of their
 * spread (Efron and Morris 1972). Otherwise a small type lies further out than its new cells do.
 */
static ca_status denoise(ca_device *device, const ca_solution *solution, ca_matrix64 means) {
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
            ca_row(along, at)[axis] *= MOST_SHRINKAGE * values[at] > solution->freedom
                                           ? solution->freedom / values[at]
                                           : MOST_SHRINKAGE;
    CA_TRY(ca_host_product(device, &scratch, vectors, CA_TRANSPOSED, along, CA_AS_IS, &along));
    for (int64_t type = 0; type < means.rows; type++)
        ca_host_add(CA_ROWS(means, type, 1), -1 / sqrt((double)counts[type]),
                    CA_ROWS(along, type, 1));
    return CA_OK;
}

typedef struct {
    ca_device *device;
    ca_matrix64 points;
    ca_matrix64 anchors; /* the reference's means */
    ca_matrix64 beliefs; /* cells by types: scores, and then weighted probabilities */
    double *cell_weights, total;
    ca_matrix64 products; /* of the points, likewise weighted */
    ca_matrix64 weights;
    double *offsets;
} mixture;

static void add_outer(ca_matrix64 matrix, double weight, const double *vector) {
    for (int64_t row = 0; row < matrix.rows; row++)
        for (int64_t col = 0; col < matrix.cols; col++)
            ca_row(matrix, row)[col] += weight * vector[row] * vector[col];
}

/* Turns each type's sums into its new mean, and fills in the covariance. */
static ca_status move_types(const mixture *self, const double *counts, ca_matrix64 means,
                            ca_matrix64 covariance) {
    CA_ARENA(scratch, self->device->error);
    const double share = OWN_SCATTER / (self->total + SCATTER_CELLS * (double)means.cols);
    double *move, weight = 0;
    CA_NEW_UNSET(&scratch, move, means.cols);
    for (int64_t row = 0; row < means.cols; row++)
        for (int64_t col = 0; col < means.cols; col++)
            ca_row(covariance, row)[col] =
                share * ca_row(self->products, row)[col] + (row == col) * (1 - share * self->total);
    for (int64_t type = 0; type < means.rows; type++)
        weight += ca_trust(counts[type]);
    for (int64_t type = 0; type < means.rows; type++) {
        double *mean = ca_row(means, type);
        const double *anchor = ca_row(self->anchors, type);
        add_outer(covariance, -share / counts[type], mean);
        for (int64_t col = 0; col < means.cols; col++) {
            move[col] = mean[col] / counts[type] - anchor[col];
            mean[col] = anchor[col] + ca_trust(counts[type]) * move[col];
        }
        add_outer(covariance, DAMPING * ca_trust(counts[type]) / weight, move);
    }
    return CA_OK;
}

static ca_status maximize(ca_arena *arena, mixture *self) {
    CA_ARENA(scratch, self->device->error);
    const int64_t types = self->anchors.rows, axes = self->anchors.cols;
    double *counts;
    ca_matrix64 means, covariance;
    CA_NEW(&scratch, counts, types);
    for (int64_t cell = 0; cell < self->beliefs.rows; cell++)
        for (int64_t type = 0; type < types; type++)
            counts[type] += ca_row(self->beliefs, cell)[type];
    CA_TRY(ca_host_product(self->device, &scratch, self->beliefs, CA_TRANSPOSED, self->points,
                           CA_AS_IS, &means));
    CA_TRY(ca_host_new(&scratch, axes, axes, &covariance));
    CA_TRY(move_types(self, counts, means, covariance));
    CA_TRY(ca_host_solve(self->device, arena, covariance, means, &self->weights));
    for (int64_t type = 0; type < types; type++)
        self->offsets[type] = log(counts[type] + PRIOR_CELLS) -
                              ca_dot64(ca_row(self->weights, type), ca_row(means, type), axes) / 2;
    return CA_OK;
}

static ca_status weigh_by_margin(const mixture *self) {
    CA_ARENA(scratch, self->device->error);
    double *margins;
    ca_by_type by_type;
    CA_TRY(find_margins(&scratch, self->beliefs, CLEAR_MARGIN, &margins, &by_type));
    for (int64_t cell = 0; cell < self->beliefs.rows; cell++) {
        const double clear = by_type.quantiles[by_type.type_of[cell]];
        self->cell_weights[cell] = margins[cell] < clear ? pow(margins[cell] / clear, 3) : 1;
    }
    return CA_OK;
}

/* Turns scores into beliefs. */
static ca_status expect(ca_arena *arena, mixture *self, bool is_wary) {
    CA_ARENA(scratch, self->device->error);
    ca_matrix64 weighted;
    CA_TRY(ca_host_new(&scratch, self->points.rows, self->points.cols, &weighted));
    if (is_wary)
        CA_TRY(weigh_by_margin(self));
    self->total = 0;
    for (int64_t cell = 0; cell < self->points.rows; cell++) {
        const double weight = is_wary ? self->cell_weights[cell] : 1;
        ca_softmax(ca_row(self->beliefs, cell), self->beliefs.cols);
        for (int64_t type = 0; type < self->beliefs.cols; type++)
            ca_row(self->beliefs, cell)[type] *= weight;
        for (int64_t axis = 0; axis < weighted.cols; axis++)
            ca_row(weighted, cell)[axis] = weight * ca_row(self->points, cell)[axis];
        self->total += weight;
    }
    return ca_host_product(self->device, arena, weighted, CA_TRANSPOSED, self->points, CA_AS_IS,
                           &self->products);
}

static ca_status score_points(const mixture *self) {
    CA_ARENA(scratch, self->device->error);
    ca_matrix64 scores;
    CA_TRY(ca_host_dots(self->device, &scratch, self->points, self->weights, &scores));
    for (int64_t cell = 0; cell < scores.rows; cell++)
        for (int64_t type = 0; type < scores.cols; type++)
            ca_row(self->beliefs, cell)[type] = ca_row(scores, cell)[type] + self->offsets[type];
    return CA_OK;
}

ca_status ca_adapt(ca_device *device, ca_arena *arena, const ca_solution *solution,
                   ca_matrix64 axes, ca_csr x, ca_matrix64 scores, ca_matrix64 *weights,
                   double **offsets) {
    CA_ARENA(scratch, device->error);
    mixture self = {.device = device};
    CA_NEW(arena, self.offsets, scores.cols);
    CA_TRY(ca_cells_project(device, &scratch, x, axes, &self.points));
    CA_NEW(&scratch, self.cell_weights, x.rows);
    CA_TRY(ca_host_dots(device, &scratch, solution->means, axes, &self.anchors));
    CA_TRY(denoise(device, solution, self.anchors));
    CA_TRY(ca_host_new(&scratch, scores.rows, scores.cols, &self.beliefs));
    memcpy(self.beliefs.data, scores.data, (size_t)(x.rows * scores.cols) * sizeof *scores.data);
    for (int round = 0; round < ROUNDS; round++) {
        if (round > 0)
            CA_TRY(score_points(&self));
        CA_TRY(expect(&scratch, &self, round < WARY_ROUNDS));
        CA_TRY(maximize(&scratch, &self));
    }
    for (int64_t type = 0; type < scores.cols; type++) {
        self.offsets[type] /= TEMPERATURE;
        for (int64_t axis = 0; axis < axes.rows; axis++)
            ca_row(self.weights, type)[axis] /= TEMPERATURE;
    }
    *offsets = self.offsets;
    return ca_host_product(device, arena, self.weights, CA_AS_IS, axes, CA_AS_IS, weights);
}
