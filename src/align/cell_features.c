#include "align/cell_features.h"

#include "align/gene_features.h"
#include "align/neighbourhoods.h"
#include "align/settings.h"
#include "base/coverage.h"
#include "base/order.h"
#include "kernels/math.h"

static const double MOST_GAP = 4; /* as a log */

/* The two greatest entries of a column. */
typedef struct {
    double first, second;
    int64_t row; /* of the first */
} leaders;

/* What one label has to do with the other batch as a whole. */
typedef struct {
    leaders moved, shares;      /* that go to it */
    double arriving;            /* the share of that batch's cells that does */
    double shared;              /* how far it is in that batch */
    double length, best_cosine; /* of its mean, without the noise in it; and to that batch's */
    bool is_scattered;
} standing;

/* Two batches' tables, each way. */
typedef struct {
    const ca_batch *batches[2];
    ca_pair_kind kind;
    ca_transfer transfers[2];
    standing *labels[2];
    double shared_cells[2]; /* how far each batch is in the other */
    double usual;           /* distance of matched subclusters */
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

static const float *mean_of(const comparison *c, int way, int64_t label) {
    return ca_point(c->batches[way]->space->label_means, c->batches[way]->labels.first + label);
}

static double cosine(const comparison *c, int way, int64_t row, int64_t col) {
    return ca_dot(mean_of(c, way, row), mean_of(c, 1 - way, col), c->batches[0]->means.cols) /
           (c->labels[way][row].length * c->labels[1 - way][col].length);
}

static void enter(leaders *column, int64_t row, double value) {
    if (value > column->first)
        *column = (leaders){value, column->first, row};
    else
        column->second = fmax(column->second, value);
}

static double greatest_but(leaders column, int64_t row) {
    return column.row == row ? column.second : column.first;
}

/* Abundances compare only among the types that both batches have. */
static ca_status sum_up_labels(ca_arena *arena, comparison *c, int way) {
    const ca_batch *own = c->batches[way], *other = c->batches[1 - way];
    const ca_shares *shares = &c->transfers[1 - way].shares, *moved = &c->transfers[1 - way].moved;
    CA_NEW(arena, c->labels[way], own->labels.count);
    standing *labels = c->labels[way];
    for (int64_t row = 0; row < other->labels.count; row++) {
        for (int64_t at = shares->starts[row]; at < shares->starts[row + 1]; at++) {
            standing *label = &labels[shares->col_of[at]];
            enter(&label->shares, row, shares->values[at]);
            label->arriving += other->abundances[row] * shares->values[at];
            label->shared += shares->values[at];
        }
        for (int64_t at = moved->starts[row]; at < moved->starts[row + 1]; at++)
            enter(&labels[moved->col_of[at]].moved, row, moved->values[at]);
    }
    for (int64_t at = 0; at < own->labels.count; at++) {
        const int64_t cells = ca_sampled_cells(own->space->labelled, own->labels.first + at);
        const double square = ca_dot(mean_of(c, way, at), mean_of(c, way, at), own->means.cols);
        labels[at].length =
            sqrt(fmax(square - own->space->noise / (double)ca_max(1, cells), 0.3 * square) + 1e-9);
        labels[at].shared = fmin(1, labels[at].shared / ca_align_defaults.shares.trace);
        c->shared_cells[way] += labels[at].shared * own->abundances[at];
    }
    return CA_OK;
}

static void find_best_cosines(const comparison *c, int way) {
    const ca_transfer *transfer = &c->transfers[way];
    const int64_t count = transfer->near ? transfer->near_count : transfer->chosen.cols;
    for (int64_t row = 0; row < transfer->chosen.rows; row++) {
        double best = -INFINITY;
        for (int64_t at = 0; at < count; at++)
            best = fmax(
                best, cosine(c, way, row, transfer->near ? transfer->near[row * count + at] : at));
        c->labels[way][row].best_cosine = best;
    }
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
    const standing *seen = &c->labels[way][row], *seer = &c->labels[1 - way][col];
    const int64_t own = from->labels.first + row, other = to->labels.first + col;
    const double share = ca_share_at(&transfer->shares, row, col);
    double nearest, farthest;
    ca_subcluster_distances(space, own, other, &nearest, &farthest);
    features[CA_PAIR_CHOSEN] = (float)sqrt(ca_share_at(&transfer->chosen, row, col));
    features[CA_PAIR_SHARE] = (float)sqrt(share);
    features[CA_PAIR_CONTESTED] = (float)greatest_but(seer->shares, row);
    features[CA_PAIR_OWNED] = (float)sqrt(from->abundances[row] * share / (seer->arriving + 1e-4));
    features[CA_PAIR_MOVED] = (float)ca_share_at(&transfer->moved, row, col);
    features[CA_PAIR_RIVAL] = (float)greatest_but(seer->moved, row);
    features[CA_PAIR_PURITY] = (float)ca_purity(from, row);
    features[CA_PAIR_LABELS] = (float)log((double)ca_min(8, from->sampled_labels));
    features[CA_PAIR_PLENTY] =
        (float)-log(c->shared_cells[way] / from->abundances[row] + 1 - seen->shared);
    features[CA_PAIR_FARTHEST] = (float)(farthest - c->usual);
    features[CA_PAIR_NEAREST] = (float)(nearest - c->usual);
    features[CA_PAIR_SHORTFALL] = (float)fmax(0, seen->best_cosine - cosine(c, way, row, col));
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

/* Marks the labels whose cells are in the other batch, yet no label there is inside or around. */
static void find_scattered(const comparison *c, int way) {
    const ca_transfer *forth = &c->transfers[way], *back = &c->transfers[1 - way];
    const double most_of = ca_align_defaults.shares.most_of,
                 present = ca_align_defaults.shares.present;
    for (int64_t row = 0; row < forth->shares.rows; row++) {
        double moved = 0, most = 0;
        for (int64_t at = forth->moved.starts[row]; at < forth->moved.starts[row + 1]; at++)
            moved += forth->moved.values[at];
        for (int64_t at = forth->shares.starts[row]; at < forth->shares.starts[row + 1]; at++)
            most = fmax(most, forth->shares.values[at]);
        c->labels[way][row].is_scattered = moved >= present && most < most_of;
    }
    for (int64_t row = 0; row < back->shares.rows; row++)
        for (int64_t at = back->shares.starts[row]; at < back->shares.starts[row + 1]; at++)
            if (back->shares.values[at] >= most_of &&
                ca_share_at(&back->moved, row, back->shares.col_of[at]) / present >= most_of)
                c->labels[way][back->shares.col_of[at]].is_scattered = false;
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
        const int64_t from = way ? col : row, to = way ? row : col;
        const double share = ca_share_at(&c->transfers[way].shares, from, to);
        overlaps &= share < ca_align_defaults.shares.most_of &&
                    fmin(share, ca_share_at(&c->transfers[way].moved, from, to)) >=
                        ca_align_defaults.shares.some_of;
    }
    if (c->labels[0][row].is_scattered && c->labels[1][col].is_scattered)
        return CA_CROSSES;
    return overlaps ? CA_OVERLAPS : CA_NO_CONFLICT;
}

static bool share_cells(const comparison *c, int64_t row, int64_t col) {
    return ca_share_reaching(&c->transfers[0], row, col) >= ca_align_defaults.candidates.share ||
           ca_share_reaching(&c->transfers[1], col, row) >= ca_align_defaults.candidates.share;
}

static ca_status compare_labels(ca_device *device, const comparison *c,
                                const ca_neighbourhood *near, GArray *found) {
    CA_ARENA(scratch, device->error);
    const ca_batch *a = c->batches[0], *b = c->batches[1];
    const ca_labelled *labelled = a->space->labelled;
    ca_gene_transfer *genes = NULL;
    float *room;
    CA_NEW_UNSET(&scratch, room, 2 * labelled->most_cells);
    if (c->kind == CA_WITH_GENES || c->kind == CA_ONE_LONE || c->kind == CA_BOTH_LONE)
        CA_TRY(ca_gene_transfer_new(
            device, &scratch, &labelled->profiles,
            (ca_some_labels[]){{a->labels.first, near->labels[0], near->counts[0]},
                               {b->labels.first, near->labels[1], near->counts[1]}},
            &genes));
    for (int64_t i = 0; i < near->counts[0]; i++)
        for (int64_t j = 0; j < near->counts[1] && near->is_inner[0][i]; j++) {
            const int32_t row = near->labels[0][i], col = near->labels[1][j];
            const int32_t ends[] = {(int32_t)a->labels.first + row, (int32_t)b->labels.first + col};
            if (!near->is_inner[1][j] || (a == b && col <= row) ||
                !ca_sampled_cells(labelled, ends[0]) || !ca_sampled_cells(labelled, ends[1]) ||
                !((genes &&
                   ca_gene_transfer_weight(genes, i, j) >= ca_align_defaults.candidates.weight) ||
                  share_cells(c, row, col)))
                continue;
            ca_label_pair pair = {.annotations = {ends[0], ends[1]}, .kind = c->kind};
            describe(c, 0, row, col, pair.features[0]);
            describe(c, 1, col, row, pair.features[1]);
            find_reaches(a->space, room, &pair);
            if (genes)
                ca_gene_features(genes, i, j, &pair);
            pair.conflict = conflict_of(c, row, col, &pair);
            g_array_append_val(found, pair);
        }
    return CA_OK;
}

typedef struct {
    const comparison *whole;
    const ca_neighbourhood *parts;
    GArray **found;
} by_parts;

static ca_status compare_part(void *state, ca_device *device, ca_arena *kept, int64_t part) {
    const by_parts *all = state;
    CA_TRY(ca_arena_list(kept, sizeof(ca_label_pair), all->found + part));
    return compare_labels(device, all->whole, all->parts + part, all->found[part]);
}

ca_status ca_compare_batches(ca_device *device, const ca_batch *a, const ca_batch *b,
                             GArray *found) {
    CA_ARENA(scratch, device->error);
    comparison c = {{a, b}, .kind = kind_of(a, b)};
    ca_neighbourhood *neighbourhoods;
    int64_t count;
    CA_TRY(ca_transfer_labels(device, &scratch, c.batches, c.transfers));
    CA_TRY(ca_usual_distance(device, c.batches, &c.usual));
    for (int way = 0; way < 2; way++)
        CA_TRY(sum_up_labels(&scratch, &c, way));
    for (int way = 0; way < 2; way++) {
        find_best_cosines(&c, way);
        find_scattered(&c, way);
    }
    CA_TRY(
        ca_neighbourhoods_find(device, &scratch, c.batches, c.transfers, &neighbourhoods, &count));
    const guint first = found->len;
    by_parts all = {&c, .parts = neighbourhoods};
    CA_NEW(&scratch, all.found, count);
    CA_TRY(ca_device_run_jobs(device, &scratch, count, compare_part, &all));
    for (int64_t at = 0; at < count; at++)
        g_array_append_vals(found, all.found[at]->data, all.found[at]->len);
    if (a == b || found->len == first || has_lone_label(a, b))
        return CA_OK;
    return make_all_relative(&g_array_index(found, ca_label_pair, first), found->len - first,
                             device->error);
}
