#include "io/h5_filters.h"

#include "base/sizes.h"

#include <blosc.h>
#include <lzf.h>
#include <stdbool.h>
#include <zstd.h>

/* The numbers in the HDF Group's register of filters. */
enum { FILTER_LZF = 32000, FILTER_BLOSC = 32001, FILTER_ZSTD = 32015 };

static size_t unpack_lzf(const void *stored, size_t bytes, void *plain, size_t room) {
    return lzf_decompress(stored, (unsigned)bytes, plain, (unsigned)room);
}

static size_t unpack_blosc(const void *stored, size_t bytes, void *plain, size_t room) {
    size_t claimed;
    if (blosc_cbuffer_validate(stored, bytes, &claimed) < 0 || claimed > room)
        return 0;
    return (size_t)ca_max(0, blosc_decompress_ctx(stored, plain, claimed, 1));
}

static size_t unpack_zstd(const void *stored, size_t bytes, void *plain, size_t room) {
    const size_t made = ZSTD_decompress(plain, room, stored, bytes);
    return ZSTD_isError(made) ? 0 : made;
}

static ca_chunk_size expected;

static size_t replace_buffer(ca_unpack unpack, unsigned flags, size_t bytes, size_t *capacity,
                             void **buffer) {
    void *plain = flags & H5Z_FLAG_REVERSE ? H5allocate_memory(expected.most, true) : NULL;
    const size_t made = plain ? unpack(*buffer, bytes, plain, expected.most) : 0;
    const bool is_sound = made && made >= expected.least;
    H5free_memory(is_sound ? *buffer : plain);
    if (!is_sound)
        return 0;
    *buffer = plain;
    *capacity = expected.most;
    return made;
}

#define FILTER(name)                                                                               \
    static size_t filter_##name(unsigned flags, size_t count, const unsigned *parameters,          \
                                size_t bytes, size_t *capacity, void **buffer) {                   \
        (void)count, (void)parameters;                                                             \
        return replace_buffer(unpack_##name, flags, bytes, capacity, buffer);                      \
    }

FILTER(lzf)
FILTER(blosc)
FILTER(zstd)

static const struct {
    H5Z_filter_t number;
    const char *name;
    ca_unpack unpack;
    H5Z_func_t filter;
} filters[] = {{FILTER_LZF, "lzf", unpack_lzf, filter_lzf},
               {FILTER_BLOSC, "blosc", unpack_blosc, filter_blosc},
               {FILTER_ZSTD, "zstd", unpack_zstd, filter_zstd}};

ca_unpack ca_filter_unpacker(H5Z_filter_t filter) {
    for (int at = 0; at < CA_COUNT(filters); at++)
        if (filters[at].number == filter)
            return filters[at].unpack;
    return NULL;
}

void ca_filters_register(void) {
    for (int at = 0; at < CA_COUNT(filters); at++)
        H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, filters[at].number, 0, 1, filters[at].name,
                                    NULL, NULL, filters[at].filter});
}

void ca_filters_expect(ca_chunk_size size) {
    expected = size;
}
