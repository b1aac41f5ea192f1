/*
 * Strings of variable length lie in collections of the file's global heap, and a dataset holds
 * references to them (HDF5 File Format Specification, III.E). HDF5 follows each reference through
 * its cache, which for the genes of a small file takes longer than reading its matrix.
 */
#include "base/files.h"
#include "io/h5.h"

#include <glib.h>
#include <string.h>

/* In bytes. A reference has a length, a collection's address and an object's number. */
enum { REFERENCE = 16, HEADER = 16, MOST_COLLECTION = 1 << 20, OBJECTS = 1 << 16 };

static const char TAG[] = "cellarbor: reference to a string";

static uint64_t number_at(const uint8_t *bytes, int width) {
    uint64_t number = 0;
    for (int at = 0; at < width; at++)
        number |= (uint64_t)bytes[at] << 8 * at;
    return number;
}

/* A conversion that leaves references as they are stored. */
static herr_t keep_references(hid_t from, hid_t to, H5T_cdata_t *data, size_t count, size_t stride,
                              size_t other_stride, void *values, void *others, hid_t transfer) {
    (void)count, (void)stride, (void)other_stride, (void)values, (void)others, (void)transfer;
    if (data->command != H5T_CONV_INIT)
        return 0;
    char *tag = H5Tget_tag(to);
    const bool fits = g_strcmp0(tag, TAG) == 0 && H5Tget_size(from) == REFERENCE;
    H5free_memory(tag);
    data->need_bkg = H5T_BKG_NO;
    return fits ? 0 : -1;
}

static ca_status read_references(ca_h5 dataset, hid_t stored, uint8_t *references) {
    static bool is_registered;
    CA_H5_LOCAL(type, dataset, H5Tcreate(H5T_OPAQUE, REFERENCE), "read it");
    H5Tset_tag(type, TAG);
    if (!is_registered)
        is_registered =
            H5Tregister(H5T_PERS_SOFT, "references", stored, type, keep_references) >= 0;
    return ca_h5_fetch(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, references);
}

typedef struct {
    int descriptor;
    int64_t allowed; /* bytes that may still be read, so that no order of references is slow */
    uint64_t address;
    uint8_t *bytes;
    int32_t *starts; /* of its objects, by their numbers; 0 for none */
    int64_t objects; /* above the greatest number */
    bool is_damaged; /* in a way that HDF5 1.10 would crash on */
} collection;

static bool load(collection *self, uint64_t address) {
    uint8_t *bytes = self->bytes;
    if (address > INT64_MAX / 2 || !ca_read_at(self->descriptor, (int64_t)address, bytes, HEADER) ||
        memcmp(bytes, "GCOL\1", 5) != 0)
        return false;
    const uint64_t size = number_at(bytes + 8, 8);
    if (size > MOST_COLLECTION || (self->allowed -= (int64_t)size + OBJECTS / 16) < 0 ||
        !ca_read_at(self->descriptor, (int64_t)address, bytes, (int64_t)size))
        return false;
    memset(self->starts, 0, (size_t)self->objects * sizeof *self->starts);
    self->address = address;
    self->objects = 0;
    for (uint64_t at = HEADER; at + HEADER <= size;) {
        const uint64_t object = number_at(bytes + at, 2), length = number_at(bytes + at + 8, 8);
        if (!object) /* the free space, which comes last */
            break;
        if ((self->is_damaged = length > size - at - HEADER))
            return false;
        self->starts[object] = (int32_t)(at + HEADER);
        self->objects = ca_max(self->objects, (int64_t)object + 1);
        at += HEADER + (length + 7) / 8 * 8;
    }
    return true;
}

/* `text` has room for all of the strings, each with a terminator. */
static bool follow(collection *heap, const uint8_t *references, char *text, ca_names names) {
    for (int64_t at = 0; at < names.count; at++, references += REFERENCE) {
        const uint64_t length = number_at(references, 4), address = number_at(references + 4, 8);
        const uint64_t object = number_at(references + 12, 4);
        if (length) {
            if (!address || (address != heap->address && !load(heap, address)))
                return false;
            heap->is_damaged = object >= OBJECTS || !heap->starts[object] ||
                               number_at(heap->bytes + heap->starts[object] - 8, 8) != length;
            if (heap->is_damaged)
                return false;
            memcpy(text, heap->bytes + heap->starts[object], length);
        }
        names.items[at] = text;
        text[length] = '\0';
        text += length + 1;
    }
    return true;
}

/* The collections' addresses count from the end of a user block, and have the file's width. */
static ca_status is_plain_file(ca_h5 dataset, bool *is_plain) {
    CA_H5_LOCAL(file, dataset, H5Iget_file_id(dataset.id), "read it");
    CA_H5_LOCAL(creation, dataset, H5Fget_create_plist(file), "read it");
    hsize_t user_block = 1;
    size_t address = 0, size = 0;
    H5Pget_userblock(creation, &user_block);
    H5Pget_sizes(creation, &address, &size);
    *is_plain = !user_block && address == 8 && size == 8;
    return CA_OK;
}

ca_status ca_h5_read_heap(ca_arena *arena, ca_h5 dataset, hid_t stored, ca_names names,
                          bool *is_read) {
    CA_ARENA(scratch, arena->error);
    const int64_t file_bytes = ca_h5_file_bytes(dataset);
    collection heap = {.allowed = 4 * file_bytes};
    uint8_t *references;
    int64_t bytes = 0;
    bool is_plain;
    char *text;
    *is_read = false;
    CA_TRY(ca_h5_descriptor(dataset, &heap.descriptor));
    CA_TRY(is_plain_file(dataset, &is_plain));
    CA_NEW(&scratch, references, names.count * REFERENCE);
    if (heap.descriptor < 0 || !is_plain || read_references(dataset, stored, references) != CA_OK)
        return CA_OK;
    for (int64_t at = 0; at < names.count; at++)
        bytes += (int64_t)number_at(references + at * REFERENCE, 4) + 1;
    if (bytes > file_bytes + REFERENCE * names.count)
        return ca_h5_fail(dataset, "it claims more text than the file can hold");
    CA_NEW_UNSET(&scratch, heap.bytes, MOST_COLLECTION);
    CA_NEW(&scratch, heap.starts, OBJECTS);
    CA_NEW_UNSET(arena, text, bytes);
    *is_read = follow(&heap, references, text, names);
    return heap.is_damaged ? ca_h5_fail(dataset, "cannot read it (a string is missing)") : CA_OK;
}
