/* A swarm that is solved for a set of measured genes, and is on the device of every rank. */
#ifndef CA_METHODS_SCSORTERDL_VOTER_H
#define CA_METHODS_SCSORTERDL_VOTER_H

#include "comm/context.h"
#include "device/heads.h"
#include "device/members.h"
#include "device/slabs.h"
#include "methods/scsorterdl/networks.h"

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
