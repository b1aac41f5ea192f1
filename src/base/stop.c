#include "base/stop.h"

#include <stdatomic.h>

static atomic_bool is_requested;
static atomic_int delays;

void ca_stop_request(bool requested) {
    is_requested = requested;
}

bool ca_stop_is_requested(void) {
    return is_requested;
}

ca_status ca_stop_now(ca_error *error) {
    return ca_fail(error, CA_STOPPED_JOB);
}

ca_status ca_stop_check(ca_error *error) {
    CA_TRY(ca_memory_check(error));
    return is_requested && !delays ? ca_stop_now(error) : CA_OK;
}

static void end_delay(void *resource) {
    (void)resource;
    delays--;
}

ca_status ca_stop_put_off(ca_arena *arena) {
    delays++;
    return ca_arena_own(arena, NULL, end_delay);
}
