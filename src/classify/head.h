/* Turns a discriminant's scores, with or without a kernel's votes, into calibrated probabilities.
 */
#ifndef CA_CLASSIFY_HEAD_H
#define CA_CLASSIFY_HEAD_H

#include "comm/comm.h"
#include "linalg/matrix.h"

enum { CA_WITHOUT_VOTES, CA_WITH_VOTES, CA_HEADS };

/* A head is the weights of the scores and of the votes, and then each type's bias. */
enum { CA_OF_SCORES, CA_OF_VOTES, CA_BIASES };

static inline int64_t ca_calibration_size(int64_t types) {
    return CA_BIASES + types;
}

/*
 * The probabilities may overwrite the scores. Those shrink with the share of genes that is
 * measured, and so must the biases, which mostly make up for them.
 */
void ca_head_believe(const float *head, int64_t types, double measured, const double *scores,
                     const double *votes, double *probabilities);

/*
 * Collective. Fills in both heads from the scores and votes of each rank's cells, which come from
 * models that did not see those cells. There may be none. `counts` are the types' sizes.
 */
CA_CHECKED ca_status ca_heads_calibrate(ca_comm *comm, ca_matrix64 scores, ca_matrix64 votes,
                                        const int32_t *type_of, const float *counts, float *heads);

#endif
