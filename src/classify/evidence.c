#include "classify/evidence.h"

#include "base/order.h"

#include <glib.h>

void ca_posteriors_with_pool(const ca_classify_settings *settings, const double *probabilities,
                             const double *pool_scores, int64_t types, double *posteriors) {
    for (int64_t type = 0; type < types; type++)
        posteriors[type] = settings->evidence.of_probability * log(probabilities[type] + 1e-12) +
                           pool_scores[type];
    ca_softmax(posteriors, types);
}

typedef struct {
    double observed, corrected; /* the second as it would be without the profiles' noise */
} correlation;

/* Pearson's, of the weighted levels of the genes that the type has data on. */
CA_VECTORIZED static correlation correlate(ca_levels pool, ca_levels type, const float *weights,
                                           int64_t genes) {
    float count = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0, x_noise = 0, y_noise = 0;
#pragma omp simd reduction(+ : count, x, y, xx, yy, xy, x_noise, y_noise)
    for (int64_t gene = 0; gene < genes; gene++) {
        const float has = type.high[gene] < INFINITY ? 1 : 0, weight = has * weights[gene];
        const float a = weight * pool.mid[gene], b = weight * type.mid[gene];
        const float a_error = weight * (pool.mid[gene] - pool.low[gene]);
        const float b_error = weight * (type.mid[gene] - type.low[gene]);
        count += has;
        x += a;
        y += b;
        xx += a * a;
        yy += b * b;
        xy += a * b;
        x_noise += a_error * a_error;
        y_noise += b_error * b_error;
    }
    count = fmaxf(count, 1);
    const double x_spread = fmax(xx - x * x / count, 0) + 1e-3;
    const double y_spread = fmax(yy - y * y / count, 0) + 1e-3;
    const double observed = (xy - x * y / count) / sqrt(x_spread * y_spread);
    const double reliability =
        fmax(1 - 0.5 * x_noise / x_spread, 0.4) * fmax(1 - 0.5 * y_noise / y_spread, 0.4);
    return (correlation){observed, observed / sqrt(reliability)};
}

typedef struct {
    const ca_known_types *known;
    const ca_pooled_cells *cells;
    const ca_pool_results *results;
    double *sizes;
    double *earned;              /* how far each pool counts as known, by its own evidence */
    ca_matrix64 shown, weighted; /* pools by types */
    ca_matrix64 posteriors;      /* likewise */
    ca_matrix64 shares;          /* pools by pools: those that each is compared with */
    ca_marker_set *candidates;   /* for each pool's own markers */
    int32_t *listed, *place_of, listed_count; /* the genes that are any pool's candidates */
    /* Those by pools, so that a gene's levels in all pools are read in one run. */
    float *levels;
    float *known_levels, *known_rises; /* over its type's, as far as a pool is surely known */
} weighing;

static float *features_of(const weighing *self, int64_t pool) {
    return self->results->evidence[pool].of;
}

static void score_types(const weighing *self, const float *ones, int64_t pool) {
    const ca_known_types *known = self->known;
    const ca_levels own = ca_levels_row(self->cells->levels, pool);
    double best = -1;
    for (int64_t type = 0; type < known->levels.rows; type++) {
        const ca_levels other = ca_levels_row(known->levels, type);
        const correlation weighted = correlate(own, other, known->weights, known->screened);
        const double plain = correlate(own, other, ones, known->screened).observed;
        const double shown = ca_markers_shown(&known->markers[type], own.mid);
        ca_row(self->shown, pool)[type] = shown;
        ca_row(self->weighted, pool)[type] = weighted.observed;
        ca_row(self->results->scores, pool)[type] =
            known->settings->evidence.of_correlation * weighted.observed +
            known->settings->evidence.of_plain_correlation * plain +
            known->settings->evidence.of_markers * shown;
        best = fmax(best, weighted.corrected);
    }
    double *scores = ca_row(self->results->scores, pool);
    const double top = scores[ca_greatest(scores, known->levels.rows)];
    for (int64_t type = 0; type < known->levels.rows; type++)
        scores[type] = fmax(scores[type] - top, -known->settings->evidence.most_lag);
    features_of(self, pool)[CA_CORRELATION] = (float)best;
}

