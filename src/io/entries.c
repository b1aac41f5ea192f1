#include "io/entries.h"

#include "io/scratch.h"

#include <glib.h>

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
    ca_scratch *file;
};

static void clear_tile(ca_entries *entries, tile *own) {
    ca_arena_clear(&own->memory);
    g_clear_pointer(&own->filed, g_array_unref);
    entries->pages -= own->pages;
    own->pages = 0;
}

static void release_tiles(void *resource, void *context) {
    (void)context;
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
    return ca_arena_own(arena, self, release_tiles, NULL);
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
        CA_TRY(ca_scratch_new(entries->arena, entries->path, &entries->file));
    own->filed = own->filed ? own->filed : g_array_new(false, false, sizeof entries->filed);
    g_array_append_val(own->filed, entries->filed);
    return CA_SCRATCH_WRITE(entries->file, entries->filed++, own->last, 1);
}

static ca_status fetch_pages(ca_entries *entries, tile *own) {
    if (own->filed)
        CA_TRY(file_last_page(entries, own));
    for (guint at = 0; own->filed && at < own->filed->len; at++) {
        if (at)
            CA_TRY(add_page(entries, own));
        CA_TRY(
            CA_SCRATCH_READ(entries->file, g_array_index(own->filed, int64_t, at), own->last, 1));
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
