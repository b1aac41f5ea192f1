/* Passes over sparse rows. Their products have files of their own. */
#include "cpu/ops/sparse.h"

#include "base/order.h"
#include "cpu/ops/lanes.h"
#include "device/csr.h"

#define EACH_ROW _Pragma("omp parallel for schedule(dynamic, 64)")

/* A row's facts so far, lane by lane. */
typedef struct {
    ca_vector negated_least, greatest;
    ca_mask nonzeros, fractions;
    double sums[CA_LANES];
} lane_facts;

CA_SHARED void add_facts(ca_vector values, lane_facts *lanes) {
    const ca_mask is_set = values != 0;
    int32_t fractions[CA_LANES];
    ca_mask as_vector;
#pragma omp simd
    for (int lane = 0; lane < CA_LANES; lane++)
        fractions[lane] = ca_is_fraction(values[lane]);
    memcpy(&as_vector, fractions, sizeof as_vector);
    lanes->negated_least =
        ca_greater(ca_choose(is_set, -values, ca_splat(-INFINITY)), lanes->negated_least);
    lanes->greatest = ca_greater(ca_choose(is_set, values, ca_splat(-INFINITY)), lanes->greatest);
    lanes->nonzeros -= is_set;
    lanes->fractions += as_vector;
    ca_add_widened(lanes->sums, values);
}

static void profile_values(ca_csr x, int64_t row, double *fact) {
    lane_facts lanes = {.negated_least = ca_splat(-INFINITY), .greatest = ca_splat(-INFINITY)};
    const int64_t end = x.offsets[row + 1];
    int64_t at = x.offsets[row];
    for (; at + CA_LANES <= end; at += CA_LANES) {
        __builtin_prefetch(x.values + at + 1024);
        add_facts(ca_load(x.values + at), &lanes);
    }
    add_facts(ca_load_first(x.values + at, end - at), &lanes);
    int32_t nonzeros = 0, fractions = 0;
    double sum = 0;
    CA_UNROLL
    for (int lane = 0; lane < CA_LANES; lane++) {
        nonzeros += lanes.nonzeros[lane];
        fractions += lanes.fractions[lane];
        sum += lanes.sums[lane];
    }
    fact[CA_ROW_LEAST] = nonzeros ? -ca_lanes_greatest(lanes.negated_least) : 0;
    fact[CA_ROW_GREATEST] = nonzeros ? ca_lanes_greatest(lanes.greatest) : 0;
    fact[CA_ROW_NONZEROS] = nonzeros;
    fact[CA_ROW_FRACTIONS] = fractions;
    fact[CA_ROW_SUMS] = fact[CA_ROW_COUNTED_SUMS] = sum;
}

typedef enum { AS_THEY_ARE, UNDO_LOGARITHM, UNDO_WHOLE_LOG2 } undoing;

/* Most rows of counts might be whole logarithms to base 2, whose powers need no series. */
CA_SHARED ca_vector undo(undoing how, float factor, ca_vector values) {
    if (how == AS_THEY_ARE)
        return values;
    if (how == UNDO_WHOLE_LOG2) {
        const ca_vector exponents = ca_greater(values, ca_splat(-126)) + (0x1p23F + 127);
        return (ca_vector)(((ca_mask)exponents & UINT8_MAX) << 23) - 1;
    }
    float lanes[CA_LANES];
    ca_store(lanes, values);
#pragma omp simd
    for (int lane = 0; lane < CA_LANES; lane++)
        lanes[lane] = ca_expm1(factor * lanes[lane]);
    return ca_load(lanes);
}