static ca_status choose_types(ca_arena *arena, const weighing *self) {
    const ca_pooled_cells *cells = self->cells;
    const int64_t types = self->posteriors.cols;
    float *ones;
    ca_matrix64 posteriors;
    CA_NEW_UNSET(arena, ones, self->known->screened);
    CA_TRY(ca_host_new(arena, 1, types, &posteriors));
    for (int64_t gene = 0; gene < self->known->screened; gene++)
        ones[gene] = 1;
#pragma omp parallel for
    for (int64_t pool = 0; pool < cells->pools; pool++)
        score_types(self, ones, pool);
    for (int64_t cell = 0; cell < cells->points.rows; cell++) {
        const int32_t pool = cells->pool_of[cell];
        ca_posteriors_with_pool(self->known->settings, ca_row(cells->probabilities, cell),
                                ca_row(self->results->scores, pool), types, posteriors.data);
        ca_host_add(CA_ROWS(self->posteriors, pool, 1), 1 / self->sizes[pool], posteriors);
    }
    for (int64_t pool = 0; pool < cells->pools; pool++)
        self->results->types[pool] = (int32_t)ca_greatest(ca_row(self->posteriors, pool), types);
    return CA_OK;
}

/* Adds up the squares of a pool's move beyond noise, and of its type's levels, where that has data.
 */
CA_VECTORIZED static void measure_move(ca_levels pool, ca_levels type, double *moved,
                                       double *length) {
    double squares = 0, whole = 0;
#pragma omp simd reduction(+ : squares, whole)
    for (int64_t gene = 0; gene < pool.genes; gene++) {
        const float move = pool.mid[gene] - type.mid[gene], level = type.mid[gene];
        const float error = (pool.high[gene] - pool.low[gene]) / 2;
        const float type_error = (type.high[gene] - type.low[gene]) / 2;
        const float beyond = move * move - error * error - type_error * type_error;
        const bool has = type.high[gene] < INFINITY;
        squares += has ? beyond : 0.0F;
        whole += has ? level * level : 0.0F;
    }
    *moved += squares;
    *length += whole;
}

/* Finds the pool's shift from its type, and the genes that may be its own markers. */
static void compare_with_type(const weighing *self, int64_t pool) {
    const ca_known_types *known = self->known;
    const ca_levels own = ca_levels_row(self->cells->levels, pool);
    const ca_levels other = ca_levels_row(known->levels, self->results->types[pool]);
    float *features = features_of(self, pool);
    double moved = 0, length = 1e-3;
    measure_move(own, other, &moved, &length);
    ca_markers_start(&self->candidates[pool], CA_MARKER_ROOM);
    for (int32_t gene = 0; gene < own.genes; gene++)
        if (!isinf(other.high[gene]))
            ca_markers_consider(&self->candidates[pool], gene, own.low[gene],
                                known->quartiles[gene]);
    self->results->shifts[pool] = (float)sqrt(fmax(moved, 0) / length);
    features[CA_LOG_SHIFT] =
        (float)log(fmax(self->results->shifts[pool], known->settings->evidence.least_shift));
    features[CA_ALONG] = fminf(features[CA_CELL_ALONG], 1);
    features[CA_SHOWN] = (float)ca_dot64(ca_row(self->shown, pool), ca_row(self->posteriors, pool),
                                         self->posteriors.cols);
}

/*
 * The cosines between rows' screened genes, once the mean row is taken off or as they are. The rows
 * are those that `chosen` lists, or the first `count`.
 */
static ca_status find_cosines(ca_device *device, ca_arena *arena, ca_levels levels, int64_t genes,
                              const int32_t *chosen, int64_t count, bool centred,
                              ca_matrix64 *cosines) {
    CA_ARENA(scratch, arena->error);
    ca_matrix64 rows;
    double *mean;
    CA_NEW(&scratch, mean, genes);
    CA_TRY(ca_host_new(&scratch, count, genes, &rows));
    for (int64_t row = 0; centred && row < levels.rows; row++)
        for (int64_t gene = 0; gene < genes; gene++)
            mean[gene] += levels.mid[row * levels.genes + gene] / (double)levels.rows;
    for (int64_t row = 0; row < count; row++) {
        const float *from = ca_levels_row(levels, chosen ? chosen[row] : row).mid;
        double *own = ca_row(rows, row);
        for (int64_t gene = 0; gene < genes; gene++)
            own[gene] = from[gene] - mean[gene];
        const double length = sqrt(ca_dot64(own, own, genes) + 1e-6);
        for (int64_t gene = 0; gene < genes; gene++)
            own[gene] /= length;
    }
    return ca_host_dots(device, arena, rows, rows, cosines);
}

