#include "align/signatures.h"

#include "kernels/math.h"

#include <omp.h>

enum { SIGNATURE_GENES = 32, BLOCK = 256 };

static const double PRIOR_CELLS = 2; /* of its batch's variance, in a label's own */
static const float CHANCE = 1.5F;    /* standard errors that a lead must pass */

/* The genes that are most raised in one profile over another, with weights that add up to 1. */
typedef struct {
    int32_t genes[SIGNATURE_GENES];
    float weights[SIGNATURE_GENES];
} signature;

typedef struct {
    signature markers;  /* over all other labels of its batch */
    signature contrast; /* over its sibling */
    signature foil;     /* of its sibling over it */
} label_signatures;

/* A gene's unit is its spread in this batch, and its zero is its lowest label: platforms cancel. */
struct ca_signatures {
    int64_t first;                       /* annotation */
    ca_points levels, errors, variances; /* a row for each label; errors are standard errors */
    const bool *is_candidate;            /* by gene */
    label_signatures *labels;
};

/* Measures up to a block of genes. Labels without cells are left at 0. */
CA_VECTORIZED static void measure_genes(const ca_profiles *profiles, int64_t first, int64_t genes,
                                        const ca_signatures *s) {
    const int64_t *cells = profiles->cells + s->first, step = profiles->genes;
    const double *means = profiles->means + s->first * step + first;
    const double *variances = profiles->variances + s->first * step + first;
    double count = 1e-9, sums[BLOCK] = {0}, squares[BLOCK] = {0}, within[BLOCK] = {0};
    double least[BLOCK], scales[BLOCK];
    for (int64_t gene = 0; gene < BLOCK; gene++)
        least[gene] = INFINITY;
    for (int64_t at = 0; at < s->levels.rows; at++) {
        if (!cells[at])
            continue;
        count++;
#pragma omp simd
        for (int64_t gene = 0; gene < genes; gene++) {
            const double mean = means[at * step + gene];
            sums[gene] += mean;
            squares[gene] += mean * mean;
            within[gene] += variances[at * step + gene];
            least[gene] = mean < least[gene] ? mean : least[gene];
        }
    }
    for (int64_t gene = 0; gene < genes; gene++) {
        const double between = fmax(0, squares[gene] - sums[gene] * sums[gene] / count) / count;
        within[gene] /= count;
        scales[gene] = 1 / sqrt(within[gene] + between + CA_LEAST_VARIANCE);
    }
    for (int64_t at = 0; at < s->levels.rows; at++) {
        if (!cells[at])
            continue;
        const double n = (double)cells[at], shrunk = 1 / ((n + PRIOR_CELLS) * n);
        float *levels = ca_point(s->levels, at) + first, *errors = ca_point(s->errors, at) + first;
        float *scaled = ca_point(s->variances, at) + first;
#pragma omp simd
        for (int64_t gene = 0; gene < genes; gene++) {
            const double variance = variances[at * step + gene], scale = scales[gene];
            levels[gene] = (float)((means[at * step + gene] - least[gene]) * scale);
            errors[gene] =
                (float)(sqrt((n * variance + PRIOR_CELLS * within[gene]) * shrunk) * scale);
            scaled[gene] = (float)(variance * scale * scale);
        }
    }
}

/* A gene weighs the fourth power of its lead, so a few clear markers outweigh many faint ones. */
static signature choose_genes(const ca_signatures *s, int64_t label, const float *baseline) {
    const float *levels = ca_point(s->levels, label), *errors = ca_point(s->errors, label);
    signature found = {{0}, {0}};
    float *leads = found.weights, total = 0;
    for (int32_t gene = 0; gene < s->levels.cols; gene++) {
        /* A label that leads in no gene falls back on those that it has most of. */
        const float lead =
            ca_maxf(levels[gene] - baseline[gene] - CHANCE * errors[gene], 0.02F * levels[gene]);
        if (leads[SIGNATURE_GENES - 1] >= lead || !s->is_candidate[gene])
            continue;
        int at = SIGNATURE_GENES;
        for (; at > 0 && leads[at - 1] < lead; at--)
            if (at < SIGNATURE_GENES) {
                leads[at] = leads[at - 1];
                found.genes[at] = found.genes[at - 1];
            }
        leads[at] = lead;
        found.genes[at] = gene;
    }
    for (int at = 0; at < SIGNATURE_GENES; at++)
        total += leads[at] *= leads[at] * leads[at] * leads[at];
    for (int at = 0; at < SIGNATURE_GENES && total > 0; at++)
        leads[at] /= total;
    return found;
}

static bool has_candidates_only(const ca_signatures *s, const label_signatures *label) {
    bool only = true;
    for (int at = 0; at < SIGNATURE_GENES; at++)
        only &= s->is_candidate[label->markers.genes[at]] &&
                s->is_candidate[label->contrast.genes[at]] &&
                s->is_candidate[label->foil.genes[at]];
    return only;
}

