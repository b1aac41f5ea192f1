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

typedef struct {
    ca_names labels;      /* of the types */
    int64_t *label_cells; /* in the reference */
    ca_taxonomy taxonomy;
    int32_t *label_nodes;      /* each type's */
    ca_names genes;            /* all of the reference's */
    ca_names aliases;          /* a second name for each, or "" */
    float *shares;             /* each gene's mean share of a cell's total */
    ca_mean_profiles profiles; /* of the types, on all genes */
    double depth;              /* the counts of a typical cell */
    bool estimates_profiles;   /* and the depth, as its file is of format 1 */
    bool totals_all_genes;
    bool adapts; /* to a query, unless it is told not to */

    int32_t *screened; /* the genes that give the probabilities, rising */
    int64_t screened_count;
    ca_discriminant discriminant; /* its columns number the screened genes */
    ca_swarm *swarm;              /* on the screened genes; NULL for the default method */
} ca_model;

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

    /*
     * If the settings want it, this rank's cells by types: probabilities from discriminants that
     * did not see the cell, or zeros for one that took no part.
     */
    float *out_of_fold;
} ca_fit_summary;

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
    float *probabilities;       /* this rank's cells by the model's types */
    ca_cell_evidence *evidence; /* of this rank's cells, if the settings keep it */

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

#endif
