/* The tables that annotating and evaluating write. */
#ifndef CA_ANNOTATE_TABLES_H
#define CA_ANNOTATE_TABLES_H

#include "annotate/evaluate.h"
#include "output/cells.h"

/*
 * Writes labels.tsv, cells.h5ad, counts.tsv and groups.tsv; and clusters.tsv, unless `clusters` is
 * all zeros.
 */
CA_CHECKED ca_status ca_output_annotated(const ca_context *context, ca_output *output,
                                         const ca_annotated *annotated, const ca_groups *clusters);

/* Writes labels.tsv, cells.h5ad, types.tsv, mistakes.tsv and any confusion.tsv. */
CA_CHECKED ca_status ca_output_evaluation(const ca_context *context, ca_output *output,
                                          const ca_evaluation *evaluation);

/* Nothing from here on is collective. Writes counts.tsv: each sample's cells of each type. */
CA_CHECKED ca_status ca_output_composition(ca_output *output, const ca_annotated *annotated,
                                           ca_error *error);

/* Writes clusters.tsv, with one label for each cluster, and gives each cell that label's node. */
CA_CHECKED ca_status ca_output_consensus(ca_arena *arena, ca_output *output,
                                         const ca_annotated *annotated, const ca_groups *clusters,
                                         const int32_t **node_of);

#endif
