/* From an embedding of labelled cells to their tree. */
#ifndef CA_HARMONIZE_BUILD_TREE_H
#define CA_HARMONIZE_BUILD_TREE_H

#include "align/decide.h"
#include "align/donors.h"
#include "align/evidence.h"
#include "align/old_lineages.h"
#include "align/rules.h"
#include "comm/sample.h"
#include "dataset/placement.h"
#include "embed/embed.h"
#include "harmonize/annotations.h"
#include "methods/otharmonizer/otharmonizer.h"

typedef enum { CA_TREE_SEARCH, CA_TREE_GROW } ca_tree_method;

typedef struct {
    const char *order; /* auto, reverse, random, or the batches' names joined by commas */
    int64_t cells;     /* of each batch to cluster; 0 for all */
} ca_order_settings;

typedef struct {
    ca_tree_method method;
    const char *constraints;
    bool no_names, writes_features;
    int64_t group_cells;
    int64_t partners; /* that a study meets, about; 0 for all */

    /* For a tree that grows. */
    ca_order_settings order;
    ca_transport_settings transport;
    ca_relation_settings rules;
} ca_tree_settings;

/* A label with some cells outside the coarser one that holds most of them. */
typedef struct {
    const ca_annotation *label;
    const char *holder;
    int64_t cells, held;
    bool is_kept; /* under that one in the tree */
} ca_unnested_label;

typedef struct {
    ca_rules rules;
    ca_tree tree;                  /* on rank 0, until ca_harmonize gives the others its shape */
    ca_evidence evidence;          /* on rank 0, behind a tree that was searched for */
    ca_partners partners;          /* the batches that were compared for it */
    ca_evidence halves[CA_HALVES]; /* the same from halves of the donors, if there are any */
    int half_count;
    ca_name_evidence *names;                     /* on rank 0, if the search read them */
    int64_t doubtful_labels, labels_in_conflict; /* likewise */
    ca_unnested_label *unnested;                 /* NULL unless labels have levels */
    ca_annotation *uncertain; /* with their few usable cells; NULL for a curated tree */
    int64_t unnested_count, uncertain_count;

    /* Behind a tree that grew. */
    ca_pairs pairs;
    int64_t most_sweeps, *batch_order;
    int64_t *clusters; /* each batch's, if they chose the order */
} ca_built_tree;

/*
 * Not collective. Checks the settings and reads the constraints, so that a slip shows before the
 * work. `frozen` is NULL, or a tree of the same annotations in which the new ones have no place
 * (-1): the others will keep their relations to each other.
 */
CA_CHECKED ca_status ca_build_tree_begin(const ca_context *context, ca_arena *arena,
                                         const ca_tree_settings *settings,
                                         const ca_dataset *dataset,
                                         const ca_annotations *annotations, const ca_tree *frozen,
                                         ca_built_tree *built);

/* The caller sets all up to `old`. */
typedef struct {
    const ca_context *context;
    ca_arena *arena;
    const ca_tree_settings *settings;
    const ca_dataset *dataset;
    ca_annotations *annotations;
    ca_built_tree *built;
    const ca_label_terms *terms;
    const ca_tree *old; /* in a graft, with its lineages */
    ca_sample sample;
    ca_search_order order;
    GArray *met; /* the pairs of batches that were compared so far */
    int64_t views;
    int64_t turn_genes; /* of the view that began the latest turn */
} ca_tree_builder;

/*
 * Not collective. Samples up to settings->group_cells cells of each annotation. The visitor
 * gathers evidence about them from each view.
 */
CA_CHECKED ca_status ca_build_tree_sample(ca_tree_builder *builder, ca_view_visitor *visitor);

/* Then builds the tree, which also uses the number of cells that an annotation says it has. */
CA_CHECKED ca_status ca_build_tree(ca_tree_builder *builder, ca_matrix embedding);

/* Their parts in other files follow. Only the first is collective. */
CA_CHECKED ca_status ca_build_tree_by_growing(const ca_tree_builder *builder, ca_matrix embedding);

/* Checks an order that names batches. */
CA_CHECKED ca_status ca_batch_order_check(const ca_order_settings *settings, ca_names batches,
                                          ca_error *error);

/*
 * Sets the rules that keep each batch's nesting, and its unrelated labels apart. Lists the labels
 * that do not nest. A batch that `frozen` has already keeps what that tree says; it may be NULL.
 */
CA_CHECKED ca_status ca_levels_rules(const ca_context *context, ca_arena *arena,
                                     const ca_dataset *dataset, const ca_annotations *annotations,
                                     const ca_tree *frozen, ca_built_tree *built);

/*
 * Puts a table of constraints before `rules`, and the relations of a frozen tree of
 * the same annotations after them; either may be NULL. Fails, naming the lines, unless some tree
 * obeys all of that. Given the studies, it skips a row about a label whose cells are all excluded.
 */
CA_CHECKED ca_status ca_constraints_read(ca_arena *arena, const char *path,
                                         const ca_dataset *dataset, const ca_labelled *labelled,
                                         const ca_tree *frozen, ca_rules *rules, int64_t *skipped);

/*
 * Evidence compares batches whose labels part their cells. So each level of a study that has
 * several poses as a batch of its own. Nothing here is collective.
 */

typedef struct {
    ca_labelled labelled, finest; /* all layers, and the finest alone */
    ca_sample sample, finest_sample;
    int32_t *stands_for; /* each of its annotations' own, or -1 for a repeat */
} ca_label_layers;

/* Samples each layer's labels with the key. The finest layers come first, numbered as the batches.
 */
CA_CHECKED ca_status ca_label_layers_new(ca_arena *arena, uint64_t key, const ca_dataset *dataset,
                                         const ca_annotations *annotations, int64_t most_cells,
                                         ca_label_layers *layers);

/*
 * Turns the evidence of all layers into that of the annotations. What the finest layers say of each
 * other comes from `finest`, their evidence alone, so that coarse labels only add to it.
 */
CA_CHECKED ca_status ca_label_layers_fold(ca_arena *arena, const ca_label_layers *layers,
                                          const ca_labelled *labelled, ca_evidence finest,
                                          ca_evidence *evidence);

#endif
