/* The search for the tree of greatest total gain. Nothing here is collective. */
#ifndef CA_ALIGN_TREE_SEARCH_H
#define CA_ALIGN_TREE_SEARCH_H

#include "align/gains.h"
#include "align/tree_moves.h"

/*
 * Places the annotations that `tree` has no place for, and improves it. Those that are `frozen`
 * must have places, and keep their relations to each other.
 */
CA_CHECKED ca_status ca_search_tree(const ca_gains *gains, const bool *frozen, uint64_t key,
                                    ca_tree *tree, ca_error *error);

/* Makes moves until none gains. `list` has room for every annotation. */
void ca_search_climb(ca_movable_tree *movable, const bool *frozen, int32_t *list);

/*
 * Fills in support, runner-up and margin in tree->standings. Support is the share of searches on
 * perturbed gains in which an annotation keeps its relations to those of its own node and of its
 * parent or, if there are none, stays alone at the top. The searches take turns at the
 * `resampled` gains, if there are any.
 */
CA_CHECKED ca_status ca_find_support(const ca_gains *gains, const ca_gains *resampled,
                                     int resamplings, const bool *frozen, uint64_t key,
                                     ca_tree *tree, ca_error *error);

#endif
