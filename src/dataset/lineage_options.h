/* The option that commands which find lineages share. */
#ifndef CA_DATASET_LINEAGE_OPTIONS_H
#define CA_DATASET_LINEAGE_OPTIONS_H

#include "align/lineages.h"
#include "dataset/dataset.h"

extern const ca_option_group ca_lineage_options;

bool ca_lineages_are_wanted(const ca_run *run);

/* Not collective. Adds lineages to a tree, and tells the user and the record how many. */
CA_CHECKED ca_status ca_add_lineages(ca_run *run, const ca_lineage_evidence *evidence,
                                     bool ignores_names, ca_tree *tree);

#endif
