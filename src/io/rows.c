#include "io/rows.h"

#include "base/random.h"

#include <float.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <string.h>

int64_t ca_rows_block_end(const ca_row_request *request, const int64_t *offsets, int64_t row,
                          int64_t most_rows) {
    const int64_t into_tile = (request->preceding + row) % CA_TILE;
    int64_t end = row + CA_TILE - into_tile;
    while (!into_tile && end < request->count && end - row < ca_min(most_rows, CA_SLAB_ROWS) &&
           (!offsets || offsets[end] - offsets[row] < CA_SLAB_NONZEROS))
        end += CA_TILE;
    return ca_min(end, request->count);
}

ca_status ca_rows_new(ca_arena *arena, const int64_t *offsets, int64_t rows, int64_t cols,
                      ca_csr *block) {
    *block = (ca_csr){.rows = rows, .cols = cols, .nonzeros = offsets[rows] - offsets[0]};
    CA_TRY(ca_csr_allocate(arena, block));
    for (int64_t row = 0; row <= rows; row++)
        block->offsets[row] = offsets[row] - offsets[0];
    return CA_OK;
}

enum { OUT_OF_RANGE = 1, NOT_FINITE = 2, HAS_ZERO = 4, NOT_RISING = 8 };

CA_VECTORIZED static int32_t flaws_of(const int32_t *columns, const float *values, int64_t count,
                                      int32_t cols) {
    int32_t outside = 0, infinite = 0, zero = 0, falling = 0;
    for (int64_t at = 0; at < count; at++) {
        infinite |= -!(fabsf(values[at]) <= FLT_MAX);
        zero |= -(values[at] == 0);
    }
    for (int64_t at = 1; at < count; at++)
        falling |= -(columns[at] <= columns[at - 1]);
    if (falling)
        for (int64_t at = 0; at < count; at++)
            outside |= -((uint32_t)columns[at] >= (uint32_t)cols);
    else if (count)
        outside = -(columns[0] < 0 || columns[count - 1] >= cols);
    return (outside & OUT_OF_RANGE) | (infinite & NOT_FINITE) | (zero & HAS_ZERO) |
           (falling & NOT_RISING);
}

/* `seen` holds, for each column, the mark of the last row that had it. */
static bool has_repeats(const int32_t *columns, int64_t count, int32_t mark, int32_t *seen) {
    bool repeated = false;
    for (int64_t at = 0; at < count; at++) {
        repeated |= seen[columns[at]] == mark;
        seen[columns[at]] = mark;
    }
    return repeated;
}

/* Leaves each column's sum in its last entry, and 0 in the others. Places are stored below 0. */
static void sum_repeats(const int32_t *columns, float *values, int64_t count, int32_t *seen) {
    for (int64_t at = 0; at < count; at++)
        seen[columns[at]] = (int32_t)(-1 - at);
    for (int64_t at = 0; at < count; at++) {
        const int64_t last = -1 - (int64_t)seen[columns[at]];
        if (last != at) {
            values[last] += values[at];
            values[at] = 0;
        }
    }
}

static int64_t drop_zeros(int32_t *columns, float *values, int64_t count) {
    int64_t kept = 0;
    for (int64_t at = 0; at < count; at++) {
        columns[kept] = columns[at];
        values[kept] = values[at];
        kept += values[at] != 0;
    }
    return kept;
}

/* Turns NaN into 0, and returns a hash of where it was. */
static uint64_t close_gaps(const int32_t *columns, float *values, int64_t count, bool *is_gap) {
    uint64_t hash = 0;
    for (int64_t at = 0; at < count; at++)
        if (isnan(values[at])) {
            hash += ca_random(0, (uint64_t)columns[at]);
            values[at] = 0;
            if (is_gap)
                is_gap[columns[at]] = true;
        }
    return hash;
}

