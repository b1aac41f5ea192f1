#include "cpu/cpu.h"

#include <cblas.h>
#include <omp.h>
#include <string.h>

typedef struct {
    ca_arena memory;
    char *data;
    int64_t bytes;
} workspace;

void ca_cpu_install_baseline(ca_device *device);
void ca_cpu_install_avx2(ca_device *device);
void ca_cpu_install_avx512(ca_device *device);

#ifdef __x86_64__
static const char *set_names[] = {"avx512", "avx2", "baseline"};
static void (*const installers[])(ca_device *) = {ca_cpu_install_avx512, ca_cpu_install_avx2,
                                                  ca_cpu_install_baseline};

static int best_set(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 2;
    return !(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
             __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"));
}
#else
static const char *set_names[] = {"baseline"};
static void (*const installers[])(ca_device *) = {ca_cpu_install_baseline};

static int best_set(void) {
    return 0;
}
#endif

ca_names ca_cpu_instruction_sets(void) {
    return (ca_names){set_names + best_set(), CA_COUNT(set_names) - best_set()};
}

const char *ca_cpu_blas_kernels(void) {
    return openblas_get_corename();
}

static void *allocate(ca_device *device, ca_arena *arena, int64_t count, size_t size) {
    (void)device;
    return ca_arena_alloc(arena, count, size, false);
}

static ca_status copy(ca_device *device, void *to, const void *from, size_t bytes) {
    (void)device;
    memcpy(to, from, bytes);
    return CA_OK;
}

static ca_status zero(ca_device *device, void *to, size_t bytes) {
    (void)device;
    memset(to, 0, bytes);
    return CA_OK;
}

static const ca_memory_ops memory_ops = {
    .allocate = allocate, .upload = copy, .download = copy, .copy = copy, .zero = zero};

char *ca_cpu_workspace(ca_device *device, int64_t bytes, int64_t *stride) {
    workspace *space = device->state;
    *stride = ca_round_up(ca_max(bytes, 1), 128);
    const int64_t needed = *stride * omp_get_max_threads();
    if (needed > space->bytes) {
        ca_arena_clear(&space->memory);
        space->data = ca_arena_alloc(&space->memory, needed, 1, false);
        space->bytes = space->data ? needed : 0;
    }
    return space->data;
}

static void release_workspace(void *resource) {
    ca_arena_clear(&((workspace *)resource)->memory);
}

static ca_status split(const ca_device *device, ca_arena *arena, ca_device **own) {
    workspace *space;
    CA_NEW(arena, space, 1);
    space->memory.error = arena->error;
    CA_TRY(ca_arena_own(arena, space, release_workspace));
    CA_NEW_COPY(arena, *own, device, 1);
    (*own)->error = arena->error;
    (*own)->state = space;
    return CA_OK;
}

ca_status ca_cpu_open(ca_arena *arena, const char *instruction_set, ca_device **device) {
    int set = best_set();
    while (instruction_set && set < CA_COUNT(set_names) &&
           strcmp(instruction_set, set_names[set]) != 0)
        set++;
    if (set == CA_COUNT(set_names))
        return ca_fail(arena->error, "this processor cannot run %s", instruction_set);
    const ca_device cores = {.shares_host_memory = true, .split = split, .memory = &memory_ops};
    CA_TRY(split(&cores, arena, device));
    CA_FORMAT(arena, (*device)->name, "cpu (%s)", set_names[set]);
    installers[set](*device);
    return CA_OK;
}
