/* The folds of a cross-validation. Nothing here is collective. */
#ifndef CA_ANNOTATE_FOLDS_H
#define CA_ANNOTATE_FOLDS_H

#include "dataset/dataset.h"
#include "dataset/placement.h"
#include "runtime/command.h"

/*
 * Deals the cells that have a node into at most `wanted` folds, none of them empty: node by node
 * or, given a key, whole groups at a time. The folds' names are their numbers from 1.
 */
CA_CHECKED ca_status ca_folds_deal(ca_run *run, const ca_dataset *dataset,
                                   const ca_placement *placement, const char *group_key,
                                   int64_t wanted, ca_groups *folds);

#endif
