/*
 * The pairs of labels of two batches that are worth a look. If both have few labels, those are all.
 * Otherwise the larger batch is cut into groups of near labels, and each group is compared with the
 * labels around it, as if those were all that the batches had. Nothing here is collective.
 */
#ifndef CA_ALIGN_NEIGHBOURHOODS_H
#define CA_ALIGN_NEIGHBOURHOODS_H

#include "align/label_transfer.h"

/* Labels are numbered from 0 in each batch, and rise. */
typedef struct {
    int32_t *labels[2];
    int64_t counts[2];
    bool *is_inner[2]; /* a pair is this neighbourhood's if both are; the others are only rivals */
} ca_neighbourhood;

/* A pair is in one at most. A label meets its nearest, and those that most of its cells go to. */
CA_CHECKED ca_status ca_neighbourhoods_find(ca_device *device, ca_arena *arena,
                                            const ca_batch *batches[2],
                                            const ca_transfer transfers[2],
                                            ca_neighbourhood **found, int64_t *count);

#endif