/* Returns the row's new length, or minus its flaws if they cannot be mended. */
static int64_t tidy_row(ca_csr block, int64_t row, int32_t *seen, uint64_t *gaps, bool *is_gap) {
    int32_t *columns = block.columns + block.offsets[row];
    float *values = block.values + block.offsets[row];
    const int64_t count = block.offsets[row + 1] - block.offsets[row];
    int32_t flaws = flaws_of(columns, values, count, (int32_t)block.cols);
    if (flaws & OUT_OF_RANGE || count > INT32_MAX)
        return -OUT_OF_RANGE;
    if (flaws & NOT_RISING && has_repeats(columns, count, (int32_t)row + 1, seen)) {
        sum_repeats(columns, values, count, seen);
        flaws = flaws_of(columns, values, count, (int32_t)block.cols);
    }
    if (flaws & NOT_FINITE) {
        *gaps = close_gaps(columns, values, count, is_gap);
        flaws = flaws_of(columns, values, count, (int32_t)block.cols);
    }
    if (flaws & NOT_FINITE)
        return -NOT_FINITE;
    return flaws & HAS_ZERO ? drop_zeros(columns, values, count) : count;
}

ca_status ca_rows_tidy(ca_csr *block, const ca_row_request *request, int64_t first_row,
                       ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t first_cell = request ? request->first + first_row : 0;
    uint64_t *gaps = request && request->gaps ? request->gaps + first_row : NULL;
    int64_t *lengths;
    int32_t *seen;
    CA_NEW_UNSET(&scratch, lengths, block->rows);
    CA_NEW(&scratch, seen, block->cols * omp_get_max_threads());
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < block->rows; row++)
        lengths[row] =
            tidy_row(*block, row, seen + block->cols * omp_get_thread_num(),
                     gaps ? gaps + row : &(uint64_t){0}, request ? request->is_gap : NULL);
    for (int64_t row = 0; row < block->rows; row++) {
        if (lengths[row] == -OUT_OF_RANGE)
            return ca_fail(error,
                           "cell %" PRId64 " has an index out of range for %" PRId64 " genes",
                           first_cell + row + 1, block->cols);
        if (lengths[row] == -NOT_FINITE)
            return ca_fail(error, "cell %" PRId64 " has a value that is NaN or infinite",
                           first_cell + row + 1);
    }
    ca_rows_shorten(block, lengths);
    return CA_OK;
}

static void move_entries(ca_csr to, int64_t to_at, ca_csr from, int64_t from_at, int64_t count) {
    memmove(to.columns + to_at, from.columns + from_at, count * sizeof *to.columns);
    memmove(to.values + to_at, from.values + from_at, count * sizeof *to.values);
}

void ca_rows_shorten(ca_csr *block, const int64_t *lengths) {
    int64_t kept = 0;
    for (int64_t row = 0; row < block->rows; row++) {
        if (kept != block->offsets[row])
            move_entries(*block, kept, *block, block->offsets[row], lengths[row]);
        block->offsets[row] = kept;
        kept += lengths[row];
    }
    block->offsets[block->rows] = block->nonzeros = kept;
}

static void release_filler(void *filler) {
    ca_arena_clear(&((ca_slab_filler *)filler)->memory);
}

ca_status ca_slab_filler_new(ca_arena *arena, int64_t all_rows, ca_slab_filler **filler) {
    CA_NEW(arena, *filler, 1);
    **filler = (ca_slab_filler){.all_rows = all_rows, .memory.error = arena->error};
    return ca_arena_own(arena, *filler, release_filler);
}

/* Copies the block's rows from `first` on behind those that wait. */
static ca_status add_waiting(ca_slab_filler *filler, ca_csr block, int64_t first) {
    const ca_csr old = filler->waiting;
    const int64_t added = block.rows - first, start = block.offsets[first];
    CA_ARENA(memory, filler->memory.error);
    CA_REQUIRE(memory.error, old.rows + added <= CA_TILE);
    int64_t offsets[CA_TILE + 1] = {0};
    for (int64_t row = 0; row < old.rows; row++)
        offsets[row] = old.offsets[row];
    for (int64_t row = 0; row <= added; row++)
        offsets[old.rows + row] = old.nonzeros + block.offsets[first + row] - start;
    CA_TRY(ca_rows_new(&memory, offsets, old.rows + added, block.cols, &filler->waiting));
    if (old.rows)
        move_entries(filler->waiting, 0, old, 0, old.nonzeros);
    move_entries(filler->waiting, old.nonzeros, block, start, block.nonzeros - start);
    ca_arena_clear(&filler->memory);
    ca_arena_move(&filler->memory, &memory);
    return CA_OK;
}

