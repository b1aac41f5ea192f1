/*
 * Every file in this folder is compiled once for each instruction set, which CA_SET names. Simple
 * loops use `omp simd`; loops that must keep their sums in registers use the vector type here.
 */
#ifndef CA_CPU_OPS_SIMD_H
#define CA_CPU_OPS_SIMD_H

#include "cpu/cpu.h"
#include "kernels/math.h"

#include <omp.h>

#define CA_JOIN(name, set) name##_##set
#define CA_SUFFIXED(name, set) CA_JOIN(name, set)

/* The name of this instruction set's copy of a symbol. */
#define CA_ISA(name) CA_SUFFIXED(name, CA_SET)

/* Defines a group's table. */
#define CA_CPU_OPS(group) const struct ca_##group##_ops CA_ISA(ca_cpu_##group)

#if defined(__AVX512F__)
enum { CA_LANES = 16, CA_REGISTERS = 32 };
#elif defined(__AVX2__)
enum { CA_LANES = 8, CA_REGISTERS = 16 };
#else
enum { CA_LANES = 4, CA_REGISTERS = 16 };
#endif

typedef float ca_vector __attribute__((vector_size(CA_LANES * sizeof(float))));
typedef int32_t ca_mask __attribute__((vector_size(CA_LANES * sizeof(float))));

/* This thread's part of `count` items. */
static inline void ca_share_out(int64_t count, int64_t *first, int64_t *end) {
    *first = count * omp_get_thread_num() / omp_get_num_threads();
    *end = count * (omp_get_thread_num() + 1) / omp_get_num_threads();
}

#define CA_UNROLL _Pragma("GCC unroll 32")

/* Neither needs alignment. Through memcpy, the compiler would move them as bytes, and then again.
 */
typedef float ca_loose_vector
    __attribute__((vector_size(sizeof(ca_vector)), aligned(4), may_alias));

CA_SHARED ca_vector ca_load(const float *from) {
    return *(const ca_loose_vector *)from;
}

CA_SHARED void ca_store(float *to, ca_vector vector) {
    *(ca_loose_vector *)to = vector;
}

/* A register of doubles. */
enum { CA_WIDE_LANES = CA_LANES / 2 };
typedef double ca_wide __attribute__((vector_size(sizeof(ca_vector))));

CA_SHARED ca_wide ca_load_wide(const double *from) {
    ca_wide vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

CA_SHARED void ca_add_wide(double *to, ca_wide vector) {
    vector += ca_load_wide(to);
    memcpy(to, &vector, sizeof vector);
}

/* For a loop over entries that is too busy for the processor to fetch them early by itself. */
CA_SHARED void ca_fetch_ahead(ca_csr x, int64_t at) {
    const int64_t ahead = ca_min(at + 1024, x.nonzeros);
    __builtin_prefetch(x.columns + ahead);
    __builtin_prefetch(x.values + ahead);
}

CA_SHARED ca_vector ca_splat(float value) {
    return value - (ca_vector){0};
}

CA_SHARED ca_vector ca_choose(ca_mask mask, ca_vector yes, ca_vector no) {
    return (ca_vector)((mask & (ca_mask)yes) | (~mask & (ca_mask)no));
}

#endif
