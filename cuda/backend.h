/* What the files of the CUDA back end share. All work goes to one stream, so it runs in order. */
#ifndef CA_CUDA_BACKEND_H
#define CA_CUDA_BACKEND_H

#include <cmath>
#include <cstring>
#include <cuda_runtime.h>

extern "C" {
#include "comm/gpu.h"
#include "device/device.h"
}

/* Defines a group's table. A group without one fails to link. */
#define CA_CUDA_OPS(group) extern const ca_##group##_ops ca_cuda_##group

/* Returns from the calling function if a call to the CUDA runtime fails. */
#define CUDA_TRY(device, call) CA_TRY(gpu::check((device)->error, call, #call))

namespace gpu {

/* Pinned memory that uploads pass through, a ring of buffers that fill in turn. */
struct staging {
    static constexpr int buffers = 4;
    static constexpr size_t buffer_bytes = 8 << 20;
    char *memory;
    cudaEvent_t drained[buffers];
    int current;
    size_t used;
};

struct state {
    cudaStream_t stream;
    cudaMemPool_t pool;
    staging uploads;
    struct linear_algebra *algebra;
    int multiprocessors;
    int64_t most_shared_bytes; /* for one block */
    bool recording;
};

inline state &state_of(const ca_device *device) {
    return *static_cast<state *>(device->state);
}

CA_CHECKED ca_status check(ca_error *error, cudaError_t result, const char *call);

/* Makes the arena call `destroy` on a handle, which is a pointer. */
template <auto destroy, typename Handle> CA_CHECKED ca_status own(ca_arena *arena, Handle handle) {
    return ca_arena_own(arena, handle, [](void *owned) { destroy(static_cast<Handle>(owned)); });
}

/* Sets up the stream, the pool and the device's tables for memory and recordings. */
CA_CHECKED ca_status open_memory(ca_arena *arena, ca_device *device, int ordinal);

/* Fails if this GPU and its driver cannot run the code in the program. */
CA_CHECKED ca_status try_kernel(ca_device *device);

/*
 * An operation's temporaries. They come from a pool and return to it in the order of the stream,
 * so neither waits for the GPU, and kernels may still be using them when the operation returns.
 */
class workspace {
  public:
    explicit workspace(ca_device *owner) : device(owner), arena{owner->error, nullptr} {}
    workspace(const workspace &) = delete;
    ~workspace() {
        ca_arena_clear(&arena);
    }

    operator ca_arena *() {
        return &arena;
    }

    template <typename T> CA_CHECKED ca_status unset(T *&pointer, int64_t count) {
        CA_DEVICE_NEW_UNSET(device, &arena, pointer, count);
        return CA_OK;
    }

    template <typename T> CA_CHECKED ca_status zeroed(T *&pointer, int64_t count) {
        CA_TRY(unset(pointer, count));
        return ca_device_zero(device, pointer, size_t(count) * sizeof(T));
    }

  private:
    ca_device *device;
    ca_arena arena;
};

} // namespace gpu

#endif
