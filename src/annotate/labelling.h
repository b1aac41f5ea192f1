/* The stages that label cells with a model in memory. */
#ifndef CA_ANNOTATE_LABELLING_H
#define CA_ANNOTATE_LABELLING_H

#include "annotate/verdicts.h"
#include "classify/predict.h"
#include "expression/query_genes.h"
#include "io/model.h"
#include "output/cells.h"
#include "runtime/command.h"

/* A command that labels has this group. */
extern const ca_option_group ca_labelling_options;

typedef struct {
    const ca_dataset *dataset;
    ca_expression expression; /* its columns are the model's genes, or the screened ones */
    /* For this rank's cells, the share of a whole cell that their totals stand for; NULL for 1. */
    double *whole_shares;
    ca_reference_genes reference;
    bool *measured;       /* files by screened genes, for reports; NULL for a reference */
    const bool *left_out; /* cells of every rank whose results are not wanted; may be NULL */
    ca_groups samples;    /* to adapt to within their batches; all zeros for none */
    bool keeps_evidence;
} ca_query;

/* Each column's gene among the model's, or NULL if they are the same. */
static inline const int32_t *ca_query_genes(const ca_query *query, const ca_model *model) {
    return ca_slabs_cols(query->expression.values) == model->genes.count ? NULL
                                                                         : model->swarm.columns;
}

/* Matches open studies with the model's genes, and refuses a file that has too few of them. */
CA_CHECKED ca_status ca_query_match(ca_run *run, const ca_dataset *dataset, const ca_model *model,
                                    ca_query *query);

/* Then reads them on those genes. */
CA_CHECKED ca_status ca_query_read(ca_run *run, const ca_model *model, ca_query *query);

/* Not collective. Cuts the expression down to the screened genes, unless it is already. */
CA_CHECKED ca_status ca_query_screen(ca_run *run, const ca_model *model, ca_query *query);

typedef struct {
    float *probabilities;       /* this rank's cells by the model's types */
    ca_cell_evidence *evidence; /* of this rank's cells, if the query keeps it */

    /* For every cell, on every rank. */
    int32_t *best;   /* the likeliest type */
    int32_t *node;   /* the deepest node that is sure: the root for a cell that is unknown */
    int32_t *reason; /* a ca_reason for such a cell, and else -1 */
    float *confidence, *novelty, *shift;
    int32_t *is_unchecked; /* 1 for a label that nothing else in the cell's batch bears out */

    ca_new_types groups; /* none if the query leaves cells out. Their genes are the model's. */
} ca_labelling;

/* Labels by the run's options, into its arena. A swarm cuts the matrix to its screened genes. */
CA_CHECKED ca_status ca_label_cells(ca_run *run, const ca_model *model, ca_query *query,
                                    ca_labelling *labelling);

/* Not collective. The nodes' names, with one for the root that says "unknown" and that no other
 * has. */
CA_CHECKED ca_status ca_label_names(ca_arena *arena, ca_names nodes, ca_names *names);

/* Writes labels.tsv and cells.h5ad, and a consensus unless `clusters` is all zeros. */
CA_CHECKED ca_status ca_output_labelling(ca_run *run, ca_output *output, const ca_dataset *dataset,
                                         const ca_model *model, const ca_labelling *labelling,
                                         const ca_groups *clusters);

#endif