/* Scales each row to add up to less than 1, as if it had one more element of this size. */
static void share_out(ca_matrix64 shares, double prior) {
    for (int64_t row = 0; row < shares.rows; row++) {
        double total = prior;
        for (int64_t col = 0; col < shares.cols; col++)
            total += ca_row(shares, row)[col];
        for (int64_t col = 0; col < shares.cols; col++)
            ca_row(shares, row)[col] /= total;
    }
}

/* Compares each pool with those that are unlike it, whatever they are. */
static ca_status choose_unlike_pools(ca_device *device, ca_arena *arena, weighing *self) {
    const ca_levels levels = self->cells->levels;
    const int64_t pools = levels.rows, genes = self->known->screened;
    ca_matrix64 centred;
    CA_TRY(find_cosines(device, arena, levels, genes, NULL, pools, true, &centred));
    CA_TRY(find_cosines(device, arena, levels, genes, NULL, pools, false, &self->shares));
    for (int64_t at = 0; at < pools * pools; at++)
        self->shares.data[at] = fmin(fmax(-10 * centred.data[at], 0), 1) *
                                (1 - self->shares.data[at]) * sqrt(self->sizes[at % pools]);
    share_out(self->shares, 0.3);
    return CA_OK;
}

/* Compares each with the known pools of other types, which share its platform and its state. */
static ca_status choose_known_pools(ca_device *device, ca_arena *arena, weighing *self) {
    const int64_t pools = self->cells->pools;
    CA_TRY(find_cosines(device, arena, self->known->levels, self->known->screened,
                        self->results->types, pools, true, &self->shares));
    for (int64_t at = 0; at < pools * pools; at++)
        self->shares.data[at] = (1 - fmax(self->shares.data[at], 0)) * self->earned[at % pools] *
                                sqrt(self->sizes[at % pools]);
    share_out(self->shares, 1);
    return CA_OK;
}

/* Only the genes that may be some pool's markers are compared between pools. */
static ca_status list_levels(ca_arena *arena, weighing *self) {
    const ca_levels levels = self->cells->levels;
    CA_NEW_NONE(arena, self->place_of, levels.genes);
    CA_NEW_UNSET(arena, self->listed, levels.genes);
    for (const ca_marker_set *set = self->candidates; set < self->candidates + levels.rows; set++)
        for (int32_t at = 0; at < set->count; at++)
            self->place_of[set->items[at].gene] = 0;
    for (int32_t gene = 0; gene < levels.genes; gene++)
        if (!self->place_of[gene])
            self->listed[self->place_of[gene] = self->listed_count++] = gene;
    CA_NEW_UNSET(arena, self->levels, self->listed_count * levels.rows);
#pragma omp parallel for
    for (int64_t at = 0; at < self->listed_count; at++)
        for (int64_t pool = 0; pool < levels.rows; pool++)
            self->levels[at * levels.rows + pool] =
                ca_levels_row(levels, pool).mid[self->listed[at]];
    return CA_OK;
}

static ca_status list_known_levels(ca_arena *arena, weighing *self) {
    const ca_levels levels = self->cells->levels;
    float *known;
    CA_NEW_UNSET(arena, known, levels.rows);
    CA_NEW_UNSET(arena, self->known_levels, self->listed_count * levels.rows);
    CA_NEW_UNSET(arena, self->known_rises, self->listed_count * levels.rows);
    for (int64_t pool = 0; pool < levels.rows; pool++)
        known[pool] =
            (float)ca_ramp_at(self->known->settings->evidence.surely_known, self->earned[pool]);
#pragma omp parallel for
    for (int64_t at = 0; at < self->listed_count; at++)
        for (int64_t pool = 0; pool < levels.rows; pool++) {
            const int32_t gene = self->listed[at];
            const float found = ca_levels_row(levels, pool).low[gene];
            const float expected =
                ca_levels_row(self->known->levels, self->results->types[pool]).high[gene];
            self->known_levels[at * levels.rows + pool] = known[pool] * found;
            self->known_rises[at * levels.rows + pool] = known[pool] * MAX(found - expected, 0);
        }
    return CA_OK;
}

