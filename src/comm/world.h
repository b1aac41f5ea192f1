/* The ranks that a launcher started. mpi/ implements this. */
#ifndef CA_COMM_WORLD_H
#define CA_COMM_WORLD_H

#include "comm/comm.h"

/*
 * Collective. Starts MPI, unless the caller has, and joins the ranks of the MPI_Comm that a caller
 * points to, or with NULL all. A process that no launcher started is one rank, and is spared the
 * start-up of MPI.
 */
CA_CHECKED ca_status ca_world_join(ca_arena *arena, const void *communicator, ca_comm *comm);

/* This process's rank, after starting MPI as above. */
int ca_world_rank(void);

/* Collective. Ends MPI if it was started here. */
void ca_world_stop(void);

#endif
