#include "comm/message.h"

#include "base/large_blocks.h"
#include "comm/share.h"

#include <glib.h>
#include <string.h>

/* Puts the names of some parts end to end, each with its terminator. */
static ca_status pack_names(ca_arena *arena, const char **names, const int64_t *starts, int parts,
                            char **text, int64_t **byte_starts) {
    int64_t bytes = 0;
    for (int64_t at = 0; at < starts[parts]; at++)
        bytes += (int64_t)strlen(names[at]) + 1;
    CA_NEW_UNSET(arena, *text, bytes);
    CA_NEW(arena, *byte_starts, parts + 1);
    char *end = *text;
    for (int part = 0; part < parts; (*byte_starts)[++part] = end - *text)
        for (int64_t at = starts[part]; at < starts[part + 1]; at++)
            end = stpcpy(end, names[at]) + 1;
    return CA_OK;
}

static ca_status unpack_names(ca_arena *arena, ca_received packed, int ranks,
                              ca_received_names *received) {
    const char *text = packed.data;
    int64_t count = 0;
    CA_NEW(arena, received->starts, ranks + 1);
    for (int rank = 0; rank < ranks; received->starts[++rank] = count)
        for (int64_t at = packed.starts[rank]; at < packed.starts[rank + 1]; at++)
            count += !text[at];
    received->names.count = count;
    CA_NEW_UNSET(arena, received->names.items, count);
    for (int64_t at = 0; at < count; text += strlen(text) + 1)
        received->names.items[at++] = text;
    return CA_OK;
}

ca_status ca_comm_gather_names(ca_comm *comm, ca_arena *arena, ca_names own, int root,
                               ca_names *joined) {
    CA_ARENA(scratch, comm->error);
    char *text;
    int64_t *bytes;
    ca_received packed;
    ca_received_names received;
    CA_TRY(pack_names(&scratch, own.items, (int64_t[]){0, own.count}, 1, &text, &bytes));
    CA_TRY(ca_comm_gather(comm, arena, text, bytes[1], root, &packed));
    CA_TRY(unpack_names(arena, packed, comm->ranks, &received));
    *joined = received.names;
    return CA_OK;
}

ca_status ca_comm_exchange_names(ca_comm *comm, ca_arena *arena, const char **names,
                                 const int64_t *starts, ca_received_names *received) {
    CA_ARENA(scratch, comm->error);
    char *text;
    int64_t *byte_starts;
    ca_received packed;
    CA_TRY(pack_names(&scratch, names, starts, comm->ranks, &text, &byte_starts));
    CA_TRY(ca_comm_exchange(comm, arena, text, byte_starts, &packed));
    return unpack_names(arena, packed, comm->ranks, received);
}

enum { LENGTHS, COLUMNS, VALUES, PARTS };
enum { ITEM = 4 }; /* bytes, in each part */

struct ca_row_message {
    int64_t cols;
    GString *parts[PARTS];
};

static void release_message(void *resource) {
    for (int part = 0; part < PARTS; part++)
        g_string_free(((ca_row_message *)resource)->parts[part], true);
}

ca_status ca_row_message_new(ca_arena *arena, int64_t cols, ca_row_message **message) {
    CA_NEW(arena, *message, 1);
    **message = (ca_row_message){cols, {g_string_new(""), g_string_new(""), g_string_new("")}};
    return ca_arena_own(arena, *message, release_message);
}

static void append(ca_row_message *message, int part, const void *items, int64_t count) {
    GString *bytes = message->parts[part];
    const gsize room = bytes->allocated_len;
    g_string_append_len(bytes, items, count * ITEM);
    if (bytes->allocated_len != room)
        ca_large_buffer_grew(bytes->str, bytes->allocated_len);
}

void ca_row_message_add(ca_row_message *message, ca_csr host, int64_t first, int64_t count) {
    const int64_t *offsets = host.offsets + first;
    for (int64_t row = 0; row < count; row++)
        append(message, LENGTHS, &(int32_t){(int32_t)(offsets[row + 1] - offsets[row])}, 1);
    append(message, COLUMNS, host.columns + offsets[0], offsets[count] - offsets[0]);
    append(message, VALUES, host.values + offsets[0], offsets[count] - offsets[0]);
}

static ca_status unpack_rows(const ca_comm *comm, ca_arena *arena, const ca_received *parts,
                             int64_t cols, ca_csr *host) {
    const int32_t *lengths = parts[LENGTHS].data;
    *host = (ca_csr){parts[LENGTHS].starts[comm->ranks] / ITEM, cols,
                     .columns = parts[COLUMNS].data, .values = parts[VALUES].data};
    CA_NEW(arena, host->offsets, host->rows + 1);
    for (int64_t row = 0; row < host->rows; row++)
        host->offsets[row + 1] = host->nonzeros += lengths[row];
    return CA_OK;
}

/* A lone rank would only send itself a copy. */
static ca_status hand_over(const ca_comm *comm, ca_arena *arena, ca_row_message *message,
                           ca_csr *host) {
    ca_received got[PARTS];
    for (int part = 0; part < PARTS; part++) {
        CA_NEW(arena, got[part].starts, 2);
        GString *bytes = message->parts[part];
        const gsize length = bytes->len;
        message->parts[part] = g_string_new("");
        got[part].starts[1] = (int64_t)length;
        got[part].data = g_realloc(g_string_free(bytes, false), length + 1);
        CA_TRY(ca_arena_own(arena, got[part].data, g_free));
    }
    return unpack_rows(comm, arena, got, message->cols, host);
}

ca_status ca_row_message_gather(ca_comm *comm, ca_arena *arena, ca_row_message *message, int root,
                                ca_csr *host) {
    if (comm->ranks == 1)
        return hand_over(comm, arena, message, host);
    ca_received got[PARTS];
    for (int part = 0; part < PARTS; part++)
        CA_TRY(ca_comm_gather(comm, arena, message->parts[part]->str,
                              (int64_t)message->parts[part]->len, root, &got[part]));
    return unpack_rows(comm, arena, got, message->cols, host);
}

/* Where, in bytes, each rank's share of this rank's lengths and of its entries starts. */
static ca_status find_starts(ca_comm *comm, const ca_row_message *message, int64_t *row_starts,
                             int64_t *entry_starts) {
    const int32_t *lengths = (const void *)message->parts[LENGTHS]->str;
    ca_share own;
    CA_TRY(ca_comm_line_up(comm, (int64_t)message->parts[LENGTHS]->len / ITEM, &own));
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

ca_status ca_row_message_deal(ca_comm *comm, ca_arena *arena, ca_row_message *message,
                              ca_csr *host) {
    if (comm->ranks == 1)
        return hand_over(comm, arena, message, host);
    CA_ARENA(scratch, comm->error);
    int64_t *row_starts, *entry_starts;
    ca_received got[PARTS];
    CA_NEW(&scratch, row_starts, comm->ranks + 1);
    CA_NEW(&scratch, entry_starts, comm->ranks + 1);
    CA_TRY(find_starts(comm, message, row_starts, entry_starts));
    for (int part = 0; part < PARTS; part++)
        CA_TRY(ca_comm_exchange(comm, arena, message->parts[part]->str,
                                part == LENGTHS ? row_starts : entry_starts, &got[part]));
    return unpack_rows(comm, arena, got, message->cols, host);
}
