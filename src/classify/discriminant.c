#include "classify/discriminant.h"

#include "classify/settings.h"

#include <math.h>

/* Keeps it solvable when cells do not vary within their types. A cell's squared length is 1. */
static const double LEAST_TOTAL_VARIANCE = 1e-3;

/*
 * A cell is scaled to length 1 on the measured genes alone, so each type's mean grows by what its
 * cells lose. Returns the factor by which variances grow.
 */
static double restrict_means(const ca_discriminant *fitted, const bool *measured,
                             ca_matrix64 means) {
    double growth = 0, cells = 0;
    for (int64_t type = 0; type < fitted->types; type++) {
        const float *mean = fitted->means + type * fitted->genes;
        double whole = LEAST_TOTAL_VARIANCE, kept = LEAST_TOTAL_VARIANCE;
        for (int64_t gene = 0; gene < fitted->genes; gene++) {
            const double square = mean[gene] * mean[gene] + fitted->variances[gene];
            whole += square;
            kept += measured[gene] * square;
        }
        for (int64_t gene = 0; gene < fitted->genes; gene++)
            ca_row(means, type)[gene] = measured[gene] * sqrt(whole / kept) * mean[gene];
        growth += fitted->counts[type] * whole / kept;
        cells += fitted->counts[type];
    }
    return growth / cells;
}

void ca_level_variances(double *variances, int64_t genes, int64_t measured) {
    double total = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        total += variances[gene];
    const double mean = fmax(total, LEAST_TOTAL_VARIANCE) / (double)ca_max(measured, 1);
    for (int64_t gene = 0; gene < genes; gene++)
        variances[gene] += ca_classify_defaults.fitting.levelling * (mean - variances[gene]);
}

static void penalize(const bool *measured, double growth, ca_solution *solution) {
    const ca_discriminant *fitted = solution->fitted;
    const ca_metric *covariance = &solution->covariance;
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        solution->variances[gene] = measured[gene] * growth * fitted->variances[gene];
    ca_level_variances(solution->variances, fitted->genes, solution->measured);
    for (int64_t gene = 0; gene < fitted->genes; gene++) {
        const double kept = measured[gene] * growth,
                     scale = sqrt(kept * (1 - ca_classify_defaults.fitting.shrinkage));
        const double own = kept * fitted->variances[gene];
        double whole = covariance->diagonal[gene] =
            (1 - ca_classify_defaults.fitting.shrinkage) * own +
            ca_classify_defaults.fitting.shrinkage * solution->variances[gene];
        for (int64_t factor = 0; factor < CA_FACTORS; factor++) {
            const double loading = ca_row(covariance->factors, factor)[gene] *= scale;
            whole += loading * loading;
        }
        solution->freedom += own / whole;
    }
}

/* The noise in a small type's mean adds to its distance from every new cell; half is taken off. */
static ca_status find_scores(ca_device *device, ca_arena *arena, ca_solution *solution) {
    CA_ARENA(scratch, device->error);
    const int64_t types = solution->means.rows, genes = solution->means.cols;
    const ca_matrix64 centre = solution->centre;
    ca_matrix64 apart;
    double mean = 0;
    CA_TRY(ca_host_new(&scratch, types, genes, &apart));
    for (int64_t type = 0; type < types; type++)
        ca_host_add(centre, 1 / (double)types, CA_ROWS(solution->means, type, 1));
    ca_host_add(apart, 1, solution->means);
    for (int64_t type = 0; type < types; type++)
        ca_host_add(CA_ROWS(apart, type, 1), -1, centre);
    CA_TRY(ca_metric_solve(device, arena, &solution->covariance, apart, &solution->weights));
    for (int64_t type = 0; type < types; type++) {
        const double *weights = ca_row(solution->weights, type);
        const double halfway = ca_dot64(weights, centre.data, genes) +
                               ca_dot64(weights, ca_row(apart, type), genes) / 2;
        solution->offsets[type] =
            solution->freedom / (4 * solution->fitted->counts[type]) - halfway;
        mean += solution->offsets[type] / (double)types;
    }
    for (int64_t type = 0; type < types; type++)
        solution->offsets[type] -= mean;
    return CA_OK;
}

bool ca_kernel_applies(const ca_solution *solution) {
    return (double)solution->measured >=
           ca_classify_defaults.fitting.kernel_genes * (double)solution->fitted->genes;
}

ca_status ca_discriminant_solve(ca_device *device, ca_arena *arena, const ca_discriminant *fitted,
                                const bool *measured, ca_solution *solution) {
    CA_ARENA(scratch, device->error);
    const int64_t types = fitted->types, genes = fitted->genes;
    bool *flags;
    *solution = (ca_solution){.fitted = fitted};
    CA_NEW_UNSET(&scratch, flags, genes);
    CA_NEW(arena, solution->variances, genes);
    CA_NEW(arena, solution->covariance.diagonal, genes);
    CA_NEW(arena, solution->offsets, types);
    CA_TRY(ca_host_new(arena, types, genes, &solution->means));
    CA_TRY(ca_host_new(arena, 1, genes, &solution->centre));
    CA_TRY(ca_host_widen(arena, fitted->factors, CA_FACTORS, genes, &solution->covariance.factors));
    for (int64_t gene = 0; gene < genes; gene++)
        solution->measured += flags[gene] = !measured || measured[gene];
    if (fitted->kernel.axes && ca_kernel_applies(solution))
        CA_TRY(ca_host_widen(arena, fitted->kernel.axes, CA_KERNEL_AXES, genes,
                             &solution->kernel_axes));
    penalize(flags, restrict_means(fitted, flags, solution->means), solution);
    return find_scores(device, arena, solution);
}

void ca_discriminant_posteriors(const ca_solution *solution, const double *scores,
                                const double *votes, double *probabilities) {
    const ca_discriminant *fitted = solution->fitted;
    const int64_t kind = votes ? CA_WITH_VOTES : CA_WITHOUT_VOTES;
    ca_head_posteriors(fitted->heads + kind * ca_calibration_size(fitted->types), fitted->types,
                       (double)solution->measured / (double)fitted->genes, scores, votes,
                       probabilities);
}
