/* The ontology's terms for the studies' labels. Only rank 0 works; nothing here is collective. */
#ifndef CA_DATASET_LABEL_TERMS_H
#define CA_DATASET_LABEL_TERMS_H

#include "dataset/placement.h"
#include "tree/terms.h"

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
