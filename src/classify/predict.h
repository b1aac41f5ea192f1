/* Gives cells their probabilities and novelty, batch by batch. */
#ifndef CA_CLASSIFY_PREDICT_H
#define CA_CLASSIFY_PREDICT_H

#include "base/coverage.h"
#include "comm/checkpoint.h"
#include "device/slabs.h"
#include "classify/discriminant.h"

typedef struct {
    ca_slabs *values; /* this rank's cells, on the columns that the discriminant was fitted to */
    ca_share cells;
    const ca_coverage *coverage; /* of those columns */
    const int32_t *batch_of;     /* for every cell of every rank; -1 is passed over */
    int64_t batches;
    bool adapts;
} ca_question;

/* The caller's arrays, of which only the cells and batches in question change. */
typedef struct {
    float *probabilities; /* this rank's cells by types */
    bool are_given;       /* they hold a swarm's votes, which stand in for the discriminant's */
    float *novelty;       /* for this rank's cells; above 1, a cell is of no known type */
    double *strengths;    /* the greatest yet of adapting, for each batch here; may be NULL */

    /* Both or neither. The checkpoint keeps these arrays, and answered cells are passed over. */
    ca_checkpoint *checkpoint;
    bool *is_answered;
} ca_answer;

/* Solves the discriminant for each set of genes. Reads the matrix twice if it adapts, else once. */
CA_CHECKED ca_status ca_predict(const ca_context *context, const ca_discriminant *fitted,
                                const ca_question *question, const ca_answer *answer);

#endif
