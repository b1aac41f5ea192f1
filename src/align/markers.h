/* Genes that mark a node of a tree in every study that has it, and measured them. */
#ifndef CA_ALIGN_MARKERS_H
#define CA_ALIGN_MARKERS_H

#include "align/labelled_cells.h"
#include "comm/comm.h"

enum { CA_MOST_MARKERS = 10 };

/* Effects are differences of means, in standard deviations (Cohen's d). */
typedef struct {
    int64_t gene;
    double effect, least_effect; /* the mean over studies, and the least */
    int64_t studies;             /* that measured it, and could compare the node with other cells */
} ca_marker;

typedef struct {
    ca_marker markers[CA_MOST_MARKERS]; /* best first */
    int32_t count;
} ca_node_markers;

/*
 * Collective. Within each study, the cells at or below a node are compared with the study's
 * other cells, and with those of them under the node's parent; the smaller effect counts. No
 * comparison crosses studies, so batch effects play no part. Rank 0 gets markers for each node.
 */
CA_CHECKED ca_status ca_find_markers(ca_comm *comm, ca_arena *arena, const ca_tree *tree,
                                     const ca_labelled *labelled, ca_node_markers **markers);

/* The same for one node at a time, while the tree stays as it is. Neither is collective. */
typedef struct ca_marker_index ca_marker_index;
CA_CHECKED ca_status ca_marker_index_new(ca_arena *arena, const ca_tree *tree,
                                         const ca_labelled *labelled, ca_marker_index **index);
CA_CHECKED ca_status ca_find_node_markers(const ca_marker_index *index, int32_t node,
                                          ca_node_markers *markers, ca_error *error);

#endif
