/*
 * scSorterDL: a swarm of penalized linear discriminants, each on a few genes, whose scores pass
 * through trained heads and then vote. docs/swarm.md has the method.
 */
#ifndef CA_METHODS_SCSORTERDL_SWARM_H
#define CA_METHODS_SCSORTERDL_SWARM_H

#include "comm/share.h"
#include "kernels/heads.h"
#include "methods/scsorterdl/variant.h"

/* Work and memory grow with members times types, and solving with the square of types. */
enum { CA_MOST_TYPES = 1000 };

/* A fitted swarm, on the host. Its arrays go member by member. */
typedef struct {
    int64_t types, genes;
    int32_t *columns; /* each gene's, rising, in the matrix that the swarm was fitted to */

    int64_t members, width;
    int32_t *member_genes; /* `width` of the genes, rising */
    float *counts;         /* of each type's cells */
    double shrinkage;
    ca_variant variant;

    /* The members that this rank solves, and their moments as device/members.h lays them out. */
    ca_share held;
    float *means, *covariances;

    int64_t inputs;  /* as in ca_heads */
    float *spreads;  /* what each type's score is divided by before the head */
    float *heads;    /* types by (CA_HEAD_WEIGHTS + inputs) */
    float *networks; /* see network_layout.h */
} ca_swarm;

/* A member's numbers in `covariances`: QDA has one for each type. */
static inline int64_t ca_swarm_covariance_size(const ca_swarm *swarm) {
    return (swarm->variant.discriminant == CA_QDA ? swarm->types : 1) * ca_triangle(swarm->width);
}

/* A member's numbers in `heads`. */
static inline int64_t ca_swarm_head_size(const ca_swarm *swarm) {
    return swarm->types * (CA_HEAD_WEIGHTS + swarm->inputs);
}

#endif
