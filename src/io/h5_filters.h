/* The ways of compressing that HDF5 leaves to plug-ins, and that are read without any. */
#ifndef CA_IO_H5_FILTERS_H
#define CA_IO_H5_FILTERS_H

#include <hdf5.h>

/* Returns how many bytes it made; 0 if the chunk is damaged or needs more room. On any thread. */
typedef size_t (*ca_unpack)(const void *stored, size_t bytes, void *plain, size_t room);

/* For LZF, Blosc or Zstandard; NULL for another filter. */
ca_unpack ca_filter_unpacker(H5Z_filter_t filter);

/* Teaches HDF5 to read those. */
void ca_filters_register(void);

/* The bytes that a dataset's chunks may unpack to. */
typedef struct {
    size_t least, most;
} ca_chunk_size;

/* HDF5 does not tell a filter that, nor check it, so this goes before each read. */
void ca_filters_expect(ca_chunk_size size);

#endif
