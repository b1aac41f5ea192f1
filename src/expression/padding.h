/*
 * Finds the batches that have zeros for genes that they never measured, as after an outer join.
 * docs/genes.md has the test.
 */
#ifndef CA_EXPRESSION_PADDING_H
#define CA_EXPRESSION_PADDING_H

#include "base/coverage.h"
#include "expression/genes.h"

/* How many of a few cells of each batch of each file have each gene. */
typedef struct ca_gene_tally ca_gene_tally;

/*
 * Not collective. `shares` tells which genes are common; with NULL the other batches do, and
 * there may be no tally if there are none. `maps` is by argument.
 */
CA_CHECKED ca_status ca_gene_tally_new(ca_arena *arena, const ca_dataset *dataset,
                                       const ca_gene_map *maps, ca_names symbols,
                                       const float *shares, ca_gene_tally **tally);

/* Not collective. Takes rows of a file as they are stored, from the cell of number `first` on. */
void ca_gene_tally_add(ca_gene_tally *tally, const ca_study_file *file, int64_t first,
                       ca_csr block);

/*
 * Once every rank has added its rows: takes the genes that padded batches lack out of the
 * coverage, and says so. Their files are read again for that. `tally` may be NULL. A file that
 * is padded in a run of its cells, and has no column of batches, is refused.
 */
CA_CHECKED ca_status ca_padding_remove(ca_run *run, ca_gene_tally *tally, ca_coverage *coverage,
                                       bool *has_changed);

#endif
