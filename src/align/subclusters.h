/* Each annotation's cells in a few clusters, so that a coarse label shows the types inside it. */
#ifndef CA_ALIGN_SUBCLUSTERS_H
#define CA_ALIGN_SUBCLUSTERS_H

#include "align/labelled_cells.h"
#include "linalg/points.h"

typedef struct {
    int64_t count;
    int64_t *firsts; /* annotation a has subclusters firsts[a] to firsts[a + 1] */
    int64_t *starts; /* subcluster p has rows starts[p] to starts[p + 1] of a sorted sample */
    int64_t *rows;   /* those rows' places in the sample as it was drawn */
    int32_t *annotation_of, *batch_of;
} ca_subclusters;

/* `cells` is the sample that labelled->starts describes. Every rank gets the result. */
CA_CHECKED ca_status ca_subclusters_find(const ca_context *context, ca_arena *arena,
                                         const ca_labelled *labelled, ca_points cells,
                                         ca_subclusters *subclusters);

/* Not collective. A copy of the sample, sorted by subcluster. Each annotation keeps its run of
 * rows. */
CA_CHECKED ca_status ca_subclusters_sort(ca_arena *arena, const ca_subclusters *subclusters,
                                         ca_points cells, ca_points *sorted);

static inline int64_t ca_subcluster_cells(const ca_subclusters *subclusters, int64_t subcluster) {
    return subclusters->starts[subcluster + 1] - subclusters->starts[subcluster];
}

/* A batch's run of subclusters. */
static inline ca_share ca_subclusters_of_batch(const ca_subclusters *subclusters,
                                               const ca_labelled *labelled, int64_t batch) {
    const int64_t first = subclusters->firsts[labelled->batch_starts[batch]];
    return (ca_share){first, subclusters->firsts[labelled->batch_starts[batch + 1]] - first,
                      subclusters->count};
}

/* Subclusters of two batches that are each other's nearest, and so are likely to be of one type. */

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
