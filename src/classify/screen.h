/* Chooses the discriminant's genes. */
#ifndef CA_CLASSIFY_SCREEN_H
#define CA_CLASSIFY_SCREEN_H

#include "methods/scsorterdl/cells.h"

/*
 * The types take turns at the gene whose mean lies most deviations from the other types' means,
 * until there are `most` or no gene differs. `columns` rise.
 */
CA_CHECKED ca_status ca_screen_genes(const ca_context *context, ca_arena *arena,
                                     const ca_reference *reference, int64_t most, int32_t **columns,
                                     int64_t *count);

#endif
