#include "device/device.h"

#include <omp.h>

static ca_status run_apart(ca_device *device, ca_arena *kept, int64_t count, ca_device_job job,
                           void *state) {
    ca_status status = CA_OK;
#pragma omp parallel
    {
        ca_error error = {0};
        CA_ARENA(memory, &error);
        CA_ARENA(made, &error);
        ca_device *part = NULL;
        ca_status own = device->split(device, &memory, &part);
        omp_set_num_threads(1);
#pragma omp for schedule(dynamic)
        for (int64_t number = 0; number < count; number++)
            own = own == CA_OK ? job(state, part, &made, number) : own;
#pragma omp critical
        {
            ca_arena_move(kept, &made);
            if (own != CA_OK) {
                *kept->error = error;
                status = own;
            }
        }
    }
    return status;
}

ca_status ca_device_run_jobs(ca_device *device, ca_arena *kept, int64_t count, ca_device_job job,
                             void *state) {
    const int threads = omp_get_max_threads();
    if (device->split && threads > 1 && count >= 4)
        return run_apart(device, kept, count, job, state);
    for (int64_t number = 0; number < count; number++)
        CA_TRY(job(state, device, kept, number));
    return CA_OK;
}

void *ca_device_alloc(ca_device *device, ca_arena *arena, int64_t count, size_t size) {
    return device->memory->allocate(device, arena, count, size);
}

ca_status ca_upload(ca_device *device, void *to, const void *from, size_t bytes) {
    return bytes ? device->memory->upload(device, to, from, bytes) : CA_OK;
}

ca_status ca_download(ca_device *device, void *to, const void *from, size_t bytes) {
    return bytes ? device->memory->download(device, to, from, bytes) : CA_OK;
}

ca_status ca_device_copy(ca_device *device, void *to, const void *from, size_t bytes) {
    return bytes ? device->memory->copy(device, to, from, bytes) : CA_OK;
}

ca_status ca_device_zero(ca_device *device, void *to, size_t bytes) {
    return bytes ? device->memory->zero(device, to, bytes) : CA_OK;
}

static void *filled(ca_device *device, ca_arena *arena, int64_t count, size_t size,
                    const void *host) {
    void *data = ca_device_alloc(device, arena, count, size);
    if (!data)
        return NULL;
    const size_t bytes = (size_t)count * size;
    const ca_status status =
        host ? ca_upload(device, data, host, bytes) : ca_device_zero(device, data, bytes);
    return status == CA_OK ? data : NULL;
}

ca_status ca_matrix_new(ca_device *device, ca_arena *arena, int64_t rows, int64_t cols,
                        const float *host, ca_matrix *view) {
    *view = (ca_matrix){filled(device, arena, rows * cols, sizeof *host, host), rows, cols, cols};
    return view->data ? CA_OK : CA_FAILED;
}

ca_status ca_matrix64_new(ca_device *device, ca_arena *arena, int64_t rows, int64_t cols,
                          const double *host, ca_matrix64 *view) {
    *view = (ca_matrix64){filled(device, arena, rows * cols, sizeof *host, host), rows, cols, cols};
    return view->data ? CA_OK : CA_FAILED;
}

ca_status ca_floats_new(ca_device *device, ca_arena *arena, int64_t count, const float *host,
                        ca_floats *view) {
    *view = (ca_floats){filled(device, arena, count, sizeof *host, host), count};
    return view->data ? CA_OK : CA_FAILED;
}

ca_status ca_doubles_new(ca_device *device, ca_arena *arena, int64_t count, const double *host,
                         ca_doubles *view) {
    *view = (ca_doubles){filled(device, arena, count, sizeof *host, host), count};
    return view->data ? CA_OK : CA_FAILED;
}

ca_status ca_ints_new(ca_device *device, ca_arena *arena, int64_t count, const int32_t *host,
                      ca_ints *view) {
    *view = (ca_ints){filled(device, arena, count, sizeof *host, host), count};
    return view->data ? CA_OK : CA_FAILED;
}

/* The first run is a plain one: libraries then set themselves up, which cannot be recorded. */
ca_status ca_recording_run(ca_recording *recording) {
    const struct ca_recording_ops *ops = recording->device->recording;
    if (!ops || recording->runs++ == 0)
        return recording->routine(recording->data);
    if (!recording->program)
        CA_TRY(ops->record(recording));
    return ops->replay(recording);
}
