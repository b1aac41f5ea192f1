/*
 * An ontology's terms for labels, and for the nodes of their tree. `term_of` has each annotation's
 * term, or a number below 0.
 */
#ifndef CA_TREE_TERMS_H
#define CA_TREE_TERMS_H

#include "tree/ontology.h"
#include "tree/tree.h"

/*
 * Finds the terms of labels by their words, where their text is no name or synonym as it stands.
 * Where `terms` has CA_NO_TERM, gives a label the term that says most of what it says and nothing
 * else: "T cells" gets T cell, and so does "exhausted T 2" if there is no finer one. Of several
 * such terms, it gets one that the others are kinds of, or none. An abbreviation is also matched
 * anew if its term in `terms` has another meaning. A label that is "" is left alone.
 */
CA_CHECKED ca_status ca_match_terms(const ca_ontology *ontology, ca_names labels, int32_t *terms,
                                    ca_error *error);

/* Each node's is the deepest term that most of its annotations with terms are in, or CA_NO_TERM. */
CA_CHECKED ca_status ca_node_terms(ca_arena *arena, const ca_ontology *ontology,
                                   const int32_t *term_of, const ca_tree *tree, int32_t **terms);

typedef struct {
    const ca_ontology *ontology;
    const ca_tree *tree;
    const int32_t *term_of;
    int32_t *node_terms;
} ca_termed_tree;

/* Finds the nodes' terms, and gives the tree them and the annotations' as text. */
CA_CHECKED ca_status ca_tree_add_terms(ca_arena *arena, const ca_ontology *ontology,
                                       const int32_t *term_of, ca_tree *tree,
                                       ca_termed_tree *termed);

/* How a node, or just one annotation of it, stands to another node in two ways that differ. */
typedef struct {
    int32_t node, annotation; /* the annotation is -1 for the whole node */
    int32_t other;
    ca_relation in_tree, in_ontology;
    bool share_batch; /* two nodes hold labels of one batch, which no tree would nest */
} ca_disagreement;

/* In the order of the nodes. What only follows from another disagreement is left out. */
CA_CHECKED ca_status ca_tree_disagreements(ca_arena *arena, const ca_termed_tree *termed,
                                           ca_disagreement **found, int64_t *count);

/*
 * Two trees of the annotations that have terms: the tree without the others, and the ontology's.
 * Where that offers a term several parents, it takes one that the tree has too, or the deepest.
 */
CA_CHECKED ca_status ca_trees_by_terms(ca_arena *arena, const ca_ontology *ontology,
                                       const int32_t *term_of, const ca_tree *tree, ca_tree *kept,
                                       ca_tree *truth);

#endif
