/* What a report says of the model that labelled its cells. Not collective. */
#ifndef CA_PIPELINE_LABELLING_REPORT_MODEL_H
#define CA_PIPELINE_LABELLING_REPORT_MODEL_H

#include "pipeline/labelling/labelling.h"

/* Sets the document's "model": its types, and the query's share of its genes. */
CA_CHECKED ca_status ca_report_set_model(json_t *document, const ca_model *model,
                                         const ca_query *query, ca_error *error);

#endif
