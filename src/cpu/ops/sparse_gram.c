/*
 * In each tile, a few columns are spread into a dense panel, and each non-zero of the later columns
 * weighs one of its rows. Columns are taken densest first, so that of every pair the sparser sets
 * the cost. That order depends on the slab, but no result does: an element's products are added in
 * the order of their cells, whichever of its columns is in the panel.
 */
#include "base/order.h"
#include "cpu/ops/lanes.h"
#include "cpu/ops/sparse.h"

/* A wider panel would lie further outside the first-level cache. */
enum { VECTORS = CA_LANES == 16 ? 4 : 8, WIDTH = VECTORS * CA_LANES };

typedef struct {
    int32_t place; /* of its cell's row in a panel */
    float value;
} entry;

/* Each tile is transposed where it stands, with its columns in the order of their ranks. */
typedef struct {
    ca_csr x;
    int64_t *order, *rank_of;
    int64_t *starts; /* cols + 1 for each tile */
    entry *entries;
} transposed;

static int64_t *starts_of(const transposed *t, int64_t top) {
    return t->starts + top / CA_TILE * (t->x.cols + 1);
}

/* Leaves each tile's counts, by column, in its starts. */
static ca_status rank_columns(ca_arena *arena, transposed *t) {
    const ca_csr x = t->x;
    double *keys;
    CA_NEW(arena, keys, x.cols);
    CA_NEW_UNSET(arena, t->order, x.cols);
    CA_NEW_UNSET(arena, t->rank_of, x.cols);
    CA_NEW(arena, t->starts, ca_div_up(x.rows, CA_TILE) * (x.cols + 1));
#pragma omp parallel for schedule(dynamic)
    for (int64_t top = 0; top < x.rows; top += CA_TILE) {
        int64_t *counts = starts_of(t, top);
        const int64_t end = x.offsets[ca_min(top + CA_TILE, x.rows)];
        for (int64_t at = x.offsets[top]; at < end; at++)
            counts[x.columns[at]]++;
    }
    for (int64_t top = 0; top < x.rows; top += CA_TILE)
        for (int64_t column = 0; column < x.cols; column++)
            keys[column] -= (double)starts_of(t, top)[column];
    ca_order_rising(keys, x.cols, t->order);
    double steps_saved = 0;
    for (int64_t rank = 0; rank < x.cols; rank++)
        steps_saved += keys[t->order[rank]] * (double)(rank - t->order[rank]) / WIDTH;
    /* Out of their own order, sums reach the result by scattered stores, of about 4 steps each. */
    const bool pays = steps_saved > 2 * (double)(x.cols * x.cols);
    for (int64_t rank = 0; rank < x.cols; rank++) {
        t->order[rank] = pays ? t->order[rank] : rank;
        t->rank_of[t->order[rank]] = rank;
    }
    return CA_OK;
}

static void transpose_tile(const transposed *t, int64_t top, int64_t *next) {
    const ca_csr x = t->x;
    int64_t *starts = starts_of(t, top), total = x.offsets[top];
    entry *entries = t->entries;
    for (int64_t rank = 0; rank < x.cols; total += starts[t->order[rank++]])
        next[t->order[rank]] = total;
    for (int64_t rank = 0; rank < x.cols; rank++)
        starts[rank] = next[t->order[rank]];
    starts[x.cols] = total;
    /* Scattered stores would wait for memory one by one. */
    memset(entries + starts[0], 0, (size_t)(total - starts[0]) * sizeof *entries);
    for (int64_t row = top; row < ca_min(top + CA_TILE, x.rows); row++)
        for (int64_t at = x.offsets[row], end = x.offsets[row + 1]; at < end; at++)
            entries[next[x.columns[at]]++] = (entry){(int32_t)(row - top) * WIDTH, x.values[at]};
}

/* Adds one tile's products of the panel that starts at rank `left` with all ranks from there on. */
static void add_tile(const entry *entries, const int64_t *starts, int64_t left, int64_t cols,
                     double *totals) {
    _Alignas(64) float panel[CA_TILE * WIDTH] = {0};
    for (int64_t rank = left; rank < ca_min(left + WIDTH, cols); rank++)
        for (int64_t at = starts[rank]; at < starts[rank + 1]; at++)
            panel[entries[at].place + rank - left] = entries[at].value;
    for (int64_t rank = left; rank < cols; rank++, totals += WIDTH) {
        ca_vector sums[VECTORS] = {0};
        __builtin_prefetch(entries + starts[rank] + 256);
        for (int64_t at = starts[rank]; at < starts[rank + 1]; at++)
            ca_add_multiple(entries[at].value, panel + entries[at].place, VECTORS, sums);
        CA_UNROLL
        for (int64_t part = 0; part < VECTORS; part++)
            ca_add_widened(totals + part * CA_LANES, sums[part]);
    }
}

static void add_to_gram(const transposed *t, int64_t left, const double *totals, ca_matrix64 gram) {
    for (int64_t column = 0; column < gram.cols; column++) {
        const int64_t row = t->rank_of[column] - left;
        for (int64_t lane = 0; lane < ca_min(WIDTH, row + 1); lane++) {
            const int64_t other = t->order[left + lane];
            gram.data[ca_max(column, other) * gram.stride + ca_min(column, other)] +=
                totals[row * WIDTH + lane];
        }
    }
}

ca_status CA_ISA(ca_cpu_sparse_gram)(ca_device *device, ca_csr x, ca_matrix64 gram) {
    CA_ARENA(scratch, device->error);
    transposed t = {.x = x};
    int64_t stride;
    char *space;
    CA_TRY(rank_columns(&scratch, &t));
    CA_NEW_UNSET(&scratch, t.entries, x.nonzeros);
    CA_ASSIGN(space, ca_cpu_workspace(device, x.cols * WIDTH * 8, &stride));
#pragma omp parallel
    {
        void *own = space + omp_get_thread_num() * stride;
#pragma omp for schedule(dynamic)
        for (int64_t top = 0; top < x.rows; top += CA_TILE)
            transpose_tile(&t, top, own);
#pragma omp for schedule(dynamic)
        for (int64_t left = 0; left < x.cols; left += WIDTH) {
            memset(own, 0, (size_t)(x.cols - left) * WIDTH * sizeof(double));
            for (int64_t top = 0; top < x.rows; top += CA_TILE)
                add_tile(t.entries, starts_of(&t, top), left, x.cols, own);
            add_to_gram(&t, left, own, gram);
        }
    }
    return CA_OK;
}