ca_status ca_slab_filler_add(ca_slab_filler *filler, ca_csr block, ca_arena *memory) {
    filler->rows += block.rows;
    const bool is_last = filler->rows == filler->all_rows;
    if (filler->waiting.rows) {
        CA_TRY(add_waiting(filler, block, 0));
        if (filler->waiting.rows < CA_TILE && !is_last)
            return CA_OK;
        block = filler->waiting;
        filler->waiting = (ca_csr){0};
        return ca_slabs_append(filler->slabs, block, &filler->memory);
    }
    const int64_t kept = is_last ? block.rows : block.rows / CA_TILE * CA_TILE;
    if (kept < block.rows)
        CA_TRY(add_waiting(filler, block, kept));
    block.rows = kept;
    block.nonzeros = block.offsets[kept];
    return kept ? ca_slabs_append(filler->slabs, block, memory) : CA_OK;
}

enum { PAGE_ENTRIES = 2048 };

_Static_assert(CA_TILE <= UINT8_MAX + 1, "a row within a tile is kept in a byte");

typedef struct page page;
struct page {
    page *next;
    int32_t columns[PAGE_ENTRIES];
    float values[PAGE_ENTRIES];
    uint8_t rows[PAGE_ENTRIES];
};

/* The entries of one of the taker's tiles, in the order in which they came. */
typedef struct {
    page *first, *last;
    int64_t count, pages;
    GArray *filed; /* where in the file the pages lie that come before the last, or NULL */
    ca_arena memory;
} tile;

struct ca_entries {
    const char *path;
    const ca_row_request *request;
    int64_t cols;
    int64_t lead;      /* rows of the first tile that come before the request */
    int64_t delivered; /* rows */
    tile *tiles;
    int64_t tile_count;
    int64_t pages, filed; /* in memory, and in the file */
    ca_arena *arena;
    ca_temp_file *file;
};

static void clear_tile(ca_entries *entries, tile *own) {
    ca_arena_clear(&own->memory);
    g_clear_pointer(&own->filed, g_array_unref);
    entries->pages -= own->pages;
    own->pages = 0;
}

static void release_tiles(void *resource) {
    ca_entries *entries = resource;
    for (int64_t at = 0; at < entries->tile_count; at++)
        clear_tile(entries, &entries->tiles[at]);
}

ca_status ca_entries_new(ca_arena *arena, const char *path, const ca_row_request *request,
                         int64_t cols, ca_entries **entries) {
    ca_entries *self;
    CA_NEW(arena, self, 1);
    *self = (ca_entries){path, request, cols, .lead = request->preceding % CA_TILE, .arena = arena};
    self->tile_count = (self->lead + request->count) / CA_TILE + 1;
    CA_NEW(arena, self->tiles, self->tile_count);
    for (int64_t at = 0; at < self->tile_count; at++)
        self->tiles[at].memory.error = arena->error;
    *entries = self;
    return ca_arena_own(arena, self, release_tiles);
}

static ca_status add_page(ca_entries *entries, tile *own) {
    page **link = own->last ? &own->last->next : &own->first;
    CA_NEW(&own->memory, *link, 1);
    own->last = *link;
    own->pages++;
    entries->pages++;
    return CA_OK;
}

static ca_status file_last_page(ca_entries *entries, tile *own) {
    if (!entries->file)
        CA_TRY(ca_temp_file_new(entries->arena, entries->path, &entries->file));
    own->filed = own->filed ? own->filed : g_array_new(false, false, sizeof entries->filed);
    g_array_append_val(own->filed, entries->filed);
    return CA_TEMP_FILE_WRITE(entries->file, entries->filed++, own->last, 1);
}

