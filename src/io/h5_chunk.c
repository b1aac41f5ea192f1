#include "io/h5.h"

#include "base/sizes.h"

#include <blosc.h>
#include <lzf.h>
#include <stdbool.h>
#include <string.h>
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

#define CONVERTER(name, from_type, to_type, expression)                                            \
    static void name(const void *from, int64_t count, void *to) {                                  \
        for (int64_t at = 0; at < count; at++) {                                                   \
            const from_type value = ((const from_type *)from)[at];                                 \
            ((to_type *)to)[at] = (to_type)(expression);                                           \
        }                                                                                          \
    }

#define INTEGER_CONVERTERS(type)                                                                   \
    CONVERTER(type##_to_float, type##_t, float, value)                                             \
    CONVERTER(type##_to_int32, type##_t, int32_t, (uint64_t)value >> 31 ? -1 : (int32_t)value)

CONVERTER(float_to_float, float, float, value)
CONVERTER(double_to_float, double, float, value)
INTEGER_CONVERTERS(int8)
INTEGER_CONVERTERS(uint8)
INTEGER_CONVERTERS(int16)
INTEGER_CONVERTERS(uint16)
INTEGER_CONVERTERS(int32)
INTEGER_CONVERTERS(uint32)
INTEGER_CONVERTERS(int64)
INTEGER_CONVERTERS(uint64)

static void find_converters(hid_t type, ca_chunk_format *format) {
    const struct {
        hid_t type;
        ca_convert to_float, to_int32;
    } known[] = {{H5T_NATIVE_FLOAT, float_to_float, NULL},
                 {H5T_NATIVE_DOUBLE, double_to_float, NULL},
                 {H5T_NATIVE_INT8, int8_to_float, int8_to_int32},
                 {H5T_NATIVE_UINT8, uint8_to_float, uint8_to_int32},
                 {H5T_NATIVE_INT16, int16_to_float, int16_to_int32},
                 {H5T_NATIVE_UINT16, uint16_to_float, uint16_to_int32},
                 {H5T_NATIVE_INT32, int32_to_float, int32_to_int32},
                 {H5T_NATIVE_UINT32, uint32_to_float, uint32_to_int32},
                 {H5T_NATIVE_INT64, int64_to_float, int64_to_int32},
                 {H5T_NATIVE_UINT64, uint64_to_float, uint64_to_int32}};
    for (int at = 0; at < CA_COUNT(known); at++)
        if (H5Tequal(type, known[at].type) > 0) {
            format->to_float = known[at].to_float;
            format->to_int32 = known[at].to_int32;
        }
    format->is_float = format->to_float == float_to_float;
    format->is_int32 = format->to_int32 == int32_to_int32;
}

bool ca_chunk_format_of(hid_t type, hid_t creation, ca_chunk_format *format) {
    *format = (ca_chunk_format){.width = (int64_t)H5Tget_size(type)};
    find_converters(type, format);
    const int count = H5Pget_nfilters(creation);
    for (int at = 0; at < count; at++) {
        const H5Z_filter_t filter = H5Pget_filter2(creation, at, NULL, NULL, NULL, 0, NULL, NULL);
        format->unpack = ca_filter_unpacker(filter);
        if (filter == H5Z_FILTER_SHUFFLE && at == 0)
            format->shuffle = 1;
        else if (at == count - 1 && (filter == H5Z_FILTER_DEFLATE || format->unpack))
            format->packing = 1U << at;
        else
            return false;
    }
    return format->to_float != NULL;
}

CA_SHARED void weave(const char *restrict planes, int64_t count, int64_t width,
                     char *restrict plain) {
    for (int64_t at = 0; at < count; at++)
        for (int64_t byte = 0; byte < width; byte++)
            plain[at * width + byte] = planes[byte * count + at];
}

/* The loop is vectorized only for a constant width. */
static void unshuffle(const char *planes, int64_t count, int64_t width, char *plain) {
    if (width == 8)
        weave(planes, count, 8, plain);
    else if (width == 4)
        weave(planes, count, 4, plain);
    else if (width == 2)
        weave(planes, count, 2, plain);
    else
        weave(planes, count, 1, plain);
}

bool ca_chunk_decode(const ca_chunk_format *format, ca_chunk chunk, int64_t count,
                     struct libdeflate_decompressor *inflater, char *plain, char *spare) {
    const int64_t bytes = count * format->width;
    const bool shuffled = format->shuffle & ~chunk.skipped;
    char *inflated = shuffled ? spare : plain;
    const bool is_packed = format->packing & ~chunk.skipped;
    if (is_packed && !format->unpack) {
        if (libdeflate_zlib_decompress(inflater, chunk.stored, chunk.bytes, inflated, bytes, NULL))
            return false;
    } else if (is_packed) {
        if (format->unpack(chunk.stored, chunk.bytes, inflated, bytes) != (size_t)bytes)
            return false;
    } else if (chunk.bytes == bytes) {
        memcpy(inflated, chunk.stored, bytes);
    } else {
        return false;
    }
    if (shuffled)
        unshuffle(inflated, count, format->width, plain);
    return true;
}
