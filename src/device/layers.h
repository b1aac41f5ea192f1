/*
 * The layers of a network, forward and backward. A slope is the gradient of the loss with respect
 * to a layer's values. Gradients of parameters are sums over the minibatch, and are set, not added
 * to. No result depends on the number of threads.
 */
#ifndef CA_DEVICE_LAYERS_H
#define CA_DEVICE_LAYERS_H

#include "device/minibatch.h"
#include "kernels/layers.h"

typedef struct {
    ca_matrix weights; /* a row for each input */
    ca_matrix shifts;  /* no rows, one for all cells, or one for each batch */
} ca_linear;

/* outputs = inputs weights + shifts. */
CA_CHECKED ca_status ca_linear_forward(ca_device *device, ca_minibatch cells, ca_linear layer,
                                       ca_matrix inputs, ca_matrix outputs);

CA_CHECKED ca_status ca_linear_backward(ca_device *device, ca_minibatch cells, ca_linear layer,
                                        ca_matrix inputs, ca_matrix slopes, ca_linear gradients,
                                        ca_matrix input_slopes);

/*
 * Batch normalization, ReLU and dropout, with a column for each unit. Each direction has two
 * operations, so that between them ranks can add up their sums.
 */
typedef struct {
    ca_matrix parameters, running; /* CA_NORM_PARAMETERS and CA_NORM_STATISTICS rows */
    ca_matrix inputs, outputs;
    ca_matrix masks;              /* of dropout; no rows for none */
    ca_matrix64 sums, slope_sums; /* CA_NORM_SUMS rows */
} ca_norm;

typedef enum { CA_TO_LEARN, CA_TO_EVALUATE } ca_network_use;

/* Sets the sums of the inputs and of their squares. */
CA_CHECKED ca_status ca_norm_sum(ca_device *device, ca_minibatch cells, ca_norm layer);

/*
 * Sets the outputs. To learn, it standardizes by the sums and updates the running statistics. To
 * evaluate, it standardizes by those and drops nothing.
 */
CA_CHECKED ca_status ca_norm_forward(ca_device *device, ca_minibatch cells, ca_norm layer,
                                     ca_network_use use);

/* Takes the outputs' slopes back through dropout and ReLU, and sets slope_sums and `gradients`. */
CA_CHECKED ca_status ca_norm_sum_slopes(ca_device *device, ca_minibatch cells, ca_norm layer,
                                        ca_matrix slopes, ca_matrix gradients);

/* Then makes them the inputs' slopes. */
CA_CHECKED ca_status ca_norm_backward(ca_device *device, ca_minibatch cells, ca_norm layer,
                                      ca_matrix slopes);

/* Draws that depend only on the key, the step (one element), the cell's number and the column. */
typedef struct {
    uint64_t key;
    ca_ints step;
} ca_noise;

CA_CHECKED ca_status ca_draw_masks(ca_device *device, ca_minibatch cells, ca_noise noise,
                                   float rate, ca_matrix masks);
CA_CHECKED ca_status ca_draw_normals(ca_device *device, ca_minibatch cells, ca_noise noise,
                                     ca_matrix normals);

struct ca_layers_ops {
    __typeof__(ca_linear_forward) *linear_forward;
    __typeof__(ca_linear_backward) *linear_backward;
    __typeof__(ca_norm_sum) *norm_sum;
    __typeof__(ca_norm_forward) *norm_forward;
    __typeof__(ca_norm_sum_slopes) *norm_sum_slopes;
    __typeof__(ca_norm_backward) *norm_backward;
    __typeof__(ca_draw_masks) *draw_masks;
    __typeof__(ca_draw_normals) *draw_normals;
};

#endif
