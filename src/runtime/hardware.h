/* Gives each rank its threads, its device and its budget of memory. */
#ifndef CA_RUNTIME_HARDWARE_H
#define CA_RUNTIME_HARDWARE_H

#include "comm/context.h"

typedef enum { CA_DEVICE_AUTO, CA_DEVICE_CPU, CA_DEVICE_CUDA } ca_device_choice;

typedef struct {
    int64_t threads;
    double memory;
    ca_device_choice device;
} ca_hardware_settings;

/* Sets context->device, and the number of OpenMP threads until the arena is cleared. */
CA_CHECKED ca_status ca_hardware_open(ca_context *context, ca_arena *arena,
                                      const ca_hardware_settings *settings);

/* The processor that the BLAS took this one for. */
const char *ca_blas_kernels(void);

/* cores_and_memory.c has the rest. */

/*
 * Sets OpenMP's threads until the arena is cleared: `asked` if that is not 0, else
 * OMP_NUM_THREADS, else the rank's share of what it has been allocated. Says so if a launcher has
 * bound ranks to fewer cores than was meant.
 */
CA_CHECKED ca_status ca_threads_start(const ca_context *context, ca_arena *arena, int64_t asked);

/*
 * How many bytes of a matrix a rank may keep. `asked` is in GiB, and 0 takes half of what each rank
 * on the node can have of the machine's memory or of its control group's, up to 2 GiB.
 */
int64_t ca_matrix_budget(double asked, int local_ranks);

#endif
