/*
 * A name's hash chooses the rank that keeps it, and so sees all its uses in order. New names of
 * different stems cannot be equal, so the keeper of A need only learn which of, ... exist.
 */
#include "base/order.h"
#include "base/random.h"
#include "output/cells.h"

#include <glib.h>
#include <string.h>

/* How much of a name chooses its keeper, or -1 if it is not to be sent. */
typedef int64_t (*key_length)(const char *name);

static int64_t whole_length(const char *name) {
    return (int64_t)strlen(name);
}

/* Of a name that looks like a numbered repeat. */
static int64_t stem_length(const char *name) {
    const char *mark = strrchr(name, '-');
    return mark && mark[1] >= '1' && mark[1] <= '9' ? mark - name : -1;
}

static int32_t keeper_of(const char *name, int64_t length, int ranks) {
    uint64_t hash = 0;
    for (int64_t at = 0; ranks > 1 && at < length; at++)
        hash = hash * 131 + (unsigned char)name[at];
    return length < 0 ? -1 : (int32_t)ca_random_below(hash, 0, ranks);
}

typedef struct {
    int64_t *order; /* this rank's names, as they were sent */
    ca_received_names kept;
} routing;

static ca_status send_to_keepers(ca_comm *comm, ca_arena *arena, ca_names own, key_length length,
                                 routing *routed) {
    CA_ARENA(scratch, comm->error);
    int32_t *keepers;
    int64_t *starts;
    const char **sorted;
    CA_NEW_UNSET(&scratch, keepers, own.count);
    CA_NEW_UNSET(&scratch, sorted, own.count);
    for (int64_t at = 0; at < own.count; at++)
        keepers[at] = keeper_of(own.items[at], length(own.items[at]), comm->ranks);
    CA_TRY(ca_list_by_group(arena, keepers, own.count, comm->ranks, &starts, &routed->order));
    for (int64_t at = 0; at < starts[comm->ranks]; at++)
        sorted[at] = own.items[routed->order[at]];
    return ca_comm_exchange_names(comm, arena, sorted, starts, &routed->kept);
}

/* Finds each name's first use, through an open hash table that is at most half full. */
static ca_status find_first_uses(ca_arena *arena, ca_names names, int32_t **first_uses,
                                 int64_t *repeats) {
    CA_ARENA(scratch, arena->error);
    struct {
        uint32_t hash;
        int32_t place; /* from 1 */
    } * slots;
    const uint64_t size = 2 * names.count;
    CA_NEW(&scratch, slots, size);
    CA_NEW_UNSET(arena, *first_uses, names.count);
    /* Hashing first lets the processor fetch many slots at once in the second loop. */
    for (int64_t at = 0; at < names.count; at++)
        (*first_uses)[at] = (int32_t)ca_random(g_str_hash(names.items[at]), 0);
    for (int32_t at = 0; at < names.count; at++) {
        const uint32_t hash = (*first_uses)[at];
        uint64_t slot = hash * size >> 32;
        while (slots[slot].place &&
               (slots[slot].hash != hash ||
                strcmp(names.items[slots[slot].place - 1], names.items[at]) != 0))
            slot = slot + 1 < size ? slot + 1 : 0;
        slots[slot].hash = hash;
        slots[slot].place = slots[slot].place ? slots[slot].place : at + 1;
        (*first_uses)[at] = slots[slot].place - 1;
        *repeats += (*first_uses)[at] != at;
    }
    return CA_OK;
}

/* Turns each kept name's first use into its suffix, or 0. */
static ca_status choose_suffixes(ca_comm *comm, ca_names own, ca_names kept, int32_t *suffixes) {
    CA_ARENA(scratch, comm->error);
    routing numbered;
    int32_t *latest;
    CA_TRY(send_to_keepers(comm, &scratch, own, stem_length, &numbered));
    CA_NEW(&scratch, latest, kept.count);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t at = 0; at < numbered.kept.names.count; at++)
        g_hash_table_add(taken, (void *)numbered.kept.names.items[at]);
    g_autoptr(GString) name = g_string_new("");
    for (int64_t at = 0; at < kept.count; at++) {
        const int32_t first = suffixes[at];
        for (bool is_taken = first != at; is_taken;
             is_taken = g_hash_table_contains(taken, name->str))
            g_string_printf(name, "%s-%d", kept.items[at], ++latest[first]);
        suffixes[at] = latest[first];
    }
    return CA_OK;
}

static ca_status add_suffixes(ca_arena *arena, ca_names own, const int64_t *order,
                              const int32_t *suffixes, ca_names *unique) {
    GStringChunk *text = g_string_chunk_new(1 << 14);
    CA_TRY(ca_arena_own(arena, text, (ca_release)g_string_chunk_free));
    CA_NEW_UNSET(arena, unique->items, own.count);
    g_autoptr(GString) name = g_string_new("");
    for (int64_t at = 0; at < own.count; at++) {
        const char *stem = own.items[order[at]];
        if (suffixes[at])
            g_string_printf(name, "%s-%d", stem, suffixes[at]);
        unique->items[order[at]] = suffixes[at] ? g_string_chunk_insert(text, name->str) : stem;
    }
    return CA_OK;
}

ca_status ca_make_unique(ca_comm *comm, ca_arena *arena, ca_names own, ca_names *unique,
                         bool *has_repeats) {
    CA_ARENA(scratch, comm->error);
    routing routed;
    int32_t *suffixes;
    int64_t repeats = 0;
    CA_TRY(send_to_keepers(comm, &scratch, own, whole_length, &routed));
    CA_TRY(find_first_uses(&scratch, routed.kept.names, &suffixes, &repeats));
    CA_TRY(ca_comm_all(comm, CA_SUM, &repeats, 1));
    *unique = own;
    *has_repeats = repeats > 0;
    if (!repeats)
        return CA_OK;
    CA_TRY(choose_suffixes(comm, own, routed.kept.names, suffixes));
    for (int rank = 0; rank <= comm->ranks; rank++)
        routed.kept.starts[rank] *= (int64_t)sizeof *suffixes;
    ca_received answers;
    CA_TRY(ca_comm_exchange(comm, &scratch, suffixes, routed.kept.starts, &answers));
    return add_suffixes(arena, own, routed.order, answers.data, unique);
}
