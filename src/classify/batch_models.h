/* The judges of a query's batches. One rank adapts each, and sends it to those that need it too. */
#ifndef CA_CLASSIFY_BATCH_MODELS_H
#define CA_CLASSIFY_BATCH_MODELS_H

#include "classify/judge.h"

/* Judge 0 takes cells alone; each of the others has a batch. */
typedef struct {
    int32_t *judge_of; /* for every cell of every rank; -1 for one that is not judged */
    ca_judge *judges;
    int64_t count;
} ca_panel;

/* Collective. From judge 0, fills in those that this rank's cells have. */
CA_CHECKED ca_status ca_panel_adapt(const ca_context *context, ca_arena *arena,
                                    const ca_cell_source *source, const ca_panel *panel);

#endif
