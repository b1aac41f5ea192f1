/* The principal components of a block of cells. */
#ifndef CA_CLASSIFY_COMPONENTS_H
#define CA_CLASSIFY_COMPONENTS_H

#include "classify/rows.h"
#include "linalg/eigen.h"

typedef struct {
    ca_matrix64 mean;     /* one row */
    ca_matrix64 loadings; /* a cell's coordinates are these times its values */
} ca_components;

/*
 * From the x'x of one or more cells, and from components->mean. Genes are scaled towards equal
 * variance first.
 */
CA_CHECKED ca_status ca_components_of(const ca_context *context, ca_arena *arena,
                                      ca_split_matrix products, double cells, int64_t most,
                                      ca_components *components);

/* Not collective. The same from the cells themselves. */
CA_CHECKED ca_status ca_components_find(const ca_context *context, ca_arena *arena, ca_csr x,
                                        int64_t most, ca_components *components);

#endif
