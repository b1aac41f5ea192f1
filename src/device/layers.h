/*
 * The layers of a network, forward and backward. A slope is the gradient of the loss with respect
 * to a layer's values. Gradients of parameters are sums over the minibatch, and are set, not added
 * to. No result depends on the number of threads.
 */
#ifndef CA_DEVICE_LAYERS_H
#define CA_DEVICE_LAYERS_H

#include "device/device.h"
#include "kernels/layers.h"

/* Cells as a network sees them, a minibatch at a time. */

typedef struct {
    int64_t number; /* among the cells of all ranks; it keys the cell's noise */
    int64_t first;  /* of its counts */
    int32_t nonzeros, batch;
    float total;          /* of its counts */
    float log_factorials; /* the sum of log x! over its counts */
} ca_example;

/*
 * Row i of a matrix that goes with a minibatch belongs to examples[rows[i]]. The rows may end in
 * -1s, so that the views of a step never change; those rows of a matrix are never read, and hold
 * nothing of use.
 */
typedef struct {
    const ca_example *examples; /* on the device */
    ca_ints rows;
} ca_minibatch;

/* For back ends: the number of rows before the first -1. */
CA_SHARED int64_t ca_minibatch_size(ca_minibatch cells) {
    int64_t low = 0, high = cells.rows.count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (cells.rows.data[middle] < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

CA_SHARED const ca_example *ca_example_at(ca_minibatch cells, int64_t row) {
    return &cells.examples[cells.rows.data[row]];
}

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
