/* What the sources behind h5.h share. */
#ifndef CA_IO_H5_PRIVATE_H
#define CA_IO_H5_PRIVATE_H

#include "io/h5.h"

/* Silences HDF5, and gives a handle that can name the file in messages. */
CA_CHECKED ca_status ca_h5_start(ca_arena *arena, const char *path, ca_h5 *file);

/* The driver for new files. Its "VFD handle" points to a ca_h5_disk. */
hid_t ca_h5_register_driver(void);

/* A handle, not yet open, that names a member of `parent`. */
CA_CHECKED ca_status ca_h5_name_child(ca_arena *arena, ca_h5 parent, const char *name,
                                      ca_h5 *child);

/* The dataspaces, in memory and in the file, of some rows of a dataset. */
CA_CHECKED ca_status ca_h5_select_rows(ca_arena *arena, ca_h5 dataset, int64_t first, int64_t count,
                                       hid_t *in_memory, hid_t *in_file);
CA_CHECKED ca_status ca_h5_select(ca_arena *arena, ca_h5 dataset, ca_picked rows, hid_t *in_memory,
                                  hid_t *in_file);

/* As H5Dread, which nothing else calls. */
CA_CHECKED ca_status ca_h5_fetch(ca_h5 dataset, hid_t type, hid_t in_memory, hid_t in_file,
                                 hid_t transfer, void *values);

/* UTF-8 of variable length. */
CA_CHECKED ca_status ca_h5_text_type(ca_arena *arena, ca_h5 object, hid_t *type);

/* Given a field, turns a type in memory into one that reads that field alone. */
CA_CHECKED ca_status ca_h5_select_field(ca_arena *arena, ca_h5 dataset, const char *field,
                                        hid_t *type);

/* Opens an attribute, and counts its elements. */
CA_CHECKED ca_status ca_h5_open_attribute(ca_arena *arena, ca_h5 object, const char *name,
                                          ca_h5 *attribute, int64_t *count);

int64_t ca_h5_file_bytes(ca_h5 object);

#endif
