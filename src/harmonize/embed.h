/*
 * From studies to one embedding of their cells, in three stages. `fitted` covers all cells, and
 * those that are negative in it take no part in any fit.
 */
#ifndef CA_HARMONIZE_EMBED_H
#define CA_HARMONIZE_EMBED_H

#include "expression/expression.h"

extern const ca_option_group ca_embed_options;

/* Whether the user brings the embedding. The first two stages are then optional. */
bool ca_embedding_is_given(const ca_run *run);

/* What --covariates names, for the settings that open the studies; or NULL. */
const char *ca_embed_covariates(const ca_run *run);

/* Reads every gene. Unless the embedding is given, cells without counts leave `fitted`. */
CA_CHECKED ca_status ca_embed_read(ca_run *run, const ca_dataset *dataset, int32_t *fitted,
                                   ca_expression *expression);

/* Cuts the expression to the variable genes of its core. */
CA_CHECKED ca_status ca_embed_choose_genes(ca_run *run, const ca_dataset *dataset,
                                           const int32_t *fitted, ca_expression *expression);

/*
 * Integrates the fitted cells, projects the others, and frees the expression's values, if it has
 * any. The matrices have this rank's rows. Unless it is NULL, `plain` gets those to measure a
 * tree's labels in: with --integrate auto, the principal components before Harmony; otherwise the
 * embedding again.
 */
CA_CHECKED ca_status ca_embed(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                              const ca_expression *expression, ca_matrix *embedding,
                              ca_matrix *plain);

/* Records how well an embedding mixes batches. */
CA_CHECKED ca_status ca_record_mixing(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                                      ca_matrix embedding);

#endif
