/* From normalized rows to principal components, by the steps that scanpy takes. */
#ifndef CA_PREPROCESS_PREPROCESS_H
#define CA_PREPROCESS_PREPROCESS_H

#include "comm/context.h"
#include "device/slabs.h"

/* Each gene's sums, mean and variance in groups of cells. */

typedef struct {
    ca_slabs *values;
    const int32_t *group_of; /* for this rank's cells; a negative group is left out */
    int64_t groups;
    bool unlog;      /* takes e^x - 1 */
    bool are_sample; /* they are read as by ca_slabs_open_some */
} ca_grouped_cells;

/* On every host: a row of genes for each group's sums, and then one for each group's squares. */
CA_CHECKED ca_status ca_gene_sums(const ca_context *context, ca_arena *arena,
                                  ca_grouped_cells cells, ca_matrix64 *sums);

/* On every host. Means and variances have a row of genes for each group. */
typedef struct {
    int64_t *cells;
    double *means, *variances; /* over n - 1; 0 for a gene that is constant up to rounding */
} ca_moments;

/* The arguments are those of ca_grouped_cells, for a sample. */
CA_CHECKED ca_status ca_gene_moments(const ca_context *context, ca_arena *arena, ca_slabs *values,
                                     const int32_t *group_of, int64_t groups, bool unlog,
                                     ca_moments *moments);

/* Variable genes, as scanpy's `seurat` flavour chooses them with a batch key (Satija 2015). */

/*
 * Each batch ranks genes by their dispersion among genes of like mean, and votes for `wanted` of
 * them; the genes with most votes win. `batch_of` is for this rank's cells, and negative for those
 * that take no part. Only candidates are chosen, which are all genes with NULL.
 */
CA_CHECKED ca_status ca_variable_genes(const ca_context *context, ca_slabs *values,
                                       const int32_t *batch_of, int64_t batches,
                                       const bool *is_candidate, int64_t wanted, bool *is_chosen);

/* Principal components of standardized genes, without making the matrix dense. */

/*
 * As scanpy's scale(max_value=10) and pca. Genes are scaled, and capped at 10 deviations above
 * their mean, in place; the mean is taken off the Gram matrix and the scores instead of the values.
 *
 * `group_of` is for this rank's cells. One of a negative group is projected, but takes no part in
 * the fit. With several `groups`, the axes are those of the scatter within them; with 1, all other
 * cells count as one group. `scores` has at most `wanted` columns; each component's largest loading
 * is positive.
 */
CA_CHECKED ca_status ca_pca(const ca_context *context, ca_arena *arena, ca_slabs *values,
                            const int32_t *group_of, int64_t groups, int64_t wanted,
                            ca_matrix *scores);

#endif
