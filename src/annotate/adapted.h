/* Records what the model was adapted to, and the types that had shifted there. */
#ifndef CA_ANNOTATE_ADAPTED_H
#define CA_ANNOTATE_ADAPTED_H

#include "annotate/labelling.h"

/* `own` is this rank's, as ca_predict fills it. The query's columns must be as they were then. */
CA_CHECKED ca_status ca_record_adapted(ca_run *run, const ca_model *model, const ca_query *query,
                                       const GArray *own);

#endif
