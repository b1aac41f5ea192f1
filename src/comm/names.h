/* Lists of names between ranks. Both functions are collective. */
#ifndef CA_COMM_NAMES_H
#define CA_COMM_NAMES_H

#include "base/names.h"
#include "comm/comm.h"

/* Joins the ranks' names at the root or at CA_ALL_RANKS. Other ranks receive none. */
CA_CHECKED ca_status ca_comm_gather_names(ca_comm *comm, ca_arena *arena, ca_names own, int root,
                                          ca_names *joined);

/* What a rank received: the names from rank r run from starts[r] to starts[r + 1]. */
typedef struct {
    ca_names names;
    int64_t *starts;
} ca_received_names;

/* Sends to each rank r the names from starts[r] to starts[r + 1]. */
CA_CHECKED ca_status ca_comm_exchange_names(ca_comm *comm, ca_arena *arena, const char **names,
                                            const int64_t *starts, ca_received_names *received);

#endif
