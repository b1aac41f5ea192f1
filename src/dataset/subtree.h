/* The cells of one lineage of an earlier tree. Nothing here is collective. */
#ifndef CA_DATASET_SUBTREE_H
#define CA_DATASET_SUBTREE_H

#include "dataset/dataset.h"

extern const ca_option_group ca_subtree_options;

/* Marks the labelled cells in the lineage that --subtree names. Without it, `inside` is NULL. */
CA_CHECKED ca_status ca_select_subtree(ca_run *run, const ca_dataset *dataset, bool **inside,
                                       const char **reason);

#endif