/* With `before`, only labels whose genes there are not all candidates get others. */
static ca_status choose_all(const ca_space *space, const label_signatures *before, ca_signatures *s,
                            ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t genes = s->levels.cols;
    float *highest, *second, *room;
    CA_NEW(&scratch, highest, genes);
    CA_NEW(&scratch, second, genes);
    CA_NEW_UNSET(&scratch, room, genes * omp_get_max_threads());
    for (int64_t label = 0; label < s->levels.rows; label++)
        for (int64_t gene = 0; gene < genes; gene++) {
            const float level = ca_point(s->levels, label)[gene];
            second[gene] = ca_maxf(second[gene], ca_minf(highest[gene], level));
            highest[gene] = ca_maxf(highest[gene], level);
        }
#pragma omp parallel for schedule(dynamic)
    for (int64_t label = 0; label < s->levels.rows; label++) {
        if (before && has_candidates_only(s, &before[label])) {
            s->labels[label] = before[label];
            continue;
        }
        float *others = room + genes * omp_get_thread_num();
        const float *levels = ca_point(s->levels, label);
        const int64_t sibling = space->sibling_of[s->first + label] - s->first;
        for (int64_t gene = 0; gene < genes; gene++)
            others[gene] = levels[gene] < highest[gene] ? highest[gene] : second[gene];
        s->labels[label] = (label_signatures){choose_genes(s, label, others),
                                              choose_genes(s, label, ca_point(s->levels, sibling)),
                                              choose_genes(s, sibling, levels)};
    }
    return CA_OK;
}

ca_status ca_signatures_new(ca_arena *arena, const ca_space *space, int64_t batch,
                            ca_signatures **signatures) {
    const ca_labelled *labelled = space->labelled;
    const int64_t genes = labelled->profiles.genes, first = labelled->batch_starts[batch];
    const int64_t labels = labelled->batch_starts[batch + 1] - first;
    *signatures = NULL;
    if (genes < CA_FEWEST_GENES || labels < 2)
        return CA_OK;
    ca_signatures *s;
    CA_NEW(arena, s, 1);
    s->first = first;
    s->is_candidate = labelled->profiles.measured[first];
    CA_TRY(ca_points_new(arena, labels, genes, &s->levels));
    CA_TRY(ca_points_new(arena, labels, genes, &s->errors));
    CA_TRY(ca_points_new(arena, labels, genes, &s->variances));
    CA_NEW(arena, s->labels, labels);
#pragma omp parallel for
    for (int64_t gene = 0; gene < genes; gene += BLOCK)
        measure_genes(&labelled->profiles, gene, ca_min(BLOCK, genes - gene), s);
    *signatures = s;
    return choose_all(space, NULL, s, arena->error);
}

ca_status ca_signatures_for(ca_arena *arena, const ca_space *space, const ca_signatures *own,
                            const ca_signatures *other, const ca_signatures **shared) {
    *shared = own;
    if (own->is_candidate == other->is_candidate)
        return CA_OK;
    ca_signatures *s;
    bool *both;
    CA_NEW_UNSET(arena, s, 1);
    CA_NEW_UNSET(arena, both, own->levels.cols);
    for (int64_t gene = 0; gene < own->levels.cols; gene++)
        both[gene] = own->is_candidate[gene] && other->is_candidate[gene];
    *s = *own;
    s->is_candidate = both;
    *shared = s;
    CA_NEW_UNSET(arena, s->labels, own->levels.rows);
    return choose_all(space, own->labels, s, arena->error);
}

static float score(const signature *genes, ca_points values, int64_t label) {
    float sum = 0;
    for (int at = 0; at < SIGNATURE_GENES; at++)
        sum += genes->weights[at] * ca_point(values, label)[genes->genes[at]];
    return sum;
}

static void transfer(const ca_signatures *from, int64_t own, const ca_signatures *to, int64_t other,
                     float *clues) {
    const label_signatures *genes = &from->labels[own];
    for (int kind = 0; kind < 2; kind++) {
        const signature *raised = kind ? &genes->contrast : &genes->markers;
        const float shown =
            score(raised, to->levels, other) / (score(raised, from->levels, own) + 1e-3F);
        clues[kind ? CA_CLUE_CONTRAST : CA_CLUE_MARKERS] = logf(ca_minf(2, shown) + 0.05F);
    }
    clues[CA_CLUE_FOIL] = logf((score(&genes->foil, to->variances, other) + 0.02F) /
                               (score(&genes->foil, from->variances, own) + 0.02F));
}

void ca_signatures_compare(const ca_signatures *batches[2], ca_meeting *meeting) {
    for (int side = 0; side < 2; side++)
        transfer(batches[side], meeting->annotations[side] - batches[side]->first,
                 batches[1 - side], meeting->annotations[1 - side] - batches[1 - side]->first,
                 meeting->clues[side]);
}
