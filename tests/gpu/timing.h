/* What the parts of the roofline share: its clock, its report and its random inputs. */
#ifndef CA_TESTS_GPU_TIMING_H
#define CA_TESTS_GPU_TIMING_H

#include "device/device.h"

#include <math.h>

enum { DEPTH = 50, CLUSTERS = 100, GROUPS = 8, TYPES = 32, SPARSITY = 5 };

typedef struct {
    double bytes, single_flops, double_flops;
} work;

extern ca_error error;
extern ca_device *device;
extern ca_ints marker; /* downloaded to wait for the GPU */
extern double scale;
extern bool on_cpu;
extern work rates;
extern double seconds; /* of the last operation timed */

int64_t scaled(int64_t full, int64_t least);
int64_t fewer(int64_t full, int64_t on_the_cpu, int64_t least);
double now(void);
void report(const char *name, work done);

/* Sets `seconds` to the least of a few means, each over calls that follow one another unawaited. */
#define MEASURE(call)                                                                              \
    do {                                                                                           \
        seconds = INFINITY;                                                                        \
        for (int round = 0, calls = 1; round < (scale < 1 ? 1 : 4); round++) {                     \
            int32_t waited;                                                                        \
            CA_TRY(CA_GET(device, &waited, marker, 1));                                            \
            const double started = now();                                                          \
            for (int made = 0; made < calls; made++)                                               \
                CA_TRY(call);                                                                      \
            CA_TRY(CA_GET(device, &waited, marker, 1));                                            \
            seconds = fmin(seconds, (now() - started) / calls);                                    \
            calls = 1 + (int)fmin(200, 0.02 / seconds);                                            \
        }                                                                                          \
    } while (0)

#define TIME(name, call, ...)                                                                      \
    do {                                                                                           \
        MEASURE(call);                                                                             \
        report(name, (work){__VA_ARGS__});                                                         \
    } while (0)

ca_status random_matrix(ca_arena *arena, int64_t rows, int64_t cols, ca_matrix *view);
ca_status random_floats(ca_arena *arena, int64_t count, ca_floats *view);

/* Numbers that rise evenly from 0 towards `bound`, and start again after each `period`. */
ca_status rising(ca_arena *arena, int64_t count, int64_t period, int64_t bound, ca_ints *view);

/* Counts whose genes differ in how many cells express them, about as real genes do. */
ca_status expressed_rows(ca_arena *arena, int64_t rows, int64_t cols, double density, ca_csr *x);

/* In sparse.c. */
ca_status time_reading(ca_arena *arena);
ca_status time_sparse(ca_arena *arena);

/* In networks.c. */
ca_status time_networks(ca_arena *arena);
ca_status time_scvi(ca_arena *arena);

#endif
