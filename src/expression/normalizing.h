/* The steps from files to a ca_expression, which joins and queries share. */
#ifndef CA_EXPRESSION_NORMALIZING_H
#define CA_EXPRESSION_NORMALIZING_H

#include "expression/expression.h"
#include "expression/loading.h"

/* Not collective. Says how the file of that argument is read; `map` is among all. */
void ca_report_matrix(const ca_context *context, const ca_dataset *dataset, int64_t at,
                      const ca_gene_map *map);

/* Not collective. Fills in the sample, as ca_fit_sample draws it. */
CA_CHECKED ca_status ca_draw_sample(const ca_context *context, ca_arena *arena,
                                    const ca_dataset *dataset, int64_t wanted,
                                    const ca_assays *assays, ca_expression *expression);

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
 * Not collective. Marks about `wanted` of the labelled cells of every rank, and as many of the
 * others, or all with 0. Rare labels, and each batch's rare labels, get more than their share.
 * An excluded cell is never marked. Given assays, those outside the core get
 * a sample of their own, and so take nothing from the others'.
 */
CA_CHECKED ca_status ca_fit_sample(ca_arena *arena, const ca_dataset *dataset, int64_t seed,
                                   int64_t wanted, const ca_assays *assays, bool **is_sampled);

#endif
