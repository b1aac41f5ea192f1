/* Tables that compare each label of one batch with each of another. */
#ifndef CA_ALIGN_SURVEY_H
#define CA_ALIGN_SURVEY_H

#include "align/signatures.h"
#include "transport/priced.h"

/* One batch of a space, ready to be compared. Its labels and parts are numbered from 0. */
typedef struct {
    const ca_space *space;
    ca_share labels, parts;
    int64_t sampled_labels;
    ca_matrix cells, means; /* on the device; the parts' means */
    ca_scaled_side movers;  /* the cells that transport moves */
    double *confusion;      /* its survey of itself: shares, not corrected */
    double *distinctness;   /* each label's share that chooses it, each cell left out of its mean */
    ca_signatures *signatures; /* NULL without genes */
    double *abundances;        /* each label's share of the batch's cells */
} ca_batch;

/* A row for each label of one batch. Distances are logs of squares, in units of the noise. */
typedef struct {
    int64_t rows, cols;
    double *chosen, *shares;              /* as the cells were classified, and less the confusion */
    double *typical, *farthest, *nearest; /* over the row's parts, to the column's nearest */
    double usual;                         /* between parts that are each other's nearest */
} ca_survey;

/* Collective, unlike the rest. Makes those of the space's batches that have sampled cells. */
CA_CHECKED ca_status ca_batches_new(const ca_context *context, ca_arena *arena,
                                    const ca_space *space, ca_batch **batches, int64_t *count);

/* surveys[0] has the rows of batches[0], and surveys[1] is the reverse. */
CA_CHECKED ca_status ca_survey_pair(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                                    ca_survey surveys[2]);

#endif
