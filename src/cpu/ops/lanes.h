/* What the compiler's vector types cannot express in a portable way. */
#ifndef CA_CPU_OPS_LANES_H
#define CA_CPU_OPS_LANES_H

#include "cpu/ops/simd.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifndef __AVX512F__
CA_SHARED unsigned ca_lanes_set(ca_mask mask) {
#ifdef __AVX2__
    return (unsigned)_mm256_movemask_ps((__m256)mask);
#else
    const ca_mask bits = mask & (ca_mask){1, 2, 4, 8};
    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}
#endif

/* Bit i is set where lane i is below the bound. */
CA_SHARED unsigned ca_lanes_below(ca_vector vector, float bound) {
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(vector, ca_splat(bound), _CMP_LT_OQ);
#else
    return ca_lanes_set(vector < bound);
#endif
}

/* The same for a vector of integers in memory. */
CA_SHARED unsigned ca_integers_below(const int32_t *from, int32_t bound) {
    ca_mask vector;
    memcpy(&vector, from, sizeof vector);
#if defined(__AVX512F__)
    return _mm512_cmplt_epi32_mask((__m512i)vector, _mm512_set1_epi32(bound));
#else
    return ca_lanes_set(vector < bound);
#endif
}

/* Loads at most CA_LANES values, and fills the other lanes with 0. */
CA_SHARED ca_vector ca_load_first(const float *from, int64_t count) {
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__)
    const ca_mask wanted = (ca_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count;
    return count == CA_LANES ? ca_load(from) : (ca_vector)_mm256_maskload_ps(from, (__m256i)wanted);
#else
    if (count == CA_LANES)
        return ca_load(from);
    return (ca_vector){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0};
#endif
}

CA_SHARED void ca_store_first(float *to, int64_t count, ca_vector vector) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), vector);
#else
    if (count == CA_LANES)
        ca_store(to, vector);
    else
        for (int lane = 0; lane < count; lane++)
            to[lane] = vector[lane];
#endif
}

/* Adds the lanes to as many doubles. */
CA_SHARED void ca_add_widened(double *to, ca_vector vector) {
#if defined(__AVX512F__)
    const __m512d halves[] = {_mm512_cvtps_pd(_mm512_castps512_ps256(vector)),
                              _mm512_cvtps_pd(_mm512_extractf32x8_ps(vector, 1))};
    _mm512_storeu_pd(to, _mm512_loadu_pd(to) + halves[0]);
    _mm512_storeu_pd(to + 8, _mm512_loadu_pd(to + 8) + halves[1]);
#elif defined(__AVX2__)
    const __m256d halves[] = {_mm256_cvtps_pd(_mm256_castps256_ps128(vector)),
                              _mm256_cvtps_pd(_mm256_extractf128_ps(vector, 1))};
    _mm256_storeu_pd(to, _mm256_loadu_pd(to) + halves[0]);
    _mm256_storeu_pd(to + 4, _mm256_loadu_pd(to + 4) + halves[1]);
#else
#pragma omp simd
    for (int lane = 0; lane < CA_LANES; lane++)
        to[lane] += vector[lane];
#endif
}

/* Each takes `b` where a lane of either is NaN. */
CA_SHARED ca_vector ca_lesser(ca_vector a, ca_vector b) {
#if defined(__AVX512F__)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#else
    return ca_choose(a < b, a, b);
#endif
}

CA_SHARED ca_vector ca_greater(ca_vector a, ca_vector b) {
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    return ca_choose(a > b, a, b);
#endif
}

CA_SHARED float ca_lanes_sum(ca_vector vector) {
#if defined(__AVX512F__)
    return _mm512_reduce_add_ps(vector);
#else
#ifdef __AVX2__
    const __m128 four = _mm256_castps256_ps128(vector) + _mm256_extractf128_ps(vector, 1);
#else
    const ca_vector four = vector;
#endif
    return (four[0] + four[2]) + (four[1] + four[3]);
#endif
}

CA_SHARED float ca_lanes_greatest(ca_vector vector) {
#if defined(__AVX512F__)
    return _mm512_reduce_max_ps(vector);
#else
    float greatest = vector[0];
    for (int lane = 1; lane < CA_LANES; lane++)
        greatest = ca_maxf(greatest, vector[lane]);
    return greatest;
#endif
}

/* Moves every lane up by one, and fills the first from the last of `before`. */
CA_SHARED ca_mask ca_lanes_up(ca_mask before, ca_mask vector) {
#if defined(__AVX512F__)
    return (ca_mask)_mm512_alignr_epi32((__m512i)vector, (__m512i)before, CA_LANES - 1);
#elif defined(__AVX2__)
    const __m256i middle = _mm256_permute2x128_si256((__m256i)before, (__m256i)vector, 0x21);
    return (ca_mask)_mm256_alignr_epi8((__m256i)vector, middle, 12);
#else
    return (ca_mask){before[3], vector[0], vector[1], vector[2]};
#endif
}

#endif
