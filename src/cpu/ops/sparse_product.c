/*
 * Each non-zero weighs a row of a dense panel, into sums that stay in registers. The wider the
 * panel, the fewer loads go to anything but its rows. A wide one is too large for the first-level
 * cache, so a band of cells visits one stretch of its rows at a time.
 */
#include "cpu/ops/lanes.h"
#include "cpu/ops/sparse.h"

enum { MOST_VECTORS = CA_REGISTERS == 32 ? 16 : 12, MOST_NARROW_VECTORS = 5, BAND = 384 };
enum { STRETCH_BYTES = CA_LANES == 16 ? 44 << 10 : 24 << 10, GLANCE = 32 };

/* Some columns of the product, from rows of b that are padded to whole vectors. */
typedef struct {
    const float *panel, *shift;
    int64_t stretch;
    ca_matrix product;
} strip;

CA_SHARED void add_entry(ca_csr x, int64_t at, const float *panel, int vectors, ca_vector *sums) {
    ca_add_multiple(x.values[at], panel + (int64_t)x.columns[at] * vectors * CA_LANES, vectors,
                    sums);
}

/* Stretches would cost a narrow panel more than they save. Two sums hide each other's latency. */
CA_SHARED void multiply_narrow(ca_csr x, int64_t top, int64_t rows, const strip *part, int vectors,
                               float *results) {
    for (int64_t row = 0; row < rows; row++) {
        ca_vector even[MOST_NARROW_VECTORS] = {0}, odd[MOST_NARROW_VECTORS] = {0};
        const int64_t end = x.offsets[top + row + 1];
        int64_t at = x.offsets[top + row];
        for (; at + 1 < end; at += 2) {
            add_entry(x, at, part->panel, vectors, even);
            add_entry(x, at + 1, part->panel, vectors, odd);
        }
        if (at < end)
            add_entry(x, at, part->panel, vectors, even);
        CA_UNROLL
        for (int64_t vector = 0; vector < vectors; vector++)
            ca_store(results + (row * vectors + vector) * CA_LANES,
                     even[vector] + odd[vector] + ca_load(part->shift + vector * CA_LANES));
    }
}

/* Where the entries from `at` on, in a row that ends at `end`, first reach a column. */
CA_SHARED int64_t end_of_stretch(ca_csr x, int64_t at, int64_t end, int64_t column) {
    if (column >= x.cols)
        return end;
    for (int64_t taken = GLANCE; taken == GLANCE && at < end; at += taken) {
        if (at + GLANCE > x.nonzeros)
            return end;
        uint64_t before = 0;
        CA_UNROLL
        for (int first = 0; first < GLANCE; first += CA_LANES)
            before |= (uint64_t)ca_integers_below(x.columns + at + first, (int32_t)column) << first;
        taken = __builtin_ctzll(~before);
    }
    return ca_min(at, end);
}

/* A band has more rows than the processor follows by itself. Addresses may lie past the arrays. */
CA_SHARED void fetch_entries(ca_csr x, int64_t soon, int64_t soon_end, int64_t later) {
    __builtin_prefetch(x.columns + soon);
    __builtin_prefetch(x.values + soon);
    __builtin_prefetch(x.columns + soon_end);
    __builtin_prefetch(x.values + soon_end);
    __builtin_prefetch(x.columns + soon_end + GLANCE / 2);
    __builtin_prefetch(x.columns + soon_end + GLANCE - 1);
    __builtin_prefetch(x.columns + later + 3 * GLANCE / 2, 0, 2);
    __builtin_prefetch(x.values + later + GLANCE / 2, 0, 2);
}

/* Each row's next stretch is measured a round early, so that no loop waits to learn its end. */
CA_SHARED void multiply_wide(ca_csr x, int64_t top, int64_t rows, const strip *part, int vectors,
                             float *results) {
    const int64_t *row_ends = x.offsets + top + 1, stretch = part->stretch;
    const float *panel = part->panel;
    int64_t firsts[BAND + 1] = {0}, ends[BAND + 1] = {0};
    for (int64_t row = 0; row < rows; row++) {
        firsts[row] = x.offsets[top + row];
        ends[row] = end_of_stretch(x, firsts[row], row_ends[row], stretch);
    }
    for (int64_t left = 0; left == 0 || left < x.cols; left += stretch)
        for (int64_t row = 0; row < rows; row++) {
            float *result = results + row * vectors * CA_LANES;
            const float *so_far = left ? result : part->shift;
            const int64_t first = firsts[row], end = ends[row];
            ca_vector sums[MOST_VECTORS];
            CA_UNROLL
            for (int64_t vector = 0; vector < vectors; vector++)
                sums[vector] = ca_load(so_far + vector * CA_LANES);
            fetch_entries(x, firsts[row + 1], ends[row + 1], end);
            firsts[row] = end;
            ends[row] = end_of_stretch(x, end, row_ends[row], left + 2 * stretch);
            for (int64_t at = first; at < end; at++)
                add_entry(x, at, panel, vectors, sums);
            CA_UNROLL
            for (int64_t vector = 0; vector < vectors; vector++)
                ca_store(result + vector * CA_LANES, sums[vector]);
        }
}

