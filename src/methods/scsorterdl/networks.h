/*
 * Heads and votes, with the networks that a variant adds: each member's hidden layers, whose
 * output is added to its logits, and a voter. Without either, these are the heads' operations.
 */
#ifndef CA_METHODS_SCSORTERDL_NETWORKS_H
#define CA_METHODS_SCSORTERDL_NETWORKS_H

#include "comm/context.h"
#include "device/heads.h"
#include "device/networks.h"
#include "kernels/layers.h"
#include "methods/scsorterdl/swarm.h"
#include "nn/training.h"

/* Where the parameters of a variant's networks lie. docs/swarm.md has the order. */

/* The weights of a layer of all members. A hidden one has a norm after them. */
typedef struct {
    int64_t fan_in, fan_out;
    int64_t weights, norm, end; /* where each starts */
} ca_layer_place;

/* The layer after the hidden ones gives the additions to the logits. */
static inline ca_layer_place ca_layer_place_of(ca_variant variant, int64_t members, int64_t types,
                                               int64_t layer) {
    ca_layer_place place = {.fan_out = types};
    for (int64_t at = 0; variant.hidden_layers && at <= layer; at++) {
        const bool is_hidden = at < variant.hidden_layers;
        place = (ca_layer_place){place.fan_out, is_hidden ? variant.hidden_units : types,
                                 .weights = place.end};
        const int64_t units = ca_blocked_size(members, place.fan_out);
        place.norm = place.weights + units * place.fan_in;
        place.end =
            place.norm + (is_hidden ? units * (CA_NORM_PARAMETERS + CA_NORM_STATISTICS) : 0);
    }
    return place;
}

static inline int64_t ca_voter_place_of(ca_variant variant, int64_t members, int64_t types) {
    return ca_layer_place_of(variant, members, types, variant.hidden_layers).end;
}

static inline int64_t ca_networks_size(ca_variant variant, int64_t members, int64_t types) {
    return ca_voter_place_of(variant, members, types) +
           (variant.voter == CA_NETWORK_VOTES ? ca_voter_layer_at(members, 3) : 0);
}

/* Not collective. Gives the swarm its untrained networks. */
CA_CHECKED ca_status ca_networks_start(const ca_context *context, ca_arena *arena, ca_swarm *swarm);

typedef struct {
    ca_variant variant;
    ca_floats parameters; /* laid out as above */
} ca_networks;

/* Not collective. As ca_heads_vote. */
CA_CHECKED ca_status ca_networks_vote(const ca_context *context, ca_heads heads,
                                      ca_networks networks, ca_matrix scores,
                                      ca_matrix probabilities);

/* The room for one step. */
typedef struct ca_pass ca_pass;

/* Not collective. A step may have up to `rows` rows of these scores. */
CA_CHECKED ca_status ca_pass_new(const ca_context *context, ca_arena *arena, ca_heads heads,
                                 ca_networks networks, ca_matrix scores, int64_t rows,
                                 ca_pass **pass);

/* As ca_heads_learn. The step's gradients are the heads' and then the networks'. */
CA_CHECKED ca_status ca_pass_learn(const ca_pass *pass, ca_ints labels, float alpha, ca_step step);

/*
 * Sets the norms' statistics to those of an even sample of the cells that the scores are of.
 * Running averages would lag far behind in a training of few steps.
 */
CA_CHECKED ca_status ca_networks_settle(const ca_context *context, ca_heads heads,
                                        ca_networks networks, ca_matrix scores, ca_share cells);

#endif
