/* Data of varying length between ranks: lists of names, and sparse rows. */
#ifndef CA_COMM_MESSAGE_H
#define CA_COMM_MESSAGE_H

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

/* Sparse rows on the host that a rank collects, to send them to other ranks. */
typedef struct ca_row_message ca_row_message;

/* These two are not collective. */
CA_CHECKED ca_status ca_row_message_new(ca_arena *arena, int64_t cols, ca_row_message **message);
void ca_row_message_add(ca_row_message *message, ca_csr host, int64_t first, int64_t count);

/* The rows of all ranks, in order, at the root. Other ranks get none. It spends the message. */
CA_CHECKED ca_status ca_row_message_gather(ca_comm *comm, ca_arena *arena, ca_row_message *message,
                                           int root, ca_csr *host);

/* The same rows, dealt to the ranks in whole tiles as ca_my_cells deals cells. */
CA_CHECKED ca_status ca_row_message_deal(ca_comm *comm, ca_arena *arena, ca_row_message *message,
                                         ca_csr *host);

#endif
