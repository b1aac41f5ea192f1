/* The discriminant's own algebra on the host: metrics, bases under them, and rows of scores. */
#ifndef CA_CLASSIFY_ALGEBRA_H
#define CA_CLASSIFY_ALGEBRA_H

#include "device/host.h"

/* Rows t for which t m t' = I, one for each direction along which m is not all but 0. */
CA_CHECKED ca_status ca_host_whiten(ca_device *device, ca_arena *arena, ca_matrix64 m,
                                    ca_matrix64 *t);

/* The matrix that is this diagonal plus factors' factors. */
typedef struct {
    double *diagonal;
    ca_matrix64 factors;
} ca_metric;

/* Each row of `vectors` times the metric's inverse. */
CA_CHECKED ca_status ca_metric_solve(ca_device *device, ca_arena *arena, const ca_metric *metric,
                                     ca_matrix64 vectors, ca_matrix64 *solved);

/* A basis of the vectors' span that is orthonormal under `metric`, or plainly if that is NULL. */
CA_CHECKED ca_status ca_host_basis(ca_device *device, ca_arena *arena, ca_matrix64 vectors,
                                   const ca_metric *metric, ca_matrix64 *basis);

/* Turns scores into probabilities, in place. */
void ca_softmax(double *scores, int64_t count);

/* The first of the greatest. */
int64_t ca_greatest(const double *values, int64_t count);

/* The greatest of two or more values, less the next. */
double ca_margin(const double *values, int64_t count);

#endif
