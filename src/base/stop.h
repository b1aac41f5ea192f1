/*
 * A request to stop the running job, as a signal handler makes it. Collectives look for it, and so
 * should any other loop that runs for long.
 */
#ifndef CA_BASE_STOP_H
#define CA_BASE_STOP_H

#include "base/arena.h"

#define CA_STOPPED "stopped on request"
#define CA_STOPPED_JOB CA_STOPPED "; run the same command again to go on"

/* Safe in a signal handler, and from any thread. */
void ca_stop_request(bool requested);

/* Of this rank alone. */
bool ca_stop_is_requested(void);

/* Fails, with the message of a job that was stopped. */
CA_CHECKED ca_status ca_stop_now(ca_error *error);

/* Fails if a stop was requested and is not put off, or if memory has run out. */
CA_CHECKED ca_status ca_stop_check(ca_error *error);

/* Puts off any stop until the arena is cleared. */
CA_CHECKED ca_status ca_stop_put_off(ca_arena *arena);

#endif
