/* The steps from files to a ca_expression, which joins and queries share. */
#ifndef CA_EXPRESSION_READ_STEPS_H
#define CA_EXPRESSION_READ_STEPS_H

#include "expression/expression.h"
#include "expression/measured_genes.h"

/*
 * Brings this rank's rows of every file into slabs, with their values as they are stored, and
 * profiles each row on the way. A file's repeats of a gene each have a spare column after the
 * genes', as they cannot be added up until it is known whether the values are logarithms.
 */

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

/* Not collective. Says how the file of that argument is read; `map` is among all. */
void ca_report_matrix(const ca_context *context, const ca_dataset *dataset, int64_t at,
                      const ca_gene_map *map);

/* Not collective. Fills in the sample, as ca_fit_sample draws it. */
CA_CHECKED ca_status ca_draw_sample(const ca_context *context, ca_arena *arena,
                                    const ca_dataset *dataset,
                                    const ca_expression_settings *settings, const ca_assays *assays,
                                    ca_expression *expression);

/* Finds out what loaded values are, makes them linear, and takes each cell's total. */
CA_CHECKED ca_status ca_make_linear(const ca_context *context, ca_arena *arena,
                                    const ca_dataset *dataset, const ca_loaded *loaded,
                                    ca_total_genes total_genes, ca_expression *expression);

/*
 * Not collective. Then scales them and takes logarithms. `parts` is NULL or, for each set of the
 * coverage, the share of a whole cell's total that its cells' totals are.
 */
CA_CHECKED ca_status ca_scale_cells(const ca_context *context, const ca_dataset *dataset,
                                    const ca_coverage *coverage, const double *parts,
                                    ca_expression *expression);

/* The genes' shares that a set has, added up. */
double ca_part_measured(const ca_coverage *coverage, int64_t set, const float *shares);

/*
 * Not collective. Marks about `fit_cells` of the labelled cells of every rank, and as many of the
 * others, or all with 0. Rare labels, and each batch's rare labels, get more than their share.
 * An excluded cell is never marked. Given assays, those outside the core get
 * a sample of their own, and so take nothing from the others'.
 */
CA_CHECKED ca_status ca_fit_sample(ca_arena *arena, const ca_dataset *dataset, int64_t seed,
                                   const ca_expression_settings *settings, const ca_assays *assays,
                                   bool **is_sampled);

#endif
