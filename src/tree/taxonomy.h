/* The tree that a model labels with. A flat model's is a root with a child for each label. */
#ifndef CA_TREE_TAXONOMY_H
#define CA_TREE_TAXONOMY_H

#include "tree/naming.h"

/* Node 0 is the root. */
typedef struct {
    ca_names ids, names; /* one for each node */
    int32_t *parent;     /* -1 for the root */
    bool *is_lineage;    /* for each node: it has no label; NULL if all but the root have one */

    ca_names terms, term_names; /* of an ontology: one or "" for each node, or else none at all */
} ca_taxonomy;

/* Label i becomes node i + 1. Neither function copies what it is given. */
CA_CHECKED ca_status ca_taxonomy_flat(ca_arena *arena, ca_names labels, ca_taxonomy *taxonomy);

/* With the ids and names of ca_tree_names, and any terms. */
CA_CHECKED ca_status ca_taxonomy_of_tree(ca_arena *arena, const ca_tree *tree,
                                         ca_taxonomy *taxonomy);

/* Sets the terms to those of a tree with the same nodes. */
CA_CHECKED ca_status ca_taxonomy_take_terms(ca_arena *arena, const ca_tree *tree,
                                            ca_taxonomy *taxonomy);

/* The depth of the deepest node: 1 for a flat one. */
int32_t ca_taxonomy_levels(const ca_taxonomy *taxonomy);

/* Each node or, if it lies deeper than `depth`, its ancestor there. -1 stays -1. */
CA_CHECKED ca_status ca_taxonomy_lift(ca_arena *arena, const ca_taxonomy *taxonomy,
                                      const int32_t *nodes, int64_t count, int32_t depth,
                                      const int32_t **lifted);

/* Whether `node` is `top` or lies below it. */
bool ca_taxonomy_contains(const ca_taxonomy *taxonomy, int32_t top, int32_t node);

#endif
