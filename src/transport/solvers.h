/* The solvers behind ca_transport_solve: with entropy, and without. */
#ifndef CA_TRANSPORT_SOLVERS_H
#define CA_TRANSPORT_SOLVERS_H

#include "device/transport.h"
#include "transport/transport.h"

/* Solves problems in step, each with its sources split between the ranks of `comm`. */
CA_CHECKED ca_status ca_sinkhorn(ca_device *device, ca_comm *comm,
                                 const ca_transport_settings *settings,
                                 ca_transport *const *problems, int64_t count);

/* Not collective. Adds to a plan of zeros; `sweeps` counts its passes over all pairs. */
CA_CHECKED ca_status ca_transport_exactly(ca_device *device, const ca_transport_settings *settings,
                                          ca_transport *problem);

#endif
