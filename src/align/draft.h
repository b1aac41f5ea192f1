/*
 * A tree under revision. Its one move takes annotations out and puts them back in their best
 * place, at a cost linear in the nodes and in those annotations' ties. No move changes how the
 * other annotations stand to each other.
 */
#ifndef CA_ALIGN_DRAFT_H
#define CA_ALIGN_DRAFT_H

#include "align/gains.h"

typedef struct ca_draft_node ca_draft_node;

typedef struct {
    const ca_gains *gains;
    int64_t total;    /* the gain of the tree, less that of the one it started as */
    int32_t *node_of; /* each annotation's, or -1 */
    int32_t *parent;  /* each node's; numbers are reused, so some are idle */
    int32_t *size;    /* each node's annotations */
    int32_t *order;   /* the nodes in use, parents before children; then the idle ones */
    int32_t nodes;    /* in use */
    ca_draft_node *sums;
} ca_draft;

/* Somewhere to put an annotation: in a node, just below it, just above it, or beside it. */
typedef struct {
    ca_relation relation;
    int32_t node; /* -1 where there is no such place */
    int64_t gain;
} ca_place;

/* Starts as a copy of a tree, in which some annotations may have no place yet. */
CA_CHECKED ca_status ca_draft_new(ca_arena *arena, const ca_gains *gains, const ca_tree *start,
                                  ca_draft *draft);
void ca_draft_copy(ca_draft *to, const ca_draft *from);

/* Writes it into a tree of the same annotations. */
CA_CHECKED ca_status ca_draft_finish(const ca_draft *draft, ca_tree *tree, ca_error *error);

void ca_draft_remove(ca_draft *draft, int32_t annotation);

/*
 * Moves annotations of one node together, or places ones that have none. Says whether they
 * went anywhere new, which placed ones do only for a gain.
 */
bool ca_draft_move(ca_draft *draft, const int32_t *annotations, int32_t count);

/* The same for a whole subtree: its top node's `heads` annotations, then those below them. */
bool ca_draft_move_subtree(ca_draft *draft, const int32_t *annotations, int32_t heads,
                           int32_t count);

/* Lists a subtree's annotations in that order, and returns their count. */
int32_t ca_draft_list(ca_draft *draft, int32_t top, int32_t *annotations, int32_t *heads);

/* The best place for an annotation but its own, with the gain of moving there. */
ca_place ca_draft_runner_up(ca_draft *draft, int32_t annotation);

#endif
