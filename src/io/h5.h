/*
 * HDF5 files, with handles that an arena closes and messages that name the file and the object.
 * Nothing here is collective, and HDF5 must be called from one thread only.
 */
#ifndef CA_IO_H5_H
#define CA_IO_H5_H

#include "base/names.h"
#include "comm/comm.h"

#include <hdf5.h>
#include <libdeflate.h>

/* Decodes the stored chunks of HDF5 datasets without HDF5, and so on any thread. */

/* Returns how many bytes it made; 0 if the chunk is damaged or needs more room. On any thread. */
typedef size_t (*ca_unpack)(const void *stored, size_t bytes, void *plain, size_t room);

/* For LZF, Blosc or Zstandard, which HDF5 leaves to plug-ins; NULL for another filter. */
ca_unpack ca_filter_unpacker(H5Z_filter_t filter);

/* Teaches HDF5 to read those. */
void ca_filters_register(void);

/* The bytes that a dataset's chunks may unpack to. */
typedef struct {
    size_t least, most;
} ca_chunk_size;

/* HDF5 does not tell a filter that, nor check it, so this goes before each read. */
void ca_filters_expect(ca_chunk_size size);

/* Converts stored numbers to 4-byte ones. */
typedef void (*ca_convert)(const void *from, int64_t count, void *to);

typedef struct {
    int64_t width;                 /* of a stored number */
    ca_convert to_float, to_int32; /* NULL for a type that only HDF5 converts */
    bool is_float, is_int32;
    uint32_t shuffle, packing; /* each filter's bit in a chunk's mask, or 0 */
    ca_unpack unpack;          /* NULL for deflate */
} ca_chunk_format;

/* Fills in the format from a dataset's type and creation properties. False if HDF5 must read it. */
bool ca_chunk_format_of(hid_t type, hid_t creation, ca_chunk_format *format);

typedef struct {
    const char *stored;
    int64_t bytes;
    uint32_t skipped; /* the mask of filters that were not applied */
} ca_chunk;

/*
 * Decodes `count` numbers into `plain`, without converting them. `spare` is as large. Returns false
 * if the chunk is damaged.
 */
bool ca_chunk_decode(const ca_chunk_format *format, ca_chunk chunk, int64_t count,
                     struct libdeflate_decompressor *inflater, char *plain, char *spare);

/* Of a file that is being written. */
typedef struct {
    int failure; /* the first errno, or 0 */
} ca_h5_disk;

/* An open file, group or dataset. */
typedef struct {
    hid_t id;
    ca_error *error;
    const char *file, *name; /* for messages; the name of the file itself is empty */
    ca_h5_disk *disk;
    ca_chunk_size chunk; /* of a dataset that has chunks and is open to be read */
} ca_h5;

/* A dataset's extents. A vector has one column, and a scalar one row too. */
typedef struct {
    int dimensions;
    int64_t rows, cols;
} ca_h5_shape;

#define CA_H5_VECTOR(count) ((ca_h5_shape){1, count, 1})
#define CA_H5_MATRIX(rows, cols) ((ca_h5_shape){2, rows, cols})

/* The HDF5 type of what a pointer points to. */
/* clang-format off */
#define CA_H5_TYPE(pointer)                                                                        \
    _Generic(*(pointer), float: H5T_NATIVE_FLOAT, double: H5T_NATIVE_DOUBLE,                       \
             int8_t: H5T_NATIVE_INT8, uint8_t: H5T_NATIVE_UINT8, int16_t: H5T_NATIVE_INT16,        \
             uint16_t: H5T_NATIVE_UINT16, int32_t: H5T_NATIVE_INT32, int64_t: H5T_NATIVE_INT64)
/* clang-format on */

/* Sets the message, after the names of the file and the object. */
void ca_h5_error(ca_h5 object, const char *format, ...) CA_PRINTF(2);
#define ca_h5_fail(object, ...) (ca_h5_error(object, __VA_ARGS__), CA_FAILED)

/* Fails with "cannot <action>" and HDF5's reason if the result of an HDF5 call is negative. */
CA_CHECKED ca_status ca_h5_check(ca_h5 object, int64_t result, const char *action);

/* Likewise for a call that returned a handle of any kind, which the arena then owns. */
CA_CHECKED ca_status ca_h5_keep(ca_arena *arena, ca_h5 object, hid_t handle, const char *action,
                                hid_t *kept);

/* Likewise, and declares the handle, which is closed when it goes out of scope. */
#define CA_H5_LOCAL(name, object, call, action)                                                    \
    __attribute__((cleanup(ca_h5_release))) hid_t name = call;                                     \
    CA_TRY(ca_h5_check(object, name, action))
void ca_h5_release(void *handle);