/* A gene's mean level in the pools that one is compared with. */
CA_VECTORIZED static float compared_level(const weighing *self, int64_t pool, int64_t gene) {
    const int64_t pools = self->cells->pools;
    const double *shares = ca_row(self->shares, pool);
    const float *levels = self->levels + self->place_of[gene] * pools;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t other = 0; other < pools; other++)
        sum += shares[other] * levels[other];
    return (float)sum;
}

/* Of a gene's values in the pools of other types than one pool's. */
CA_VECTORIZED static float greatest_elsewhere(const weighing *self, const float *table,
                                              int64_t pool, int64_t gene) {
    const int64_t pools = self->cells->pools;
    const int32_t *types = self->results->types, type = types[pool];
    const float *values = table + self->place_of[gene] * pools;
    float most = 0;
#pragma omp simd reduction(max : most)
    for (int64_t other = 0; other < pools; other++) {
        const float value = values[other] * (float)(types[other] != type);
        most = value > most ? value : most;
    }
    return most;
}

/* How far its type has a pool's markers. */
static double shown_by_type(const weighing *self, int64_t pool, const ca_marker_set *markers) {
    const int32_t type = self->results->types[pool];
    return ca_markers_shown(markers, ca_levels_row(self->known->levels, type).high);
}

/*
 * A pool's markers are what the known pools of other types lack. A gene that has risen in one of
 * those too may be that of a state, so the markers are also found without such genes.
 */
static double find_own_shown(const weighing *self, int64_t pool) {
    const ca_classify_settings *settings = self->known->settings;
    const ca_marker_set *candidates = &self->candidates[pool];
    ca_marker_set all, stateless;
    ca_markers_start(&all, settings->evidence.top_markers);
    ca_markers_start(&stateless, settings->evidence.top_markers);
    for (int32_t at = 0; at < candidates->count; at++) {
        const ca_marker_gene gene = candidates->items[at];
        const float base = fmaxf(compared_level(self, pool, gene.gene), gene.base);
        const float most = greatest_elsewhere(self, self->known_levels, pool, gene.gene);
        ca_markers_consider(&all, gene.gene, gene.base + gene.rise,
                            fmaxf(base, (float)(settings->evidence.of_highest * most)));
        if (greatest_elsewhere(self, self->known_rises, pool, gene.gene) <
            settings->evidence.state_rise)
            ca_markers_consider(&stateless, gene.gene, gene.base + gene.rise, base);
    }
    const double share = settings->evidence.of_stateless;
    return (1 - share) * shown_by_type(self, pool, &all) +
           share * shown_by_type(self, pool, &stateless);
}

/* By evidence that needs no other pool to be known. */
static double earn(const weighing *self, int64_t pool) {
    const ca_classify_settings *settings = self->known->settings;
    const int32_t type = self->results->types[pool];
    const double shown = ca_markers_shown(&self->known->broad_markers[type],
                                          ca_levels_row(self->cells->levels, pool).mid);
    ca_marker_set markers;
    ca_markers_start(&markers, settings->evidence.pool_markers);
    for (int32_t at = 0; at < self->candidates[pool].count; at++) {
        const ca_marker_gene gene = self->candidates[pool].items[at];
        ca_markers_consider(&markers, gene.gene, gene.base + gene.rise,
                            fmaxf(compared_level(self, pool, gene.gene), gene.base));
    }
    const double own = shown_by_type(self, pool, &markers);
    const double mean = (shown + own + ca_row(self->weighted, pool)[type]) / 3;
    return ca_logistic(settings->evidence.earning_slope * (mean - settings->evidence.earning));
}

/* Each pool's mean less its type's centre, and the part of its squared length that is noise. */
static ca_status find_moves(ca_arena *arena, const weighing *self, ca_matrix64 *moves,
                            double **noise) {
    const ca_pooled_cells *cells = self->cells;
    const int64_t axes = cells->points.cols;
    double *detected;
    CA_TRY(ca_host_new(arena, cells->pools, axes, moves));
    CA_NEW(arena, *noise, cells->pools);
    CA_NEW(arena, detected, cells->pools);
    for (int64_t cell = 0; cell < cells->points.rows; cell++) {
        const int32_t pool = cells->pool_of[cell];
        const double *point = ca_row(cells->points, cell), share = 1 / self->sizes[pool];
        ca_host_add(CA_ROWS(*moves, pool, 1), share, CA_ROWS(cells->points, cell, 1));
        (*noise)[pool] += share * ca_dot64(point, point, axes);
        detected[pool] += share * cells->detected[cell];
    }
    for (int64_t pool = 0; pool < cells->pools; pool++) {
        const double *mean = ca_row(*moves, pool);
        (*noise)[pool] =
            ((*noise)[pool] - ca_dot64(mean, mean, axes)) / fmax(self->sizes[pool] - 1, 1);
        ca_host_add(CA_ROWS(*moves, pool, 1), -1,
                    CA_ROWS(cells->centres, self->results->types[pool], 1));
        features_of(self, pool)[CA_DEPTH] = (float)log(1 + detected[pool]);
    }
    return CA_OK;
}

