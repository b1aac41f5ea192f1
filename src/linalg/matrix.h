/*
 * Dense algebra on matrices that live on the host, without gaps, and are worked on by the device.
 * It is in double, so that the threads' order of summing hardly shows. A set of vectors is the rows
 * of a matrix.
 */
#ifndef CA_LINALG_MATRIX_H
#define CA_LINALG_MATRIX_H

#include "device/dense.h"

static inline double *ca_row(ca_matrix64 matrix, int64_t row) {
    return matrix.data + row * matrix.stride;
}

static inline double ca_dot64(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += a[at] * b[at];
    return sum;
}

/* Zeros. */
CA_CHECKED ca_status ca_host_new(ca_arena *arena, int64_t rows, int64_t cols, ca_matrix64 *matrix);

/* A copy of floats, which have no gaps. */
CA_CHECKED ca_status ca_host_widen(ca_arena *arena, const float *values, int64_t rows, int64_t cols,
                                   ca_matrix64 *matrix);

/* Rounds a matrix into an array of floats. */
void ca_host_narrow(ca_matrix64 matrix, float *values);

/* sum += weight more. */
void ca_host_add(ca_matrix64 sum, double weight, ca_matrix64 more);

/* The rows of `a`, then those of `b`. */
CA_CHECKED ca_status ca_host_stack(ca_arena *arena, ca_matrix64 a, ca_matrix64 b,
                                   ca_matrix64 *both);

CA_CHECKED ca_status ca_host_transpose(ca_arena *arena, ca_matrix64 from, ca_matrix64 *to);

/* c = a b. */
CA_CHECKED ca_status ca_host_product(ca_device *device, ca_arena *arena, ca_matrix64 a,
                                     ca_layout a_layout, ca_matrix64 b, ca_layout b_layout,
                                     ca_matrix64 *c);

/* Each row of `a` against each row of `b`. */
CA_CHECKED ca_status ca_host_dots(ca_device *device, ca_arena *arena, ca_matrix64 a, ca_matrix64 b,
                                  ca_matrix64 *dots);

/* Each row of `vectors` times the inverse of a positive definite matrix, which stays as it is. */
CA_CHECKED ca_status ca_host_solve(ca_device *device, ca_arena *arena, ca_matrix64 matrix,
                                   ca_matrix64 vectors, ca_matrix64 *solved);

/* As ca_top_eigen, leaving the matrix as it is. Rounding does not decide the vectors' signs. */
CA_CHECKED ca_status ca_host_eigen(ca_device *device, ca_arena *arena, ca_matrix64 matrix,
                                   int64_t wanted, double **values, ca_matrix64 *vectors);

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
