/* Sorts the new cells of all batches into groups, each of which may be a type. */
#ifndef CA_CLASSIFY_NEW_TYPES_H
#define CA_CLASSIFY_NEW_TYPES_H

#include "classify/predict.h"

enum { CA_NEW_CELL, CA_KNOWN_CELL, CA_GROUP_MARKERS = 10 };

/* On every rank. Groups are numbered by falling size. */
typedef struct {
    int64_t count;
    int32_t *group_of; /* for every cell; -1 for one that is not new */

    /* Against the query's other cells and the reference alike. Genes are the matrix's columns. */
    ca_marker_set *markers;
} ca_new_types;

/*
 * `kind_of` is one of the kinds above for every cell of every rank, or -1. Of the question, only
 * the matrix and its coverage are read: once, or twice if the new cells are more than its sample.
 */
CA_CHECKED ca_status ca_find_new_types(const ca_context *context, ca_arena *arena,
                                       const ca_trained *trained, const ca_question *question,
                                       const int32_t *kind_of, ca_new_types *found);

#endif
