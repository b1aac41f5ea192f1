/* What a fitted swarm rests on. Its rank must hold every member; nothing here is collective. */
#ifndef CA_METHODS_SCSORTERDL_EXPLAIN_H
#define CA_METHODS_SCSORTERDL_EXPLAIN_H

#include "comm/context.h"
#include "methods/scsorterdl/swarm.h"

typedef struct {
    double *votes; /* members by types; even under a network voter, and 0 for an abstention */
    /*
     * Types by genes. `evidence` is a gene's part in a type's score at the type's own mean, over
     * the members' votes; `differences` is that mean less the mean of all cells, as the last
     * member with both the gene and the type has them.
     */
    double *evidence, *differences;
    int64_t genes_used;
    double gene_overlap; /* the mean share of its genes that a member has in common with another */
} ca_explanation;

/* Fills in zeros with the votes alone, which any rank can do. */
void ca_swarm_weigh_votes(const ca_swarm *swarm, double *votes);

/* QDA is explained by the LDA of its pooled covariances. `context` is of one rank. */
CA_CHECKED ca_status ca_swarm_explain(const ca_context *context, ca_arena *arena,
                                      const ca_swarm *swarm, ca_explanation *explanation);

#endif
