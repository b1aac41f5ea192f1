/* The labelled cells that a model is fitted to, and what is done with them before that. */
#ifndef CA_CLASSIFY_REFERENCE_H
#define CA_CLASSIFY_REFERENCE_H

#include "base/coverage.h"
#include "base/order.h"
#include "classify/rows.h"

typedef struct {
    ca_slabs *values; /* this rank's cells; none is negative */
    ca_share cells;
    const int32_t *type_of; /* for every cell of every rank; -1 takes no part */
    int64_t types;
    const int64_t *sizes;    /* each type's cells, at least 1 */
    const int32_t *batch_of; /* for every cell of every rank; -1 for one without a batch */
    int64_t batches;
    ca_coverage coverage; /* of the values' columns */
} ca_reference;

/* Screening: the genes of the discriminant. */

/*
 * The types take turns at the gene whose mean lies most deviations from the other types' means,
 * until there are `most` or no gene differs. `columns` rise.
 */
CA_CHECKED ca_status ca_screen_genes(const ca_context *context, ca_arena *arena,
                                     const ca_reference *reference, int64_t most, int32_t **columns,
                                     int64_t *count);

/* Batch effects, told from the types. */

/*
 * Takes a cell to be its type's mean plus its batch's shift, and gives each type the mean shift of
 * its cells. Without that, a type that one study alone has would draw all cells of its platform.
 * `blocks` are this rank's cells, and the types' counts and plain means are over every rank's.
 */
CA_CHECKED ca_status ca_batch_effects(const ca_context *context, ca_arena *arena,
                                      const ca_reference *reference, const ca_unit_cells *blocks,
                                      int64_t block_count, const double *counts, ca_matrix64 means,
                                      ca_matrix64 *effects);

/*
 * Hot-deck imputation. A cell borrows the genes that it did not measure from cells of its type that
 * did, so a type's mean and variance in a gene are those of the batches that measured it. A type
 * that no batch measured a gene in borrows it from the type that is most like it.
 */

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
CA_CHECKED ca_status ca_choose_training_cells(ca_arena *arena, const ca_reference *reference,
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
