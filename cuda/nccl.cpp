/*
 * The link between GPUs. The communicator is a non-blocking one, the only kind that can be
 * abandoned while it waits for a rank that has failed.
 */
#include "library.h"

#include <nccl.h>

#define NCCL_FUNCTIONS(EACH)                                                                       \
    EACH(ncclGetErrorString)                                                                       \
    EACH(ncclGetUniqueId)                                                                          \
    EACH(ncclCommInitRankConfig)                                                                   \
    EACH(ncclCommGetAsyncError)                                                                    \
    EACH(ncclCommAbort)                                                                            \
    EACH(ncclAllReduce)                                                                            \
    EACH(ncclReduce)

namespace gpu {
namespace {

struct nccl_functions {
    NCCL_FUNCTIONS(CA_LIBRARY_POINTER)
};

struct nccl_link : ca_link, nccl_functions {
    ca_device *device;
    ca_comm *comm;
    ncclComm_t nccl;
};

ca_status load(ca_error *error, nccl_functions &table) {
    const symbol symbols[] = {NCCL_FUNCTIONS(CA_LIBRARY_SYMBOL)};
    return load_library(error, "libnccl.so." CA_QUOTE_EXPANDED(NCCL_MAJOR), symbols,
                        CA_COUNT(symbols));
}

ca_status check_nccl(const nccl_link &link, ncclResult_t result) {
    if (result == ncclSuccess || result == ncclInProgress)
        return CA_OK;
    return ca_fail(link.device->error, "NCCL failed on rank %d: %s", link.comm->rank,
                   link.ncclGetErrorString(result));
}

ca_status start_sum(ca_link *base, void *data, int64_t count, ca_type type, int root) {
    const nccl_link &link = *static_cast<nccl_link *>(base);
    const cudaStream_t stream = state_of(link.device).stream;
    CA_REQUIRE(link.device->error, link.nccl && !state_of(link.device).recording);
    const ncclDataType_t kind = type == CA_FLOAT    ? ncclFloat32
                                : type == CA_DOUBLE ? ncclFloat64
                                : type == CA_INT32  ? ncclInt32
                                                    : ncclInt64;
    return check_nccl(
        link, root == CA_ALL_RANKS
                  ? link.ncclAllReduce(data, data, count, kind, ncclSum, link.nccl, stream)
                  : link.ncclReduce(data, data, count, kind, ncclSum, root, link.nccl, stream));
}

/* While NCCL is in progress, its kernel may not be in the stream yet. */
ca_status poll(ca_link *base, bool *done) {
    const nccl_link &link = *static_cast<nccl_link *>(base);
    ncclResult_t progress = ncclInProgress;
    *done = false;
    CA_TRY(check_nccl(link, link.ncclCommGetAsyncError(link.nccl, &progress)));
    CA_TRY(check_nccl(link, progress));
    if (progress == ncclInProgress)
        return CA_OK;
    const cudaError_t result = cudaStreamQuery(state_of(link.device).stream);
    *done = result == cudaSuccess;
    if (result != cudaErrorNotReady)
        return check(link.device->error, result, "cudaStreamQuery");
    cudaGetLastError(); /* or CUB could take that for a failure of its own */
    return CA_OK;
}

/* Also the ordinary end: every sum has been awaited, and destroying may wait for other ranks. */
void cancel(ca_link *base) {
    nccl_link &link = *static_cast<nccl_link *>(base);
    if (link.nccl)
        link.ncclCommAbort(link.nccl);
    link.nccl = nullptr;
}

void release_link(void *resource) {
    nccl_link *link = static_cast<nccl_link *>(resource);
    cancel(link);
    link->comm->link = nullptr;
}

/* NCCL connects the GPUs only in the first sum, which fails if they are hidden from each other. */
ca_status try_sum(nccl_link &link) {
    workspace scratch(link.device);
    int32_t *zero;
    CA_TRY(scratch.zeroed(zero, 1));
    CA_TRY(ca_comm_barrier(link.comm));
    return ca_comm_await(link.comm, &link, start_sum(&link, zero, 1, CA_INT32, CA_ALL_RANKS));
}

} // namespace
} // namespace gpu

ca_status ca_gpu_can_link(ca_error *error) {
    gpu::nccl_functions table;
    return gpu::load(error, table);
}

ca_status ca_gpu_link(ca_arena *arena, ca_device *device, ca_comm *comm) {
    gpu::nccl_link *link;
    CA_NEW(arena, link, 1);
    *static_cast<ca_link *>(link) = {gpu::start_sum, gpu::poll, gpu::cancel};
    link->device = device;
    link->comm = comm;
    CA_TRY(gpu::load(device->error, *link));
    CA_TRY(ca_arena_own(arena, link, gpu::release_link));
    ncclUniqueId id = {};
    if (comm->rank == 0)
        CA_TRY(gpu::check_nccl(*link, link->ncclGetUniqueId(&id)));
    CA_TRY(ca_comm_broadcast(comm, &id, sizeof id, 0));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const ncclResult_t started =
        link->ncclCommInitRankConfig(&link->nccl, comm->ranks, id, comm->rank, &config);
    CA_TRY(ca_comm_await(comm, link, gpu::check_nccl(*link, started)));
    CA_TRY(gpu::try_sum(*link));
    comm->link = link;
    return CA_OK;
}
