#include "classify/profiles.h"

#include "kernels/math.h"
#include "preprocess/value_kinds.h"

#include <math.h>

ca_status ca_mean_profiles_new(ca_arena *arena, int64_t rows, int64_t genes,
                               ca_mean_profiles *profiles) {
    *profiles = (ca_mean_profiles){.rows = rows, .genes = genes};
    CA_NEW_UNSET(arena, profiles->means, rows * genes);
    CA_NEW_UNSET(arena, profiles->errors, rows * genes);
    return CA_OK;
}

/* One cell has no scatter to tell its error, which is taken to be half of its value. */
void ca_profile_set(ca_mean_profiles profiles, int64_t at, double cells, double sum,
                    double squares) {
    profiles.means[at] = 0;
    profiles.errors[at] = cells > 0 ? 0 : -1;
    if (cells <= 0 || sum <= 0)
        return;
    const double mean = sum / cells, scatter = squares / cells - mean * mean;
    profiles.means[at] = (float)mean;
    profiles.errors[at] = (float)(cells < 2                      ? mean / 2
                                  : scatter > 1e-6 * mean * mean ? sqrt(scatter / (cells - 1))
                                                                 : 0);
}

ca_status ca_profiles_of_cells(ca_device *device, ca_arena *arena, ca_csr x,
                               const int32_t *group_of, int64_t groups,
                               ca_mean_profiles *profiles) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 sums, squares;
    double *cells;
    CA_NEW(&scratch, cells, groups);
    for (int64_t row = 0; row < x.rows; row++)
        if (group_of[row] >= 0)
            cells[group_of[row]]++;
    CA_TRY(ca_cells_moments(device, &scratch, x, group_of, groups, true, &sums, &squares));
    CA_TRY(ca_mean_profiles_new(arena, groups, x.cols, profiles));
#pragma omp parallel for
    for (int64_t group = 0; group < groups; group++)
        for (int64_t at = group * x.cols; at < (group + 1) * x.cols; at++)
            ca_profile_set(*profiles, at, cells[group], sums.data[at], squares.data[at]);
    return CA_OK;
}

/* The errors are those of counts in cells of 2,500, a common depth. */
ca_status ca_profiles_estimate(ca_arena *arena, const ca_discriminant *fitted,
                               const int32_t *columns, const int64_t *cells, const float *shares,
                               int64_t genes, ca_mean_profiles *profiles) {
    const int64_t types = fitted->types;
    CA_TRY(ca_mean_profiles_new(arena, types, genes, profiles));
    for (int64_t at = 0; at < types * genes; at++) {
        profiles->means[at] = fminf(shares[at % genes], 1) * CA_TARGET_TOTAL;
        profiles->errors[at] = -1;
    }
    for (int64_t gene = 0; gene < fitted->genes; gene++) {
        double sum = 0, all = 0;
        for (int64_t type = 0; type < types; type++) {
            sum += (double)cells[type] * fitted->means[type * fitted->genes + gene];
            all += (double)cells[type];
        }
        for (int64_t type = 0; type < types; type++) {
            const int64_t at = type * genes + columns[gene];
            if (sum > 0)
                profiles->means[at] *=
                    (float)(fitted->means[type * fitted->genes + gene] * all / sum);
            profiles->errors[at] = sqrtf(4 * profiles->means[at] / (float)cells[type]);
        }
    }
    return CA_OK;
}

CA_SHARED float level_of(float value) {
    return ca_log(1 + ca_maxf(value, 0));
}

/* From the means in `mid` and their errors in `high`. */
CA_VECTORIZED static void take_logarithms(ca_levels row) {
#pragma omp simd
    for (int64_t gene = 0; gene < row.genes; gene++) {
        const float error = row.high[gene], mean = error < 0 ? -INFINITY : row.mid[gene];
        row.low[gene] = level_of(mean - error);
        row.mid[gene] = level_of(mean);
        row.high[gene] = level_of(mean + error) + (error < 0 ? INFINITY : 0);
    }
}

static void fill_gaps(ca_levels levels, int64_t gene) {
    double sum = 0, count = 0;
    for (int64_t at = gene; at < levels.rows * levels.genes; at += levels.genes) {
        sum += levels.mid[at];
        count += isfinite(levels.high[at]);
    }
    for (int64_t at = gene; at < levels.rows * levels.genes; at += levels.genes)
        if (isinf(levels.high[at]))
            levels.mid[at] = (float)(sum / fmax(count, 1));
}

ca_status ca_levels_of(ca_arena *arena, ca_mean_profiles profiles, const int32_t *chosen,
                       int64_t genes, double total, ca_levels *levels) {
    int64_t gaps = 0;
    *levels = (ca_levels){.rows = profiles.rows, .genes = genes};
    CA_NEW_UNSET(arena, levels->low, profiles.rows * genes);
    CA_NEW_UNSET(arena, levels->mid, profiles.rows * genes);
    CA_NEW_UNSET(arena, levels->high, profiles.rows * genes);
#pragma omp parallel for reduction(+ : gaps)
    for (int64_t row = 0; row < profiles.rows; row++) {
        const float *means = profiles.means + row * profiles.genes;
        const float *errors = profiles.errors + row * profiles.genes;
        const ca_levels own = ca_levels_row(*levels, row);
        double sum = 0;
        for (int64_t gene = 0; total > 0 && gene < genes; gene++)
            sum += means[chosen[gene]];
        const float scale = sum > 0 ? (float)(total / sum) : 1;
        for (int64_t gene = 0; gene < genes; gene++) {
            own.mid[gene] = scale * means[chosen[gene]];
            own.high[gene] = scale * errors[chosen[gene]];
            gaps += own.high[gene] < 0;
        }
        take_logarithms(own);
    }
    for (int64_t gene = 0; gaps && gene < genes; gene++)
        fill_gaps(*levels, gene);
    return CA_OK;
}
