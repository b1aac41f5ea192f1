/* An outer join of dense matrices leaves NaN in the same genes of every cell of a study. */
#ifndef CA_EXPRESSION_GAPS_H
#define CA_EXPRESSION_GAPS_H

#include "base/coverage.h"
#include "expression/genes.h"

/*
 * Refuses any other NaN, and takes those genes out of the coverage, if there is one. `gaps` has the
 * hash of ca_row_request for each of this rank's cells. `maps` is by argument.
 */
CA_CHECKED ca_status ca_gaps_remove(ca_run *run, const ca_dataset *dataset, const ca_gene_map *maps,
                                    const uint64_t *gaps, ca_coverage *coverage, bool *has_changed);

#endif
