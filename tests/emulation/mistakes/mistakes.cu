/* Makes the mistake that its argument names, for the emulation to catch. "none" makes none. */
#include "launch.cuh"

#include <cstdio>
#include <string>

extern "C" {
#include "comm/world.h"
}

using namespace gpu;

namespace {

__global__ void reverse_kernel(float *values, bool with_barrier, bool with_fill) {
    __shared__ float held[BLOCK];
    if (with_fill)
        held[threadIdx.x] = values[threadIdx.x];
    if (with_barrier)
        __syncthreads();
    values[threadIdx.x] = held[BLOCK - 1 - threadIdx.x];
}

ca_status number(ca_device *device, float *values, int64_t shift) {
    return each_item(device, BLOCK,
                     [=] __device__(int64_t item) { values[item + shift] = float(item); });
}

ca_status sum_in_lanes(ca_device *device, float *sum, int lanes) {
    return each_warp(device, 1, [=] __device__(int64_t, int lane) {
        if (lane < lanes)
            sum[lane] = warp_reduce(1.0F);
    });
}

ca_status run(ca_arena *arena, const std::string &mistake) {
    ca_comm *comm;
    ca_device *device;
    ca_gpu_identity identity;
    CA_NEW(arena, comm, 1);
    CA_TRY(ca_world_join(arena, NULL, comm));
    if (ca_gpu_open(arena, comm->local_rank, &device, &identity) != CA_GPU_READY)
        return CA_FAILED;
    CA_TRY(ca_gpu_link(arena, device, comm));
    workspace scratch(device);
    float host[BLOCK], *values;
    CA_TRY(scratch.unset(values, BLOCK));
    CA_TRY(sum_in_lanes(device, values, mistake == "divergent-shuffle" ? WARP / 2 : WARP));
    CA_TRY(number(device, mistake == "host-pointer" ? host : values, mistake == "wrong-index"));
    CA_TRY(launch(device, reverse_kernel, {1}, values, mistake != "missing-barrier",
                  mistake != "unset-shared"));
    const int64_t count = BLOCK - (mistake == "mismatched-collective" && comm->rank == 1);
    CA_TRY(ca_comm_await(comm, comm->link,
                         comm->link->start_sum(comm->link, values, count, CA_FLOAT, CA_ALL_RANKS)));
    CA_TRY(ca_download(device, host, values, sizeof host));
    if (mistake == "device-pointer")
        host[0] = *values;
    return host[0] == float(comm->ranks * (BLOCK - 1)) ? CA_OK
                                                       : ca_fail(arena->error, "got %g", host[0]);
}

} // namespace

int main(int, char **arguments) {
    ca_error error = {};
    ca_arena arena = {&error, nullptr};
    const ca_status status = run(&arena, arguments[1]);
    ca_arena_clear(&arena);
    ca_world_stop();
    fputs(error.message, stderr);
    return status;
}
