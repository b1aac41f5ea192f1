#include "align/clues.h"

#include "align/likeness.h"
#include "base/coverage.h"
#include "base/order.h"
#include "kernels/math.h"

static const double LEAST_SHARE = 0.02; /* either way, for two labels to meet */
static const double MOST_RATIO = 4;     /* of two distances, as a log */

/* Shares of a label's cells. */
static const double DISTINCT = 0.83, MOST_OF = 0.7, PRESENT = 0.5, SOME_OF = 0.2, TRACE = 0.05;

/* Two batches' tables, each way. */
typedef struct {
    const ca_batch *batches[2];
    ca_survey surveys[2];
    double *plans[2];
    double *shared[2], shared_cells[2]; /* how far each label is in the other batch, and in all */
} comparison;

/* A label's cells along the line towards another's mean. */
typedef struct {
    float *places; /* about their mean */
    int64_t cells;
    double mean, scatter;
} profile;

/* Each cell is left out of its own mean, or few cells in many dimensions would always separate. */
static void project(const ca_space *space, int32_t own, int32_t other, profile *p) {
    const int64_t cols = space->cells.cols;
    const float *own_mean = ca_point(space->label_means, own);
    const float *other_mean = ca_point(space->label_means, other);
    p->cells = ca_sampled_cells(space->labelled, own);
    const float pull = p->cells > 1 ? 1 / (float)(p->cells - 1) : 0;
    p->mean = p->scatter = 0;
    for (int64_t at = 0; at < p->cells; at++) {
        const float *cell = ca_point(space->cells, space->labelled->starts[own] + at);
        float place = 0;
#pragma omp simd reduction(+ : place)
        for (int64_t col = 0; col < cols; col++)
            place +=
                cell[col] * (other_mean[col] - own_mean[col] + pull * (cell[col] - own_mean[col]));
        p->mean += (p->places[at] = place) / (double)p->cells;
    }
    for (int64_t at = 0; at < p->cells; at++) {
        p->places[at] -= (float)p->mean;
        p->scatter += p->places[at] * p->places[at];
    }
}

/* Equal labels reach half their cells past each other; a coarse one, half of those it shares. */
static void find_reaches(const ca_space *space, float *room, ca_meeting *meeting) {
    profile sides[2];
    for (int side = 0; side < 2; side++) {
        sides[side].places = room + side * space->labelled->most_cells;
        project(space, meeting->annotations[side], meeting->annotations[1 - side], &sides[side]);
    }
    const double pooled = (sides[0].scatter + sides[1].scatter) /
                          (double)ca_max(1, sides[0].cells + sides[1].cells - 2);
    double variances[2];
    for (int side = 0; side < 2; side++)
        variances[side] =
            (sides[side].scatter + 2 * pooled) / (double)(sides[side].cells + 1) + 1e-12;
    const double variance = fmin(variances[0], variances[1]);
    const float gap = (float)fmax(0, -sides[0].mean - sides[1].mean);
    const float steepness = (float)(1 / (0.3 * sqrt(variance) + 1e-6));
    for (int side = 0; side < 2; side++) {
        float beyond = 0;
#pragma omp simd reduction(+ : beyond)
        for (int64_t at = 0; at < sides[side].cells; at++)
            beyond += 1 / (1 + ca_exp(ca_minf(30, steepness * (gap - sides[side].places[at]))));
        float *clues = meeting->clues[side];
        clues[CA_CLUE_REACH] = logf(beyond / (float)sides[side].cells + 0.01F);
        clues[CA_CLUE_GAP] = (float)fmin(MOST_RATIO, log(gap / sqrt(variances[side]) + 0.2));
        clues[CA_CLUE_WIDTH] = (float)(0.5 * log(variances[side] / variance));
    }
}

