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
    ca_matrix cells, means, label_means; /* on the device; `means` are the subclusters' */
    ca_scaled_side movers;               /* the cells that transport moves */
    ca_shares own_choice; /* the shares of each label that it gives to each of its own */
    double *distinctness; /* each label's share that chooses it, each cell left out of its mean */
    double *abundances;   /* each label's share of the batch's cells */
} ca_batch;

/* A row for each label of one batch, and a column for each of the other. */
typedef struct {
    ca_shares chosen, shares; /* as the cells were classified, and less the confusion */
    ca_shares moved;          /* by transport, which moves nothing within a batch */
    int32_t *near; /* each row's nearest columns, by their means, if there are many labels */
    int64_t near_count;
} ca_transfer;

static inline double ca_share_reaching(const ca_transfer *transfer, int64_t row, int64_t col) {
    return ca_share_at(&transfer->chosen, row, col) + ca_share_at(&transfer->moved, row, col);
}

/* The share of a label that its own batch gives back to it. */
double ca_purity(const ca_batch *batch, int64_t label);

/* Distances are logs of squares, in units of the noise. */

/* Over an annotation's subclusters, the least and the greatest to the nearest of another's. */
void ca_subcluster_distances(const ca_space *space, int64_t own, int64_t other, double *nearest,
                             double *farthest);

/* Between subclusters that are each other's nearest. */
CA_CHECKED ca_status ca_usual_distance(ca_device *device, const ca_batch *batches[2],
                                       double *usual);

/* Collective, unlike the rest. Those of the space's batches that have no sampled cells are zero. */
CA_CHECKED ca_status ca_batches_new(const ca_context *context, ca_arena *arena,
                                    const ca_space *space, ca_batch **batches);

/* transfers[0] has the rows of batches[0], and transfers[1] is the reverse. */
CA_CHECKED ca_status ca_transfer_labels(ca_device *device, ca_arena *arena,
                                        const ca_batch *batches[2], ca_transfer transfers[2]);

#endif
