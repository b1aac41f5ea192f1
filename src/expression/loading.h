/*
 * Brings this rank's rows of every file into slabs, with their values as they are stored, and
 * profiles each row on the way. A file's repeats of a gene each have a spare column after the
 * genes', as they cannot be added up until it is known whether the values are logarithms.
 */
#ifndef CA_EXPRESSION_LOADING_H
#define CA_EXPRESSION_LOADING_H

#include "expression/measured.h"

typedef struct {
    const ca_gene_map *maps; /* by argument */
    int64_t genes;           /* that the maps refer to */
    const int32_t *kept;     /* the genes that become the columns, in order; NULL for all */
    int64_t kept_count;
    const int32_t *needed; /* as for ca_slabs_open_some, to keep those cells first; or NULL */
    bool is_narrowed;      /* to those cells, as by ca_slabs_narrow */

    const bool *is_counted; /* by gene: whether it counts towards a cell's total; NULL for all */
    const bool *is_skipped; /* by argument: whether the file's rows may come empty; or NULL */
    ca_gene_tally *tally;   /* that sees the rows as they are read, or NULL */
} ca_load_plan;

typedef struct ca_loader ca_loader;

typedef struct {
    ca_slabs *slabs;
    /* ca_sparse_profile of each cell, over all its file's genes. The plan says what counts. */
    double *facts;
    uint64_t *gaps; /* where each cell had NaN, for ca_gaps_remove */
    ca_loader *loader;
} ca_loaded;

/* Not collective. The facts and gaps are in `scratch`, and the rest is in `arena`. */
CA_CHECKED ca_status ca_load_rows(const ca_context *context, ca_arena *arena, ca_arena *scratch,
                                  const ca_dataset *dataset, const ca_load_plan *plan,
                                  ca_loaded *loaded);

/* Not collective. Adds repeats to their genes, and drops the spare columns. */
CA_CHECKED ca_status ca_loaded_keep_genes(const ca_loaded *loaded);

#endif
