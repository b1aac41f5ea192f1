/* Gives each rank its threads and its device. */
#ifndef CA_RUNTIME_HARDWARE_H
#define CA_RUNTIME_HARDWARE_H

#include "runtime/command.h"

/* Collective. Sets context->device, and the number of OpenMP threads until the arena is cleared. */
CA_CHECKED ca_status ca_hardware_open(ca_context *context, ca_arena *arena,
                                      const ca_run_settings *settings);

#endif
