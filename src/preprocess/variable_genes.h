/* Variable genes, as scanpy's `seurat` flavour chooses them with a batch key (Satija 2015). */
#ifndef CA_PREPROCESS_VARIABLE_GENES_H
#define CA_PREPROCESS_VARIABLE_GENES_H

#include "comm/context.h"
#include "device/slabs.h"

/*
 * Each batch ranks genes by their dispersion among genes of like mean, and votes for `wanted` of
 * them; the genes with most votes win. `batch_of` is for this rank's cells, and negative for those
 * that take no part. Only candidates are chosen, which are all genes with NULL.
 */
CA_CHECKED ca_status ca_variable_genes(const ca_context *context, ca_slabs *values,
                                       const int32_t *batch_of, int64_t batches,
                                       const bool *is_candidate, int64_t wanted, bool *is_chosen);

#endif