/* Of two labels' means, whose lengths are taken without the noise in them. */
static double cosine(const ca_space *space, int64_t a, int64_t b) {
    const ca_points means = space->label_means;
    double squares = 1;
    for (int side = 0; side < 2; side++) {
        const int64_t label = side ? b : a, cells = ca_sampled_cells(space->labelled, label);
        const double square = ca_dot(ca_point(means, label), ca_point(means, label), means.cols);
        squares *= fmax(square - space->noise / (double)ca_max(1, cells), 0.3 * square) + 1e-9;
    }
    return ca_dot(ca_point(means, a), ca_point(means, b), means.cols) / sqrt(squares);
}

/* Abundances compare only among the types that both batches have. */
static ca_status find_shared(ca_arena *arena, comparison *c, int way) {
    const ca_survey *back = &c->surveys[1 - way];
    CA_NEW(arena, c->shared[way], back->cols);
    for (int64_t label = 0; label < back->cols; label++) {
        double arriving = 0;
        for (int64_t row = 0; row < back->rows; row++)
            arriving += back->shares[row * back->cols + label];
        c->shared[way][label] = fmin(1, arriving / TRACE);
        c->shared_cells[way] += c->shared[way][label] * c->batches[way]->abundances[label];
    }
    return CA_OK;
}

static void describe_means(const ca_space *space, int64_t own, int64_t other, float *clues) {
    const ca_points means = space->label_means, guide = space->guide_means;
    const float *mean = ca_point(means, own), *sibling = ca_point(means, space->sibling_of[own]);
    const int64_t cells = ca_sampled_cells(space->labelled, own);
    const int64_t other_cells = ca_sampled_cells(space->labelled, other);
    const double to_other = ca_squared_distance(mean, ca_point(means, other), means.cols);
    const double to_sibling = ca_squared_distance(mean, sibling, means.cols) + 1e-6;
    const double across = ca_squared_distance(sibling, ca_point(means, other), means.cols);
    const double guided =
        ca_squared_distance(ca_point(guide, own), ca_point(guide, other), guide.cols);
    clues[CA_CLUE_CELLS] = (float)log((double)ca_min(100, cells));
    clues[CA_CLUE_ALONG] = (float)CLAMP((to_sibling + across - to_other) / (2 * to_sibling), -1, 2);
    clues[CA_CLUE_GUIDE] =
        (float)log(fmax(0, guided - 1 / (double)cells - 1 / (double)other_cells) + 0.02);
}

static void describe(const comparison *c, int way, int64_t row, int64_t col, float *clues) {
    const ca_batch *from = c->batches[way], *to = c->batches[1 - way];
    const ca_space *space = from->space;
    const ca_survey *survey = &c->surveys[way];
    const int64_t at = row * survey->cols + col;
    const int64_t own = from->labels.first + row, other = to->labels.first + col;
    double rival = 0, arriving = 1e-4, next = INFINITY, best = -INFINITY;
    for (int64_t label = 0; label < survey->rows; label++) {
        rival = fmax(rival, label == row ? 0 : c->plans[way][label * survey->cols + col]);
        arriving += from->abundances[label] * survey->shares[label * survey->cols + col];
    }
    for (int64_t label = 0; label < survey->cols; label++) {
        best = fmax(best, cosine(space, own, to->labels.first + label));
        if (label != col && to->labels.first + label != own)
            next = fmin(next, survey->typical[row * survey->cols + label]);
    }
    clues[CA_CLUE_CHOSEN] = (float)survey->chosen[at];
    clues[CA_CLUE_SHARE] = (float)survey->shares[at];
    clues[CA_CLUE_MOVED] = (float)c->plans[way][at];
    clues[CA_CLUE_RIVAL] = (float)rival;
    clues[CA_CLUE_OWNED] = (float)(from->abundances[row] * survey->shares[at] / arriving);
    clues[CA_CLUE_PURITY] = (float)from->confusion[row * survey->rows + row];
    clues[CA_CLUE_LABELS] = (float)log((double)ca_min(8, from->sampled_labels));
    clues[CA_CLUE_PLENTY] =
        (float)-log(c->shared_cells[way] / from->abundances[row] + 1 - c->shared[way][row]);
    clues[CA_CLUE_FARTHEST] = (float)(survey->farthest[at] - survey->usual);
    clues[CA_CLUE_NEAREST] = (float)(survey->nearest[at] - survey->usual);
    clues[CA_CLUE_MARGIN] = (float)CLAMP(next - survey->typical[at], -MOST_RATIO, MOST_RATIO);
    clues[CA_CLUE_SHORTFALL] = (float)(best - cosine(space, own, other));
    describe_means(space, own, other, clues);
}

