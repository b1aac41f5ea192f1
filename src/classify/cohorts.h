/* Cohorts are batches that lie off the reference in the same direction, and can share a model. */
#ifndef CA_CLASSIFY_COHORTS_H
#define CA_CLASSIFY_COHORTS_H

#include "classify/classifier.h"

typedef struct {
    int64_t count;
    int32_t *cohort_of; /* each batch's; cohorts are numbered by their first batches */
    float *depths; /* each batch's detected genes over its cohort's; 0 if it is not near that */
} ca_cohorts;

/*
 * Finds as few as explain the batches, and no more than `most`; a batch that is still far from its
 * cohort then becomes one more. `batch_of` is for every cell of
 * every rank, or negative; no batch is without cells. The source has the discriminant's genes.
 */
CA_CHECKED ca_status ca_cohorts_find(const ca_context *context, ca_arena *arena,
                                     const ca_classifier *classifier, const ca_cell_source *source,
                                     const int32_t *batch_of, int64_t batches, int64_t most,
                                     ca_cohorts *cohorts);

#endif
