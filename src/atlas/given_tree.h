/* A tree that a curator has edited, on the labels of this run's studies. None is collective. */
#ifndef CA_ATLAS_GIVEN_TREE_H
#define CA_ATLAS_GIVEN_TREE_H

#include "harmonize/harmonizing.h"

/*
 * For a graft: labels without a row have no place. A row that no cell has is refused, unless its
 * cells are excluded.
 */
CA_CHECKED ca_status ca_given_tree_to_extend(ca_run *run, const char *path,
                                             const ca_harmonized *dataset, ca_tree *tree);

/* Also refuses a label without a row, and names that are not one to a node. */
CA_CHECKED ca_status ca_given_tree_whole(ca_run *run, const char *path,
                                         const ca_harmonized *dataset, ca_tree *tree);

#endif
