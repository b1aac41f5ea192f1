/* Fits a swarm to labelled cells. */
#ifndef CA_METHODS_SCSORTERDL_FIT_H
#define CA_METHODS_SCSORTERDL_FIT_H

#include "methods/scsorterdl/genes.h"
#include "methods/scsorterdl/heads.h"

typedef enum { CA_HEAD_AUTO, CA_HEAD_LINEAR, CA_HEAD_DIAGONAL, CA_HEAD_NONE } ca_head_kind;

typedef struct {
    int64_t genes_per_type, members;
    int64_t member_genes; /* 0 for the paper's rule */
    int64_t folds;
    double shrinkage;
    ca_gene_sampler gene_sampler;
    ca_cell_sampler cell_sampler;
    ca_variant variant;
    ca_head_kind head;
    int64_t head_cells; /* 0 for as many as fit in a fixed amount of memory */
    double held_out, alpha;
    ca_training_settings training;
} ca_swarm_settings;

/* The reference has two types or more. Its matrix is cut down to the genes that pass screening. */
CA_CHECKED ca_status ca_swarm_fit(const ca_context *context, ca_arena *arena,
                                  const ca_swarm_settings *settings, const ca_reference *reference,
                                  ca_swarm *swarm, ca_heads_summary *summary);

/* Not collective. Cuts a matrix with the reference's columns down to the swarm's genes. */
CA_CHECKED ca_status ca_swarm_select(ca_error *error, const ca_swarm *swarm, ca_slabs *values);

#endif
