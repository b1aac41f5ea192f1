/* The members' counts, means and covariances. */
#ifndef CA_METHODS_SCSORTERDL_MOMENTS_H
#define CA_METHODS_SCSORTERDL_MOMENTS_H

#include "methods/scsorterdl/cells.h"
#include "methods/scsorterdl/swarm.h"

/*
 * Fills in the counts, `held`, means and covariances of a swarm whose members have their genes,
 * which number the reference's columns. Every rank sums over its own cells, and a member's rank
 * receives the sums. swarm/products.h explains `teams`.
 */
CA_CHECKED ca_status ca_swarm_sum_moments(const ca_context *context, ca_arena *arena,
                                          const ca_reference *reference, const ca_roles *roles,
                                          int64_t teams, ca_swarm *swarm);

#endif
