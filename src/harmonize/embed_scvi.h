/* scVI as a method of integration. */
#ifndef CA_HARMONIZE_EMBED_SCVI_H
#define CA_HARMONIZE_EMBED_SCVI_H

#include "expression/expression.h"

extern const ca_option_group ca_scvi_options;

/* As ca_embed. Adds its losses to `record`. */
CA_CHECKED ca_status ca_embed_scvi(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                                   const ca_expression *expression, ca_matrix *embedding,
                                   json_t *record);

#endif
