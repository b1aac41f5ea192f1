/*
 * Hot-deck imputation. A cell borrows the genes that it did not measure from cells of its type that
 * did, so a type's mean and variance in a gene are those of the batches that measured it. A type
 * that no batch measured a gene in borrows it from the type that is most like it.
 */
#ifndef CA_CLASSIFY_IMPUTATION_H
#define CA_CLASSIFY_IMPUTATION_H

#include "base/order.h"
#include "classify/rows.h"
#include "methods/scsorterdl/cells.h"

/* Not collective. Marks the sets that have under a fifth of the genes. */
CA_CHECKED ca_status ca_find_narrow_sets(ca_arena *arena, const ca_coverage *coverage,
                                         bool **is_narrow);

/*
 * Not collective. Takes a panel's cells out of the types that have enough others, unless it has
 * genes of its own. It then changes nothing in those types. `is_panel` is for each set of the
 * coverage.
 */
CA_CHECKED ca_status ca_spare_panels(ca_arena *arena, const bool *is_panel,
                                     ca_reference *reference);

/*
 * Not collective. Each cell's type, or -1 for a cell that would be mostly borrowed, as it measured
 * under a fifth of the genes, if its type has enough others. Also marks the types that have no
 * others.
 */
CA_CHECKED ca_status ca_choose_teachers(ca_arena *arena, const ca_reference *reference,
                                        const ca_coverage *coverage, int32_t **type_of,
                                        bool **is_borrowed);

/*
 * This rank's cells on the source's genes, which are the coverage's. Those in a fold are whole.
 * They borrow within their own fold where they can, so that no fold holds another's values. A few
 * cells of each type that are in no fold lend too.
 */
CA_CHECKED ca_status ca_impute(const ca_context *context, ca_arena *arena,
                               const ca_reference *reference, const ca_cell_source *source,
                               const ca_coverage *coverage, ca_grouping folds, ca_slabs **imputed);

#endif
