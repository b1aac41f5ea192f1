#include "device/csr.h"

#include "base/random.h"
#include "kernels/math.h"

#include <omp.h>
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
    for (int64_t row = 0; row < from.rows; row++)
        x->offsets[row + 1] =
            x->offsets[row] + (omitted[row] ? 0 : from.offsets[row + 1] - from.offsets[row]);
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < from.rows; row++)
        copy_entries(*x, x->offsets[row], from, from.offsets[row],
                     x->offsets[row + 1] - x->offsets[row]);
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

/* The first values of a matrix tell, at little cost, that it holds no counts. */
enum { PEEKED_VALUES = 1 << 12 };

/* Adding 2^23 leaves a whole number in the lowest bits. With bounds, loops would stay scalar. */
CA_SHARED int32_t as_count(float value) {
    const int32_t count = ca_float_bits(value + 0x1p23F) & UINT8_MAX;
    return count & -((float)count == value);
}

/* Returns the number of other values. */
CA_VECTORIZED static int64_t narrow(const int32_t *restrict columns, const float *restrict values,
                                    int64_t length, uint16_t *restrict short_columns,
                                    uint8_t *restrict counts) {
    int32_t others = 0;
    for (int64_t at = 0; at < length; at++) {
        const int32_t count = as_count(values[at]);
        short_columns[at] = (uint16_t)columns[at];
        counts[at] = (uint8_t)count;
        others += !count;
    }
    return others;
}

CA_VECTORIZED static void widen(const uint16_t *restrict short_columns,
                                const uint8_t *restrict counts, int64_t length,
                                int32_t *restrict columns, float *restrict values) {
    for (int64_t at = 0; at < length; at++) {
        columns[at] = short_columns[at];
        values[at] = counts[at];
    }
}

/* Copies a row's other values to or from their places in `values`, which starts at the row. */
static void move_others(const ca_packed_csr *packed, int64_t row, float *values, bool is_packing) {
    const uint8_t *counts = packed->counts + packed->offsets[row], *next = counts;
    const uint8_t *end = packed->counts + packed->offsets[row + 1];
    for (int64_t at = packed->other_offsets[row]; at < packed->other_offsets[row + 1]; at++) {
        next = memchr(next, 0, (size_t)(end - next));
        float *value = values + (next++ - counts), *other = packed->others + at;
        *(is_packing ? other : value) = *(is_packing ? value : other);
    }
}

static bool starts_with_counts(ca_csr x) {
    const int64_t peeked = ca_min(PEEKED_VALUES, x.nonzeros);
    int64_t counts = 0;
    for (int64_t at = 0; at < peeked; at++)
        counts += as_count(x.values[at]) > 0;
    return 2 * counts > peeked;
}

ca_status ca_csr_pack(ca_arena *arena, ca_csr x, ca_packed_csr *packed) {
    CA_ARENA(memory, arena->error);
    ca_packed_csr made = *packed = (ca_packed_csr){.rows = x.rows, .cols = x.cols};
    if (x.cols > CA_MOST_PACKED_COLUMNS || !starts_with_counts(x))
        return CA_OK;
    /* One allocation leaves one huge page partly used, and not two. */
    CA_ASSIGN(made.columns, ca_arena_alloc(&memory, x.nonzeros, CA_PACKED_BYTES, false));
    made.counts = (uint8_t *)(made.columns + x.nonzeros);
    CA_NEW_UNSET(&memory, made.offsets, x.rows + 1);
    CA_NEW(&memory, made.other_offsets, x.rows + 1);
    memcpy(made.offsets, x.offsets, (size_t)(x.rows + 1) * sizeof *x.offsets);
#pragma omp parallel for
    for (int64_t row = 0; row < x.rows; row++) {
        const int64_t at = x.offsets[row];
        made.other_offsets[row + 1] = narrow(x.columns + at, x.values + at, x.offsets[row + 1] - at,
                                             made.columns + at, made.counts + at);
    }
    for (int64_t row = 0; row < x.rows; row++)
        made.other_offsets[row + 1] += made.other_offsets[row];
    const int64_t others = made.other_offsets[x.rows];
    made.bytes = CA_PACKED_BYTES * x.nonzeros + others * (int64_t)sizeof *made.others +
                 2 * (x.rows + 1) * (int64_t)sizeof *made.offsets;
    if (2 * made.bytes > ca_csr_bytes(x))
        return CA_OK;
    CA_NEW_UNSET(&memory, made.others, others);
#pragma omp parallel for
    for (int64_t row = 0; row < x.rows; row++)
        move_others(&made, row, x.values + x.offsets[row], true);
    ca_arena_move(arena, &memory);
    *packed = made;
    return CA_OK;
}

