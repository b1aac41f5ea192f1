/* Device memory, copies, and recordings as CUDA graphs. */
#include "backend.h"

namespace gpu {

ca_status check(ca_error *error, cudaError_t result, const char *call) {
    if (result == cudaSuccess)
        return CA_OK;
    cudaGetLastError();
    const int name_length = int(strcspn(call, "("));
    if (result == cudaErrorMemoryAllocation)
        return ca_fail(error, "the GPU is out of memory; use more GPUs, or --device cpu");
    return ca_fail(error, "CUDA failed in %.*s: %s", name_length, call, cudaGetErrorString(result));
}

namespace {

struct allocation {
    void *memory;
    cudaStream_t stream;
};

/* An error here is one that lasts, so the next call that can report it will. */
void release_memory(void *resource) {
    const allocation &owned = *static_cast<allocation *>(resource);
    cudaFreeAsync(owned.memory, owned.stream);
}

void *allocate(ca_device *device, ca_arena *arena, int64_t count, size_t size) {
    const state &gpu = state_of(device);
    auto *owned = static_cast<allocation *>(ca_arena_alloc(arena, 1, sizeof(allocation), false));
    if (!owned)
        return nullptr;
    size_t bytes = 0;
    void *memory = nullptr;
    const cudaError_t result =
        count < 0 || __builtin_mul_overflow(size_t(count), size, &bytes)
            ? cudaErrorMemoryAllocation
            : cudaMallocFromPoolAsync(&memory, bytes ? bytes : 1, gpu.pool, gpu.stream);
    if (check(device->error, result, "cudaMallocFromPoolAsync") != CA_OK) {
        ca_error_prefix(device->error, "cannot allocate %.2f GiB",
                        double(count) * double(size) / (1 << 30));
        return nullptr;
    }
    *owned = {memory, gpu.stream};
    return ca_arena_own(arena, owned, release_memory) == CA_OK ? memory : nullptr;
}

/* One core copies at less than half the speed of the bus. */
void copy_on_host(char *to, const char *from, int64_t bytes) {
    constexpr int64_t piece = 512 << 10;
#pragma omp parallel for if (bytes > 2 * piece)
    for (int64_t first = 0; first < bytes; first += piece)
        memcpy(to + first, from + first, size_t(ca_min(piece, bytes - first)));
}

/* Returns while the copy is under way, so the caller reads its next rows meanwhile. */
ca_status upload(ca_device *device, void *to, const void *from, size_t bytes) {
    state &gpu = state_of(device);
    staging &ring = gpu.uploads;
    CA_REQUIRE(device->error, !gpu.recording);
    for (size_t done = 0; done < bytes;) {
        if (ring.used == staging::buffer_bytes) {
            CUDA_TRY(device, cudaEventRecord(ring.drained[ring.current], gpu.stream));
            ring.current = (ring.current + 1) % staging::buffers;
            ring.used = 0;
            CUDA_TRY(device, cudaEventSynchronize(ring.drained[ring.current]));
        }
        const int64_t piece = ca_min(bytes - done, staging::buffer_bytes - ring.used);
        char *pinned = ring.memory + ring.current * staging::buffer_bytes + ring.used;
        copy_on_host(pinned, static_cast<const char *>(from) + done, piece);
        CUDA_TRY(device, cudaMemcpyAsync(static_cast<char *>(to) + done, pinned, piece,
                                         cudaMemcpyHostToDevice, gpu.stream));
        ring.used += ca_round_up(piece, 256);
        done += piece;
    }
    return CA_OK;
}

ca_status download(ca_device *device, void *to, const void *from, size_t bytes) {
    const state &gpu = state_of(device);
    CA_REQUIRE(device->error, !gpu.recording);
    CUDA_TRY(device, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, gpu.stream));
    CUDA_TRY(device, cudaStreamSynchronize(gpu.stream));
    return CA_OK;
}

ca_status copy(ca_device *device, void *to, const void *from, size_t bytes) {
    CUDA_TRY(device,
             cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, state_of(device).stream));
    return CA_OK;
}

ca_status zero(ca_device *device, void *to, size_t bytes) {
    CUDA_TRY(device, cudaMemsetAsync(to, 0, bytes, state_of(device).stream));
    return CA_OK;
}

ca_status record(ca_recording *recording) {
    ca_device *device = recording->device;
    state &gpu = state_of(device);
    CUDA_TRY(device, cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeThreadLocal));
    gpu.recording = true;
    ca_status status = recording->routine(recording->data);
    gpu.recording = false;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t program = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(gpu.stream, &graph);
    if (status == CA_OK)
        status = check(device->error, ended, "cudaStreamEndCapture");
    if (status == CA_OK)
        status = check(device->error, cudaGraphInstantiateWithFlags(&program, graph, 0),
                       "cudaGraphInstantiateWithFlags");
    if (graph)
        cudaGraphDestroy(graph);
    CA_TRY(status);
    CA_TRY(own<cudaGraphExecDestroy>(recording->arena, program));
    recording->program = program;
    return CA_OK;
}

ca_status replay(ca_recording *recording) {
    CUDA_TRY(recording->device, cudaGraphLaunch(static_cast<cudaGraphExec_t>(recording->program),
                                                state_of(recording->device).stream));
    return CA_OK;
}

const ca_memory_ops memory_ops = {allocate, upload, download, copy, zero};
const ca_recording_ops recording_ops = {record, replay};

ca_status open_staging(ca_arena *arena, ca_device *device) {
    staging &ring = state_of(device).uploads;
    void *memory = nullptr;
    CUDA_TRY(device, cudaHostAlloc(&memory, staging::buffers * staging::buffer_bytes,
                                   cudaHostAllocDefault));
    CA_TRY(own<cudaFreeHost>(arena, memory));
    ring.memory = static_cast<char *>(memory);
    for (cudaEvent_t &event : ring.drained) {
        CUDA_TRY(device, cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
        CA_TRY(own<cudaEventDestroy>(arena, event));
    }
    return CA_OK;
}

} // namespace

ca_status open_memory(ca_arena *arena, ca_device *device, int ordinal) {
    state &gpu = state_of(device);
    device->memory = &memory_ops;
    device->recording = &recording_ops;
    CUDA_TRY(device, cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking));
    CA_TRY(own<cudaStreamDestroy>(arena, gpu.stream));
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = ordinal;
    CUDA_TRY(device, cudaMemPoolCreate(&gpu.pool, &properties));
    CA_TRY(own<cudaMemPoolDestroy>(arena, gpu.pool));
    CA_TRY(open_staging(arena, device));
    /* On closing, what is queued must end before the memory above goes. */
    return own<cudaStreamSynchronize>(arena, gpu.stream);
}

} // namespace gpu
