/*
 * A head lowers the cross-entropy, in which a cell weighs as the inverse root of its type's size.
 * Its weights take Newton's step together, and each bias takes half of its own.
 * Then its sharpness is set with all cells weighing alike, which changes no cell's best type.
 */
#include "classify/discriminant.h"

#include <math.h>

enum { ROUNDS = 24, SHARPENING_ROUNDS = 6 };

/* The cells are summed in so many parts, whatever the threads. */
enum { PARTS = 8 };

/* The weights that suit most references, and how firmly they are held there. */
typedef struct {
    double usual[CA_BIASES], precisions[CA_BIASES];
} prior;

static const prior WITHOUT_VOTES = {{0.15, 0}, {50, 1}};
static const double BIAS_PRECISION = 0.5;

/* Beside votes, scores keep most of the weight that they have alone, unless many cells say no. */
static prior with_votes(double alone) {
    const double weight = fmax(alone, 1e-4);
    return (prior){{0.7 * weight, 3}, {60 / (weight * weight), 2}};
}

/* Twice the biases' own curvatures bound their whole Hessian. */
static const double BIAS_STEP = 0.5;

/* A round that lowers the loss by no more than this share ends the search. */
static const double LEAST_GAIN = 1e-4;

typedef struct {
    ca_comm *comm;
    ca_matrix64 scores, votes;
    const int32_t *type_of;
    double *weights, *probabilities; /* by type */
    ca_matrix64 parts; /* for each, its sums and then its probabilities; the first gets all sums */
    float *head;
    prior prior;
    /* Parts of one array. The first two are like the head, and `mixed` joins its two weights. */
    double *gradient, *curves, *mixed, *loss;
} calibration;

void ca_head_posteriors(const float *head, int64_t types, double measured, const double *scores,
                        const double *votes, double *probabilities) {
    for (int64_t type = 0; type < types; type++)
        probabilities[type] = head[CA_OF_SCORES] * scores[type] +
                              measured * head[CA_BIASES + type] +
                              (votes ? head[CA_OF_VOTES] * votes[type] : 0);
    ca_softmax(probabilities, types);
}

/* Adds to the loss and its derivatives. */
static void add_cell(const calibration *self, int64_t cell) {
    const int64_t types = self->scores.cols, own = self->type_of[cell];
    const double *scores = ca_row(self->scores, cell), weight = self->weights[own];
    const double *votes = self->votes.data ? ca_row(self->votes, cell) : NULL;
    double score = 0, vote = 0, score_square = 0, vote_square = 0, product = 0;
    ca_head_posteriors(self->head, types, 1, scores, votes, self->probabilities);
    for (int64_t type = 0; type < types; type++) {
        const double probability = self->probabilities[type], ahead = scores[type] - scores[own];
        const double votes_ahead = votes ? votes[type] - votes[own] : 0;
        score += probability * ahead;
        vote += probability * votes_ahead;
        score_square += probability * ahead * ahead;
        vote_square += probability * votes_ahead * votes_ahead;
        product += probability * ahead * votes_ahead;
        self->gradient[CA_BIASES + type] += weight * (probability - (type == own));
        self->curves[CA_BIASES + type] += weight * probability * (1 - probability);
    }
    self->gradient[CA_OF_SCORES] += weight * score;
    self->gradient[CA_OF_VOTES] += weight * vote;
    self->curves[CA_OF_SCORES] += weight * (score_square - score * score);
    self->curves[CA_OF_VOTES] += weight * (vote_square - vote * vote);
    *self->mixed += weight * (product - score * vote);
    *self->loss -= weight * log(self->probabilities[own]);
}

static void place_sums(calibration *self, double *room) {
    const int64_t size = ca_calibration_size(self->scores.cols);
    self->gradient = room;
    self->curves = self->gradient + size;
    self->mixed = self->curves + size;
    self->loss = self->mixed + 1;
    self->probabilities = self->loss + 1;
}

static ca_status differentiate(const calibration *self) {
    const int64_t size = ca_calibration_size(self->scores.cols),
                  sums = self->loss + 1 - self->gradient;
    const int64_t cells = self->scores.rows;
#pragma omp parallel for if (cells * size > 1 << 13)
    for (int64_t part = 0; part < PARTS; part++) {
        calibration own = *self;
        place_sums(&own, memset(ca_row(self->parts, part), 0, (size_t)sums * sizeof(double)));
        for (int64_t cell = cells * part / PARTS; cell < cells * (part + 1) / PARTS; cell++)
            add_cell(&own, cell);
    }
    for (int64_t part = 1; part < PARTS; part++)
        ca_host_add(CA_ROWS(self->parts, 0, 1), 1, CA_ROWS(self->parts, part, 1));
    CA_TRY(ca_comm_all(self->comm, CA_SUM, self->gradient, sums));
    for (int64_t at = 0; at < size; at++) {
        const double apart = self->head[at] - (at < CA_BIASES ? self->prior.usual[at] : 0);
        const double precision = at < CA_BIASES ? self->prior.precisions[at] : BIAS_PRECISION;
        self->curves[at] += precision;
        self->gradient[at] += precision * apart;
        *self->loss += precision * apart * apart / 2;
    }
    return CA_OK;
}