CA_SHARED void sum_row(ca_csr x, int64_t row, int32_t counted, int base, undoing how,
                       double *fact) {
    const float factor = ca_base_factor(base);
    const int64_t end = x.offsets[row + 1];
    const bool counts_all = counted >= x.cols;
    double all[CA_LANES] = {0}, some[CA_LANES] = {0}, sum = 0, counted_sum = 0;
    int64_t at = x.offsets[row];
    for (; at + CA_LANES <= end; at += CA_LANES) {
        const ca_vector values = undo(how, factor, ca_load(x.values + at));
        ca_add_widened(all, values);
        if (counts_all)
            continue;
        ca_mask columns;
        memcpy(&columns, x.columns + at, sizeof columns);
        ca_add_widened(some, ca_choose(columns < counted, values, (ca_vector){0}));
    }
    const ca_vector last = undo(how, factor, ca_load_first(x.values + at, end - at));
    ca_add_widened(all, last);
    for (int lane = 0; !counts_all && lane < end - at; lane++)
        counted_sum += x.columns[at + lane] < counted ? last[lane] : 0;
    CA_UNROLL
    for (int lane = 0; lane < CA_LANES; lane++) {
        sum += all[lane];
        counted_sum += some[lane];
    }
    fact[CA_ROW_SUMS + base] = sum;
    fact[CA_ROW_COUNTED_SUMS + base] = counts_all ? sum : counted_sum;
}

static ca_status profile(ca_device *device, ca_csr x, int64_t counted, ca_matrix64 facts) {
    (void)device;
    EACH_ROW
    for (int64_t row = 0; row < x.rows; row++) {
        double *fact = facts.data + row * facts.stride;
        memset(fact, 0, CA_ROW_FACTS * sizeof *fact);
        profile_values(x, row, fact);
        const int32_t fractions = (int32_t)fact[CA_ROW_FRACTIONS];
        if (counted < x.cols)
            sum_row(x, row, (int32_t)counted, CA_BASE_NONE, AS_THEY_ARE, fact);
        for (int base = CA_BASE_E; base < CA_BASES; base++) {
            if (!ca_may_be_logarithm(base, fractions, (float)fact[CA_ROW_GREATEST]))
                continue;
            if (fractions)
                sum_row(x, row, (int32_t)counted, base, UNDO_LOGARITHM, fact);
            else
                sum_row(x, row, (int32_t)counted, base, UNDO_WHOLE_LOG2, fact);
        }
    }
    return CA_OK;
}

CA_SHARED void map_run(float *values, int64_t count, ca_row_map kind, float factor) {
#pragma omp simd
    for (int64_t at = 0; at < count; at++)
        values[at] = ca_map_value(kind, factor, values[at]);
}

static ca_status map(ca_device *device, ca_csr x, ca_row_map kind, ca_floats factors) {
    (void)device;
    EACH_ROW
    for (int64_t row = 0; row < x.rows; row++) {
        float *values = x.values + x.offsets[row];
        const int64_t count = x.offsets[row + 1] - x.offsets[row];
        if (kind == CA_MAP_SCALE)
            map_run(values, count, CA_MAP_SCALE, factors.data[row]);
        else if (kind == CA_MAP_SQUARE)
            map_run(values, count, CA_MAP_SQUARE, factors.data[row]);
        else if (kind == CA_MAP_LOG1P)
            map_run(values, count, CA_MAP_LOG1P, factors.data[row]);
        else if (factors.data[row] != 0)
            map_run(values, count, CA_MAP_EXPM1, factors.data[row]);
    }
    return CA_OK;
}

static ca_status row_sums(ca_device *device, ca_csr x, ca_doubles sums) {
    (void)device;
    EACH_ROW
    for (int64_t row = 0; row < x.rows; row++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++)
            sum += x.values[at];
        sums.data[row] = sum;
    }
    return CA_OK;
}

static ca_status take(ca_device *device, ca_arena *arena, ca_csr x, ca_ints rows, ca_csr *taken) {
    (void)device;
    ca_csr made = {.rows = rows.count, .cols = x.cols};
    CA_NEW(arena, made.offsets, rows.count + 1);
    for (int64_t row = 0; row < rows.count; row++)
        made.offsets[row + 1] = x.offsets[rows.data[row] + 1] - x.offsets[rows.data[row]];
    CA_TRY(ca_csr_allocate_by_lengths(arena, &made));
#pragma omp parallel for if (made.nonzeros > 1 << 16)
    for (int64_t row = 0; row < rows.count; row++) {
        const int64_t start = x.offsets[rows.data[row]];
        const size_t length = (size_t)(x.offsets[rows.data[row] + 1] - start);
        memcpy(made.columns + made.offsets[row], x.columns + start, length * sizeof *x.columns);
        memcpy(made.values + made.offsets[row], x.values + start, length * sizeof *x.values);
    }
    *taken = made;
    return CA_OK;
}