/* Near 1 for labels that choose each other, and never quite 0. */
static double match_weight(const ca_meeting *meeting) {
    const double share = fminf(meeting->clues[0][CA_CLUE_SHARE], meeting->clues[1][CA_CLUE_SHARE]);
    return share * share + 1e-4;
}

/* Takes off each meeting's clue the mean of the other matches', held near their median.
 * Returns that. */
static double make_relative(ca_meeting *meetings, int64_t count, int side, int clue, double *values,
                            int64_t *order) {
    double total = 0, sum = 0;
    for (int64_t at = 0; at < count; at++) {
        values[at] = meetings[at].clues[side][clue];
        total += match_weight(&meetings[at]);
    }
    ca_order_rising(values, count, order);
    for (double below = 0; (below += match_weight(&meetings[*order])) < total / 2;)
        order++;
    const double median = values[*order];
    for (int64_t at = 0; at < count; at++) {
        values[at] = match_weight(&meetings[at]) * CLAMP(values[at] - median, -1, 1);
        sum += values[at];
    }
    for (int64_t at = 0; at < count; at++)
        meetings[at].clues[side][clue] -=
            (float)(median + (sum - values[at]) / (total - match_weight(&meetings[at]) + 0.3));
    return median;
}

/* For all the meetings of two batches. */
static ca_status make_all_relative(ca_meeting *meetings, int64_t count, ca_error *error) {
    CA_ARENA(scratch, error);
    double *values;
    int64_t *order;
    CA_NEW_UNSET(&scratch, values, count);
    CA_NEW_UNSET(&scratch, order, count);
    for (int clue = CA_FIRST_RELATIVE; clue < CA_CLUES; clue++)
        for (int side = 0; side < 2; side++) {
            const double usual = make_relative(meetings, count, side, clue, values, order);
            for (int64_t at = 0; at < count && clue == CA_CLUE_MARKERS; at++)
                meetings[at].clues[side][CA_CLUE_ALIKE] = (float)usual;
        }
    return CA_OK;
}

/* Whether a label's cells are in the other batch, yet no label there is inside or around it. */
static bool is_scattered(const comparison *c, int way, int64_t row) {
    const ca_survey *forth = &c->surveys[way], *back = &c->surveys[1 - way];
    double moved = 0;
    for (int64_t col = 0; col < forth->cols; col++) {
        const int64_t at = row * forth->cols + col, reverse = col * back->cols + row;
        if (forth->shares[at] >= MOST_OF ||
            fmin(back->shares[reverse], c->plans[1 - way][reverse] / PRESENT) >= MOST_OF)
            return false;
        moved += c->plans[way][at];
    }
    return moved >= PRESENT;
}

static bool has_lone_label(const ca_batch *a, const ca_batch *b) {
    return a->sampled_labels == 1 || b->sampled_labels == 1;
}

static ca_meeting_kind kind_of(const ca_batch *a, const ca_batch *b) {
    const ca_labelled *labelled = a->space->labelled;
    const ca_profiles *profiles = &labelled->profiles;
    const bool has_genes =
        profiles->genes && ca_count_shared_genes(profiles->measured[a->labels.first],
                                                 profiles->measured[b->labels.first],
                                                 profiles->genes) >= CA_FEWEST_GENES;
    if (a == b)
        return CA_IN_ONE_BATCH;
    if (has_lone_label(a, b) && has_genes)
        return a->sampled_labels == b->sampled_labels ? CA_BOTH_LONE : CA_ONE_LONE;
    if (has_lone_label(a, b))
        return labelled->is_embedding_given ? CA_LONE_EMBEDDED : CA_LONE_UNKNOWN;
    if (!has_genes)
        return CA_WITHOUT_GENES;
    return ca_min(a->sampled_labels, b->sampled_labels) == 2 ? CA_TWO_LABELS : CA_WITH_GENES;
}

