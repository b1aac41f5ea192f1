/*
 * The models of all of a query's batches. They come in waves, of which only one is in memory. One
 * rank fits each model, and sends it to the others that have cells of it.
 */
#ifndef CA_CLASSIFY_BATCH_MODELS_H
#define CA_CLASSIFY_BATCH_MODELS_H

#include "classify/batch_model.h"
#include "comm/sample.h"

/* One sample's cells in one batch that is large enough for a model. */
typedef struct {
    int64_t first_cell, cells;
    int32_t batch;
    int32_t model;
    bool is_batch;     /* all of it */
    bool is_candidate; /* for a model of its own */
} ca_batch_part;

/* What every rank knows of a model. */
typedef struct {
    int64_t parts, batches;
    int32_t rank, wave; /* once its turn is planned */
} ca_model_plan;

/* Model 0 labels cells alone; each of the others has a batch, a cohort of them, or one part. */
typedef struct {
    ca_arena *arena;
    int32_t *model_of; /* for every cell of every rank; -1 for one that is not in this wave */
    ca_batch_model *models;
    ca_model_plan *plans;
    int64_t count;

    /* Parts count from 1, and those of a batch follow each other. */
    ca_batch_part *parts;
    int32_t *part_of; /* for every cell of every rank, or -1 */
    int64_t part_count, cells, candidates;
    float *depth_of; /* for every cell, how deep its batch is in its cohort; or NULL */

    int64_t planned; /* models; those that parts earn wait until the others are done */
    int32_t wave, waves;
    ca_sample sketches;
} ca_batch_models;

/*
 * Not collective. Gives a model to each batch that is large enough, and model 0 to the others.
 * Cells of a negative batch are passed over. Samples are from -1, and may be NULL.
 */
CA_CHECKED ca_status ca_batch_models_plan(ca_arena *arena, const ca_classify_settings *settings,
                                          const int32_t *batch_of, const int32_t *sample_of,
                                          int64_t cells, int64_t batches, ca_batch_models *plan);

/*
 * Fits the next wave into `arena`, and leaves `model_of` with the cells to label now. The first
 * also has those of model 0. The source has all of the matrix's columns.
 */
CA_CHECKED ca_status ca_batch_models_next(const ca_context *context, ca_arena *arena,
                                          const ca_classifier *classifier,
                                          const ca_cell_source *source, ca_batch_models *plan);

static inline bool ca_batch_models_remain(const ca_batch_models *plan) {
    return plan->wave < plan->waves || plan->planned < plan->count;
}

/* Two of its steps, whose sources have the discriminant's genes. */

/* Before the first wave. If batches are many, those that are alike come to share a model. */
CA_CHECKED ca_status ca_batch_models_share(const ca_context *context,
                                           const ca_classifier *classifier,
                                           const ca_cell_source *source, ca_batch_models *plan);

/* After each. Takes the parts that earn models of their own out of the wave. */
CA_CHECKED ca_status ca_batch_models_part(const ca_context *context,
                                          const ca_classifier *classifier,
                                          const ca_cell_source *source, ca_batch_models *plan);

#endif