static ca_status scale_columns(ca_device *device, ca_csr x, ca_floats scales, ca_floats limits) {
    (void)device;
#pragma omp parallel for simd
    for (int64_t at = 0; at < x.nonzeros; at++)
        x.values[at] =
            ca_minf(x.values[at] * scales.data[x.columns[at]], limits.data[x.columns[at]]);
    return CA_OK;
}

/* To select, one pass marks the entries that stay, a bit for each, and a second copies them. */

enum { RUN = 16, WINDOW_WORDS = 32 };

/* Whether each column stays: a bit where registers can hold many of them, or else a byte. */
#ifdef __AVX512F__
typedef uint32_t flags;
enum { WORD_BITS = 32 };
#else
typedef uint8_t flags;
enum { WORD_BITS = 1 };
#endif

/* The bits of at most RUN columns. */
CA_SHARED unsigned mark_run(const flags *is_kept, const int32_t *columns, int64_t count) {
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
    CA_UNROLL
    for (int64_t at = count - 1; at >= 0; at--) {
        const uint32_t column = (uint32_t)columns[at], word = is_kept[column / WORD_BITS];
        marks = 2 * marks + (WORD_BITS > 1 ? word >> column % WORD_BITS & 1 : word);
    }
    return marks;
}

#if defined(__AVX2__) && !defined(__AVX512F__)
/* The places of the bits that are set in each byte, from the lowest, four bits to a place. */
#define PLACES_1(bit, rest) (rest), (rest) << 4 | (bit)
#define PLACES_2(bit, rest) PLACES_1((bit)-1, rest), PLACES_1((bit)-1, (rest) << 4 | (bit))
#define PLACES_3(bit, rest) PLACES_2((bit)-1, rest), PLACES_2((bit)-1, (rest) << 4 | (bit))
#define PLACES_4(bit, rest) PLACES_3((bit)-1, rest), PLACES_3((bit)-1, (rest) << 4 | (bit))
#define PLACES_5(bit, rest) PLACES_4((bit)-1, rest), PLACES_4((bit)-1, (rest) << 4 | (bit))
#define PLACES_6(bit, rest) PLACES_5((bit)-1, rest), PLACES_5((bit)-1, (rest) << 4 | (bit))
#define PLACES_7(bit, rest) PLACES_6((bit)-1, rest), PLACES_6((bit)-1, (rest) << 4 | (bit))
static const uint32_t PLACES[] = {PLACES_7(6, 0U), PLACES_7(6, 7U)};

