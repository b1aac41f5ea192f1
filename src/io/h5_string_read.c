/* Reading strings from datasets and attributes. */
#include "base/sizes.h"
#include "io/fields.h"
#include "io/h5.h"

#include <glib.h>

enum { FIRST_BLOCK_BYTES = 1 << 8, BLOCK_BYTES = 1 << 16, MANY_STRINGS = 1 << 10 };

/* Gives HDF5 the memory for strings of variable length, from blocks that an arena owns. */
typedef struct {
    ca_arena *arena;
    char *next;
    size_t left, block;
    int64_t allowed; /* bytes still; many strings may point at one that is stored */
} string_pool;

static void *pool_take(size_t bytes, void *context) {
    string_pool *pool = context;
    pool->allowed -= (int64_t)bytes;
    if (pool->allowed < 0)
        return NULL;
    if (bytes > pool->left) {
        pool->block = CLAMP(4 * pool->block, FIRST_BLOCK_BYTES, BLOCK_BYTES);
        const size_t block = MAX(bytes, pool->block);
        pool->next = ca_arena_alloc(pool->arena, (int64_t)block, 1, false);
        pool->left = pool->next ? block : 0;
        if (!pool->next)
            return NULL;
    }
    pool->left -= bytes;
    pool->next += bytes;
    return pool->next - bytes;
}

static void pool_return(void *memory, void *context) {
    (void)memory, (void)context;
}

/* How the strings of a dataset or an attribute are to lie in memory. */
typedef struct {
    hid_t type;
    size_t width; /* with a terminator; 0 for pointers */
} string_layout;

static ca_status lay_out(ca_arena *arena, ca_h5 object, hid_t stored, string_layout *layout) {
    if (H5Tget_class(stored) != H5T_STRING)
        return ca_h5_fail(object, "it does not hold text");
    layout->width = H5Tis_variable_str(stored) > 0 ? 0 : H5Tget_size(stored) + 1;
    if (layout->width > CA_MOST_NAME_BYTES + 1)
        return ca_h5_fail(object, "its strings are longer than the limit of %d bytes",
                          CA_MOST_NAME_BYTES);
    CA_TRY(ca_h5_keep(arena, object, H5Tcopy(H5T_C_S1), "read it", &layout->type));
    H5Tset_size(layout->type, layout->width ? layout->width : H5T_VARIABLE);
    return ca_h5_check(object, H5Tset_cset(layout->type, H5Tget_cset(stored)), "read it");
}

/* Allocates the list, and gives the buffer that HDF5 is to fill. */
static ca_status make_room(ca_arena *arena, string_layout layout, int64_t count, ca_names *names,
                           void **buffer) {
    names->count = count;
    CA_NEW(arena, names->items, count);
    *buffer = (void *)names->items;
    if (!layout.width)
        return CA_OK;
    CA_ASSIGN(*buffer, ca_arena_alloc(arena, count, layout.width, true));
    for (int64_t at = 0; at < count; at++)
        names->items[at] = (char *)*buffer + at * layout.width;
    return CA_OK;
}

static ca_status make_utf8(ca_arena *arena, ca_names names) {
    for (int64_t at = 0; at < names.count; at++) {
        if (!names.items[at])
            names.items[at] = "";
        const char *letter = names.items[at];
        while (*letter && !(*letter & 0x80))
            letter++;
        if (!*letter || g_utf8_validate(names.items[at], -1, NULL))
            continue;
        g_autofree char *text = ca_from_latin1(names.items[at]);
        CA_FORMAT(arena, names.items[at], "%s", text);
    }
    return CA_OK;
}

