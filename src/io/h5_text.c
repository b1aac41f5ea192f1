/*
 * Parallel HDF5 refuses strings of variable length, so they are laid out here, as the "Global Heap"
 * section of the HDF5 File Format Specification describes. The dataset holds each string's length
 * and a reference to it. The strings lie in collections, here one for each grain of rows. Numbers
 * are little-endian; addresses and sizes take eight bytes, as in any file with default properties.
 */
#include "io/h5_text.h"

#include "base/files.h"
#include "io/h5.h"

#include <glib.h>
#include <string.h>

enum {
    REFERENCE_BYTES = 16,
    HEADER_BYTES = 16, /* of a collection, and of each object in it */
    ALIGNMENT = 8,
    SMALLEST_COLLECTION = 4096
};

static ca_names grain_from(ca_names own, int64_t first) {
    return (ca_names){own.items + first, ca_min(CA_H5_TEXT_GRAIN, own.count - first)};
}

static int64_t collection_bytes(ca_names strings) {
    int64_t bytes = HEADER_BYTES;
    for (int64_t at = 0; at < strings.count; at++)
        bytes += HEADER_BYTES + ca_round_up((int64_t)strlen(strings.items[at]), ALIGNMENT);
    return ca_max(bytes, SMALLEST_COLLECTION);
}

ca_status ca_h5_text_plan(ca_comm *comm, ca_names own, ca_h5_text *text) {
    int64_t bytes = 0;
    for (int64_t first = 0; first < own.count; first += CA_H5_TEXT_GRAIN)
        bytes += collection_bytes(grain_from(own, first));
    *text = (ca_h5_text){.own = own};
    CA_TRY(ca_comm_line_up(comm, own.count, &text->rows));
    return ca_comm_line_up(comm, bytes, &text->heap);
}

ca_status ca_h5_text_reserve(ca_h5 parent, const char *name, ca_h5_text *text) {
    CA_ARENA(scratch, parent.error);
    hid_t type;
    ca_h5 dataset;
    CA_TRY(ca_h5_text_type(&scratch, parent, &type));
    CA_TRY(ca_h5_new_dataset(&scratch, parent, name, type, CA_H5_VECTOR(text->rows.total), 0,
                             &dataset));
    CA_REQUIRE(parent.error,
               (int64_t)H5Dget_storage_size(dataset.id) == text->rows.total * REFERENCE_BYTES);
    text->places[0] = (int64_t)H5Dget_offset(dataset.id);
    text->places[1] = (int64_t)parent.disk->allocated;
    parent.disk->allocated += text->heap.total;
    return CA_OK;
}

static char *put_number(char *to, int64_t value, size_t bytes) {
    const uint64_t little = GUINT64_TO_LE(value);
    return (char *)memcpy(to, &little, bytes) + bytes;
}

/* An object starts with its number, then a count of references and spare bytes that are all 0. */
static char *start_object(char *to, int64_t number, int64_t bytes) {
    return put_number(put_number(to, number, 8), bytes, 8);
}

static void lay_out(ca_names strings, int64_t address, int64_t bytes, char *collection,
                    char *references) {
    static const char signature_and_version[8] = "GCOL\1";
    memset(collection, 0, (size_t)bytes);
    memcpy(collection, signature_and_version, 8);
    char *to = put_number(collection + 8, bytes, 8);
    for (int64_t at = 0; at < strings.count; at++) {
        const int64_t length = (int64_t)strlen(strings.items[at]);
        to = start_object(to, at + 1, length);
        memcpy(to, strings.items[at], (size_t)length);
        to += ca_round_up(length, ALIGNMENT);
        references = put_number(references, length, 4);
        references = put_number(references, address, 8);
        references = put_number(references, at + 1, 4);
    }
    /* Object 0 is the free space, with its own header. */
    if (collection + bytes - to >= HEADER_BYTES)
        start_object(to, 0, collection + bytes - to);
}

ca_status ca_h5_text_fill(ca_comm *comm, const char *path, ca_h5_text *text) {
    CA_TRY(ca_comm_broadcast(comm, text->places, sizeof text->places, 0));
    if (!text->own.count)
        return CA_OK;
    const int64_t start = text->places[0] + text->rows.first * REFERENCE_BYTES;
    int64_t address = text->places[1] + text->heap.first;
    ca_file_part rows, heap;
    ca_file_part_open(path, start, text->own.count * REFERENCE_BYTES, comm->ranks > 1, &rows);
    ca_file_part_open(path, address, text->heap.count, comm->ranks > 1, &heap);
    g_autoptr(GString) collection = g_string_new("");
    for (int64_t first = 0; first < text->own.count; first += CA_H5_TEXT_GRAIN) {
        char references[CA_H5_TEXT_GRAIN * REFERENCE_BYTES];
        const ca_names strings = grain_from(text->own, first);
        const int64_t bytes = collection_bytes(strings);
        lay_out(strings, address, bytes, g_string_set_size(collection, bytes)->str, references);
        ca_file_part_put(&rows, start + first * REFERENCE_BYTES, references,
                         strings.count * REFERENCE_BYTES);
        ca_file_part_put(&heap, address, collection->str, bytes);
        address += bytes;
    }
    const ca_status status = ca_file_part_close(&rows, comm->error);
    CA_TRY(ca_file_part_close(&heap, comm->error));
    return status;
}
