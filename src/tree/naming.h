/* What a tree's nodes and annotations are called in outputs. */
#ifndef CA_TREE_NAMING_H
#define CA_TREE_NAMING_H

#include "base/names.h"
#include "tree/tree.h"

#define CA_ROOT_NAME "root"

/*
 * For each annotation, whether its label claims more than its node holds. "T" does so in a node
 * with "CD4 T", if the batch of that label has "CD8 T" apart from the node.
 */
CA_CHECKED ca_status ca_tree_broad_labels(ca_arena *arena, const ca_tree *tree,
                                          const bool **is_broad);

/*
 * For each node, the label that a curator would call it by, or "" if it has none. Of those that are
 * not broad, that is the one whose words its annotations agree with best; then one that is spelt
 * out, that covers most of the others, and that has no number; then that of most annotations, and
 * of most cells.
 */
CA_CHECKED ca_status ca_tree_labels(ca_arena *arena, const ca_tree *tree, ca_names *labels);

/*
 * For each node, its id (root, n1, n2...) and a name that no other node has: its label of
 * ca_tree_labels. Names that clash get a batch added, as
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
