/*
 * The parts of scVI that are not plain layers. Slopes and gradients are as in layers.h, and losses
 * are sums over the minibatch, which are added to the one element of `loss`.
 */
#ifndef CA_DEVICE_SCVI_H
#define CA_DEVICE_SCVI_H

#include "device/minibatch.h"
#include "kernels/scvi.h"

enum { CA_MOST_COUNTED_GENES = 65535 };

/* What examples point into. A cell's genes rise, and its counts are above 0. */
typedef struct {
    uint16_t *genes;
    float *values;
} ca_counts;

/* outputs = log(1 + counts) weights, with a row of weights for each gene. */
CA_CHECKED ca_status ca_counts_forward(ca_device *device, ca_minibatch cells, ca_counts counts,
                                       ca_matrix weights, ca_matrix outputs);
CA_CHECKED ca_status ca_counts_backward(ca_device *device, ca_minibatch cells, ca_counts counts,
                                        ca_matrix slopes, ca_matrix gradients);

typedef struct {
    ca_matrix posterior; /* the latents' means, then their log variances */
    ca_matrix normals;
    ca_floats divergence_weight; /* one element */
} ca_latents;

/* Samples the posterior. The loss is its weighted divergence from the prior. */
CA_CHECKED ca_status ca_latents_forward(ca_device *device, ca_minibatch cells, ca_latents latents,
                                        ca_matrix samples, ca_doubles loss);
CA_CHECKED ca_status ca_latents_backward(ca_device *device, ca_minibatch cells, ca_latents latents,
                                         ca_matrix slopes, ca_matrix posterior_slopes);

/*
 * From the decoder's last values to counts. Weights and biases have a row for each gene, giving the
 * logits of its share of a cell's total. With zero inflation, as many rows again give its logits.
 */
typedef struct {
    ca_matrix weights;
    ca_floats biases;
    ca_matrix log_thetas; /* a row for each gene; one column, or one for each batch */
} ca_emission;

CA_SHARED bool ca_is_inflated(ca_emission emission) {
    return emission.weights.rows > emission.log_thetas.rows;
}

/* The negative log-likelihood of the counts and, unless `gradients` is NULL, its derivatives. */
CA_CHECKED ca_status ca_counts_loss(ca_device *device, ca_minibatch cells, ca_counts counts,
                                    ca_emission emission, ca_matrix inputs, ca_doubles loss,
                                    const ca_emission *gradients, ca_matrix input_slopes);

struct ca_scvi_ops {
    __typeof__(ca_counts_forward) *counts_forward;
    __typeof__(ca_counts_backward) *counts_backward;
    __typeof__(ca_latents_forward) *latents_forward;
    __typeof__(ca_latents_backward) *latents_backward;
    __typeof__(ca_counts_loss) *counts_loss;
};

#endif
