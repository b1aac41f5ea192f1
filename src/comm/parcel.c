#include "comm/parcel.h"

#include "comm/share.h"

#include <glib.h>

enum { LENGTHS, COLUMNS, VALUES, PARTS };
enum { ITEM = 4 }; /* bytes, in each part */

struct ca_parcel {
    int64_t cols;
    GString *parts[PARTS];
};

static void release_parcel(void *resource, void *context) {
    (void)context;
    for (int part = 0; part < PARTS; part++)
        g_string_free(((ca_parcel *)resource)->parts[part], true);
}

ca_status ca_parcel_new(ca_arena *arena, int64_t cols, ca_parcel **parcel) {
    CA_NEW(arena, *parcel, 1);
    **parcel = (ca_parcel){cols, {g_string_new(""), g_string_new(""), g_string_new("")}};
    return ca_arena_own(arena, *parcel, release_parcel, NULL);
}

static void append(ca_parcel *parcel, int part, const void *items, int64_t count) {
    g_string_append_len(parcel->parts[part], items, count * ITEM);
}

void ca_parcel_add(ca_parcel *parcel, ca_csr host, int64_t first, int64_t count) {
    const int64_t *offsets = host.offsets + first;
    for (int64_t row = 0; row < count; row++)
        append(parcel, LENGTHS, &(int32_t){(int32_t)(offsets[row + 1] - offsets[row])}, 1);
    append(parcel, COLUMNS, host.columns + offsets[0], offsets[count] - offsets[0]);
    append(parcel, VALUES, host.values + offsets[0], offsets[count] - offsets[0]);
}

static ca_status unpack(const ca_comm *comm, ca_arena *arena, const ca_received *parts,
                        int64_t cols, ca_csr *host) {
    const int32_t *lengths = parts[LENGTHS].data;
    *host = (ca_csr){parts[LENGTHS].starts[comm->ranks] / ITEM, cols,
                     .columns = parts[COLUMNS].data, .values = parts[VALUES].data};
    CA_NEW(arena, host->offsets, host->rows + 1);
    for (int64_t row = 0; row < host->rows; row++)
        host->offsets[row + 1] = host->nonzeros += lengths[row];
    return CA_OK;
}

ca_status ca_parcel_gather(ca_comm *comm, ca_arena *arena, const ca_parcel *parcel, int root,
                           ca_csr *host) {
    ca_received got[PARTS];
    for (int part = 0; part < PARTS; part++)
        CA_TRY(ca_comm_gather(comm, arena, parcel->parts[part]->str,
                              (int64_t)parcel->parts[part]->len, root, &got[part]));
    return unpack(comm, arena, got, parcel->cols, host);
}

/* Where, in bytes, each rank's share of this rank's lengths and of its entries starts. */
static ca_status find_starts(ca_comm *comm, const ca_parcel *parcel, int64_t *row_starts,
                             int64_t *entry_starts) {
    const int32_t *lengths = (const void *)parcel->parts[LENGTHS]->str;
    ca_share own;
    CA_TRY(ca_comm_line_up(comm, (int64_t)parcel->parts[LENGTHS]->len / ITEM, &own));
    int64_t row = 0, entries = 0;
    for (int rank = 0; rank < comm->ranks; rank++) {
        const ca_share theirs = ca_share_of(own.total, CA_TILE, rank, comm->ranks);
        for (; row < ca_min(own.count, theirs.first + theirs.count - own.first); row++)
            entries += lengths[row];
        row_starts[rank + 1] = row * ITEM;
        entry_starts[rank + 1] = entries * ITEM;
    }
    return CA_OK;
}

ca_status ca_parcel_deal(ca_comm *comm, ca_arena *arena, const ca_parcel *parcel, ca_csr *host) {
    CA_ARENA(scratch, comm->error);
    int64_t *row_starts, *entry_starts;
    ca_received got[PARTS];
    CA_NEW(&scratch, row_starts, comm->ranks + 1);
    CA_NEW(&scratch, entry_starts, comm->ranks + 1);
    CA_TRY(find_starts(comm, parcel, row_starts, entry_starts));
    for (int part = 0; part < PARTS; part++)
        CA_TRY(ca_comm_exchange(comm, arena, parcel->parts[part]->str,
                                part == LENGTHS ? row_starts : entry_starts, &got[part]));
    return unpack(comm, arena, got, parcel->cols, host);
}
