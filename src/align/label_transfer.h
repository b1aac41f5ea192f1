/* Gives the cells of one batch the labels of another, by the nearest subclusters in the space. */
#ifndef CA_ALIGN_LABEL_TRANSFER_H
#define CA_ALIGN_LABEL_TRANSFER_H

#include "align/space.h"
#include "transport/transport.h"

/* One batch of a space, ready to be compared. Its labels and subclusters are numbered from 0. */
typedef struct {
    const ca_space *space;
    ca_share labels, subclusters;
    int64_t sampled_labels;
    ca_matrix cells, means; /* on the device; the subclusters' means */
    ca_scaled_side movers;  /* the cells that transport moves */
    double *confusion;      /* the shares of each label that it gives to each of its own */
    double *distinctness;   /* each label's share that chooses it, each cell left out of its mean */
    double *abundances;     /* each label's share of the batch's cells */
} ca_batch;

/* A row for each label of one batch. Distances are logs of squares, in units of the noise. */
typedef struct {
    int64_t rows, cols;
    double *chosen, *shares;    /* as the cells were classified, and less the confusion */
    double *farthest, *nearest; /* over the row's subclusters, to the column's nearest */
    double usual;               /* between subclusters that are each other's nearest */
} ca_transfer;

/* Collective, unlike the rest. Makes those of the space's batches that have sampled cells. */
CA_CHECKED ca_status ca_batches_new(const ca_context *context, ca_arena *arena,
                                    const ca_space *space, ca_batch **batches, int64_t *count);

/* transfers[0] has the rows of batches[0], and transfers[1] is the reverse. */
CA_CHECKED ca_status ca_transfer_labels(ca_device *device, ca_arena *arena,
                                        const ca_batch *batches[2], ca_transfer transfers[2]);

#endif
