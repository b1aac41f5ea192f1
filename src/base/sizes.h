/* Limits and arithmetic of sizes, and the qualifier of functions that CPU and GPU code share. */
#ifndef CA_BASE_SIZES_H
#define CA_BASE_SIZES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Arithmetic on sizes, and the qualifier of functions that CPU and GPU code share. */

#ifdef __CUDACC__
#define CA_SHARED static inline __host__ __device__
#else
#define CA_SHARED static inline __attribute__((always_inline))
#endif

/* For a function on the host whose loops gain from wider vectors than every x86 processor has. */
#ifdef __x86_64__
#define CA_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define CA_VECTORIZED
#endif

#define CA_COUNT(array) ((int)(sizeof(array) / sizeof(__typeof__(*(array)))))

/*
 * Ranks and slabs hold whole tiles of this many cells. An operation may sum in float within a
 * tile and must sum in double across tiles, so that no result depends on how cells were dealt.
 */
enum { CA_TILE = 256 };

CA_SHARED int64_t ca_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

CA_SHARED int64_t ca_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

CA_SHARED int64_t ca_div_up(int64_t count, int64_t step) {
    return (count + step - 1) / step;
}

CA_SHARED int64_t ca_round_up(int64_t count, int64_t step) {
    return ca_div_up(count, step) * step;
}

/* The limits on inputs, which docs/inputs.md states. */

enum {
    CA_MOST_CELLS = 2000000000,
    CA_MOST_GENES = 10000000,
    CA_MOST_TREE_DEPTH = 1000,
    CA_MOST_NAME_BYTES = 1 << 16,
    CA_MOST_TEXT_BYTES = 1 << 30, /* of a table */
    CA_MOST_LINE_BYTES = 1 << 28  /* of a matrix in text */
};

#endif
