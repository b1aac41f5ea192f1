/* Subclusters of two batches that are each other's nearest, and so are likely to be of one type. */
#ifndef CA_ALIGN_ANCHORS_H
#define CA_ALIGN_ANCHORS_H

#include "align/subclusters.h"

typedef struct {
    int64_t (*subclusters)[2]; /* by pair of batches, the earlier batch's subcluster first */
    double *weights; /* less for subclusters of few cells, and for labels of many subclusters */
    int64_t count;
} ca_anchors;

/* Not collective. `means` has a row for each subcluster, and is centred in passing. */
CA_CHECKED ca_status ca_anchors_find(ca_device *device, ca_arena *arena,
                                     const ca_labelled *labelled, const ca_subclusters *subclusters,
                                     ca_points means, ca_anchors *anchors);

/*
 * Not collective. The shift of each batch that brings the anchors closest together, by least
 * squares with these weights. The shifts add up to 0, and a batch without anchors has none.
 */
CA_CHECKED ca_status ca_anchors_shifts(ca_arena *arena, const ca_subclusters *subclusters,
                                       int64_t batches, const ca_anchors *anchors,
                                       const double *weights, ca_points means, ca_points *shifts);

#endif
