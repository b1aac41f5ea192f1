/* The labelled cells that a tree is built from. */
#ifndef CA_ALIGN_LABELLED_CELLS_H
#define CA_ALIGN_LABELLED_CELLS_H

#include "align/partners.h"
#include "comm/context.h"
#include "tree/tree.h"

/* The log expression of each annotation's cells: a row of genes for each. There may be no genes. */
typedef struct {
    int64_t genes;
    const int64_t *cells;
    const double *means, *variances;
    const bool **measured; /* by annotation: which of the genes its batch has */
} ca_profiles;

/* The pairs of studies to compare. A study may pose as several batches. */
typedef struct {
    int64_t studies;
    const int32_t *study_of; /* each annotation's */
    const bool *is_wanted;   /* studies by studies */
    ca_partners partners;    /* of the batches: no others are anchored on each other, or compared */
} ca_wanted_pairs;

/* Fewer genes than this say too little. */
enum { CA_FEWEST_GENES = 50 };

/* Every rank has all of this. Annotations are numbered batch by batch. */
typedef struct {
    const ca_annotation *annotations;
    int32_t count;
    int64_t batches;
    const int64_t
        *batch_starts;       /* batch b has annotations batch_starts[b] to batch_starts[b + 1] */
    const int32_t *batch_of; /* each annotation's */

    /* A sample of each annotation's cells, in random order; it is empty if none could be used. */
    ca_matrix points;
    const int64_t *starts;
    int64_t most_cells; /* in a group that is compared */

    int32_t compared; /* so many annotations are of batches that were compared with each other
                         already */
    ca_wanted_pairs wanted;
    ca_profiles profiles;
    bool is_embedding_given; /* by the user, who then vouches that it has no batch effects */
} ca_labelled;

static inline int64_t ca_sampled_cells(const ca_labelled *labelled, int64_t annotation) {
    return labelled->starts[annotation + 1] - labelled->starts[annotation];
}

/* How many labels of a batch have sampled cells. */
static inline int64_t ca_sampled_labels(const ca_labelled *labelled, int64_t batch) {
    int64_t count = 0;
    for (int64_t at = labelled->batch_starts[batch]; at < labelled->batch_starts[batch + 1]; at++)
        count += ca_sampled_cells(labelled, at) > 0;
    return count;
}

#endif
