#include "align/likeness.h"

#include <math.h>

static const double CHANCE = 1.5; /* standard errors that a lead must pass */

/* A platform changes a gene's level by some factor, whereas a type turns it on or off. */
static const double RAISED = 1.5, SWITCHED = 3;

/* One batch's labels, as the backdrop against which another batch's are seen. */
typedef struct {
    const ca_profiles *profiles;
    int64_t first, end, present; /* its labels, and how many of them have cells */
    const bool *measured[2];     /* by the two batches; only genes of both count */
    double *sums, *lowest;
    double *weights; /* of genes in distances: high for those that tell its labels apart */
    double *units, *errors, *room; /* of the pair at hand */
} backdrop;

static double greater(double a, double b) {
    return a > b ? a : b;
}

static double lesser(double a, double b) {
    return a < b ? a : b;
}

static bool is_shared(const backdrop *b, int64_t gene) {
    return b->measured[0][gene] && b->measured[1][gene];
}

static const double *means_of(const backdrop *b, int64_t label) {
    return b->profiles->means + label * b->profiles->genes;
}

static const double *variances_of(const backdrop *b, int64_t label) {
    return b->profiles->variances + label * b->profiles->genes;
}

static ca_status backdrop_new(ca_arena *arena, const ca_labelled *labelled, const int32_t pair[2],
                              int side, backdrop *b) {
    const int64_t batch = labelled->batch_of[pair[side]];
    const int64_t genes = labelled->profiles.genes;
    *b = (backdrop){
        &labelled->profiles, labelled->batch_starts[batch],
        .end = labelled->batch_starts[batch + 1],
        .measured = {labelled->profiles.measured[pair[0]], labelled->profiles.measured[pair[1]]}};
    double *squares, *within;
    double **rows[] = {&b->lowest, &b->sums, &b->weights, &b->units,
                       &b->errors, &b->room, &squares,    &within};
    for (int64_t at = 0; at < CA_COUNT(rows); at++)
        CA_NEW(arena, *rows[at], genes);
    for (int64_t label = b->first; label < b->end; label++) {
        if (!b->profiles->cells[label])
            continue;
        const double *means = means_of(b, label), *variances = variances_of(b, label);
        b->present++;
        for (int64_t gene = 0; gene < genes; gene++) {
            b->lowest[gene] = b->present > 1 ? lesser(b->lowest[gene], means[gene]) : means[gene];
            b->sums[gene] += means[gene];
            squares[gene] += means[gene] * means[gene];
            within[gene] += variances[gene];
        }
    }
    for (int64_t gene = 0; gene < genes && b->present > 1; gene++) {
        const double count = (double)b->present, mean = b->sums[gene] / count;
        const double between = greater(0, squares[gene] / count - mean * mean);
        const double total = between + within[gene] / count + CA_LEAST_VARIANCE;
        b->weights[gene] = is_shared(b, gene) ? between / (total * total) : 0;
    }
    return CA_OK;
}

static double squared_distance(const backdrop *b, int64_t one, int64_t other) {
    const double *x = means_of(b, one), *y = means_of(b, other);
    double sum = 1e-6;
#pragma omp simd reduction(+ : sum)
    for (int64_t gene = 0; gene < b->profiles->genes; gene++)
        sum += b->weights[gene] * (x[gene] - y[gene]) * (x[gene] - y[gene]);
    return sum;
}

static void measure_pair(const backdrop *b, int64_t own, int64_t other) {
    const double *v = variances_of(b, own), *w = variances_of(b, other);
    const double rarity = 1 / (double)ca_max(1, b->profiles->cells[own]) +
                          1 / (double)ca_max(1, b->profiles->cells[other]);
    for (int64_t gene = 0; gene < b->profiles->genes; gene++) {
        const double variance = (v[gene] + w[gene]) / 2 + CA_LEAST_VARIANCE;
        b->units[gene] = is_shared(b, gene) ? 1 / sqrt(variance) : 0;
        b->errors[gene] = sqrt(rarity * variance);
    }
}

typedef struct {
    float size;  /* the log of their leads' 4-norm, in standard deviations */
    float shown; /* where a third profile lies in them, from 0 at the low one to 1 at the high */
} lead;

/*
 * The genes in which `high` is about `fold` times `low`, or more: a mean log grows in step with a
 * gene's level only up to about 1. A few clear genes outweigh many faint ones.
 */
