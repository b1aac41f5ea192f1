/* A symmetric matrix on the host whose rows are split between ranks, and so is the work on it. */
#ifndef CA_LINALG_SPLIT_MATRIX_H
#define CA_LINALG_SPLIT_MATRIX_H

#include "comm/comm.h"
#include "linalg/matrix.h"

typedef struct {
    ca_matrix64 rows; /* this rank's */
    int64_t first;
    ca_comm *comm; /* NULL if those are all rows; nothing here is then collective */
} ca_split_matrix;

/* This rank's rows of the sum of all ranks' matrices. It lies within `own`, which is destroyed. */
CA_CHECKED ca_status ca_split_sum(ca_comm *comm, ca_matrix64 own, ca_split_matrix *matrix);

/* The whole diagonal, on every rank. */
CA_CHECKED ca_status ca_split_diagonal(ca_arena *arena, ca_split_matrix matrix, double **diagonal);

/* Each row of `vectors` times the whole matrix, on every rank. */
CA_CHECKED ca_status ca_split_apply(ca_device *device, ca_arena *arena, ca_split_matrix matrix,
                                    ca_matrix64 vectors, ca_matrix64 *product);

#endif
