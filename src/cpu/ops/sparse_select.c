/* One pass marks the entries that stay, a bit for each, and a second copies them. */
#include "cpu/ops/sparse.h"
#include "device/csr.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

enum { RUN = 16, WORD_BITS = 32, WINDOW_WORDS = 32 };

/* The bits of at most RUN columns. */
CA_SHARED unsigned mark_run(const uint32_t *is_kept, const int32_t *columns, int64_t count) {
#ifdef __AVX512F__
    /* Rising columns lie close together, so two registers hold their bits. A gather is slower. */
    if (count == RUN) {
        const int32_t first = columns[0] / WORD_BITS;
        const __m512i own = _mm512_loadu_si512(columns);
        const __m512i words = _mm512_sub_epi32(_mm512_srli_epi32(own, 5), _mm512_set1_epi32(first));
        const __m512i found =
            _mm512_cmpge_epu32_mask(words, _mm512_set1_epi32(WINDOW_WORDS))
                ? _mm512_i32gather_epi32(words, is_kept + first, sizeof *is_kept)
                : _mm512_permutex2var_epi32(_mm512_loadu_si512(is_kept + first), words,
                                            _mm512_loadu_si512(is_kept + first + RUN));
        return _mm512_test_epi32_mask(_mm512_rorv_epi32(found, own), _mm512_set1_epi32(1));
    }
#endif
    unsigned marks = 0;
    for (int64_t at = 0; at < count; at++) {
        const uint32_t column = (uint32_t)columns[at];
        marks |= (is_kept[column / WORD_BITS] >> column % WORD_BITS & 1) << at;
    }
    return marks;
}

/* `end` is that of the row in `made`. What is written before it may be overwritten later. */
CA_SHARED void copy_run(ca_csr x, int64_t from, unsigned marks, ca_csr made, int64_t to,
                        int64_t end) {
#ifdef __AVX512F__
    if (from + RUN <= x.nonzeros && to + RUN <= end) {
        const __m512i columns = _mm512_loadu_si512(x.columns + from);
        const __m512 values = _mm512_loadu_ps(x.values + from);
        _mm512_storeu_si512(made.columns + to,
                            _mm512_mask_compress_epi32(columns, (__mmask16)marks, columns));
        _mm512_storeu_ps(made.values + to,
                         _mm512_mask_compress_ps(values, (__mmask16)marks, values));
        return;
    }
#endif
    for (; marks && to < end; marks &= marks - 1, to++) {
        made.columns[to] = x.columns[from + __builtin_ctz(marks)];
        made.values[to] = x.values[from + __builtin_ctz(marks)];
    }
}

/* Each row's marks start a new run. */
CA_SHARED int64_t first_run(ca_csr x, int64_t row) {
    return x.offsets[row] / RUN + row;
}

static int64_t mark_row(ca_csr x, int64_t row, const uint32_t *is_kept, uint16_t *marks) {
    const int64_t end = x.offsets[row + 1];
    int64_t kept = 0;
    for (int64_t at = x.offsets[row]; at < end; at += RUN, marks++) {
        *marks = (uint16_t)mark_run(is_kept, x.columns + at, ca_min(RUN, end - at));
        kept += __builtin_popcount(*marks);
    }
    return kept;
}

static void copy_row(ca_csr x, int64_t row, const uint16_t *marks, const int32_t *new_column,
                     ca_csr made) {
    const int64_t end = x.offsets[row + 1];
    int64_t to = made.offsets[row];
    for (int64_t from = x.offsets[row]; from < end; from += RUN, marks++) {
        ca_fetch_ahead(x, from);
        copy_run(x, from, *marks, made, to, made.offsets[row + 1]);
        to += __builtin_popcount(*marks);
    }
    for (int64_t at = made.offsets[row]; at < to; at++)
        made.columns[at] = new_column[made.columns[at]];
}

ca_status CA_ISA(ca_cpu_sparse_select)(ca_device *device, ca_arena *arena, ca_csr x,
                                       ca_ints new_column, int64_t cols, ca_csr *selected) {
    CA_ARENA(scratch, device->error);
    ca_csr made = {.rows = x.rows, .cols = cols};
    uint32_t *is_kept;
    uint16_t *marks;
    CA_NEW(&scratch, is_kept, x.cols / WORD_BITS + WINDOW_WORDS);
    CA_NEW_UNSET(&scratch, marks, first_run(x, x.rows));
    CA_NEW(arena, made.offsets, x.rows + 1);
    for (int64_t column = 0; column < x.cols; column++)
        is_kept[column / WORD_BITS] |= (uint32_t)(new_column.data[column] >= 0)
                                       << column % WORD_BITS;
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < x.rows; row++)
        made.offsets[row + 1] = mark_row(x, row, is_kept, marks + first_run(x, row));
    CA_TRY(ca_csr_allocate_by_lengths(arena, &made));
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < x.rows; row++)
        copy_row(x, row, marks + first_run(x, row), new_column.data, made);
    *selected = made;
    return CA_OK;
}