static ca_status fetch_pages(ca_entries *entries, tile *own) {
    if (own->filed)
        CA_TRY(file_last_page(entries, own));
    for (guint at = 0; own->filed && at < own->filed->len; at++) {
        if (at)
            CA_TRY(add_page(entries, own));
        CA_TRY(
            CA_TEMP_FILE_READ(entries->file, g_array_index(own->filed, int64_t, at), own->last, 1));
    }
    return CA_OK;
}

ca_status ca_entries_add(ca_entries *entries, int64_t row, int32_t column, float value) {
    const uint64_t place = entries->lead + row;
    tile *own = &entries->tiles[place / CA_TILE];
    const uint64_t at = (uint64_t)own->count % PAGE_ENTRIES;
    if (at == 0) {
        const int64_t room = entries->request->room;
        const bool is_full = room && 2 * entries->pages * (int64_t)sizeof(page) > room;
        CA_TRY((own->filed || (own->last && is_full) ? file_last_page : add_page)(entries, own));
    }
    own->last->columns[at] = column;
    own->last->values[at] = value;
    own->last->rows[at] = (uint8_t)(place % CA_TILE);
    own->count++;
    return CA_OK;
}

/* Without a block, counts each row's entries; with one, puts them where the cursors say. */
static void deal_tile(const tile *from, int64_t *cursors, const ca_csr *block) {
    const page *current = from->first;
    for (int64_t left = from->count; left > 0; left -= PAGE_ENTRIES) {
        for (int64_t at = 0; at < ca_min(left, PAGE_ENTRIES); at++) {
            const int64_t to = cursors[current->rows[at]]++;
            if (block) {
                block->columns[to] = current->columns[at];
                block->values[to] = current->values[at];
            }
        }
        current = left > PAGE_ENTRIES ? current->next : NULL;
    }
}

static ca_status deliver_block(ca_entries *entries, int64_t end) {
    CA_ARENA(memory, entries->tiles->memory.error);
    const int64_t start = entries->lead + entries->delivered, skipped = start % CA_TILE;
    const int64_t rows = end - entries->delivered, count = ca_div_up(skipped + rows, CA_TILE);
    tile *tiles = entries->tiles + start / CA_TILE;
    int64_t offsets[CA_SLAB_ROWS + 1] = {0};
    for (int64_t at = 0; at < count; at++) {
        CA_TRY(fetch_pages(entries, &tiles[at]));
        deal_tile(&tiles[at], offsets + 1 + at * CA_TILE, NULL);
    }
    for (int64_t row = 0; row < CA_SLAB_ROWS; row++)
        offsets[row + 1] += offsets[row];
    ca_csr block;
    CA_TRY(ca_rows_new(&memory, offsets + skipped, rows, entries->cols, &block));
#pragma omp parallel for schedule(dynamic)
    for (int64_t at = 0; at < count; at++)
        deal_tile(&tiles[at], offsets + at * CA_TILE, &block);
    for (int64_t at = 0; at < count; at++)
        clear_tile(entries, &tiles[at]);
    const ca_row_request *request = entries->request;
    CA_TRY_IN(ca_rows_tidy(&block, request, entries->delivered, memory.error), memory.error, "%s",
              entries->path);
    entries->delivered = end;
    return request->take(request->taker, block, &memory);
}

ca_status ca_entries_deliver(ca_entries *entries, int64_t rows) {
    while (entries->delivered < rows) {
        const int64_t first = (entries->lead + entries->delivered) / CA_TILE;
        int64_t count = 0;
        for (int64_t stored = 0; first + count < entries->tile_count && stored < CA_SLAB_NONZEROS &&
                                 count < CA_SLAB_ROWS / CA_TILE;)
            stored += entries->tiles[first + count++].count;
        const int64_t end =
            ca_rows_block_end(entries->request, NULL, entries->delivered, count * CA_TILE);
        if (end > rows)
            break;
        CA_TRY(deliver_block(entries, end));
    }
    return CA_OK;
}