static lead lead_of(const backdrop *b, const double *high, double fold, const double *low,
                    const double *third) {
    double total = 1e-4, shown = 0;
#pragma omp simd reduction(+ : total, shown)
    for (int64_t gene = 0; gene < b->profiles->genes; gene++) {
        const double least =
            low[gene] + (fold - 1) * lesser(1, low[gene]) + CHANCE * b->errors[gene];
        const double by = greater(0, high[gene] - least) * b->units[gene];
        const double place = (third[gene] - low[gene]) / greater(1e-6, high[gene] - low[gene]);
        total += by * by * by * by;
        shown += by * by * by * by * greater(0, lesser(1.5, place));
    }
    return (lead){(float)(log(total) / 4), (float)(shown / total)};
}

/* Genes that both labels have speak of the platforms rather than of the types. */
static float drift_of(const backdrop *b, const double *x, const double *y) {
    double total = 1e-6, sum = 0;
#pragma omp simd reduction(+ : total, sum)
    for (int64_t gene = 0; gene < b->profiles->genes; gene++) {
        const double both = lesser(x[gene], y[gene]);
        total += both;
        sum += both * greater(0, x[gene] - y[gene] - b->errors[gene]) / (x[gene] + 1e-6);
    }
    return (float)log(sum / total + 0.003);
}

/* `squares` are the other label's distances to the backdrop's. */
static void describe_among(const backdrop *b, int64_t own, int64_t other, const double *squares,
                           float *clues) {
    const int64_t genes = b->profiles->genes;
    int64_t rival = -1;
    for (int64_t label = b->first; label < b->end; label++)
        if (label != own && b->profiles->cells[label] &&
            (rival < 0 || squares[label - b->first] < squares[rival - b->first]))
            rival = label;
    const double *x = means_of(b, own), *y = means_of(b, other), *z = means_of(b, rival);
    const double across = squared_distance(b, own, rival), to_own = squares[own - b->first];
    clues[CA_CLUE_NEARER] =
        (float)greater(-3, lesser(2, (squares[rival - b->first] - to_own) / across));
    clues[CA_CLUE_MISFIT] = (float)greater(-4, lesser(4, log(to_own / across)));
    clues[CA_CLUE_VERSUS] = lead_of(b, x, RAISED, z, y).shown;
    clues[CA_CLUE_STRAYED] = lead_of(b, z, RAISED, x, y).shown;

    double *rest = b->room;
    for (int64_t gene = 0; gene < genes; gene++)
        rest[gene] = (b->sums[gene] - x[gene]) / (double)(b->present - 1);
    clues[CA_CLUE_CLADE] = lead_of(b, x, RAISED, rest, y).shown;
    for (int64_t gene = 0; gene < genes; gene++)
        rest[gene] = greater(b->lowest[gene], y[gene]);
    clues[CA_CLUE_LACKED] =
        lead_of(b, x, SWITCHED, rest, x).size - lead_of(b, x, SWITCHED, b->lowest, x).size;
}

static ca_status describe_side(const ca_labelled *labelled, ca_meeting *meetings, int64_t count,
                               int side, ca_error *error) {
    CA_ARENA(scratch, error);
    backdrop b;
    CA_TRY(backdrop_new(&scratch, labelled, meetings->annotations, side, &b));
    const int64_t *others =
        &labelled->batch_starts[labelled->batch_of[meetings->annotations[1 - side]]];
    const int64_t labels = b.end - b.first;
    double *squares;
    CA_NEW_UNSET(&scratch, squares, (others[1] - others[0]) * labels);
    for (int64_t at = 0; at < (others[1] - others[0]) * labels; at++)
        squares[at] = squared_distance(&b, others[0] + at / labels, b.first + at % labels);
    for (ca_meeting *meeting = meetings; meeting < meetings + count; meeting++) {
        const int64_t own = meeting->annotations[side], other = meeting->annotations[1 - side];
        const double *x = means_of(&b, own), *y = means_of(&b, other);
        float *clues = meeting->clues[side];
        measure_pair(&b, own, other);
        clues[CA_CLUE_EXCESS] = lead_of(&b, x, 1, y, y).size;
        clues[CA_CLUE_UNIQUE] = lead_of(&b, x, SWITCHED, y, y).size - clues[CA_CLUE_EXCESS];
        clues[CA_CLUE_DRIFT] = drift_of(&b, x, y);
        if (b.present > 1)
            describe_among(&b, own, other, squares + (other - others[0]) * labels, clues);
    }
    return CA_OK;
}

ca_status ca_likeness_describe(const ca_labelled *labelled, ca_meeting *meetings, int64_t count,
                               ca_error *error) {
    for (int side = 0; side < 2; side++)
        CA_TRY(describe_side(labelled, meetings, count, side, error));
    return CA_OK;
}
