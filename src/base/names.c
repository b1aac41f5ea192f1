#include "base/names.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* The text in NFC, or NULL if it is ASCII. A byte that is no UTF-8, as in a joined key, stays. */
static char *composed(const char *text) {
    if (g_str_is_ascii(text))
        return NULL;
    GString *whole = g_string_new("");
    for (const char *end; *text; text = end + (*end != 0)) {
        g_utf8_validate(text, -1, &end);
        g_autofree char *part = g_utf8_normalize(text, end - text, G_NORMALIZE_NFC);
        g_string_append_len(g_string_append(whole, part), end, *end != 0);
    }
    return g_string_free(whole, false);
}

ca_names ca_names_of(char *const *list) {
    return (ca_names){(const char **)list, list ? g_strv_length((char **)list) : 0};
}

bool ca_same_text(const char *one, const char *other) {
    if (!one || !other || strcmp(one, other) == 0)
        return !one == !other;
    g_autofree char *first = composed(one), *second = first ? composed(other) : NULL;
    return second && strcmp(first, second) == 0;
}

int64_t ca_names_find(ca_names names, const char *name) {
    for (int64_t at = 0; at < names.count; at++)
        if (strcmp(names.items[at], name) == 0)
            return at;
    for (int64_t at = g_str_is_ascii(name) ? names.count : 0; at < names.count; at++)
        if (ca_same_text(names.items[at], name))
            return at;
    return -1;
}

const char *ca_as_listed(ca_names names, const char *name) {
    const int64_t place = name ? ca_names_find(names, name) : -1;
    return place < 0 ? name : names.items[place];
}

struct ca_dictionary {
    GStringChunk *text;
    GHashTable *numbers; /* by first spelling and by NFC; each plus 1, as NULL means absent */
    GPtrArray *names;
};

static void release_dictionary(void *resource) {
    ca_dictionary *dictionary = resource;
    g_ptr_array_unref(dictionary->names);
    g_hash_table_unref(dictionary->numbers);
    g_string_chunk_free(dictionary->text);
}

ca_status ca_dictionary_new(ca_arena *arena, ca_dictionary **dictionary) {
    CA_NEW(arena, *dictionary, 1);
    **dictionary = (ca_dictionary){g_string_chunk_new(1 << 14),
                                   g_hash_table_new(g_str_hash, g_str_equal), g_ptr_array_new()};
    return ca_arena_own(arena, *dictionary, release_dictionary);
}

int32_t ca_dictionary_find(const ca_dictionary *dictionary, const char *name) {
    const void *number = g_hash_table_lookup(dictionary->numbers, name);
    g_autofree char *normal = number ? NULL : composed(name);
    return GPOINTER_TO_INT(normal ? g_hash_table_lookup(dictionary->numbers, normal) : number) - 1;
}

int32_t ca_dictionary_add(ca_dictionary *dictionary, const char *name) {
    const int32_t known = ca_dictionary_find(dictionary, name);
    if (known >= 0)
        return known;
    char *copy = g_string_chunk_insert(dictionary->text, name);
    g_ptr_array_add(dictionary->names, copy);
    g_hash_table_insert(dictionary->numbers, copy, GINT_TO_POINTER(dictionary->names->len));
    g_autofree char *normal = composed(name);
    if (normal && strcmp(normal, name) != 0)
        g_hash_table_insert(dictionary->numbers, g_string_chunk_insert(dictionary->text, normal),
                            GINT_TO_POINTER(dictionary->names->len));
    return (int32_t)dictionary->names->len - 1;
}

void ca_dictionary_add_all(ca_dictionary *dictionary, ca_names names) {
    for (int64_t at = 0; at < names.count; at++)
        ca_dictionary_keep(dictionary, names.items[at]);
}

const char *ca_dictionary_keep(ca_dictionary *dictionary, const char *name) {
    const int32_t number = name ? ca_dictionary_add(dictionary, name) : -1;
    return name ? dictionary->names->pdata[number] : NULL;
}

ca_names ca_dictionary_names(const ca_dictionary *dictionary) {
    return (ca_names){(const char **)dictionary->names->pdata, dictionary->names->len};
}

int64_t ca_count_known(ca_names names, const ca_dictionary *known) {
    int64_t found = 0;
    for (int64_t at = 0; at < names.count; at++)
        found += names.items[at] && ca_dictionary_find(known, names.items[at]) >= 0;
    return found;
}

/* The cells of a category share one string, so its address spares most look-ups of the text. */
void ca_number_text(ca_dictionary *dictionary, ca_names text, int32_t *numbers) {
    enum { SLOTS = 1021 };
    const char *seen[SLOTS] = {0};
    int32_t number_of[SLOTS] = {-1};
    for (int64_t at = 0; at < text.count; at++) {
        const char *item = text.items[at];
        const uintptr_t slot = (uintptr_t)item % SLOTS;
        if (seen[slot] != item) {
            seen[slot] = item;
            number_of[slot] = item ? ca_dictionary_add(dictionary, item) : -1;
        }
        numbers[at] = number_of[slot];
    }
}

ca_status ca_number_distinct(ca_arena *arena, ca_names text, ca_names *distinct,
                             int32_t **numbers) {
    ca_dictionary *seen;
    CA_TRY(ca_dictionary_new(arena, &seen));
    CA_NEW_UNSET(arena, *numbers, text.count);
    ca_number_text(seen, text, *numbers);
    *distinct = ca_dictionary_names(seen);
    return CA_OK;
}

char *ca_name_plain(const char *name) {
    char *normal = g_str_is_ascii(name) ? NULL : g_utf8_normalize(name, -1, G_NORMALIZE_NFKC);
    return g_strstrip(normal ? normal : g_strdup(name));
}

const char *ca_names_preview(ca_names names, int64_t most, char *text, size_t size) {
    g_autoptr(GString) list = g_string_new(names.count ? "" : "none");
    for (int64_t at = 0; at < ca_min(names.count, most); at++)
        g_string_append_printf(list, "%s'%s'", at ? ", " : "", names.items[at]);
    if (names.count > most)
        g_string_append_printf(list, " and %" PRId64 " more", names.count - most);
    g_strlcpy(text, list->str, size);
    return text;
}

ca_status ca_names_select(ca_arena *arena, const int32_t *columns, int64_t count, ca_names *names) {
    const char **all = names->items;
    if (!names->count)
        return CA_OK;
    CA_NEW_UNSET(arena, names->items, names->count = count);
    for (int64_t at = 0; at < count; at++)
        names->items[at] = all[columns[at]];
    return CA_OK;
}
