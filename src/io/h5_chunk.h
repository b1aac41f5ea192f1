/* Decodes the stored chunks of HDF5 datasets without HDF5, and so on any thread. */
#ifndef CA_IO_H5_CHUNK_H
#define CA_IO_H5_CHUNK_H

#include "comm/comm.h"

#include <hdf5.h>
#include <libdeflate.h>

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

#endif
