/* The samplers that favour genes by their tests in screening. */
#ifndef CA_METHODS_SCSORTERDL_GENES_H
#define CA_METHODS_SCSORTERDL_GENES_H

#include "comm/context.h"
#include "methods/scsorterdl/swarm.h"

typedef enum { CA_UNIFORM_GENES, CA_GENES_BY_P_VALUE, CA_DIRICHLET_GENES } ca_gene_sampler;

/*
 * Not collective. Fills in member_genes. `z` is ca_wilcoxon's, with a row for each column that
 * the swarm's genes were screened from.
 */
CA_CHECKED ca_status ca_genes_draw_weighted(const ca_context *context, ca_arena *arena,
                                            ca_gene_sampler sampler, const double *z,
                                            ca_swarm *swarm);

#endif
