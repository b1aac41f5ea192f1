/* A swarm that is solved for a set of measured genes, and is on the device of every rank. */
#ifndef CA_METHODS_SCSORTERDL_VOTER_H
#define CA_METHODS_SCSORTERDL_VOTER_H

#include "comm/context.h"
#include "device/heads.h"
#include "device/members.h"
#include "device/networks.h"
#include "device/slabs.h"
#include "kernels/layers.h"
#include "methods/scsorterdl/swarm.h"
#include "nn/training.h"

/*
 * Heads and votes, with the networks that a variant adds: each member's hidden layers, whose
 * output is added to its logits, and a voter. Without either, these are the heads' operations.
 */

/* Where the parameters of a variant's networks lie. docs/formats.md has the order. */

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

/* The linear maps that a type has in a solution: QDA whitens a cell. */
static inline int64_t ca_swarm_maps(const ca_swarm *swarm) {
    return swarm->variant.discriminant == CA_QDA ? swarm->width : 1;
}

/* What QDA adds to the linear maps. All zeros for LDA. */
typedef struct {
    ca_floats offsets; /* in blocks of members */
    int64_t types;
    float spread;
} ca_quadratic_terms;

/*
 * Each rank solves the members that it holds, and all get all of them, as views of host memory.
 * `measured` has a flag for each of the swarm's genes, or is NULL for all.
 */
CA_CHECKED ca_status ca_swarm_solve(const ca_context *context, ca_arena *arena,
                                    const ca_swarm *swarm, const bool *measured,
                                    ca_discriminants *solved);

typedef struct {
    ca_member_genes genes;
    ca_matrix coefficients, shifts; /* for LDA, divided by the swarm's spreads */
    ca_quadratic_terms quadratic;
    ca_heads heads;
    ca_networks networks;
} ca_voter;

/* As ca_swarm_solve, and then ca_voter_new. */
CA_CHECKED ca_status ca_swarm_voter(const ca_context *context, ca_arena *arena,
                                    const ca_swarm *swarm, const bool *measured, ca_voter *voter);

/* Nothing from here on is collective. */
CA_CHECKED ca_status ca_voter_new(ca_device *device, ca_arena *arena, const ca_swarm *swarm,
                                  ca_discriminants solved, ca_voter *voter);

/* Copies the voter's parameters back to the swarm. */
CA_CHECKED ca_status ca_voter_save_heads(ca_device *device, const ca_voter *voter, ca_swarm *swarm);

/* The inputs of the heads, for some rows of `values`. `rows` is on the host, and rises. */
CA_CHECKED ca_status ca_voter_score(ca_device *device, const ca_voter *voter, ca_slabs *values,
                                    const int64_t *rows, ca_matrix scores);

/* Fills in the types' probabilities for `count` rows from `first`, on the host. */
CA_CHECKED ca_status ca_voter_predict(const ca_context *context, const ca_voter *voter,
                                      ca_slabs *values, int64_t first, int64_t count,
                                      float *probabilities);

#endif
