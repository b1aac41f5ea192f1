/*
 * The networks that may join a swarm's heads. Row i of a matrix belongs to rows[i] of the step,
 * and is skipped if that is negative. Gradients are added to, and summed over rows in double.
 */
#ifndef CA_DEVICE_NETWORKS_H
#define CA_DEVICE_NETWORKS_H

#include "device/device.h"
#include "kernels/heads.h"
#include "kernels/members.h"

/* A linear layer for each member. */

/* All its arrays hold members in blocks. It has no bias, since a norm or a head follows. */
typedef struct {
    int64_t blocks, fan_in, fan_out;
    ca_floats weights; /* for each member, fan_out by fan_in */
    ca_ints rows;
    bool gathers; /* input i is then row rows[i] of `inputs` */
    ca_matrix inputs, outputs;
} ca_member_linear;

CA_SHARED const float *ca_member_linear_inputs(const ca_member_linear *layer, int64_t slot,
                                               int64_t block) {
    const int64_t row = layer->gathers ? layer->rows.data[slot] : slot;
    return layer->inputs.data + row * layer->inputs.stride +
           block * layer->fan_in * CA_MEMBER_BLOCK;
}

CA_SHARED float *ca_member_linear_outputs(const ca_member_linear *layer, int64_t slot,
                                          int64_t block) {
    return layer->outputs.data + slot * layer->outputs.stride +
           block * layer->fan_out * CA_MEMBER_BLOCK;
}

/*
 * A voter that is a network. The same network turns each type's probabilities under all members
 * into a logit, through two layers with GELU.
 */

enum {
    CA_VOTER_WIDE = 100,
    CA_VOTER_NARROW = 10,
    CA_VOTER_UNITS = CA_VOTER_WIDE + CA_VOTER_NARROW
};

/* A row of activations has the units' values, their slopes (at first GELU's) and the logit. */
enum {
    CA_VOTER_SLOPES = CA_VOTER_UNITS,
    CA_VOTER_LOGIT = 2 * CA_VOTER_UNITS,
    CA_VOTER_ACTIVATIONS
};

typedef struct {
    int64_t members, types;
    ca_floats parameters; /* for each layer, a row of weights for each input and then the biases */
    ca_ints rows;
    ca_matrix ballots;       /* the members' P, in blocks */
    ca_matrix activations;   /* a row for each type of each row */
    ca_matrix probabilities; /* the softmax of the logits */
} ca_network_voter;

/* Where a layer's parameters start. The last has no bias, which a softmax would ignore. */
CA_SHARED int64_t ca_voter_layer_at(int64_t members, int layer) {
    return (layer > 0 ? (members + 1) * CA_VOTER_WIDE : 0) +
           (layer > 1 ? (CA_VOTER_WIDE + 1) * CA_VOTER_NARROW : 0) +
           (layer > 2 ? CA_VOTER_NARROW : 0);
}

/* In place, with its slopes. The normal tail is formula 26.2.17 of Abramowitz and Stegun. */
CA_SHARED void ca_gelu(float *values, float *slopes, int64_t count) {
    CA_SIMD()
    for (int64_t at = 0; at < count; at++) {
        const float x = values[at], t = 1 / (1 + 0.2316419F * fabsf(x));
        const float density = 0.39894228F * ca_exp(ca_maxf(-x * x / 2, -30.0F));
        const float tail =
            density * t *
            (0.31938153F +
             t * (-0.35656378F + t * (1.7814779F + t * (-1.821256F + t * 1.3302744F))));
        const float below = x < 0 ? tail : 1 - tail;
        values[at] = x * below;
        slopes[at] = below + x * density;
    }
}

/* A pair is a row's slot and a type. */
CA_SHARED float *ca_voter_activations(const ca_network_voter *voter, int64_t pair) {
    return voter->activations.data + pair * voter->activations.stride;
}

CA_SHARED float *ca_voter_ballot(const ca_network_voter *voter, ca_matrix ballots, int64_t pair,
                                 int64_t member) {
    return ballots.data + pair / voter->types * ballots.stride +
           ca_blocked_at(member, pair % voter->types, voter->types);
}

CA_SHARED void ca_voter_softmax(const ca_network_voter *voter, int64_t slot) {
    if (voter->rows.data[slot] < 0)
        return;
    float *own = voter->probabilities.data + slot * voter->probabilities.stride;
    float largest = CA_LEAST_LOGIT, total = 0;
    for (int64_t type = 0; type < voter->types; type++) {
        own[type] = ca_voter_activations(voter, slot * voter->types + type)[CA_VOTER_LOGIT];
        largest = ca_maxf(largest, own[type]);
    }
    for (int64_t type = 0; type < voter->types; type++)
        total += own[type] = ca_exp(ca_maxf(own[type] - largest, -30.0F));
    for (int64_t type = 0; type < voter->types; type++)
        own[type] /= total;
}

CA_CHECKED ca_status ca_member_linear_forward(ca_device *device, ca_member_linear layer);

/* The layer's outputs now hold their slopes. `input_slopes` may have no columns, if unwanted. */
CA_CHECKED ca_status ca_member_linear_backward(ca_device *device, ca_member_linear layer,
                                               ca_doubles gradients, ca_matrix input_slopes);

/* Sets the activations, and the rows' probabilities of the types. */
CA_CHECKED ca_status ca_network_voter_forward(ca_device *device, ca_network_voter voter);

/*
 * After that, adds the cross-entropy of each row's labels[row] to loss[0], and sets `pulls` to its
 * slopes along the ballots.
 */
CA_CHECKED ca_status ca_network_voter_backward(ca_device *device, ca_network_voter voter,
                                               ca_ints labels, ca_matrix pulls,
                                               ca_doubles gradients, ca_doubles loss);

struct ca_networks_ops {
    __typeof__(ca_member_linear_forward) *linear_forward;
    __typeof__(ca_member_linear_backward) *linear_backward;
    __typeof__(ca_network_voter_forward) *voter_forward;
    __typeof__(ca_network_voter_backward) *voter_backward;
};

#endif
