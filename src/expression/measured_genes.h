/*
 * The genes that each cell was measured on: those that its file lists (measured_genes.c), less
 * those that an outer join has filled with NaN (nan_genes.c) or with zeros (zero_padding.c).
 * docs/methods.md has the tests.
 */
#ifndef CA_EXPRESSION_MEASURED_GENES_H
#define CA_EXPRESSION_MEASURED_GENES_H

#include "base/coverage.h"
#include "base/sizes.h"
#include "expression/genes.h"
#include "io/h5ad_writer.h"

/*
 * Not collective. A cell has the genes that its file lists, less those that CELLxGENE's
 * feature_is_filtered has zeroed, and those that ca_measured_store has marked. `maps` is by
 * argument.
 */
CA_CHECKED ca_status ca_measured_find(ca_arena *arena, const ca_dataset *dataset,
                                      const ca_gene_map *maps, int64_t genes,
                                      ca_coverage *coverage);

/* Not collective. Adds a column to obs and one to var, in a file of all the cells and genes. */
CA_CHECKED ca_status ca_measured_store(ca_h5ad_writer *writer, const ca_coverage *coverage,
                                       ca_error *error);

/*
 * Takes the genes that are NaN in all of a batch out of the coverage, if there is one, and refuses
 * any other NaN. `gaps` has the hash of ca_row_request for each of this rank's cells. `maps` is by
 * argument.
 */
CA_CHECKED ca_status ca_gaps_remove(const ca_context *context, ca_arena *arena,
                                    const ca_dataset *dataset, const ca_gene_map *maps,
                                    const uint64_t *gaps, ca_coverage *coverage, bool *has_changed);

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

typedef struct {
    const ca_study_file *file;
    const char *batch;        /* or NULL */
    int64_t measured, listed; /* genes */
} ca_padded_batch;

typedef struct {
    ca_padded_batch *items;
    int64_t count;
} ca_padded_batches;

/*
 * Once every rank has added its rows: takes the genes that padded batches lack out of the
 * coverage, and says so. Their files are read again for that. `tally` may be NULL. A file that
 * is padded in a run of its cells, and has no column of batches, is refused.
 */
CA_CHECKED ca_status ca_padding_remove(const ca_context *context, ca_arena *arena,
                                       ca_gene_tally *tally, ca_coverage *coverage,
                                       ca_padded_batches *padded);

/*
 * Finds a study inside a file that merges several by an outer join and does not say which cell is
 * whose: a run of cells that lacks genes which most other cells have. docs/methods.md has the test.
 */

enum { CA_PRESENCE_WORDS = 4 };

/* Which cells of a sample have a gene: a bit for each, in the order of the file. */
typedef struct {
    uint32_t words[CA_PRESENCE_WORDS];
} ca_presence;

typedef struct {
    int32_t first, end;
    int64_t absent; /* the common genes that it lacks; 0 if there is no such run */
} ca_padded_run;

/* `hashes` are of the cells' values, and tell which cells are copies. */
ca_padded_run ca_find_padded_run(const ca_presence *genes, int64_t count, const int32_t *hashes,
                                 int32_t cells);

#endif