/* Without `rows`, it reads all. */
static ca_status read_strings(ca_arena *arena, ca_h5 dataset, const char *field,
                              const ca_picked *rows, ca_names *names) {
    CA_ARENA(scratch, arena->error);
    ca_h5_shape shape;
    CA_TRY(ca_h5_shape_of(dataset, &shape));
    if (shape.cols != 1)
        return ca_h5_fail(dataset, "it is not a list");
    hid_t stored, in_memory = H5S_ALL, in_file = H5S_ALL;
    string_layout layout;
    void *buffer;
    CA_TRY(ca_h5_field_type(&scratch, dataset, field, &stored));
    CA_TRY(lay_out(&scratch, dataset, stored, &layout));
    CA_TRY(ca_h5_check_claim(dataset, shape.rows * (int64_t)MAX(1, layout.width / 4)));
    CA_TRY(ca_h5_select_field(&scratch, dataset, field, &layout.type));
    if (rows)
        CA_TRY(ca_h5_select(&scratch, dataset, *rows, &in_memory, &in_file));
    CA_TRY(make_room(arena, layout, rows ? rows->count : shape.rows, names, &buffer));
    bool is_read = false;
    if (!layout.width && !field && names->count == shape.rows && shape.rows >= MANY_STRINGS &&
        !(rows && rows->listed))
        CA_TRY(ca_h5_read_heap(arena, dataset, stored, *names, &is_read));
    if (is_read)
        return make_utf8(arena, *names);
    string_pool pool = {arena, .allowed = ca_h5_file_bytes(dataset) + 16 * shape.rows};
    CA_H5_LOCAL(transfer, dataset, H5Pcreate(H5P_DATASET_XFER), "read it");
    H5Pset_vlen_mem_manager(transfer, pool_take, &pool, pool_return, NULL);
    const ca_status status =
        ca_h5_fetch(dataset, layout.type, in_memory, in_file, transfer, buffer);
    if (pool.allowed < 0)
        return ca_h5_fail(dataset, "it claims more text than the file can hold");
    CA_TRY(status);
    return make_utf8(arena, *names);
}

ca_status ca_h5_read_strings(ca_arena *arena, ca_h5 dataset, const char *field, ca_names *names) {
    return read_strings(arena, dataset, field, NULL, names);
}

ca_status ca_h5_pick_strings(ca_arena *arena, ca_h5 dataset, ca_picked rows, ca_names *names) {
    return read_strings(arena, dataset, NULL, &rows, names);
}

ca_status ca_h5_read_names(ca_arena *arena, ca_h5 parent, const char *name, ca_names *names) {
    CA_ARENA(scratch, arena->error);
    ca_h5 dataset;
    CA_TRY(ca_h5_child(&scratch, parent, name, &dataset));
    return ca_h5_read_strings(arena, dataset, NULL, names);
}

static void release_string(void *text) {
    H5free_memory(text);
}

ca_status ca_h5_get_names(ca_arena *arena, ca_h5 object, const char *name, ca_names *names) {
    CA_ARENA(scratch, arena->error);
    ca_h5 attribute;
    int64_t count;
    CA_TRY(ca_h5_open_attribute(&scratch, object, name, &attribute, &count));
    /* h5py stores an empty list as floats. */
    *names = (ca_names){NULL, 0};
    if (count == 0)
        return CA_OK;
    string_layout layout;
    void *buffer;
    CA_H5_LOCAL(stored, attribute, H5Aget_type(attribute.id), "read it");
    CA_TRY(lay_out(&scratch, attribute, stored, &layout));
    CA_TRY(make_room(arena, layout, count, names, &buffer));
    CA_TRY(ca_h5_check(attribute, H5Aread(attribute.id, layout.type, buffer), "read it"));
    for (int64_t at = 0; !layout.width && at < count; at++)
        CA_TRY(ca_arena_own(arena, (void *)names->items[at], release_string));
    return make_utf8(arena, *names);
}

ca_status ca_h5_get_text(ca_arena *arena, ca_h5 object, const char *name, const char **text) {
    ca_names names;
    CA_TRY(ca_h5_get_names(arena, object, name, &names));
    if (names.count != 1)
        return ca_h5_fail(object, "the attribute '%s' is not one string", name);
    *text = names.items[0];
    return CA_OK;
}
