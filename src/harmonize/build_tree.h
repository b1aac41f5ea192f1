/* From an embedding of labelled cells to their tree. */
#ifndef CA_HARMONIZE_BUILD_TREE_H
#define CA_HARMONIZE_BUILD_TREE_H

#include "align/decide.h"
#include "align/donors.h"
#include "comm/sample.h"
#include "dataset/label_terms.h"
#include "harmonize/batch_order.h"
#include "harmonize/views.h"
#include "methods/otharmonizer/otharmonizer.h"

typedef enum { CA_TREE_SEARCH, CA_TREE_GROW } ca_tree_method;

typedef struct {
    ca_tree_method method;
    const char *constraints;
    bool no_names, write_clues;
    int64_t group_cells;

    /* For a tree that grows. */
    ca_order_settings order;
    ca_transport_settings transport;
    ca_relation_settings rules;
} ca_tree_settings;

extern const ca_option_group ca_tree_options;

typedef struct {
    ca_rules rules;
    ca_tree tree;         /* on rank 0, until ca_harmonize_build gives the others its shape */
    ca_evidence evidence; /* on rank 0, behind a tree that was searched for */
    ca_evidence halves[CA_HALVES]; /* the same from halves of the donors, if there are any */
    int half_count;
    ca_name_evidence *names; /* on rank 0, if the search read them */
    ca_pairs pairs;          /* behind a tree that grew */
} ca_built_tree;

/*
 * Not collective. Checks the settings and reads the constraints, so that a slip shows before the
 * work. `frozen` is NULL, or a tree of the same annotations in which the new ones have no place
 * (-1): the others will keep their relations to each other.
 */
CA_CHECKED ca_status ca_build_tree_begin(ca_run *run, const ca_tree_settings *settings,
                                         const ca_dataset *dataset,
                                         const ca_annotations *annotations, const ca_tree *frozen,
                                         ca_built_tree *built);

/* The caller sets the first six. */
typedef struct {
    ca_run *run;
    const ca_tree_settings *settings;
    const ca_dataset *dataset;
    ca_annotations *annotations;
    ca_built_tree *built;
    const ca_label_terms *terms;
    ca_sample sample;
    ca_search_order order;
    int64_t turn_genes; /* of the view that began the latest turn */
} ca_tree_builder;

/*
 * Not collective. Samples up to settings->group_cells cells of each annotation. The visitor
 * gathers evidence about them from each view.
 */
CA_CHECKED ca_status ca_build_tree_sample(ca_tree_builder *builder, ca_view_visitor *visitor);

/* Then builds the tree, which also uses the number of cells that an annotation says it has. */
CA_CHECKED ca_status ca_build_tree(ca_tree_builder *builder, ca_matrix embedding);

#endif