/* The expected move is taken off as far as the pool shares it, since a new type may have made it.
 */
static double log_distance(const weighing *self, const double *move, const double *expected,
                           double noise) {
    const int64_t axes = self->cells->points.cols;
    const double along = ca_dot64(move, expected, axes), whole = ca_dot64(expected, expected, axes);
    const double share = CLAMP(along / (whole + 1e-12), 0, 1);
    const double squares = ca_dot64(move, move, axes) - share * (2 * along - share * whole);
    return log(fmax(squares - noise, 0) + (double)self->posteriors.cols +
               self->known->settings->evidence.least_distance);
}

/*
 * Distances from the types, less the move that the known pools of other types have in common. Only
 * those set the scale for a pool, so a new type that is abundant cannot pass as the batch's norm.
 */
static ca_status measure_distances(ca_device *device, ca_arena *arena, const weighing *self) {
    const int64_t pools = self->cells->pools;
    ca_matrix64 moves, expected;
    double *noise;
    CA_TRY(find_moves(arena, self, &moves, &noise));
    CA_TRY(ca_host_product(device, arena, self->shares, CA_AS_IS, moves, CA_AS_IS, &expected));
    for (int64_t pool = 0; pool < pools; pool++)
        features_of(self, pool)[CA_DISTANCE] =
            (float)log_distance(self, ca_row(moves, pool), ca_row(expected, pool), noise[pool]);
    for (int64_t pool = 0; pool < pools; pool++) {
        float *features = features_of(self, pool);
        double departure = 0;
        for (int64_t other = 0; other < pools; other++)
            departure += ca_row(self->shares, pool)[other] *
                         (features[CA_DISTANCE] - features_of(self, other)[CA_DISTANCE]);
        features[CA_DEPARTURE] = (float)departure;
        features[CA_SHIFTED_DEPARTURE] = (float)departure * features[CA_LOG_SHIFT];
    }
    return CA_OK;
}

ca_status ca_weigh_pools(ca_device *device, const ca_known_types *known,
                         const ca_pooled_cells *cells, const ca_pool_results *results) {
    CA_ARENA(scratch, device->error);
    const int64_t pools = cells->pools, types = known->levels.rows;
    weighing self = {known, cells, .results = results};
    CA_NEW(&scratch, self.sizes, pools);
    CA_NEW(&scratch, self.earned, pools);
    CA_NEW_UNSET(&scratch, self.candidates, pools);
    CA_TRY(ca_host_new(&scratch, pools, types, &self.shown));
    CA_TRY(ca_host_new(&scratch, pools, types, &self.weighted));
    CA_TRY(ca_host_new(&scratch, pools, types, &self.posteriors));
    for (int64_t cell = 0; cell < cells->points.rows; cell++)
        self.sizes[cells->pool_of[cell]]++;
    CA_TRY(choose_types(&scratch, &self));
    CA_TRY(choose_unlike_pools(device, &scratch, &self));
#pragma omp parallel for
    for (int64_t pool = 0; pool < pools; pool++)
        compare_with_type(&self, pool);
    CA_TRY(list_levels(&scratch, &self));
#pragma omp parallel for
    for (int64_t pool = 0; pool < pools; pool++)
        self.earned[pool] = earn(&self, pool);
    CA_TRY(choose_known_pools(device, &scratch, &self));
    CA_TRY(list_known_levels(&scratch, &self));
#pragma omp parallel for
    for (int64_t pool = 0; pool < pools; pool++)
        features_of(&self, pool)[CA_OWN_SHOWN] = (float)find_own_shown(&self, pool);
    return measure_distances(device, &scratch, &self);
}
