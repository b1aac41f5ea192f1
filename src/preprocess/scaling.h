/* Tells values that were scaled gene by gene but not centred, and so have no negative one. */
#ifndef CA_PREPROCESS_SCALING_H
#define CA_PREPROCESS_SCALING_H

#include "base/arena.h"

/* Of one gene in a sample of cells. */
typedef struct {
    double seen, sum, squares, greatest;
} ca_gene_sums;

/* Not collective. For values in which no sign of counts or of their logarithms was found. */
CA_CHECKED ca_status ca_genes_are_scaled(const ca_gene_sums *genes, int64_t count, int64_t cells,
                                         ca_error *error, bool *are_scaled);

#endif
