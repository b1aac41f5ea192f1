#include "comm/names.h"

#include <string.h>

/* Puts the names of some parts end to end, each with its terminator. */
static ca_status pack(ca_arena *arena, const char **names, const int64_t *starts, int parts,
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

static ca_status unpack(ca_arena *arena, ca_received packed, int ranks,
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
    CA_TRY(pack(&scratch, own.items, (int64_t[]){0, own.count}, 1, &text, &bytes));
    CA_TRY(ca_comm_gather(comm, arena, text, bytes[1], root, &packed));
    CA_TRY(unpack(arena, packed, comm->ranks, &received));
    *joined = received.names;
    return CA_OK;
}

ca_status ca_comm_exchange_names(ca_comm *comm, ca_arena *arena, const char **names,
                                 const int64_t *starts, ca_received_names *received) {
    CA_ARENA(scratch, comm->error);
    char *text;
    int64_t *byte_starts;
    ca_received packed;
    CA_TRY(pack(&scratch, names, starts, comm->ranks, &text, &byte_starts));
    CA_TRY(ca_comm_exchange(comm, arena, text, byte_starts, &packed));
    return unpack(arena, packed, comm->ranks, received);
}