static double step_of(const calibration *self, int64_t at) {
    const double *gradient = self->gradient, *curves = self->curves, mixed = *self->mixed;
    if (at >= CA_BIASES)
        return -BIAS_STEP * gradient[at] / curves[at];
    return (mixed * gradient[1 - at] - curves[1 - at] * gradient[at]) /
           (curves[0] * curves[1] - mixed * mixed);
}

/* A step that raises the loss is halved. */
static ca_status descend(const calibration *self) {
    CA_ARENA(scratch, self->comm->error);
    const int64_t size = ca_calibration_size(self->scores.cols);
    float *head = self->head, *best;
    double least = INFINITY;
    CA_NEW(&scratch, best, size);
    for (int64_t at = 0; at < size; at++)
        head[at] = at < CA_BIASES ? (float)self->prior.usual[at] : 0;
    for (int round = 0; round < ROUNDS; round++) {
        CA_TRY(differentiate(self));
        const double loss = *self->loss, gain = least - loss;
        for (int64_t at = 0; at < size; at++) {
            best[at] = gain > 0 ? head[at] : best[at];
            head[at] = gain > 0 ? (float)(best[at] + step_of(self, at)) : (best[at] + head[at]) / 2;
        }
        if (fabs(gain) <= LEAST_GAIN * loss)
            break;
        least = fmin(least, loss);
    }
    for (int64_t at = 0; at < size; at++)
        head[at] = best[at];
    return CA_OK;
}

/* Bisects for the multiple of the head that suits these weights, from 1/2 to 2. */
static ca_status sharpen(const calibration *self) {
    const int64_t size = ca_calibration_size(self->scores.cols);
    for (int round = 1; round <= SHARPENING_ROUNDS; round++) {
        double rise = 0;
        CA_TRY(differentiate(self));
        for (int64_t at = 0; at < size; at++)
            rise += self->gradient[at] * self->head[at];
        const double factor = exp2((rise > 0 ? -1 : 1) / exp2(round));
        for (int64_t at = 0; at < size; at++)
            self->head[at] = (float)(factor * self->head[at]);
    }
    return CA_OK;
}

/* Each type weighs as this power of its size, and the cells as 1 on average. */
static ca_status weigh(const calibration *self, const float *counts, double power) {
    const int64_t types = self->scores.cols;
    double total = 0, cells = 0;
    for (int64_t type = 0; type < types; type++)
        self->weights[type] = 0;
    for (int64_t cell = 0; cell < self->scores.rows; cell++)
        self->weights[self->type_of[cell]]++;
    CA_TRY(ca_comm_all(self->comm, CA_SUM, self->weights, types));
    for (int64_t type = 0; type < types; type++) {
        total += pow(counts[type], power) * (self->weights[type] > 0);
        cells += self->weights[type];
    }
    for (int64_t type = 0; type < types; type++)
        if (self->weights[type] > 0)
            self->weights[type] = pow(counts[type], power) / total * cells / self->weights[type];
    return CA_OK;
}

ca_status ca_heads_calibrate(ca_comm *comm, ca_matrix64 scores, ca_matrix64 votes,
                             const int32_t *type_of, const float *counts, float *heads) {
    CA_ARENA(scratch, comm->error);
    const int64_t types = scores.cols, size = ca_calibration_size(types);
    calibration self = {comm, scores, .type_of = type_of};
    CA_NEW(&scratch, self.weights, types);
    CA_TRY(ca_host_new(&scratch, PARTS, ca_round_up(2 * size + 2 + types, 16), &self.parts));
    place_sums(&self, self.parts.data);
    for (int64_t kind = 0; kind < (votes.cols ? CA_HEADS : 1); kind++) {
        self.votes = kind == CA_WITH_VOTES ? votes : (ca_matrix64){0};
        self.head = heads + kind * size;
        self.prior = kind == CA_WITH_VOTES ? with_votes(heads[CA_OF_SCORES]) : WITHOUT_VOTES;
        CA_TRY(weigh(&self, counts, 0.5));
        CA_TRY(descend(&self));
        CA_TRY(weigh(&self, counts, 1));
        CA_TRY(sharpen(&self));
    }
    return CA_OK;
}
