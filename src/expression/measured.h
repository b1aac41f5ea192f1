/* The genes that files say their cells were measured on. Nothing here is collective. */
#ifndef CA_EXPRESSION_MEASURED_H
#define CA_EXPRESSION_MEASURED_H

#include "base/coverage.h"
#include "expression/genes.h"
#include "io/h5ad_writer.h"

/*
 * A cell has the genes that its file lists, less those that CELLxGENE's feature_is_filtered has
 * zeroed, and those that ca_measured_store has marked. `maps` is by argument.
 */
CA_CHECKED ca_status ca_measured_find(ca_arena *arena, const ca_dataset *dataset,
                                      const ca_gene_map *maps, int64_t genes,
                                      ca_coverage *coverage);

/* Adds a column to obs and one to var, in a file of all the cells and genes. */
CA_CHECKED ca_status ca_measured_store(ca_h5ad_writer *writer, const ca_coverage *coverage,
                                       ca_error *error);

#endif
