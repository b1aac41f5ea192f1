#include "align/cell_features.h"

#include "align/gene_features.h"
#include "align/settings.h"
#include "base/coverage.h"
#include "base/order.h"
#include "kernels/math.h"

static const double MOST_GAP = 4; /* as a log */

/* Two batches' tables, each way. */
typedef struct {
    const ca_batch *batches[2];
    ca_transfer transfers[2];
    double *plans[2];
    ca_gene_transfer *genes;            /* or NULL */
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
static void find_reaches(const ca_space *space, float *room, ca_label_pair *pair) {
    profile sides[2];
    for (int side = 0; side < 2; side++) {
        sides[side].places = room + side * space->labelled->most_cells;
        project(space, pair->annotations[side], pair->annotations[1 - side], &sides[side]);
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
        float *features = pair->features[side];
        features[CA_PAIR_REACH] = logf(beyond / (float)sides[side].cells + 0.01F);
        features[CA_PAIR_GAP] = (float)fmin(MOST_GAP, log(gap / sqrt(variances[side]) + 0.2));
        features[CA_PAIR_WIDTH] = (float)(0.5 * log(variances[side] / variance));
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
    const ca_transfer *back = &c->transfers[1 - way];
    CA_NEW(arena, c->shared[way], back->cols);
    for (int64_t label = 0; label < back->cols; label++) {
        double arriving = 0;
        for (int64_t row = 0; row < back->rows; row++)
            arriving += back->shares[row * back->cols + label];
        c->shared[way][label] = fmin(1, arriving / ca_align_defaults.shares.trace);
        c->shared_cells[way] += c->shared[way][label] * c->batches[way]->abundances[label];
    }
    return CA_OK;
}

/* In units of the spread within labels, less what sampling alone would give. */
static float guided_distance(const ca_space *space, int64_t own, int64_t other) {
    const ca_points guide = space->guide_means;
    const double square =
        ca_squared_distance(ca_point(guide, own), ca_point(guide, other), guide.cols);
    const double noise = 1 / (double)ca_sampled_cells(space->labelled, own) +
                         1 / (double)ca_sampled_cells(space->labelled, other);
    return (float)log(fmax(0, square - noise) + 0.02);
}

static void describe(const comparison *c, int way, int64_t row, int64_t col, float *features) {
    const ca_batch *from = c->batches[way], *to = c->batches[1 - way];
    const ca_space *space = from->space;
    const ca_transfer *transfer = &c->transfers[way];
    const int64_t at = row * transfer->cols + col;
    const int64_t own = from->labels.first + row, other = to->labels.first + col;
    double rival = 0, contested = 0, arriving = 1e-4, best = -INFINITY;
    for (int64_t label = 0; label < transfer->rows; label++) {
        const int64_t there = label * transfer->cols + col;
        rival = fmax(rival, label == row ? 0 : c->plans[way][there]);
        contested = fmax(contested, label == row ? 0 : transfer->shares[there]);
        arriving += from->abundances[label] * transfer->shares[there];
    }
    for (int64_t label = 0; label < transfer->cols; label++)
        best = fmax(best, cosine(space, own, to->labels.first + label));
    features[CA_PAIR_CHOSEN] = (float)sqrt(transfer->chosen[at]);
    features[CA_PAIR_SHARE] = (float)sqrt(transfer->shares[at]);
    features[CA_PAIR_CONTESTED] = (float)contested;
    features[CA_PAIR_OWNED] = (float)sqrt(from->abundances[row] * transfer->shares[at] / arriving);
    features[CA_PAIR_MOVED] = (float)c->plans[way][at];
    features[CA_PAIR_RIVAL] = (float)rival;
    features[CA_PAIR_PURITY] = (float)from->confusion[row * transfer->rows + row];
    features[CA_PAIR_LABELS] = (float)log((double)ca_min(8, from->sampled_labels));
    features[CA_PAIR_PLENTY] =
        (float)-log(c->shared_cells[way] / from->abundances[row] + 1 - c->shared[way][row]);
    features[CA_PAIR_FARTHEST] = (float)(transfer->farthest[at] - transfer->usual);
    features[CA_PAIR_NEAREST] = (float)(transfer->nearest[at] - transfer->usual);
    features[CA_PAIR_SHORTFALL] = (float)(best - cosine(space, own, other));
    features[CA_PAIR_ERROR] = (float)(1 / sqrt((double)ca_sampled_cells(space->labelled, own)));
    features[CA_PAIR_GUIDE] = guided_distance(space, own, other);
}

/* Near 1 for labels that choose each other, and never quite 0. */
static double match_weight(const ca_label_pair *pair) {
    const double root = fminf(pair->features[0][CA_PAIR_SHARE], pair->features[1][CA_PAIR_SHARE]);
    return root * root * root * root + 1e-4;
}

/* Takes off each pair's feature the mean of the other matches', held near their median.
 * Returns that. */
static double make_relative(ca_label_pair *pairs, int64_t count, int side, int feature,
                            double *values, int64_t *order) {
    double total = 0, sum = 0;
    for (int64_t at = 0; at < count; at++) {
        values[at] = pairs[at].features[side][feature];
        total += match_weight(&pairs[at]);
    }
    ca_order_rising(values, count, order);
    for (double below = 0; (below += match_weight(&pairs[*order])) < total / 2;)
        order++;
    const double median = values[*order];
    for (int64_t at = 0; at < count; at++) {
        values[at] = match_weight(&pairs[at]) * CLAMP(values[at] - median, -1, 1);
        sum += values[at];
    }
    for (int64_t at = 0; at < count; at++)
        pairs[at].features[side][feature] -=
            (float)(median + (sum - values[at]) / (total - match_weight(&pairs[at]) + 0.3));
    return median;
}

/* For all the pairs of two batches. */
static ca_status make_all_relative(ca_label_pair *pairs, int64_t count, ca_error *error) {
    CA_ARENA(scratch, error);
    double *values;
    int64_t *order;
    CA_NEW_UNSET(&scratch, values, count);
    CA_NEW_UNSET(&scratch, order, count);
    for (int feature = CA_FIRST_RELATIVE; feature < CA_PAIR_FEATURES; feature++)
        for (int side = 0; side < 2; side++) {
            const double usual = make_relative(pairs, count, side, feature, values, order);
            for (int64_t at = 0; at < count && feature == CA_PAIR_COSINE; at++)
                pairs[at].features[side][CA_PAIR_ALIKE] = (float)usual;
        }
    return CA_OK;
}

/* Whether a label's cells are in the other batch, yet no label there is inside or around it. */
static bool is_scattered(const comparison *c, int way, int64_t row) {
    const ca_transfer *forth = &c->transfers[way], *back = &c->transfers[1 - way];
    double moved = 0;
    for (int64_t col = 0; col < forth->cols; col++) {
        const int64_t at = row * forth->cols + col, reverse = col * back->cols + row;
        if (forth->shares[at] >= ca_align_defaults.shares.most_of ||
            fmin(back->shares[reverse],
                 c->plans[1 - way][reverse] / ca_align_defaults.shares.present) >=
                ca_align_defaults.shares.most_of)
            return false;
        moved += c->plans[way][at];
    }
    return moved >= ca_align_defaults.shares.present;
}

static bool has_lone_label(const ca_batch *a, const ca_batch *b) {
    return a->sampled_labels == 1 || b->sampled_labels == 1;
}

static ca_pair_kind kind_of(const ca_batch *a, const ca_batch *b) {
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
    return has_genes ? CA_WITH_GENES : CA_WITHOUT_GENES;
}

/* A label that its own batch cannot tell from the others is split for that reason alone. */
static ca_conflict conflict_of(const comparison *c, int64_t row, int64_t col,
                               const ca_label_pair *m) {
    if (m->kind == CA_IN_ONE_BATCH || has_lone_label(c->batches[0], c->batches[1]) ||
        fmin(c->batches[0]->distinctness[row], c->batches[1]->distinctness[col]) <
            ca_align_defaults.shares.distinct)
        return CA_NO_CONFLICT;
    bool overlaps = true;
    for (int way = 0; way < 2; way++) {
        const int64_t at =
            way ? col * c->transfers[1].cols + row : row * c->transfers[0].cols + col;
        const double share = c->transfers[way].shares[at];
        overlaps &= share < ca_align_defaults.shares.most_of &&
                    fmin(share, c->plans[way][at]) >= ca_align_defaults.shares.some_of;
    }
    if (is_scattered(c, 0, row) && is_scattered(c, 1, col))
        return CA_CROSSES;
    return overlaps ? CA_OVERLAPS : CA_NO_CONFLICT;
}

static bool is_candidate(const comparison *c, int64_t row, int64_t col) {
    const int64_t forth = row * c->transfers[0].cols + col, back = col * c->transfers[1].cols + row;
    const ca_labelled *labelled = c->batches[0]->space->labelled;
    if (fmax(c->transfers[0].chosen[forth] + c->plans[0][forth],
             c->transfers[1].chosen[back] + c->plans[1][back]) >=
        ca_align_defaults.candidates.share)
        return true;
    return c->genes && ca_sampled_cells(labelled, c->batches[0]->labels.first + row) &&
           ca_sampled_cells(labelled, c->batches[1]->labels.first + col) &&
           ca_gene_transfer_weight(c->genes, row, col) >= ca_align_defaults.candidates.weight;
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
    CA_TRY(ca_transfer_labels(device, &scratch, c.batches, c.transfers));
    for (int way = 0; way < 2; way++)
        CA_TRY(find_shared(&scratch, &c, way));
    const guint first = found->len;
    const ca_pair_kind kind = kind_of(a, b);
    if (kind == CA_WITH_GENES || kind == CA_ONE_LONE || kind == CA_BOTH_LONE)
        CA_TRY(ca_gene_transfer_new(device, &scratch, &a->space->labelled->profiles,
                                    (ca_share[]){a->labels, b->labels}, &c.genes));
    for (int64_t row = 0; row < rows; row++)
        for (int64_t col = a == b ? row + 1 : 0; col < cols; col++) {
            if (!is_candidate(&c, row, col))
                continue;
            ca_label_pair pair = {
                .annotations = {(int32_t)(a->labels.first + row), (int32_t)(b->labels.first + col)},
                .kind = kind};
            describe(&c, 0, row, col, pair.features[0]);
            describe(&c, 1, col, row, pair.features[1]);
            find_reaches(a->space, room, &pair);
            if (c.genes)
                ca_gene_features(c.genes, row, col, &pair);
            pair.conflict = conflict_of(&c, row, col, &pair);
            g_array_append_val(found, pair);
        }
    if (a == b || found->len == first || has_lone_label(a, b))
        return CA_OK;
    return make_all_relative(&g_array_index(found, ca_label_pair, first), found->len - first,
                             device->error);
}
