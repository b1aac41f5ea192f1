/* Sums of products of the members' genes. */
#ifndef CA_METHODS_SCSORTERDL_PRODUCTS_H
#define CA_METHODS_SCSORTERDL_PRODUCTS_H

#include "methods/scsorterdl/cells.h"
#include "methods/scsorterdl/swarm.h"

/*
 * Not collective. Adds this rank's cells to every member's products (device/members.h). Members
 * are split into `teams` as ca_share_of splits them. Any number gives the same result, at a cost
 * that follows the square of the genes that each team has among it. QDA's types are summed apart.
 */
CA_CHECKED ca_status ca_swarm_sum_products(const ca_context *context, const ca_reference *reference,
                                           const ca_roles *roles, const ca_swarm *swarm,
                                           int64_t teams, ca_matrix64 products);

#endif
