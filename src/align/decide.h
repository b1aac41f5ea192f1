/* From the evidence and the rules to a tree. Not collective. */
#ifndef CA_ALIGN_DECIDE_H
#define CA_ALIGN_DECIDE_H

#include "align/evidence.h"
#include "align/name_features.h"
#include "align/tree_search.h"

/* What differing genes do to the search. */
typedef struct {
    const ca_labelled *labelled;
    /* Batches are placed in turns, from 1, and a later one moves nothing. 0 is with the first. */
    int32_t *turn_of;
    int32_t turns;
    const ca_met_batches *met; /* or NULL for all; others' labels may be related freely */
} ca_search_order;

/*
 * Places every annotation of a new tree, and marks conflicts in its standings. Some tree must obey
 * the rules. Annotations that rules of line 0 name are frozen. The grounds, for ca_find_support,
 * have the `resampled` evidence too.
 */
CA_CHECKED ca_status ca_decide_tree(ca_arena *arena, ca_evidence evidence,
                                    const ca_evidence *resampled, int resamplings,
                                    const ca_name_evidence *names, ca_rules rules,
                                    const ca_search_order *order, int64_t seed, ca_tree *tree,
                                    ca_grounds *grounds);

#endif
