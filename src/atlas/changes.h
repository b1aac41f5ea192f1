/* changes.tsv: what a graft did to a tree. */
#ifndef CA_ATLAS_CHANGES_H
#define CA_ATLAS_CHANGES_H

#include "output/outputs.h"
#include "tree/tree.h"

/*
 * Not collective. Writes a row for each annotation that `frozen` has no place for, and one for each
 * of its nodes that has a new parent. Both trees are of the same annotations.
 */
CA_CHECKED ca_status ca_output_changes(ca_run *run, ca_output *output, const ca_tree *frozen,
                                       const ca_tree *tree);

#endif
