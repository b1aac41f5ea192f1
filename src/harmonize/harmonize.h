/* From a labelled data set to one embedding of its cells, and one tree of its labels. */
#ifndef CA_HARMONIZE_HARMONIZE_H
#define CA_HARMONIZE_HARMONIZE_H

#include "align/lineages.h"
#include "align/markers.h"
#include "comm/context.h"
#include "expression/expression.h"
#include "harmonize/annotations.h"
#include "harmonize/build_tree.h"
#include "preprocess/preprocess.h"

/* Each label's mean expression, which is taken while the matrix is in memory. */

/* Each annotation's expression. All zeros stands for a run without genes. */
typedef struct {
    ca_names genes, symbols;
    ca_moments moments;
    const bool **measured; /* by annotation: the genes of its batch */
} ca_label_means;

enum { CA_MOST_LABEL_MEANS = 8 << 20 };

/* Whether the profiles of that many genes are small enough to take. */
bool ca_label_means_fit(const ca_annotations *annotations, int64_t genes);

CA_CHECKED ca_status ca_label_means_take(const ca_context *context, ca_arena *arena,
                                         const ca_dataset *dataset,
                                         const ca_annotations *annotations,
                                         const ca_expression *expression, ca_label_means *profiles);

/* They stay the owner's. */
ca_profiles ca_label_profiles(const ca_label_means *means);

/* In run.json, for a graft to read. */
#define CA_FOUND_LINEAGES "found_lineages"

typedef struct {
    ca_embed_settings embed;
    ca_tree_settings tree;
    ca_ontology_settings ontology;
    bool no_lineages;
    const char *curated_tree; /* a file or its folder, which takes the place of a search; or NULL */

    /* For a graft; or NULL. */
    const char *frozen_tree;          /* a file, whose labels keep their relations to each other */
    const bool *is_absent;            /* for every cell: it has a label, but no values to fit on */
    ca_lineage_hashes found_lineages; /* that file's others are a curator's, and stay whole */
} ca_harmonize_settings;

typedef struct {
    ca_harmonize_settings settings;
    ca_dataset dataset; /* in which absent cells have no labels */
    ca_annotations annotations;
    const ca_tree *curated, *frozen; /* or NULL */
    ca_label_terms terms;
    bool has_genes;

    ca_expression expression; /* as it was read, if there are genes; its values are gone */
    ca_label_means means;
    ca_embedding embedding;
    ca_built_tree built;    /* every rank has the shape of its tree, and rank 0 the rest */
    int64_t added_lineages; /* on rank 0; -1 if none were sought */
    ca_lineage_hashes found_lineages; /* on rank 0, with those of a frozen tree */

    /* On rank 0, with an ontology. */
    ca_termed_tree termed;
    ca_disagreement *disagreements;
    int64_t disagreement_count;
} ca_harmonized;

/* Does all that needs no matrix, so that a slip shows before the work. Fills the first fields. */
CA_CHECKED ca_status ca_harmonize_prepare(const ca_context *context, ca_arena *arena,
                                          const ca_harmonize_settings *settings,
                                          const ca_dataset *dataset, ca_harmonized *result);

/* Then integrates the studies, and builds their tree. */
CA_CHECKED ca_status ca_harmonize(const ca_context *context, ca_arena *arena,
                                  ca_harmonized *result);

/* Their parts in other files follow. */

/*
 * Not collective. For a graft: labels without a row have no place. A row that no cell has is
 * refused, unless its cells are excluded.
 */
CA_CHECKED ca_status ca_given_tree_to_extend(const ca_context *context, ca_arena *arena,
                                             const char *path, const ca_harmonized *dataset,
                                             ca_tree *tree);

/* Also refuses a label without a row, and two nodes of one name. */
CA_CHECKED ca_status ca_given_tree_whole(const ca_context *context, ca_arena *arena,
                                         const char *path, const ca_harmonized *dataset,
                                         ca_tree *tree);

/*
 * Changes only rank 0's tree. It gets the lineages of a frozen tree, and those that the genes
 * support or, without genes, the embedding. A curated tree stays as it is.
 */
CA_CHECKED ca_status ca_harmonize_lineages(const ca_context *context, ca_arena *arena,
                                           ca_harmonized *result);

/* Nodes, such as T cell, that no study names. */

/* Not collective. Adds lineages to a tree, and says how many. */
CA_CHECKED ca_status ca_add_lineages(const ca_context *context, ca_arena *arena,
                                     const ca_lineage_evidence *evidence, bool ignores_names,
                                     ca_tree *tree, int64_t *count);

#endif