/* Reading. A name may be a path with slashes. Links to other files are refused. */

/* With a comm of several ranks, the file is read through MPI-IO. `comm` may be NULL. */
CA_CHECKED ca_status ca_h5_open(ca_arena *arena, ca_comm *comm, const char *path, ca_h5 *file);

bool ca_h5_has(ca_h5 parent, const char *name);
bool ca_h5_is_group(ca_h5 object);
CA_CHECKED ca_status ca_h5_child(ca_arena *arena, ca_h5 parent, const char *name, ca_h5 *child);

/* Takes over an object's handle, however it was come by, and refuses storage in other files. */
CA_CHECKED ca_status ca_h5_adopt(ca_arena *arena, ca_h5 parent, const char *name, hid_t handle,
                                 ca_h5 *child);

/* The names in a group, in alphabetical order. */
CA_CHECKED ca_status ca_h5_children(ca_arena *arena, ca_h5 group, ca_names *names);

CA_CHECKED ca_status ca_h5_shape_of(ca_h5 dataset, ca_h5_shape *shape);

/* Reads some rows of a vector or a matrix, converted to `type`. */
CA_CHECKED ca_status ca_h5_read_rows(ca_h5 dataset, hid_t type, int64_t first, int64_t count,
                                     void *values);

CA_CHECKED ca_status ca_h5_pick_rows(ca_h5 dataset, hid_t type, ca_picked rows, void *values);

/* The names of a compound dataset's fields, of which there is at least one. */
CA_CHECKED ca_status ca_h5_fields(ca_arena *arena, ca_h5 dataset, ca_names *names);

/* These take one field of a compound dataset or, with NULL, its whole elements. */
CA_CHECKED ca_status ca_h5_field_type(ca_arena *arena, ca_h5 dataset, const char *field,
                                      hid_t *type);
CA_CHECKED ca_status ca_h5_read_field(ca_h5 dataset, const char *field, hid_t type, int64_t first,
                                      int64_t count, void *values);

/* Refuses, before memory is taken for them, more values than a file of that size can hold. */
CA_CHECKED ca_status ca_h5_check_claim(ca_h5 dataset, int64_t count);

/* The same for the rows of a table, whose names differ and so shrink far less than values can. */
CA_CHECKED ca_status ca_h5_check_names(ca_h5 dataset, int64_t count);

/* Reads a whole dataset, which must have that shape, into the caller's memory. */
CA_CHECKED ca_status ca_h5_read_as(ca_h5 parent, const char *name, hid_t type, ca_h5_shape shape,
                                   void *values);
#define ca_h5_read(parent, name, shape, values)                                                    \
    ca_h5_read_as(parent, name, CA_H5_TYPE(values), shape, values)

/*
 * Reads a vector of strings of fixed or variable length or, given a `field`, that member of a
 * compound. Text that is not UTF-8 is taken as Latin-1.
 */
CA_CHECKED ca_status ca_h5_read_strings(ca_arena *arena, ca_h5 dataset, const char *field,
                                        ca_names *names);
/* The same for some rows of a vector of one dimension. */
CA_CHECKED ca_status ca_h5_pick_strings(ca_arena *arena, ca_h5 dataset, ca_picked rows,
                                        ca_names *names);
CA_CHECKED ca_status ca_h5_read_names(ca_arena *arena, ca_h5 parent, const char *name,
                                      ca_names *names);

bool ca_h5_has_attribute(ca_h5 object, const char *name);

/* These read attributes. Numbers must come as exactly `count`. */
CA_CHECKED ca_status ca_h5_get_as(ca_h5 object, const char *name, hid_t type, int64_t count,
                                  void *values);
#define ca_h5_get(object, name, count, values)                                                     \
    ca_h5_get_as(object, name, CA_H5_TYPE(values), count, values)
CA_CHECKED ca_status ca_h5_get_text(ca_arena *arena, ca_h5 object, const char *name,
                                    const char **text);
CA_CHECKED ca_status ca_h5_get_names(ca_arena *arena, ca_h5 object, const char *name,
                                     ca_names *names);

/* Writing, by one process. Files hold no times, so the same contents give the same bytes. */

/* The file is whole only after ca_h5_finish; clear the arena then, to close it. */
CA_CHECKED ca_status ca_h5_create(ca_arena *arena, const char *path, ca_h5 *file);
CA_CHECKED ca_status ca_h5_finish(ca_h5 file);

/*
 * Opens a finished file through MPI-IO, for several ranks at once to write their own rows of a
 * dataset that has its space already. Such writes change no metadata and are not cached, so the
 * ranks need not meet, and one that fails can still close the file. Each ends with ca_h5_finish.
 */
