/* A few leading eigenpairs of a large symmetric matrix. */
#ifndef CA_LINALG_EIGEN_H
#define CA_LINALG_EIGEN_H

#include "comm/context.h"
#include "linalg/split_matrix.h"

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
