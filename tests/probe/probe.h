/* Entry points through which the Python tests reach inside the library, on one rank. */
#ifndef CA_TESTS_PROBE_H
#define CA_TESTS_PROBE_H

#include "comm/context.h"
#include "device/slabs.h"

/* Defines probe_<name>, which returns a ca_status. Python passes int64_t, double and pointers. */
#define PROBE(name, ...)                                                                           \
    __attribute__((visibility("default"))) ca_status probe_##name(__VA_ARGS__);                    \
    ca_status probe_##name(__VA_ARGS__)

/* Declares `arena` and `context`, on the CPU. */
#define PROBE_BEGIN                                                                                \
    CA_ARENA(arena, &probe_error);                                                                 \
    ca_context context;                                                                            \
    CA_TRY(probe_open(&arena, &context))

extern ca_error probe_error;

ca_status probe_open(ca_arena *arena, ca_context *context);

/* Slabs of one tile each, from a dense matrix. */
ca_status probe_slabs(const ca_context *context, ca_arena *arena, const float *dense, int64_t cells,
                      int64_t genes, ca_slabs **slabs);

#endif