static int64_t length_of(const ca_packed_csr *packed, const int32_t *needed, int64_t row) {
    return needed && needed[row] < 0 ? 0 : packed->offsets[row + 1] - packed->offsets[row];
}

ca_status ca_csr_unpack(ca_arena *arena, const ca_packed_csr *packed, const int32_t *needed,
                        ca_csr *x) {
    *x = (ca_csr){.rows = packed->rows, .cols = packed->cols};
    CA_NEW(arena, x->offsets, x->rows + 1);
    for (int64_t row = 0; row < x->rows; row++)
        x->offsets[row + 1] = length_of(packed, needed, row);
    CA_TRY(ca_csr_allocate_by_lengths(arena, x));
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < x->rows; row++) {
        const int64_t from = packed->offsets[row], to = x->offsets[row];
        const int64_t length = x->offsets[row + 1] - to;
        widen(packed->columns + from, packed->counts + from, length, x->columns + to,
              x->values + to);
        if (length)
            move_others(packed, row, x->values + to, false);
    }
    return CA_OK;
}

enum { WORD = 64 };

/* Each row's marks, a bit for each entry that stays, start a new word. */
static int64_t first_word(const ca_packed_csr *packed, int64_t row) {
    return packed->offsets[row] / WORD + row;
}

CA_SHARED uint64_t mark_word(const uint8_t *is_kept, const uint16_t *columns, int64_t count) {
    uint64_t word = 0;
#pragma GCC unroll 64
    for (int64_t at = count - 1; at >= 0; at--)
        word = 2 * word + is_kept[columns[at]];
    return word;
}

CA_VECTORIZED static int64_t mark_row(const uint8_t *is_kept, const uint16_t *columns,
                                      int64_t length, uint64_t *marks) {
    int64_t kept = 0;
    for (int64_t at = 0; at < length; at += WORD) {
        __builtin_prefetch(columns + at + 16L * WORD);
        __builtin_prefetch(columns + at + 16L * WORD + WORD / 2);
        *marks = at + WORD <= length ? mark_word(is_kept, columns + at, WORD)
                                     : mark_word(is_kept, columns + at, length - at);
        kept += __builtin_popcountll(*marks++);
    }
    return kept;
}

/* `spare` has room for a row's values, and is set only where they are not counts. */
CA_VECTORIZED static void copy_marked(const ca_packed_csr *packed, int64_t row,
                                      const uint64_t *marks, const int32_t *new_column,
                                      float *spare, ca_csr x) {
    const uint16_t *columns = packed->columns + packed->offsets[row];
    const uint8_t *counts = packed->counts + packed->offsets[row];
    const int64_t end = x.offsets[row + 1];
    if (end > x.offsets[row])
        move_others(packed, row, spare, false);
    for (int64_t to = x.offsets[row], first = 0; to < end; first += WORD) {
        __builtin_prefetch(counts + first + 16L * WORD);
        __builtin_prefetch(columns + first + 16L * WORD);
        __builtin_prefetch(columns + first + 16L * WORD + WORD / 2);
        for (uint64_t word = *marks++; word; word &= word - 1, to++) {
            const int64_t at = first + __builtin_ctzll(word);
            x.columns[to] = new_column[columns[at]];
            x.values[to] = counts[at] ? (float)counts[at] : spare[at];
        }
    }
}

ca_status ca_csr_unpack_columns(ca_arena *arena, const ca_packed_csr *packed, const int32_t *needed,
                                const int32_t *new_column, int64_t cols, ca_csr *x) {
    CA_ARENA(scratch, arena->error);
    ca_csr made = {.rows = packed->rows, .cols = cols};
    uint8_t *is_kept;
    uint64_t *marks;
    float *spare;
    CA_NEW_UNSET(&scratch, is_kept, packed->cols);
    CA_NEW_UNSET(&scratch, marks, first_word(packed, made.rows));
    CA_NEW_UNSET(&scratch, spare, packed->cols * omp_get_max_threads());
    CA_NEW(arena, made.offsets, made.rows + 1);
    for (int64_t column = 0; column < packed->cols; column++)
        is_kept[column] = new_column[column] >= 0;
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < made.rows; row++)
        made.offsets[row + 1] =
            mark_row(is_kept, packed->columns + packed->offsets[row],
                     length_of(packed, needed, row), marks + first_word(packed, row));
    CA_TRY(ca_csr_allocate_by_lengths(arena, &made));
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < made.rows; row++)
        copy_marked(packed, row, marks + first_word(packed, row), new_column,
                    spare + packed->cols * omp_get_thread_num(), made);
    *x = made;
    return CA_OK;
}
