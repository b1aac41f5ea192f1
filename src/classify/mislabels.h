/*
 * Which of a study's labels are wrong. Decoys are labels that a cell does not have, and show what
 * share of a cell's probability a wrong label gets. Among their shares, those of wrong labels rank
 * evenly and those of right labels rank high, however the probabilities were calibrated.
 */
#ifndef CA_CLASSIFY_MISLABELS_H
#define CA_CLASSIFY_MISLABELS_H

#include "base/arena.h"

enum { CA_SHARE_BINS = 400 };

/* Where a share is counted. The bins are even in its logarithm. */
int ca_share_bin(double share);

typedef struct {
    int64_t cells, labels;
    const int32_t *label_of; /* from 0 */
    const int32_t *rivals;   /* each cell's likeliest other label, from 1; 0 if it has none */
    const float *shares;     /* of each cell's own label */
    const int64_t *decoys;   /* labels by bins: how often the label got that share as a decoy */
} ca_labelled_study;

/* Gives each cell the probability that its label is wrong. */
CA_CHECKED ca_status ca_find_mislabels(const ca_labelled_study *study, float *chances,
                                       ca_error *error);

#endif