static void multiply_band(ca_csr x, int64_t top, int64_t rows, const strip *part, float *results) {
    const ca_matrix product = part->product;
    const int64_t needed = ca_div_up(product.cols, CA_LANES);
    CA_UNROLL
    for (int vectors = 1; vectors <= MOST_VECTORS; vectors++)
        if (vectors == needed && vectors <= MOST_NARROW_VECTORS)
            multiply_narrow(x, top, rows, part, vectors, results);
        else if (vectors == needed)
            multiply_wide(x, top, rows, part, vectors, results);
    for (int64_t row = 0; row < rows; row++)
        memcpy(product.data + (top + row) * product.stride, results + row * needed * CA_LANES,
               (size_t)product.cols * sizeof *results);
}

static bool columns_rise(ca_csr x) {
    int32_t falls = 0;
#pragma omp parallel for reduction(| : falls)
    for (int64_t row = 0; row < x.rows; row++)
        for (int64_t at = x.offsets[row] + 1; at < x.offsets[row + 1]; at++)
            falls |= x.columns[at] < x.columns[at - 1];
    return !falls;
}

/* For a file whose genes are in another order. A row that is in order stays as it is. */
static ca_status order_by_stretch(ca_arena *arena, int64_t stretch, ca_csr *x) {
    const ca_csr given = *x;
    const int64_t stretches = ca_div_up(given.cols, stretch), stride = stretches + 32;
    int32_t *stretch_of, *space;
    CA_NEW_UNSET(arena, stretch_of, given.cols);
    CA_NEW_UNSET(arena, space, stride * omp_get_max_threads());
    CA_NEW_UNSET(arena, x->columns, given.nonzeros);
    CA_NEW_UNSET(arena, x->values, given.nonzeros);
    for (int64_t column = 0; column < given.cols; column++)
        stretch_of[column] = (int32_t)(column / stretch);
    const ca_csr made = *x;
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < given.rows; row++) {
        const int64_t first = given.offsets[row], end = given.offsets[row + 1];
        int32_t *starts = space + stride * omp_get_thread_num();
        memset(starts, 0, (size_t)(stretches + 1) * sizeof *starts);
        for (int64_t at = first; at < end; at++)
            starts[stretch_of[given.columns[at]] + 1]++;
        for (int64_t at = 0; at < stretches; at++)
            starts[at + 1] += starts[at];
        for (int64_t at = first; at < end; at++) {
            const int64_t to = first + starts[stretch_of[given.columns[at]]]++;
            made.columns[to] = given.columns[at];
            made.values[to] = given.values[at];
        }
    }
    return CA_OK;
}

static void pad_row(const float *from, int64_t count, float *to) {
    ca_store(to + (count - 1) / CA_LANES * CA_LANES, (ca_vector){0});
    memcpy(to, from, (size_t)count * sizeof *to);
}

ca_status CA_ISA(ca_cpu_sparse_product)(ca_device *device, ca_csr x, ca_matrix b, ca_floats shift,
                                        ca_matrix product) {
    CA_ARENA(scratch, device->error);
    const int64_t all = ca_div_up(b.cols, CA_LANES);
    const int64_t width = CA_LANES * ca_div_up(all, ca_div_up(all, MOST_VECTORS));
    const int64_t stretch = STRETCH_BYTES / (width * (int64_t)sizeof *b.data);
    /* Each thread gets as many bands as the others. */
    const int64_t bands = ca_round_up(ca_div_up(x.rows, BAND), omp_get_max_threads());
    const int64_t band = ca_div_up(x.rows, bands);
    float *panel;
    char *space;
    int64_t stride;
    CA_NEW_UNSET(&scratch, panel, (b.rows + 1) * width);
    CA_ASSIGN(space, ca_cpu_workspace(device, BAND * width * 4, &stride));
    if (width > (int64_t)MOST_NARROW_VECTORS * CA_LANES && !columns_rise(x))
        CA_TRY(order_by_stretch(&scratch, stretch, &x));
    for (int64_t left = 0; left < b.cols; left += width) {
        const int64_t cols = ca_min(width, b.cols - left), padded = ca_round_up(cols, CA_LANES);
        const strip part = {panel, panel + b.rows * padded, stretch,
                            CA_COLUMNS(product, left, cols)};
        for (int64_t row = 0; row < b.rows; row++)
            pad_row(b.data + row * b.stride + left, cols, panel + row * padded);
        pad_row(shift.data + left, cols, panel + b.rows * padded);
#pragma omp parallel for schedule(dynamic)
        for (int64_t top = 0; top < x.rows; top += band)
            multiply_band(x, top, ca_min(band, x.rows - top), &part,
                          (float *)(space + omp_get_thread_num() * stride));
    }
    return CA_OK;
}
