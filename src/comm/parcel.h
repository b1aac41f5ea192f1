/* Sparse rows on the host that a rank collects, to send them to other ranks. */
#ifndef CA_COMM_PARCEL_H
#define CA_COMM_PARCEL_H

#include "comm/comm.h"

typedef struct ca_parcel ca_parcel;

/* These two are not collective. */
CA_CHECKED ca_status ca_parcel_new(ca_arena *arena, int64_t cols, ca_parcel **parcel);
void ca_parcel_add(ca_parcel *parcel, ca_csr host, int64_t first, int64_t count);

/* The rows of all ranks, in order, at the root. Other ranks get none. */
CA_CHECKED ca_status ca_parcel_gather(ca_comm *comm, ca_arena *arena, const ca_parcel *parcel,
                                      int root, ca_csr *host);

/* The same rows, dealt to the ranks in whole tiles as ca_my_cells deals cells. */
CA_CHECKED ca_status ca_parcel_deal(ca_comm *comm, ca_arena *arena, const ca_parcel *parcel,
                                    ca_csr *host);

#endif
