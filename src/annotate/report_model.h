/* What a report says of the model that labelled its cells. Not collective. */
#ifndef CA_ANNOTATE_REPORT_MODEL_H
#define CA_ANNOTATE_REPORT_MODEL_H

#include "annotate/labelling.h"

/* Sets the document's "model": its types, and the query's share of its genes. */
CA_CHECKED ca_status ca_report_set_model(json_t *document, const ca_model *model,
                                         const ca_query *query, ca_error *error);

#endif
