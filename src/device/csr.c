#include "device/csr.h"

#include "base/random.h"

#include <string.h>

ca_status ca_csr_allocate(ca_arena *arena, ca_csr *x) {
    CA_NEW_UNSET(arena, x->offsets, x->rows + 1);
    CA_NEW_UNSET(arena, x->columns, x->nonzeros);
    CA_NEW_UNSET(arena, x->values, x->nonzeros);
    return CA_OK;
}

ca_status ca_csr_allocate_by_lengths(ca_arena *arena, ca_csr *x) {
    for (int64_t row = 0; row < x->rows; row++)
        x->offsets[row + 1] += x->offsets[row];
    x->nonzeros = x->offsets[x->rows];
    CA_NEW_UNSET(arena, x->columns, x->nonzeros);
    CA_NEW_UNSET(arena, x->values, x->nonzeros);
    return CA_OK;
}

static ca_status copy_csr(ca_device *device, __typeof__(ca_upload) *copy, ca_csr to, ca_csr from) {
    const size_t nonzeros = (size_t)from.nonzeros;
    CA_TRY(copy(device, to.offsets, from.offsets, (size_t)(from.rows + 1) * sizeof *to.offsets));
    CA_TRY(copy(device, to.columns, from.columns, nonzeros * sizeof *to.columns));
    return copy(device, to.values, from.values, nonzeros * sizeof *to.values);
}

ca_status ca_csr_upload(ca_device *device, ca_arena *arena, ca_csr host, ca_csr *copy) {
    *copy = host;
    CA_DEVICE_NEW_UNSET(device, arena, copy->offsets, host.rows + 1);
    CA_DEVICE_NEW_UNSET(device, arena, copy->columns, host.nonzeros);
    CA_DEVICE_NEW_UNSET(device, arena, copy->values, host.nonzeros);
    return copy_csr(device, ca_upload, *copy, host);
}

ca_status ca_csr_download(ca_device *device, ca_arena *arena, ca_csr x, ca_csr *copy) {
    *copy = x;
    CA_TRY(ca_csr_allocate(arena, copy));
    return copy_csr(device, ca_download, *copy, x);
}

static ca_status move_csr(ca_device *device, __typeof__(ca_csr_upload) *copy, ca_arena *memory,
                          ca_csr *x) {
    if (device->shares_host_memory)
        return CA_OK;
    CA_ARENA(old, memory->error);
    ca_arena_move(&old, memory);
    return copy(device, memory, *x, x);
}

ca_status ca_csr_to_device(ca_device *device, ca_arena *memory, ca_csr *x) {
    return move_csr(device, ca_csr_upload, memory, x);
}

ca_status ca_csr_to_host(ca_device *device, ca_arena *memory, ca_csr *x) {
    return move_csr(device, ca_csr_download, memory, x);
}

static void copy_entries(ca_csr to, int64_t to_at, ca_csr from, int64_t from_at, int64_t count) {
    memcpy(to.columns + to_at, from.columns + from_at, (size_t)count * sizeof *to.columns);
    memcpy(to.values + to_at, from.values + from_at, (size_t)count * sizeof *to.values);
}

ca_status ca_csr_omit_rows(ca_arena *memory, const bool *omitted, ca_csr *x) {
    CA_ARENA(old, memory->error);
    const ca_csr from = *x;
    ca_arena_move(&old, memory);
    for (int64_t row = 0; row < from.rows; row++)
        x->nonzeros -= omitted[row] ? from.offsets[row + 1] - from.offsets[row] : 0;
    CA_TRY(ca_csr_allocate(memory, x));
    x->offsets[0] = 0;
    for (int64_t row = 0; row < from.rows; row++) {
        const int64_t count = omitted[row] ? 0 : from.offsets[row + 1] - from.offsets[row];
        copy_entries(*x, x->offsets[row], from, from.offsets[row], count);
        x->offsets[row + 1] = x->offsets[row] + count;
    }
    return CA_OK;
}

void ca_csr_put_rows(ca_csr to, int64_t row, ca_csr from) {
    copy_entries(to, to.offsets[row], from, 0, from.nonzeros);
    for (int64_t at = 1; at <= from.rows; at++)
        to.offsets[row + at] = to.offsets[row] + from.offsets[at];
}

CA_VECTORIZED static uint64_t sum_entries(const int32_t *columns, const float *values,
                                          int64_t count) {
    uint32_t places = 0, mixed = 0;
    for (int64_t at = 0; at < count; at++) {
        uint32_t bits;
        memcpy(&bits, &values[at], sizeof bits);
        places += (uint32_t)columns[at];
        /* Small counts differ only in their high bits, which a plain sum would carry away. */
        mixed += bits ^ (bits >> 16) ^ (uint32_t)columns[at];
    }
    return (uint64_t)places << 32 | mixed;
}

uint64_t ca_csr_checksum(ca_csr x) {
    uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t row = 0; row < x.rows; row++) {
        const int64_t at = x.offsets[row], count = x.offsets[row + 1] - at;
        sum += ca_random(sum_entries(x.columns + at, x.values + at, count), (uint64_t)row);
    }
    return sum;
}
