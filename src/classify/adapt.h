/* Fits a discriminant's types to a sample of one batch. Nothing here is collective. */
#ifndef CA_CLASSIFY_ADAPT_H
#define CA_CLASSIFY_ADAPT_H

#include "classify/discriminant.h"
#include "classify/rows.h"

/* How a batch differs from the reference, judged type by type so that composition plays no part. */
typedef struct {
    double distance; /* between the types' means, beyond noise: squared deviations for each gene */
    double variety;  /* how far its types lie apart, as a share of how far the reference's do */
    ca_matrix64 expected; /* the types' means, as far as genes differ alike in all types */
} ca_difference;

/* `scores` are the solution's, for the cells of `x`. */
CA_CHECKED ca_status ca_measure_difference(ca_device *device, ca_arena *arena,
                                           const ca_solution *solution, ca_csr x,
                                           ca_matrix64 scores, ca_difference *difference);

/*
 * Gives the weights and offsets of scores whose softmax is the types' probabilities there. The axes
 * span the solution's weights, and are orthonormal under its covariance.
 */
CA_CHECKED ca_status ca_adapt(ca_device *device, ca_arena *arena, const ca_solution *solution,
                              ca_matrix64 axes, ca_csr x, ca_matrix64 scores, ca_matrix64 *weights,
                              double **offsets);

/* How much a type's cells in a batch count against the reference: half, for a few dozen. */
static inline double ca_trust(double cells) {
    return cells / (cells + 30);
}

typedef struct {
    int32_t *type_of; /* each row's greatest score */
    double *counts, *quantiles;
} ca_by_type;

/* Takes a quantile of the values of each type's rows, or 0 if it has none. */
CA_CHECKED ca_status ca_type_quantiles(ca_arena *arena, ca_matrix64 scores, const double *values,
                                       double share, ca_by_type *by_type);

#endif
