#include "classify/pools.h"

#include "classify/markers.h"

#include <string.h>

typedef struct {
    const ca_classify_settings *settings;
    ca_mean_profiles profiles;
    double *sizes; /* 0 for a pool that has joined another */
    int32_t *genes;
    ca_levels levels;
    double *units;    /* what one count is worth in a cell of each pool */
    float *ceiling;   /* room for a level of each gene */
    float *distances; /* pools by earlier pools; infinite once they are found to be distinct */
} merging;

/* Most genes are all but off in every pool, and tell nothing. */
static ca_status choose_genes(ca_arena *arena, const int32_t *genes, int64_t count, merging *self) {
    const ca_mean_profiles profiles = self->profiles;
    int64_t chosen = 0;
    CA_NEW_UNSET(arena, self->genes, count);
    for (const int32_t *gene = genes; gene < genes + count; gene++) {
        bool is_on = false;
        for (int64_t at = *gene; at < profiles.rows * profiles.genes && !is_on;
             at += profiles.genes)
            is_on = profiles.means[at] - profiles.errors[at] > 1;
        if (is_on)
            self->genes[chosen++] = *gene;
    }
    return ca_levels_of(arena, profiles, self->genes, chosen, 0, &self->levels);
}

CA_VECTORIZED static float distance_of(ca_levels one, ca_levels other) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t gene = 0; gene < one.genes; gene++)
        squares += (one.mid[gene] - other.mid[gene]) * (one.mid[gene] - other.mid[gene]);
    return squares;
}

static void measure(const merging *self, int64_t pool, int64_t others) {
    for (int64_t other = 0; other < others; other++)
        if (self->sizes[other] > 0)
            self->distances[ca_max(pool, other) * self->levels.rows + ca_min(pool, other)] =
                distance_of(ca_levels_row(self->levels, pool), ca_levels_row(self->levels, other));
}

/* Most genes vary by shot noise alone, whose variance is the mean times the worth of a count. */
static double find_unit(const merging *self, int64_t pool) {
    const float *means = self->profiles.means + pool * self->profiles.genes;
    const float *errors = self->profiles.errors + pool * self->profiles.genes;
    double sum = 0, count = 1e-9;
    for (const int32_t *gene = self->genes; gene < self->genes + self->levels.genes; gene++)
        if (means[*gene] > 0) {
            sum += errors[*gene] * errors[*gene] / means[*gene];
            count++;
        }
    return self->sizes[pool] * sum / count;
}

/*
 * Shallow cells lack genes by chance, and pools gather those that lack the same. So the other is
 * taken to have more of each gene: what a part of one count would add to the smaller of the two.
 */
static double excess_over(const merging *self, int64_t pool, int64_t other) {
    ca_levels raised = ca_levels_row(self->levels, other);
    const double noise = self->settings->groups.unseen_counts *
                         fmax(self->units[pool], self->units[other]) /
                         fmin(self->sizes[pool], self->sizes[other]);
    for (int64_t gene = 0; gene < raised.genes; gene++)
        self->ceiling[gene] = logf(expf(raised.high[gene]) + (float)noise);
    raised.high = self->ceiling;
    return ca_excess(ca_levels_row(self->levels, pool), raised);
}

/* Each has genes that the other lacks; or one has very many, as cells do beside ambient RNA. */
static bool are_distinct(const merging *self, int64_t one, int64_t other) {
    if (fmin(self->sizes[one], self->sizes[other]) < (double)self->settings->groups.fewest_cells)
        return false;
    const double forth = excess_over(self, one, other), back = excess_over(self, other, one);
    return fmin(forth, back) >= self->settings->groups.least_contrast ||
           fmax(forth, back) >= self->settings->groups.lone_contrast;
}

static ca_status join(const merging *self, int64_t into, int64_t from, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t width = self->profiles.genes;
    const ca_mean_profiles own = {1, width, self->profiles.means + into * width,
                                  self->profiles.errors + into * width};
    const float share = (float)(self->sizes[from] / (self->sizes[into] + self->sizes[from]));
    const ca_levels row = ca_levels_row(self->levels, into);
    ca_levels joined;
    for (const int32_t *gene = self->genes; gene < self->genes + row.genes; gene++) {
        const float kept = (1 - share) * own.errors[*gene];
        const float added = share * self->profiles.errors[from * width + *gene];
        own.means[*gene] += share * (self->profiles.means[from * width + *gene] - own.means[*gene]);
        own.errors[*gene] = sqrtf(kept * kept + added * added);
    }
    CA_TRY(ca_levels_of(&scratch, own, self->genes, row.genes, 0, &joined));
    memcpy(row.low, joined.low, (size_t)row.genes * sizeof *row.low);
    memcpy(row.mid, joined.mid, (size_t)row.genes * sizeof *row.mid);
    memcpy(row.high, joined.high, (size_t)row.genes * sizeof *row.high);
    self->units[into] += share * (self->units[from] - self->units[into]);
    self->sizes[into] += self->sizes[from];
    self->sizes[from] = 0;
    measure(self, into, self->levels.rows);
    return CA_OK;
}

/* The place among the distances of the closest pair that may still join, or -1. */
static int64_t find_closest(const merging *self) {
    const int64_t pools = self->levels.rows;
    int64_t closest = -1;
    float least = INFINITY;
    for (int64_t later = 0; later < pools; later++)
        for (int64_t earlier = 0; self->sizes[later] > 0 && earlier < later; earlier++)
            if (self->sizes[earlier] > 0 && self->distances[later * pools + earlier] < least)
                least = self->distances[closest = later * pools + earlier];
    return closest;
}

ca_status ca_merge_pools(const ca_classify_settings *settings, ca_mean_profiles pools,
                         double *sizes, const int32_t *genes, int64_t gene_count, int32_t *group_of,
                         int64_t *groups, ca_error *error) {
    CA_ARENA(scratch, error);
    merging self = {settings, pools, .sizes = sizes};
    CA_TRY(choose_genes(&scratch, genes, gene_count, &self));
    CA_NEW(&scratch, self.distances, pools.rows * pools.rows);
    CA_NEW_UNSET(&scratch, self.units, pools.rows);
    CA_NEW_UNSET(&scratch, self.ceiling, self.levels.genes);
    for (int32_t pool = 0; pool < pools.rows; pool++) {
        group_of[pool] = pool;
        self.units[pool] = find_unit(&self, pool);
        measure(&self, pool, pool);
    }
    for (int64_t pair = find_closest(&self); pair >= 0; pair = find_closest(&self)) {
        const int64_t later = pair / pools.rows, earlier = pair % pools.rows;
        self.distances[pair] = INFINITY;
        if (are_distinct(&self, earlier, later))
            continue;
        CA_TRY(join(&self, earlier, later, error));
        group_of[later] = (int32_t)earlier;
    }
    *groups = 0;
    for (int32_t pool = 0; pool < pools.rows; pool++)
        group_of[pool] = group_of[pool] == pool ? (int32_t)(*groups)++ : group_of[group_of[pool]];
    return CA_OK;
}
