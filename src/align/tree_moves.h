/*
 * A tree under revision. Its one move takes annotations out and puts them back in their best
 * place. It looks only at the nodes that they have ties to, and at those nodes' ancestors: no other
 * place can be better. No move changes how the other annotations stand to each other.
 */
#ifndef CA_ALIGN_TREE_MOVES_H
#define CA_ALIGN_TREE_MOVES_H

#include "align/gains.h"

typedef struct ca_move_room ca_move_room;

/* Lists of items, each of one owner. All are -1 where there is none. */
typedef struct {
    int32_t *first, *next, *previous;
} ca_chains;

/* Nodes' numbers are reused, so some are idle: all but the root that have no annotations. */
typedef struct {
    const ca_gains *gains;
    int64_t total;    /* the gain of the tree, less that of the one it started as */
    int32_t *node_of; /* each annotation's, or -1 */
    int32_t *parent;  /* each node's */
    int32_t *size;    /* each node's annotations */
    int32_t *held;    /* and those of its subtree */
    int32_t nodes;    /* that were ever in use */
    ca_chains members, children;
    ca_move_room *room;
} ca_movable_tree;

/* Somewhere to put an annotation: in a node, just below it, just above it, or beside it. */
typedef struct {
    ca_relation relation;
    int32_t node; /* -1 where there is no such place */
    int64_t gain;
} ca_place;

/* Starts as a copy of a tree, in which some annotations may have no place yet. */
CA_CHECKED ca_status ca_moves_new(ca_arena *arena, const ca_gains *gains, const ca_tree *start,
                                  ca_movable_tree *movable);

/* Keeps the moves so far, or takes back all since they were last kept. */
void ca_moves_keep(ca_movable_tree *movable);
void ca_moves_undo(ca_movable_tree *movable);

/* Writes it into a tree of the same annotations. */
CA_CHECKED ca_status ca_moves_finish(const ca_movable_tree *movable, ca_tree *tree,
                                     ca_error *error);

void ca_moves_remove(ca_movable_tree *movable, int32_t annotation);

/*
 * Moves annotations of one node together, or places ones that have none. Says whether they
 * went anywhere new, which placed ones do only for a gain.
 */
bool ca_moves_move(ca_movable_tree *movable, const int32_t *annotations, int32_t count);

/* The same for a whole subtree: its top node's `heads` annotations, then those below them. */
bool ca_moves_move_subtree(ca_movable_tree *movable, const int32_t *annotations, int32_t heads,
                           int32_t count);

/* Lists a subtree's annotations in that order, and returns their count. */
int32_t ca_moves_list(const ca_movable_tree *movable, int32_t top, int32_t *annotations,
                      int32_t *heads);

/*
 * The best place for an annotation but its own, with the gain of moving there. One that only leaves
 * its equals is above or beside its own node.
 */
ca_place ca_moves_runner_up(ca_movable_tree *movable, int32_t annotation);

#endif
