/* What CUDA gives to kernels. */
#ifndef CA_EMULATION_CUDA_DEVICE_H
#define CA_EMULATION_CUDA_DEVICE_H

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
/* Blocks run one at a time, and this gathers their variables where access.cpp can find them. */
#define __shared__ thread_local

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1)
        : x(across), y(down), z(deep) {}
};

struct alignas(16) float4 {
    float x, y, z, w;
};

namespace emulation {

/* The only variables of the host that a kernel may read. */
struct kernel_view {
    dim3 thread, block, block_size, grid_size;
    alignas(16) char arguments[4096];
};
extern kernel_view view;

void block_barrier();
void warp_barrier(unsigned mask);
/* Waits for the warp, and gives what each of its lanes brought. */
uint64_t warp_read(unsigned mask, uint64_t brought, int lane);
unsigned warp_ballot(unsigned mask, bool vote);
void check_atomic(void *address, size_t bytes);

/* Out of line, so that the work of the emulation is not taken for the kernel's own accesses. */
#define EMULATED_INTRINSIC __attribute__((no_sanitize("thread"), noinline))

template <typename T> EMULATED_INTRINSIC T shuffle(unsigned mask, T value, int lane) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = warp_read(mask, bits, lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

EMULATED_INTRINSIC inline int lane() {
    return int(view.thread.x % 32);
}

} // namespace emulation

static constexpr const dim3 &threadIdx = emulation::view.thread, &blockIdx = emulation::view.block;
static constexpr const dim3 &blockDim = emulation::view.block_size,
                            &gridDim = emulation::view.grid_size;

inline void __syncthreads() {
    emulation::block_barrier();
}

inline void __syncwarp(unsigned mask = 0xffffffff) {
    emulation::warp_barrier(mask);
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int bits) {
    return emulation::shuffle(mask, value, emulation::lane() ^ bits);
}

template <typename T> T __shfl_up_sync(unsigned mask, T value, int distance) {
    const int lane = emulation::lane();
    return emulation::shuffle(mask, value, lane >= distance ? lane - distance : lane);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
    return emulation::warp_ballot(mask, vote);
}

inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}

/* There is none for float, on purpose: its rounding would show the order of the threads. */
#define EMULATED_ATOMIC_ADD(T)                                                                     \
    EMULATED_INTRINSIC inline T atomicAdd(T *address, T value) {                                   \
        emulation::check_atomic(address, sizeof value);                                            \
        const T before = *address;                                                                 \
        *address += value;                                                                         \
        return before;                                                                             \
    }
EMULATED_ATOMIC_ADD(double)
EMULATED_ATOMIC_ADD(int)
EMULATED_ATOMIC_ADD(unsigned long long)

#endif
