/*
 * Heads and votes, with the networks that a variant adds: each member's hidden layers, whose
 * output is added to its logits, and a voter. Without either, these are the heads' operations.
 */
#ifndef CA_METHODS_SCSORTERDL_NETWORKS_H
#define CA_METHODS_SCSORTERDL_NETWORKS_H

#include "comm/context.h"
#include "device/heads.h"
#include "methods/scsorterdl/swarm.h"
#include "nn/training.h"

/* Not collective. Gives the swarm its untrained networks. */
CA_CHECKED ca_status ca_networks_start(const ca_context *context, ca_arena *arena, ca_swarm *swarm);

typedef struct {
    ca_variant variant;
    ca_floats parameters; /* see network_layout.h */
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