/* A label that its own batch cannot tell from the others is split for that reason alone. */
static ca_conflict conflict_of(const comparison *c, int64_t row, int64_t col, const ca_meeting *m) {
    if (m->kind == CA_IN_ONE_BATCH || has_lone_label(c->batches[0], c->batches[1]) ||
        fmin(c->batches[0]->distinctness[row], c->batches[1]->distinctness[col]) < DISTINCT)
        return CA_NO_CONFLICT;
    bool overlaps = true;
    for (int way = 0; way < 2; way++)
        overlaps &= m->clues[way][CA_CLUE_SHARE] < MOST_OF &&
                    fminf(m->clues[way][CA_CLUE_SHARE], m->clues[way][CA_CLUE_MOVED]) >= SOME_OF;
    if (is_scattered(c, 0, row) && is_scattered(c, 1, col))
        return CA_CROSSES;
    return overlaps ? CA_OVERLAPS : CA_NO_CONFLICT;
}

ca_status ca_compare_batches(ca_device *device, const ca_batch *a, const ca_batch *b,
                             GArray *found) {
    CA_ARENA(scratch, device->error);
    comparison c = {.batches = {a, b}};
    const int64_t rows = a->labels.count, cols = b->labels.count;
    float *room;
    CA_NEW_UNSET(&scratch, room, 2 * a->space->labelled->most_cells);
    for (int way = 0; way < 2; way++)
        CA_NEW(&scratch, c.plans[way], rows * cols);
    if (a != b)
        CA_TRY(ca_transport_priced(device, (const ca_scaled_side *[]){&a->movers, &b->movers},
                                   c.plans));
    CA_TRY(ca_survey_pair(device, &scratch, c.batches, c.surveys));
    for (int way = 0; way < 2; way++)
        CA_TRY(find_shared(&scratch, &c, way));
    const guint first = found->len;
    const ca_meeting_kind kind = kind_of(a, b);
    const bool has_signatures = kind == CA_WITH_GENES || kind == CA_TWO_LABELS;
    const ca_signatures *signatures[2];
    for (int way = 0; has_signatures && way < 2; way++)
        CA_TRY(ca_signatures_for(&scratch, a->space, c.batches[way]->signatures,
                                 c.batches[1 - way]->signatures, &signatures[way]));
    for (int64_t row = 0; row < rows; row++)
        for (int64_t col = a == b ? row + 1 : 0; col < cols; col++) {
            const int64_t forth = row * cols + col, back = col * rows + row;
            if (fmax(c.surveys[0].chosen[forth] + c.plans[0][forth],
                     c.surveys[1].chosen[back] + c.plans[1][back]) < LEAST_SHARE)
                continue;
            ca_meeting meeting = {
                .annotations = {(int32_t)(a->labels.first + row), (int32_t)(b->labels.first + col)},
                .kind = kind};
            describe(&c, 0, row, col, meeting.clues[0]);
            describe(&c, 1, col, row, meeting.clues[1]);
            find_reaches(a->space, room, &meeting);
            if (has_signatures)
                ca_signatures_compare(signatures, &meeting);
            meeting.conflict = conflict_of(&c, row, col, &meeting);
            g_array_append_val(found, meeting);
        }
    if (a == b || found->len == first)
        return CA_OK;
    ca_meeting *meetings = &g_array_index(found, ca_meeting, first);
    const int64_t count = found->len - first;
    if (kind == CA_TWO_LABELS || kind == CA_ONE_LONE || kind == CA_BOTH_LONE)
        CA_TRY(ca_likeness_describe(a->space->labelled, meetings, count, device->error));
    return has_lone_label(a, b) ? CA_OK : make_all_relative(meetings, count, device->error);
}
