/*
 * A model of either method, as it is fitted, applied and explained. Every model has a discriminant,
 * which adapts to a batch and finds new cells. One that is trained as scSorterDL also has a swarm,
 * whose votes stand in for the discriminant's own probabilities.
 */
#ifndef CA_MODEL_MODEL_H
#define CA_MODEL_MODEL_H

#include "classify/predict.h"
#include "methods/scsorterdl/swarm.h"
#include "tree/taxonomy.h"
#include "tree/tree.h"

typedef struct {
    ca_names labels;      /* of the types */
    int64_t *label_cells; /* in the reference */
    ca_taxonomy taxonomy;
    int32_t *label_nodes;      /* each type's */
    ca_names genes;            /* all of the reference's */
    ca_names aliases;          /* a second name for each, or "" */
    float *shares;             /* each gene's mean share of a cell's total */
    ca_mean_profiles profiles; /* of the discriminant's types, on all genes */
    double depth;              /* the counts of a typical cell */
    bool estimates_profiles;   /* and the depth, as its file is of format 1 */
    bool totals_all_genes;
    bool adapts; /* to a query, unless it is told not to */

    int32_t *screened; /* the genes that give the probabilities, rising */
    int64_t screened_count;
    ca_discriminant discriminant; /* its columns number the screened genes */
    ca_families families;         /* of many types; the discriminant's types are then these */
    ca_swarm *swarm;              /* on the screened genes; NULL for the default method */
} ca_model;

/* The discriminants that choose among types: the families', or else the model's one. */

static inline int64_t ca_model_parts(const ca_model *model) {
    return ca_max(1, model->families.count);
}

static inline const ca_discriminant *ca_model_part(const ca_model *model, int64_t part) {
    return model->families.count ? &model->families.items[part].discriminant : &model->discriminant;
}

/* The type that a row of such a discriminant stands for, or -1 if it is a family's guest. */
static inline int64_t ca_type_of_part(const ca_model *model, int64_t part, int64_t row) {
    if (!model->families.count)
        return row;
    const int32_t type = model->families.items[part].types[row];
    return model->families.family_of[type] == part ? type : -1;
}

typedef enum { CA_BY_DISCRIMINANT, CA_BY_SWARM } ca_model_method;

typedef struct {
    ca_model_method method;
    int64_t discriminant_genes;
    bool no_adapt;
    ca_swarm_settings swarm;
    bool wants_out_of_fold;
} ca_model_settings;

/* The cells to fit on, each at a node of the model's taxonomy. */
typedef struct {
    ca_reference cells;     /* without types, which fitting finds */
    const int32_t *node_of; /* for every cell of every rank; -1 takes no part */
    const bool *is_panel;   /* for each set of genes: too few to speak for wider cells */
    bool spends_matrix;     /* the caller has no more use for it */
} ca_placed_cells;

typedef struct {
    ca_names weak_labels;     /* that have few cells */
    int64_t coarse_cells;     /* whose nodes lie above the types */
    int64_t held_out_cells;   /* on which the discriminant was tested */
    double held_out_accuracy; /* NaN without any */
    ca_heads_summary heads;   /* of a swarm */
    ca_type_means type_means; /* if the model has families, and so no profiles of its types */

    /*
     * If the settings want them, for this rank's cells: from discriminants that did not see the
     * cell, or zeros for one that took no part.
     */
    ca_probabilities out_of_fold;
} ca_fit_summary;

/* Not collective. Refuses a number of types that the method cannot take. */
CA_CHECKED ca_status ca_check_type_count(ca_model_method method, ca_names labels, ca_error *error);

/*
 * The model comes with its taxonomy, its genes and their aliases. Its types are the deepest nodes
 * that have cells, and any node many of whose cells fit none below it. The matrix is cut down to
 * the screened genes or, if it is spent and nothing out of fold is wanted, freed.
 */
CA_CHECKED ca_status ca_model_fit(const ca_context *context, ca_arena *arena,
                                  const ca_placed_cells *placed, const ca_model_settings *settings,
                                  ca_model *model, ca_fit_summary *summary);

/* Why a cell is unknown. */
typedef enum {
    CA_LABELLED = -1,
    CA_NEW_TYPE,
    CA_UNSURE,
    CA_DOUBLET,
    CA_EMPTY,
    CA_EXCLUDED,
    CA_REASONS
} ca_reason;

extern const ca_names ca_reason_names;