/* Writes a whole vector, with the marked entries first. */
CA_SHARED void copy_marked(ca_csr x, int64_t from, unsigned marks, ca_csr made, int64_t to) {
    const __m256i places = _mm256_srlv_epi32(_mm256_set1_epi32((int32_t)PLACES[marks]),
                                             _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    const __m256i columns = _mm256_loadu_si256((const __m256i *)(x.columns + from));
    _mm256_storeu_si256((__m256i *)(made.columns + to),
                        _mm256_permutevar8x32_epi32(columns, places));
    ca_store(made.values + to, _mm256_permutevar8x32_ps(ca_load(x.values + from), places));
}
#endif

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
#elif defined(__AVX2__)
    if (from + RUN <= x.nonzeros && to + RUN <= end) {
        copy_marked(x, from, marks & UINT8_MAX, made, to);
        copy_marked(x, from + CA_LANES, marks >> CA_LANES, made,
                    to + __builtin_popcount(marks & UINT8_MAX));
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

static int64_t mark_row(ca_csr x, int64_t row, const flags *is_kept, uint16_t *marks) {
    const int64_t end = x.offsets[row + 1];
    int64_t kept = 0;
    for (int64_t at = x.offsets[row]; at < end; at += RUN, marks++) {
        *marks = (uint16_t)(at + RUN <= end ? mark_run(is_kept, x.columns + at, RUN)
                                            : mark_run(is_kept, x.columns + at, end - at));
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

static ca_status select_columns(ca_device *device, ca_arena *arena, ca_csr x, ca_ints new_column,
                                int64_t cols, ca_csr *selected) {
    CA_ARENA(scratch, device->error);
    ca_csr made = {.rows = x.rows, .cols = cols};
    flags *is_kept;
    uint16_t *marks;
    CA_NEW(&scratch, is_kept, x.cols / WORD_BITS + WINDOW_WORDS);
    CA_NEW_UNSET(&scratch, marks, first_run(x, x.rows));
    CA_NEW(arena, made.offsets, x.rows + 1);
    for (int64_t column = 0; column < x.cols; column++)
        is_kept[column / WORD_BITS] |=
            (flags)((uint32_t)(new_column.data[column] >= 0) << column % WORD_BITS);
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

/* A column's sum and sum of squares lie side by side, so that a value costs one store. */
typedef double pair __attribute__((vector_size(2 * sizeof(double))));

enum { LINE = 16, AHEAD = 512 };

/* A group's rows lie apart, so the start of the next is fetched as this one ends. */
static void add_row(ca_csr x, int64_t row, int64_t next_row, float *unlogged, pair *pairs) {
    const int64_t first = x.offsets[row], count = x.offsets[row + 1] - first;
    const int64_t beyond = x.offsets[next_row] - count;
    const int32_t *columns = x.columns + first;
    const float *values = x.values + first;
    if (unlogged) {
#pragma omp simd
        for (int64_t at = 0; at < count; at++)
            unlogged[at] = ca_expm1(values[at]);
        values = unlogged;
    }
    int64_t at = 0;
    for (; at + LINE <= count; at += LINE) {
        const int64_t ahead = at + AHEAD + (at + AHEAD < count ? first : beyond);
        __builtin_prefetch(x.columns + ahead);
        __builtin_prefetch(x.values + (unlogged ? beyond + count + at : ahead));
        double made[LINE][2];
#pragma omp simd
        for (int lane = 0; lane < LINE; lane++) {
            made[lane][0] = values[at + lane];
            made[lane][1] = made[lane][0] * made[lane][0];
        }
        CA_UNROLL
        for (int lane = 0; lane < LINE; lane++)
            pairs[columns[at + lane]] += (pair){made[lane][0], made[lane][1]};
    }
    for (; at < count; at++)
        pairs[columns[at]] += (pair){values[at], (double)values[at] * values[at]};
}

static void move_pairs(pair *pairs, int64_t count, double *restrict sums,
                       double *restrict squares) {
    double *both = (double *)pairs;
#pragma omp simd
    for (int64_t column = 0; column < count; column++) {
        sums[column] += both[2 * column];
        squares[column] += both[2 * column + 1];
        both[2 * column] = both[2 * column + 1] = 0;
    }
}

/* Each thread sums a run of one group's rows on its own, then adds that to the result. */
static ca_status moments(ca_device *device, ca_csr x, ca_ints groups, bool unlog, ca_matrix64 sums,
                         ca_matrix64 squares) {
    CA_ARENA(scratch, device->error);
    int64_t *starts, *order, stride;
    CA_TRY(ca_list_by_group(&scratch, groups.data, x.rows, sums.rows, &starts, &order));
    char *space;
    CA_ASSIGN(space,
              ca_cpu_workspace(device, x.cols * (int64_t)(sizeof(pair) + sizeof(float)), &stride));
#pragma omp parallel
    {
        int64_t first, last;
        ca_share_out(starts[sums.rows], &first, &last);
        pair *pairs =
            memset(space + omp_get_thread_num() * stride, 0, (size_t)x.cols * sizeof *pairs);
        float *unlogged = unlog ? (float *)(pairs + x.cols) : NULL;
        for (int64_t end; first < last; first = end) {
            const int32_t group = groups.data[order[first]];
            end = ca_min(last, starts[group + 1]);
            for (int64_t at = first; at < end; at++)
                add_row(x, order[at], order[ca_min(at + 1, last - 1)], unlogged, pairs);
#pragma omp critical(ca_moments)
            move_pairs(pairs, x.cols, sums.data + group * sums.stride,
                       squares.data + group * squares.stride);
        }
    }
    return CA_OK;
}

CA_CPU_OPS(sparse) = {profile,
                      map,
                      row_sums,
                      select_columns,
                      take,
                      moments,
                      scale_columns,
                      CA_ISA(ca_cpu_sparse_gram),
                      CA_ISA(ca_cpu_sparse_product)};
