/* Wilcoxon rank-sum tests of each type against the rest, exact on any number of ranks. */
#ifndef CA_METHODS_SCSORTERDL_WILCOXON_H
#define CA_METHODS_SCSORTERDL_WILCOXON_H

#include "methods/scsorterdl/cells.h"

/* A good value for `piece`. */
enum { CA_WILCOXON_PIECE = 1 << 20 };

/*
 * Fills z, genes by types, on every rank. Genes are dealt to ranks in rounds. A rank gets about
 * `piece` values a round, or an eighth of its share if that is more: each round reads the matrix.
 */
CA_CHECKED ca_status ca_wilcoxon(const ca_context *context, const ca_reference *reference,
                                 int64_t piece, double *z);

/*
 * Not collective. Marks in `chosen` each type's `wanted` genes of greatest |z|, which are those of
 * least p-value. Ties go to the earlier gene, and a z of 0 is never taken.
 */
CA_CHECKED ca_status ca_wilcoxon_choose(ca_error *error, const double *z, int64_t genes,
                                        int64_t types, int64_t wanted, bool *chosen);

#endif
