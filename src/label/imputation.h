/*
 * Hot-deck imputation. A cell borrows the genes that it did not measure from cells of its type that
 * did, so a type's mean and variance in a gene are those of the batches that measured it. A type
 * that no batch measured a gene in borrows it from the type that is most like it.
 */
#ifndef CA_LABEL_IMPUTATION_H
#define CA_LABEL_IMPUTATION_H

#include "base/grouping.h"
#include "label/rows.h"
#include "swarm/cells.h"

/*
 * Not collective. Each cell's type, or -1 for one that is left out so that the cells which measured
 * under half of the genes do not outnumber a type's others.
 */
CA_CHECKED ca_status ca_thin_narrow_cells(ca_arena *arena, uint64_t key,
                                          const ca_reference *reference,
                                          const ca_coverage *coverage, int32_t **type_of);

/*
 * This rank's cells on the source's genes, which are the coverage's. Cells in no fold are empty.
 * The others borrow within their own fold where they can, so that no fold holds another's values.
 */
CA_CHECKED ca_status ca_impute(const ca_context *context, ca_arena *arena,
                               const ca_reference *reference, const ca_cell_source *source,
                               const ca_coverage *coverage, ca_grouping folds, ca_slabs **imputed);

#endif
