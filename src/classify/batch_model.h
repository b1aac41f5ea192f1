/*
 * What a sample of one batch, its sketch, tells about all of its cells: the evidence for each pool
 * of alike cells, the types as they lie there, and its doublets. Nothing here is collective.
 */
#ifndef CA_CLASSIFY_BATCH_MODEL_H
#define CA_CLASSIFY_BATCH_MODEL_H

#include "classify/classifier.h"
#include "classify/doublets.h"
#include "classify/evidence.h"

/* The fixed part of a batch's model. Its arrays follow it in one block, which can be sent whole. */
typedef struct {
    int64_t number, bytes; /* its own among the batches; and of the block */
    int64_t sketched, pools, axes;
    double known_share;
    double far_stray;  /* that few of the sketch's cells exceed */
    double difference; /* from 0, for cells of the reference's own platform, to 1 */
    double of_pools;   /* how far their scores count, likewise */
    double strength;   /* the share of adapted probabilities */
    bool is_unchecked; /* it differs, and has no second type to tell a platform from a relative */
    ca_type_shifts shifts;
    ca_doublet_model doublets;
} ca_batch_summary;

/* All zeros labels each cell alone. */
typedef struct {
    ca_batch_summary *summary;
    ca_matrix vectors; /* by gene; they give a cell's components, and then its adapted scores */
    double *offsets;
    float *centroids; /* of the pools, as directions */
    ca_pool_results pools;
    float *doublet_shares; /* of the pools' cells; NaN for a pool with markers of its own */
    int64_t *sketch_cells;
    float *sketch_coordinates;
    ca_matrix64 sketch_posteriors; /* adapted */
    ca_matrix vectors_on_device, centroids_on_device, coordinates_on_device;
    const float *depth_of; /* by a cell's number: its batch's depth among the model's; or NULL */
} ca_batch_model;

/* `sample` has all of the matrix's columns, as they are. Cells that are all alike get no model. */
CA_CHECKED ca_status ca_batch_model_fit(const ca_context *context, ca_arena *arena,
                                        const ca_classifier *classifier, ca_unit_cells sample,
                                        const float *depth_of, ca_batch_model *model);

/* Makes a model of a block that another rank fitted, which must last as long. */
CA_CHECKED ca_status ca_batch_model_open(ca_device *device, ca_arena *arena,
                                         const ca_classifier *classifier, ca_batch_summary *block,
                                         const float *depth_of, ca_batch_model *model);

/* On the host, with a row for each cell. */
typedef struct {
    ca_cell_call *calls;
    ca_cell_evidence *evidence;
    ca_matrix64 own;     /* the model's probabilities for the cell alone */
    ca_matrix64 adapted; /* the rest of its probabilities, which add up to 1 less its own share */
} ca_block_calls;

CA_CHECKED ca_status ca_call_cells(ca_device *device, ca_arena *arena,
                                   const ca_classifier *classifier, const ca_batch_model *model,
                                   ca_unit_cells block, ca_block_calls *calls);

#endif
