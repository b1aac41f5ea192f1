/*
 * The mean expression of groups of cells, with its standard error. Means are of linear values, so
 * they do not depend on how deeply the cells were sequenced. Nothing here is collective.
 */
#ifndef CA_CLASSIFY_PROFILES_H
#define CA_CLASSIFY_PROFILES_H

#include "classify/discriminant.h"

#include <math.h>

/* In counts per 10,000. A negative error says that no cell of the row measured the gene. */
typedef struct {
    int64_t rows, genes;
    float *means, *errors;
} ca_mean_profiles;

CA_CHECKED ca_status ca_mean_profiles_new(ca_arena *arena, int64_t rows, int64_t genes,
                                          ca_mean_profiles *profiles);

/* Sets one value from the sum and the sum of squares over some cells, which may be none. */
void ca_profile_set(ca_mean_profiles profiles, int64_t at, double cells, double sum,
                    double squares);

/* Of each group of a block's cells, whose values are logarithms. `group_of` is on the host. */
CA_CHECKED ca_status ca_profiles_of_cells(ca_device *device, ca_arena *arena, ca_csr x,
                                          const int32_t *group_of, int64_t groups,
                                          ca_mean_profiles *profiles);

/*
 * For a model of format 1, which has none. Each gene's mean over the reference, `shares`, is
 * divided between the types as the discriminant's means are. `columns` are its genes among all.
 * How the types divide any other gene is not known, so it counts as unmeasured.
 */
CA_CHECKED ca_status ca_profiles_estimate(ca_arena *arena, const ca_discriminant *fitted,
                                          const int32_t *columns, const int64_t *cells,
                                          const float *shares, int64_t genes,
                                          ca_mean_profiles *profiles);

/*
 * Profiles as log1p, on chosen genes: the mean, and the mean less and plus its error. Without data
 * those are the other rows' mean, 0 and infinity, so that the gene speaks neither for nor against.
 */
typedef struct {
    int64_t rows, genes;
    float *low, *mid, *high;
} ca_levels;

/* If `total` is positive, each row is first scaled to add up to that on these genes. */
CA_CHECKED ca_status ca_levels_of(ca_arena *arena, ca_mean_profiles profiles, const int32_t *chosen,
                                  int64_t genes, double total, ca_levels *levels);

static inline ca_levels ca_levels_row(ca_levels levels, int64_t row) {
    const int64_t at = row * levels.genes;
    return (ca_levels){1, levels.genes, levels.low + at, levels.mid + at, levels.high + at};
}

/* About the standard error of a level in one row. */
static inline float ca_level_error(ca_levels row, int64_t gene) {
    return isinf(row.high[gene]) ? 0 : (row.high[gene] - row.low[gene]) / 2;
}

#endif