CA_CHECKED ca_status ca_h5_open_to_fill(ca_arena *arena, ca_comm *comm, const char *path,
                                        ca_h5 *file);

CA_CHECKED ca_status ca_h5_new_group(ca_arena *arena, ca_h5 parent, const char *name, ca_h5 *group);

/* It gets its space at once or, with `chunk_rows` above 0, grows as its rows are written. */
CA_CHECKED ca_status ca_h5_new_dataset(ca_arena *arena, ca_h5 parent, const char *name, hid_t type,
                                       ca_h5_shape shape, int64_t chunk_rows, ca_h5 *dataset);
CA_CHECKED ca_status ca_h5_write_rows(ca_h5 dataset, hid_t type, int64_t first, int64_t count,
                                      const void *values);

/* These make and fill a dataset. Strings are UTF-8 of variable length. */
CA_CHECKED ca_status ca_h5_write_as(ca_h5 parent, const char *name, hid_t type, ca_h5_shape shape,
                                    const void *values);
#define ca_h5_write(parent, name, shape, values)                                                   \
    ca_h5_write_as(parent, name, CA_H5_TYPE(values), shape, values)
CA_CHECKED ca_status ca_h5_write_flags(ca_h5 parent, const char *name, int64_t count,
                                       const bool *flags);
CA_CHECKED ca_status ca_h5_write_names(ca_h5 parent, const char *name, ca_names names);

/* These write attributes. ca_h5_set makes a scalar of a count of 1. */
CA_CHECKED ca_status ca_h5_set_as(ca_h5 object, const char *name, hid_t type, int64_t count,
                                  const void *values);
#define ca_h5_set(object, name, count, values)                                                     \
    ca_h5_set_as(object, name, CA_H5_TYPE(values), count, values)
CA_CHECKED ca_status ca_h5_set_text(ca_h5 object, const char *name, const char *text);
CA_CHECKED ca_status ca_h5_set_names(ca_h5 object, const char *name, ca_names names);
CA_CHECKED ca_status ca_h5_set_flag(ca_h5 object, const char *name, bool flag);

/* The rest is for the sources behind this header. */

/* Silences HDF5, and gives a handle that can name the file in messages. */
CA_CHECKED ca_status ca_h5_start(ca_arena *arena, const char *path, ca_h5 *file);

/* The driver for new files. Its "VFD handle" points to a ca_h5_disk. */
hid_t ca_h5_register_driver(void);

/* Gives access properties the driver for reading, unless they have one other than the usual. */
void ca_h5_use_locator(const char *path, hid_t access);

/*
 * For a chunk whose size is known. If its file has a descriptor, this only finds the address from
 * which to read it into `to`. If not, it reads it there, and the address is -1.
 */
CA_CHECKED ca_status ca_h5_locate_chunk(ca_h5 dataset, const hsize_t *corner, char *to,
                                        ca_chunk *chunk, int64_t *address);

/* A handle, not yet open, that names a member of `parent`. */
CA_CHECKED ca_status ca_h5_name_child(ca_arena *arena, ca_h5 parent, const char *name,
                                      ca_h5 *child);

/* The dataspaces, in memory and in the file, of some rows of a dataset. */
CA_CHECKED ca_status ca_h5_select(ca_arena *arena, ca_h5 dataset, ca_picked rows, hid_t *in_memory,
                                  hid_t *in_file);

/* As H5Dread, which nothing else calls. */
CA_CHECKED ca_status ca_h5_fetch(ca_h5 dataset, hid_t type, hid_t in_memory, hid_t in_file,
                                 hid_t transfer, void *values);

/* UTF-8 of variable length. The caller closes it. */
hid_t ca_h5_string_type(void);

/* Given a field, turns a type in memory into one that reads that field alone. */
CA_CHECKED ca_status ca_h5_select_field(ca_arena *arena, ca_h5 dataset, const char *field,
                                        hid_t *type);

/* Opens an attribute, and counts its elements. */
CA_CHECKED ca_status ca_h5_open_attribute(ca_arena *arena, ca_h5 object, const char *name,
                                          ca_h5 *attribute, int64_t *count);

int64_t ca_h5_file_bytes(ca_h5 object);

/* That of the object's file, for plain system calls; -1 if it is read through MPI-IO. */
CA_CHECKED ca_status ca_h5_descriptor(ca_h5 object, int *descriptor);

/*
 * Fills in the list with all of a dataset's strings of variable length, faster than HDF5 does.
 * Whatever is unusual is left unread, for HDF5 to read or to refuse.
 */
CA_CHECKED ca_status ca_h5_read_heap(ca_arena *arena, ca_h5 dataset, hid_t stored, ca_names names,
                                     bool *is_read);

#endif