/* Empty droplets and excluded cells are in no count or share of cells. */
static inline bool ca_is_counted(int32_t reason) {
    return reason < CA_EMPTY;
}

typedef struct {
    double sure;        /* the probability that a node needs to be a cell's label */
    double sure_at_top; /* for a node that has no coarser label to give way to */
    double most_novelty;
    const ca_weights *weights; /* NULL for the program's own */
    bool keeps_evidence, groups_new_cells;
} ca_predict_settings;

/* The cells to label. Their columns are all of the model's genes, or the screened ones. */
typedef struct {
    ca_cells_to_label cells; /* which of them are alone follows from the rest */

    /* For every cell of every rank. One without counts is empty too, and in no batch. */
    const bool *has_no_counts, *is_empty, *is_excluded;
} ca_droplets;

/* Genes are numbered as the model's. */
typedef struct {
    ca_probabilities probabilities; /* of this rank's cells */
    ca_cell_evidence *evidence;     /* of this rank's cells, if the settings keep it */

    /* For every cell, on every rank. */
    int32_t *best;   /* the likeliest type */
    int32_t *node;   /* the deepest node that is sure: the root for a cell that is unknown */
    int32_t *reason; /* a ca_reason */
    float *confidence, *novelty, *shift;
    int32_t *is_unchecked; /* 1 for a label that nothing else in the cell's batch bears out */

    ca_new_types groups; /* none unless the settings ask for them */
    ca_adapted *adapted; /* by their first cells */
    int64_t adapted_count;
} ca_labelling;

/* The matrix may be cut down to the screened genes. */
CA_CHECKED ca_status ca_model_predict(const ca_context *context, ca_arena *arena,
                                      const ca_model *model, const ca_droplets *droplets,
                                      const ca_predict_settings *settings, ca_labelling *labelling);

/*
 * The screened genes that decide each type; only a swarm has votes and an overlap. `context` is of
 * one rank, which holds the whole model.
 */
CA_CHECKED ca_status ca_model_explain(const ca_context *context, ca_arena *arena,
                                      const ca_model *model, ca_explanation *explanation);

/* A model is made to be shared, so it names no file, folder, batch or value of a column. */

/* Not collective. Renames the nodes and labels of a model that was fitted on `tree`, as below. */
CA_CHECKED ca_status ca_model_rename_for_sharing(ca_arena *arena, const ca_tree *tree,
                                                 ca_model *model);

/*
 * Nodes that share a label are told apart by a batch, as in "T (donor3)". A model has the node's id
 * there instead. The caller frees the name.
 */
char *ca_name_for_sharing(const ca_tree *tree, const char *name, const char *id);

/* Where a model's types stand in its tree, and which of them a cell's probabilities point to. */

typedef struct {
    const ca_model *model;
    ca_outline outline;
    int32_t *first_within,
        *first_below; /* for each node: a type at or below it, and below; or -1 */
} ca_hierarchy;

CA_CHECKED ca_status ca_hierarchy_new(ca_arena *arena, const ca_model *model,
                                      ca_hierarchy *hierarchy);

/* Whether the type is at or below the node. */
static inline bool ca_type_is_within(const ca_hierarchy *hierarchy, int32_t type, int32_t node) {
    return ca_outline_contains(&hierarchy->outline, node, hierarchy->model->label_nodes[type]);
}

/* The sum of one cell's probabilities over the types at or below a node. */
double ca_node_probability(const ca_hierarchy *hierarchy, int32_t node, ca_probabilities row);

/* The likeliest type below a node, or at it; the first if none is likely; -1 if there is none. */
int32_t ca_likeliest_type(const ca_hierarchy *hierarchy, int32_t node, bool may_be_own,
                          ca_probabilities row);

/*
 * The same at or below a node, but a type that has others below it gives way to the likeliest of
 * those, unless it is likelier than all of them together.
 */
int32_t ca_best_type(const ca_hierarchy *hierarchy, int32_t node, ca_probabilities row);

/*
 * The first node from the best type's upwards whose types have the probability `sure` together;
 * else the deepest other lineage that has, or the root. A node with no coarser label to give way to
 * needs only `at_top`, unless it is a lineage within another: so lineages change no label of a flat
 * model but `unknown`.
 */
int32_t ca_sure_node(const ca_hierarchy *hierarchy, ca_probabilities row, int32_t best, double sure,
                     double at_top);

#endif
