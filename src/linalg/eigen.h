/* A few leading eigenpairs of a large symmetric matrix, which may be split between ranks. */
#ifndef CA_LINALG_EIGEN_H
#define CA_LINALG_EIGEN_H

#include "comm/comm.h"
#include "comm/context.h"
#include "linalg/matrix.h"

/* A symmetric matrix on the host whose rows are split between ranks, and so is the work on it. */

typedef struct {
    ca_matrix64 rows; /* this rank's */
    int64_t first;
    ca_comm *comm; /* NULL if those are all rows; nothing here is then collective */
    bool is_root;  /* the matrix is rows' rows, which is cheaper to apply if few; with no comm */
    /* These change the matrix without a pass over it. Every rank has all of them. */
    ca_matrix64 less;     /* the products of these rows are taken off */
    const double *scales; /* and then rows and columns are multiplied by these, unless NULL */
} ca_split_matrix;

/* This rank's rows of the sum of all ranks' matrices. It lies within `own`, which is destroyed. */
CA_CHECKED ca_status ca_split_sum(ca_comm *comm, ca_matrix64 own, ca_split_matrix *matrix);

/* The whole diagonal, before any scales, on every rank. */
CA_CHECKED ca_status ca_split_diagonal(ca_arena *arena, ca_split_matrix matrix, double **diagonal);

/* Each row of `vectors` times the whole matrix, on every rank. */
CA_CHECKED ca_status ca_split_apply(ca_device *device, ca_arena *arena, ca_split_matrix matrix,
                                    ca_matrix64 vectors, ca_matrix64 *product);

/* A few leading eigenpairs of a large symmetric matrix. */

/*
 * Block Lanczos with full reorthogonalization (Golub and Underwood 1977). As ca_comm_top_eigen,
 * which it calls on the matrix's projection onto a block Krylov space: for 50 of 2,000 dimensions
 * that space needs about 500. A matrix that is too small, of too low a rank or too slow to converge
 * for this to pay is solved whole.
 */
CA_CHECKED ca_status ca_lanczos_eigen(const ca_context *context, ca_matrix64 matrix, int64_t wanted,
                                      double *values, double *vectors);

/*
 * Up to `most` of them, roughly, by subspace iteration from a random start (Halko, Martinsson and
 * Tropp 2011).
 */
CA_CHECKED ca_status ca_randomized_eigen(const ca_context *context, ca_arena *arena,
                                         ca_split_matrix matrix, int64_t most, double **values,
                                         ca_matrix64 *top);

#endif
