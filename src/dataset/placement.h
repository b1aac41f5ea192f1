/* Where the labelled cells of studies lie in a taxonomy. Nothing here is collective. */
#ifndef CA_DATASET_PLACEMENT_H
#define CA_DATASET_PLACEMENT_H

#include "dataset/dataset.h"
#include "io/tree_file.h"
#include "tree/ontology.h"
#include "tree/taxonomy.h"
#include "tree/terms.h"

typedef struct {
    ca_taxonomy taxonomy;
    int32_t *node_of; /* for every cell of every rank; -1 takes no part */

    /* The same as a tree of labels, with each cell's label in it; only the functions here set
     * these. */
    ca_tree tree;
    int32_t *annotation_of;
    bool is_flat; /* neither a tree nor levels of labels were given */

    /* From ca_placement_add_terms, on rank 0; or NULL. */
    const struct ca_label_terms *terms;
} ca_placement;

/* Each label is a node, whatever its batch: under a coarser one that it nests in, or the root. */
CA_CHECKED ca_status ca_place_flat(ca_arena *arena, const ca_dataset *dataset,
                                   ca_placement *placement);

/* By a tree that was read, or by its file. It must hold every label of every batch. */
CA_CHECKED ca_status ca_place_by_tree(ca_arena *arena, const ca_dataset *dataset, ca_tree tree,
                                      ca_tree_form form, ca_placement *placement);
CA_CHECKED ca_status ca_place_by_file(ca_arena *arena, const ca_dataset *dataset, const char *path,
                                      ca_placement *placement);

/* For each wanted annotation, the one that stands for it in a tree that was read, or -1. */
CA_CHECKED ca_status ca_find_tree_rows(const ca_dataset *dataset, const ca_tree *tree,
                                       ca_tree_form form, const ca_annotation *wanted,
                                       int32_t count, int32_t *row_of, ca_error *error);

/* The ontology's terms for the studies' labels. Only rank 0 works; nothing here is collective. */

/* The column in which CELLxGENE has each cell's term. */
#define CA_TERM_KEY "cell_type_ontology_term_id"

typedef struct {
    const char *path; /* of an ontology in OBO, or NULL */
    const char *key;  /* the column of terms, or NULL for CA_TERM_KEY */
} ca_ontology_settings;

/* All zeros without an ontology, and on other ranks. */
typedef struct ca_label_terms {
    const char *path;
    ca_ontology ontology;
    int32_t *term_of;        /* each annotation's, or a number below 0 */
    int32_t found;           /* annotations that have one */
    ca_dictionary *unusable; /* ids that it lacks, and text that is ambiguous or obsolete */
} ca_label_terms;

/*
 * An annotation's term is the one that the tree gives it, or else that of its cells in the column
 * of terms, or else the one that its label names. The tree need have no nodes, and for one without
 * its cells, `dataset` and `annotation_of` are NULL.
 */
CA_CHECKED ca_status ca_label_terms_find(const ca_context *context, ca_arena *arena,
                                         const ca_ontology_settings *settings,
                                         const ca_dataset *dataset, const int32_t *annotation_of,
                                         const ca_tree *tree, ca_label_terms *terms);

/* With an ontology, finds the terms of a placement's nodes anew. */
CA_CHECKED ca_status ca_placement_add_terms(const ca_context *context, ca_arena *arena,
                                            const ca_ontology_settings *settings,
                                            const ca_dataset *dataset, ca_placement *placement);

#endif
