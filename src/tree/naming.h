/* What a tree's nodes and annotations are called in outputs. */
#ifndef CA_TREE_NAMING_H
#define CA_TREE_NAMING_H

#include "base/names.h"
#include "tree/tree.h"

#define CA_ROOT_NAME "root"

/*
 * For each node, its id (root, n1, n2...) and a name that no other node has: the label that most
 * of its annotations carry, then the one with most cells. Names that clash get a batch added, as
 * in "T cell (study2)". A node that came from a table keeps its id, and its name unless another
 * node has that too; new ids follow the greatest old one. A lineage without a name of its own
 * is called by its id.
 */
CA_CHECKED ca_status ca_tree_names(ca_arena *arena, const ca_tree *tree, ca_names *ids,
                                   ca_names *names);

/* "batch-label", as OTHarmonizer writes it; the label alone if the batch is empty. */
CA_CHECKED ca_status ca_annotation_text(ca_arena *arena, ca_annotation annotation,
                                        const char **text);

#endif
