/* Reads studies on the genes of a model. */
#ifndef CA_EXPRESSION_QUERY_GENES_H
#define CA_EXPRESSION_QUERY_GENES_H

#include "expression/expression.h"

/* The genes of a model, and each one's mean share of a reference cell's total. */
typedef struct {
    ca_names genes;
    const float *shares;
    ca_total_genes total_genes;
    const int32_t *kept; /* the only genes to become columns, in order; NULL for all */
    int64_t kept_count;
    ca_names aliases; /* a second name for each gene, or none at all */
    int64_t types;
} ca_reference_genes;

/* Matches each file on its own with a reference's genes. It reads no matrix. */
CA_CHECKED ca_status ca_expression_match(const ca_context *context, ca_arena *arena,
                                         const ca_dataset *dataset,
                                         const ca_reference_genes *reference,
                                         ca_expression *expression);

/*
 * Then reads the files on those genes, which become the columns. With CA_TOTAL_SHARED, a cell's
 * total over the ones that it measured becomes what they add up to in a mean reference cell. The
 * names and the coverage stay those of all genes, even if only some are kept.
 */
CA_CHECKED ca_status ca_expression_read(const ca_context *context, ca_arena *arena,
                                        const ca_dataset *dataset,
                                        const ca_reference_genes *reference,
                                        ca_expression *expression);

#endif
