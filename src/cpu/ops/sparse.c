#include "cpu/ops/sparse.h"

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

CA_CPU_OPS(sparse) = {profile,
                      map,
                      row_sums,
                      CA_ISA(ca_cpu_sparse_select),
                      take,
                      CA_ISA(ca_cpu_sparse_moments),
                      scale_columns,
                      CA_ISA(ca_cpu_sparse_gram),
                      CA_ISA(ca_cpu_sparse_product)};
