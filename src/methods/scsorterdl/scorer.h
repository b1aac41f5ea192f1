/* Solved members of either discriminant, as they score cells. Nothing here is collective. */
#ifndef CA_METHODS_SCSORTERDL_SCORER_H
#define CA_METHODS_SCSORTERDL_SCORER_H

#include "device/members.h"
#include "methods/scsorterdl/swarm.h"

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

/* As ca_members_score, followed for QDA by the operations of device/quadratic.h. */
CA_CHECKED ca_status ca_swarm_score(ca_device *device, ca_csr x, ca_ints rows,
                                    ca_member_genes genes, ca_matrix coefficients, ca_matrix shifts,
                                    ca_quadratic_terms terms, ca_matrix scores);

#endif
