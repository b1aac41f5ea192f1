/* Gives cells their probabilities and the evidence on whether they are known, batch by batch. */
#ifndef CA_CLASSIFY_PREDICT_H
#define CA_CLASSIFY_PREDICT_H

#include "base/coverage.h"
#include "classify/batch_models.h"
#include "comm/checkpoint.h"

#include <glib.h>

typedef struct {
    ca_slabs *values; /* this rank's cells */
    ca_share cells;
    const ca_coverage *coverage; /* of the columns */

    /* For every cell of every rank. */
    const int32_t *batch_of; /* -1 is passed over */
    int64_t batches;
    bool adapts;
    const int32_t *sample_of; /* or NULL */
    const bool *is_alone;     /* it takes no part in adapting; may be NULL */
} ca_cells_to_label;

/* What was adapted to: a batch, or one of its samples. */
typedef struct {
    int64_t cell;  /* the first of them */
    bool is_mixed; /* they are of several samples */
    double strength;
    ca_type_shifts shifts;
    int64_t batches; /* of a cohort, whose shifts those are; 0 for the others of them */
} ca_adapted;

/* The caller's arrays for this rank's cells, of which only those that are asked for change. */
typedef struct {
    ca_probabilities probabilities; /* of the likeliest alone, if there are families */
    bool lacks_own; /* each cell's own share is left out of them, for a swarm to fill */
    ca_cell_call *calls;
    ca_cell_evidence *evidence; /* or NULL */
    GArray *adapted; /* gets a ca_adapted for each batch of the models that this rank fits; may be
                        NULL */

    /* Both or neither. The checkpoint keeps these arrays, and cells that are done are passed over.
     */
    ca_checkpoint *checkpoint;
    bool *is_done;
} ca_predictions;

/* Solves the model for each set of genes. Reads the matrix twice if it adapts, and else once. */
CA_CHECKED ca_status ca_predict(const ca_context *context, const ca_trained *trained,
                                const ca_cells_to_label *asked, const ca_predictions *predictions);

/* Sorts the new cells of all batches into groups, each of which may be a type. */

enum { CA_NEW_CELL, CA_KNOWN_CELL, CA_GROUP_MARKERS = 10 };

/* On every rank. Groups are numbered by falling size. */
typedef struct {
    int64_t count;
    int32_t *group_of; /* for every cell; -1 for one that is not new */

    /* Against the query's other cells and the reference alike. Genes are the profiles'. */
    ca_marker_set *markers;
} ca_new_types;

/*
 * `kind_of` is one of the kinds above for every cell of every rank, or -1. Of `asked`, only
 * the matrix and its coverage are read: once, or twice if the new cells are more than its sample.
 */
CA_CHECKED ca_status ca_find_new_types(const ca_context *context, ca_arena *arena,
                                       const ca_trained *trained, const ca_cells_to_label *asked,
                                       const int32_t *kind_of, ca_new_types *found);

#endif
