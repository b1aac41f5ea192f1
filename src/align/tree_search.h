/* The search for the tree of greatest total gain. Only ca_find_support is collective. */
#ifndef CA_ALIGN_TREE_SEARCH_H
#define CA_ALIGN_TREE_SEARCH_H

#include "align/gains.h"
#include "align/tree_moves.h"
#include "comm/comm.h"

/*
 * Places the annotations that `tree` has no place for, and improves it. Those that are `frozen`
 * must have places, and keep their relations to each other.
 */
CA_CHECKED ca_status ca_search_tree(const ca_gains *gains, const bool *frozen, uint64_t key,
                                    ca_tree *tree, ca_error *error);

/* Makes moves until none gains, or for so many passes. `list` has room for every annotation. */
void ca_search_climb(ca_movable_tree *movable, const bool *frozen, int passes, int32_t *list);

/* What a tree was found on. */
typedef struct {
    ca_gains *gains; /* then those from each resampling */
    int32_t resamplings;
    bool *frozen;
} ca_grounds;

/*
 * Collective. Only rank 0 needs the grounds and the tree's shape, and all need `met`, if there is
 * one. The searches are dealt to the ranks and their threads.
 *
 * Fills in support, runner-up and margin in tree->standings. Support is the share of searches on
 * perturbed gains in which an annotation keeps its relations to those of its own node and of its
 * parent or, if there are none, stays alone at the top. The searches take turns at the
 * resampled gains, if there are any.
 */
CA_CHECKED ca_status ca_find_support(ca_comm *comm, ca_grounds grounds, const ca_met_batches *met,
                                     uint64_t key, ca_tree *tree);

#endif
