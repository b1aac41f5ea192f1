/* The models of a query's batches. One rank fits each, and sends it to those that need it too. */
#ifndef CA_CLASSIFY_BATCH_MODELS_H
#define CA_CLASSIFY_BATCH_MODELS_H

#include "classify/batch_model.h"

/* Model 0 labels cells alone; each of the others has a batch, or some of its samples. */
typedef struct {
    int32_t *model_of; /* for every cell of every rank; -1 for one that is passed over */
    ca_batch_model *models;
    int32_t *maker_of; /* each model's rank */
    int64_t count;
} ca_batch_models;

/*
 * Not collective. Gives a model to each large sample of a batch, and one to its other cells
 * together. Cells of a negative batch are passed over. Samples are from -1, and may be NULL.
 */
CA_CHECKED ca_status ca_batch_models_plan(ca_arena *arena, const ca_classify_settings *settings,
                                          const int32_t *batch_of, const int32_t *sample_of,
                                          int64_t cells, int64_t batches, ca_batch_models *plan);

/* Fits those that this rank's cells have. The source has all of the matrix's columns. */
CA_CHECKED ca_status ca_batch_models_fit(const ca_context *context, ca_arena *arena,
                                         const ca_classifier *classifier,
                                         const ca_cell_source *source, const ca_batch_models *plan);

#endif
