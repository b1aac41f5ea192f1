/* The models of a query's batches. One rank fits each, and sends it to those that need it too. */
#ifndef CA_CLASSIFY_BATCH_MODELS_H
#define CA_CLASSIFY_BATCH_MODELS_H

#include "classify/batch_model.h"

/* Model 0 labels cells alone; each of the others has a batch, or one of its samples. */
typedef struct {
    int32_t *model_of; /* for every cell of every rank; -1 for one that is passed over */
    ca_batch_model *models;
    int32_t *maker_of; /* each model's rank */
    bool *is_mixed;    /* for each model: it is of several samples */
    int64_t count;

    /* A part, from 1, is one sample's cells in one batch that has a model. */
    int32_t *part_of; /* for every cell of every rank, or -1 */
    int32_t *part_models;
    int64_t parts;
} ca_batch_models;

/*
 * Not collective. Gives a model to each batch that is large enough.
 * Cells of a negative batch are passed over. Samples are from -1, and may be NULL.
 */
CA_CHECKED ca_status ca_batch_models_plan(ca_arena *arena, const ca_classify_settings *settings,
                                          const int32_t *batch_of, const int32_t *sample_of,
                                          int64_t cells, int64_t batches, ca_batch_models *plan);

/*
 * Fits those that this rank's cells have, and then adds and fits those that samples earn. The
 * source has all of the matrix's columns.
 */
CA_CHECKED ca_status ca_batch_models_fit(const ca_context *context, ca_arena *arena,
                                         const ca_classifier *classifier,
                                         const ca_cell_source *source, ca_batch_models *plan);

#endif
