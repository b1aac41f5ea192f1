/* How firmly each annotation holds its place. Not collective. */
#ifndef CA_ALIGN_SUPPORT_H
#define CA_ALIGN_SUPPORT_H

#include "align/gains.h"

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
