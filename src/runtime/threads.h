/* How many threads each rank runs. */
#ifndef CA_RUNTIME_THREADS_H
#define CA_RUNTIME_THREADS_H

#include "comm/context.h"

/*
 * Collective. Sets OpenMP's threads until the arena is cleared: `asked` if that is not 0, else
 * OMP_NUM_THREADS, else the rank's share of what it has been allocated. Says so if a launcher has
 * bound ranks to fewer cores than was meant.
 */
CA_CHECKED ca_status ca_threads_start(const ca_context *context, ca_arena *arena, int64_t asked);

#endif
