/* scVI (Lopez et al. 2018): a variational autoencoder of counts whose decoder knows the batch. */
#ifndef CA_METHODS_SCVI_SCVI_H
#define CA_METHODS_SCVI_SCVI_H

#include "comm/context.h"
#include "comm/sample.h"
#include "device/scvi.h"
#include "device/slabs.h"
#include "nn/layers.h"
#include "nn/training.h"

/* Gets counts back from normalized values, and lays them out for scVI. */

/* How to read one cell's values v: expm1(v) factor is a whole number of units. */
typedef struct {
    double factor;
    bool is_counts; /* a unit is known to be one count; otherwise it is some whole number of them */
    bool keeps_logs; /* v itself stands in for a count */
} ca_count_scale;

typedef struct {
    ca_share cells;
    int64_t genes;
    ca_counts on_device;
    ca_example *examples; /* on the host, for this rank's cells, without their batches */
    /* Over all ranks: the cells whose values are not multiples of one count, and the first. */
    int64_t inexact, first_inexact;
} ca_scvi_counts;

/* Frees the slabs as it goes. The counts are of no use if any cell is inexact. */
CA_CHECKED ca_status ca_scvi_counts_recover(const ca_context *context, ca_arena *arena,
                                            ca_slabs *values, ca_share cells,
                                            const ca_count_scale *scales, ca_scvi_counts *counts);

/* scVI's network, as scvi-tools 1.4 has it, and its passes over one minibatch. */

typedef enum { CA_ZINB, CA_NEGATIVE_BINOMIAL } ca_likelihood;
typedef enum { CA_BY_GENE, CA_BY_GENE_AND_BATCH } ca_dispersion;

typedef struct {
    int64_t layers, units, latents;
    double dropout; /* in the encoder */
    ca_likelihood likelihood;
    ca_dispersion dispersion;
} ca_scvi_shape;

typedef struct {
    ca_counts counts;
    int64_t genes, batches, minibatch;
} ca_scvi_data;

typedef struct {
    ca_counts counts;
    ca_parameters parameters;
    ca_stack encoder, decoder;
    ca_linear to_posterior;
    ca_matrix gene_weights, gene_biases, log_thetas;
    ca_latents latents;
    ca_matrix posterior_slopes, samples, sample_slopes;
} ca_scvi_model;

/* Not collective. */
CA_CHECKED ca_status ca_scvi_model_new(const ca_context *context, ca_arena *arena,
                                       ca_scvi_shape shape, ca_scvi_data data,
                                       ca_scvi_model *model);

/* Not collective. Draws the latents' normals and, to learn, the masks of dropout. */
CA_CHECKED ca_status ca_scvi_draw_noise(const ca_context *context, const ca_scvi_model *model,
                                        ca_minibatch cells, ca_ints step, ca_network_use use);

/* Adds this rank's part of the loss, and sets its part of the gradients. */
CA_CHECKED ca_status ca_scvi_learn(const ca_context *context, const ca_scvi_model *model,
                                   ca_minibatch cells, ca_doubles loss, ca_floats gradients);

/* Not collective. Adds the loss, with running statistics and without dropout. */
CA_CHECKED ca_status ca_scvi_evaluate(const ca_context *context, const ca_scvi_model *model,
                                      ca_minibatch cells, ca_doubles loss);

/* Not collective. */
CA_CHECKED ca_status ca_scvi_embed(const ca_context *context, const ca_scvi_model *model,
                                   ca_minibatch cells, ca_matrix means);

/* Training it, and embedding cells. */

typedef enum { CA_SCVI_ON_COUNTS, CA_SCVI_ON_LOGS } ca_scvi_input;

typedef struct {
    ca_scvi_input input;
    ca_scvi_shape shape;
    int64_t warm_up; /* epochs over which the weight of the divergence rises from 0 to 1 */
    double held_out; /* the share of fitted cells */
    ca_training_settings training;
} ca_scvi_settings;

typedef struct {
    int64_t trained, held_out; /* cells */
    ca_history history;        /* held-out losses are the negative ELBO */
} ca_scvi_summary;

/* Not collective. The fitted cells that only measure the loss. */
CA_CHECKED ca_status ca_scvi_hold_out(ca_arena *arena, int64_t seed, double share,
                                      const int32_t *fitted, int64_t cells, ca_sample *held_out);

/*
 * Gives the posterior means of this rank's cells. `batch_of` and `fitted` cover all cells. Those
 * that are negative in `fitted`, or have no counts, are embedded but take no part in the fit.
 */
CA_CHECKED ca_status ca_scvi(const ca_context *context, ca_arena *arena,
                             const ca_scvi_settings *settings, const ca_scvi_counts *counts,
                             const int32_t *batch_of, int64_t batches, const int32_t *fitted,
                             ca_matrix *embedding, ca_scvi_summary *summary);

#endif
