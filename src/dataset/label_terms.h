/* The ontology's terms for the studies' labels. Only rank 0 works; nothing here is collective. */
#ifndef CA_DATASET_LABEL_TERMS_H
#define CA_DATASET_LABEL_TERMS_H

#include "dataset/placement.h"
#include "tree/terms.h"

extern const ca_option_group ca_ontology_options;

/* All zeros without --ontology, and on other ranks. */
typedef struct {
    const char *path;
    ca_ontology ontology;
    int32_t *term_of; /* each annotation's, or a number below 0 */
} ca_label_terms;

/*
 * An annotation's term is the one that the tree gives it, or else that of its cells in the column
 * of terms, or else the one that its label names. The tree need have no nodes.
 */
CA_CHECKED ca_status ca_label_terms_find(ca_run *run, const ca_dataset *dataset,
                                         const int32_t *annotation_of, const ca_tree *tree,
                                         ca_label_terms *terms);

/* The same for a tree without its cells. */
CA_CHECKED ca_status ca_label_terms_of_tree(ca_run *run, const char *path, const ca_tree *tree,
                                            ca_label_terms *terms);

/* With --ontology, finds the terms of a placement's nodes anew. */
CA_CHECKED ca_status ca_placement_add_terms(ca_run *run, const ca_dataset *dataset,
                                            ca_placement *placement);

#endif
