#include "device/harmony.h"

#include "cpu/ops/lanes.h"
#include "cpu/ops/panels.h"

#include <cblas.h>

/* The rows that one thread takes, as runs of one group. */
typedef struct {
    int64_t first, end, last;
    int64_t group;
} run;

static run my_rows(int64_t rows) {
    run none_yet = {0};
    ca_share_out(rows, &none_yet.end, &none_yet.last);
    return none_yet;
}

static bool next_run(ca_ints groups, run *rows) {
    rows->first = rows->end;
    if (rows->first == rows->last)
        return false;
    rows->group = groups.data[rows->first];
    while (rows->end < rows->last && groups.data[rows->end] == rows->group)
        rows->end++;
    return true;
}

CA_SHARED float sum_products(const float *a, const float *b, int64_t count) {
    const int64_t whole = count - count % CA_LANES;
    ca_vector sums =
        ca_load_first(a + whole, count - whole) * ca_load_first(b + whole, count - whole);
    for (int64_t at = 0; at < whole; at += CA_LANES)
        sums += ca_load(a + at) * ca_load(b + at);
    return ca_lanes_sum(sums);
}

/* A product takes so long that the processor would not start on its rows by itself. */
CA_SHARED void fetch_strip(ca_matrix matrix, int64_t top) {
    for (int64_t row = top; row < ca_min(top + CA_STRIP, matrix.rows); row++)
        for (int64_t at = 0; at < matrix.cols; at += 16)
            __builtin_prefetch(matrix.data + row * matrix.stride + at, 0, 2);
}

static ca_status affinities(ca_device *device, ca_matrix cells, ca_matrix centroids, float sigma,
                            ca_matrix result) {
    CA_ARENA(scratch, device->error);
    const float steepness = 2 / sigma;
    ca_packed packed;
    CA_TRY(ca_pack_points(&scratch, centroids, &packed));
#pragma omp parallel for
    for (int64_t top = 0; top < cells.rows; top += CA_STRIP) {
        const ca_strip strip = ca_strip_of(cells, top, cells.rows);
        _Alignas(64) float dots[CA_STRIP][CA_MOST_CLUSTERS];
        float scales[CA_STRIP];
        for (int64_t row = 0; row < strip.count; row++) {
            const float norm = sqrtf(sum_products(strip.rows[row], strip.rows[row], cells.cols));
            scales[row] = norm > 0 ? steepness / norm : 0;
        }
        fetch_strip(cells, top + CA_STRIP);
        fetch_strip(result, top);
        ca_strip_dots(&strip, &packed, 0, result.cols, dots[0], CA_MOST_CLUSTERS);
        for (int64_t row = 0; row < strip.count; row++)
            for (int64_t at = 0; at < result.cols; at += CA_LANES) {
                float *values = dots[row] + at;
#pragma omp simd
                for (int lane = 0; lane < CA_LANES; lane++)
                    values[lane] = ca_exp(values[lane] * scales[row] - steepness);
                ca_store_first(result.data + (top + row) * result.stride + at,
                               ca_min(CA_LANES, result.cols - at), ca_load(values));
            }
    }
    return CA_OK;
}

/* For at most a vector's worth of clusters. */
CA_SHARED void weigh_clusters(ca_matrix affinity, const float *penalty, const float *scales,
                              bool keep, double *total) {
    const ca_vector penalties = ca_load_first(penalty, affinity.cols);
    double own[CA_LANES] = {0};
    for (int64_t row = 0; row < affinity.rows; row++) {
        float *values = affinity.data + row * affinity.stride;
        const ca_vector weights = ca_load_first(values, affinity.cols) * penalties * scales[row];
        ca_add_widened(own, weights);
        if (keep)
            ca_store_first(values, affinity.cols, weights);
    }
#pragma omp simd
    for (int lane = 0; lane < CA_LANES; lane++)
        total[lane] += own[lane];
}

/* Cells come a vector's worth at a time, so that they share a division and a logarithm. */
static void assign_cells(ca_matrix affinity, const float *penalty, bool keep, double *total,
                         double *logs) {
    float sums[CA_LANES], scales[CA_LANES];
    ca_store(sums, ca_splat(1));
    for (int64_t row = 0; row < affinity.rows; row++) {
        const float *values = affinity.data + row * affinity.stride;
        for (int64_t at = 0; at < affinity.cols; at += 16)
            __builtin_prefetch(values + 16 * affinity.stride + at);
        sums[row] = sum_products(values, penalty, affinity.cols);
    }
#pragma omp simd
    for (int lane = 0; lane < CA_LANES; lane++) {
        scales[lane] = 1 / sums[lane];
        sums[lane] = ca_log(sums[lane]);
    }
    ca_add_widened(logs, ca_load(sums));
    const int64_t whole = affinity.cols - affinity.cols % CA_LANES;
    for (int64_t at = 0; at < whole; at += CA_LANES)
        weigh_clusters(CA_COLUMNS(affinity, at, CA_LANES), penalty + at, scales, keep, total + at);
    if (whole < affinity.cols)
        weigh_clusters(CA_COLUMNS(affinity, whole, affinity.cols - whole), penalty + whole, scales,
                       keep, total + whole);
}

static void assign_run(ca_matrix affinity, const float *penalty, bool keep, double *total) {
    double logs[CA_LANES] = {0};
    for (int64_t top = 0; top < affinity.rows; top += CA_LANES)
        assign_cells(CA_ROWS(affinity, top, ca_min(CA_LANES, affinity.rows - top)), penalty, keep,
                     total, logs);
    for (int lane = 0; lane < CA_LANES; lane++)
        total[affinity.cols] += logs[lane];
}

static ca_status assign(ca_device *device, ca_matrix affinity, ca_ints groups, ca_matrix penalties,
                        bool keep, ca_matrix64 totals) {
    (void)device;
#pragma omp parallel if (groups.count > 256)
    for (run rows = my_rows(groups.count); next_run(groups, &rows);) {
        _Alignas(64) double total[CA_MOST_CLUSTERS + 1] = {0};
        assign_run(CA_ROWS(affinity, rows.first, rows.end - rows.first),
                   penalties.data + rows.group * penalties.stride, keep, total);
#pragma omp critical(ca_harmony)
        for (int64_t at = 0; at < totals.cols; at++)
            totals.data[rows.group * totals.stride + at] += total[at];
    }
    return CA_OK;
}

static void widen(ca_matrix from, double *to) {
    for (int64_t row = 0; row < from.rows; row++)
#pragma omp simd
        for (int64_t at = 0; at < from.cols; at++)
            to[row * from.cols + at] = from.data[row * from.stride + at];
}

static ca_status sums(ca_device *device, ca_matrix memberships, ca_ints groups, ca_matrix cells,
                      ca_matrix64 result) {
    enum { CHUNK = 128 };
    const int64_t clusters = memberships.cols, depth = cells.cols;
    int64_t stride;
    char *space;
    CA_ASSIGN(space, ca_cpu_workspace(device, (CHUNK * (clusters + depth) + clusters * depth) * 8,
                                      &stride));
#pragma omp parallel
    for (run rows = my_rows(groups.count); next_run(groups, &rows);) {
        double *weights = (double *)(space + omp_get_thread_num() * stride);
        double *points = weights + CHUNK * clusters, *sum = points + CHUNK * depth;
        for (int64_t top = rows.first; top < rows.end; top += CHUNK) {
            const int64_t count = ca_min(CHUNK, rows.end - top);
            widen(CA_ROWS(memberships, top, count), weights);
            widen(CA_ROWS(cells, top, count), points);
            cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, (int)clusters, (int)depth,
                        (int)count, 1, weights, (int)clusters, points, (int)depth, top > rows.first,
                        sum, (int)depth);
        }
#pragma omp critical(ca_harmony)
        for (int64_t cluster = 0; cluster < clusters; cluster++)
            for (int64_t at = 0; at < depth; at++)
                result.data[(rows.group * clusters + cluster) * result.stride + at] +=
                    sum[cluster * depth + at];
    }
    return CA_OK;
}

/* Corrects at most CA_PANEL columns of one group's cells. */
static void correct_panel(ca_matrix memberships, ca_matrix cells, ca_matrix shifts,
                          ca_matrix corrected) {
    _Alignas(64) float panel[CA_MOST_CLUSTERS * CA_PANEL];
    memset(panel, 0, (size_t)shifts.rows * CA_PANEL * sizeof *panel);
    for (int64_t row = 0; row < shifts.rows; row++)
        memcpy(panel + row * CA_PANEL, shifts.data + row * shifts.stride,
               (size_t)shifts.cols * sizeof *panel);
    for (int64_t top = 0; top < cells.rows; top += CA_STRIP) {
        const ca_strip strip = ca_strip_of(memberships, top, cells.rows);
        fetch_strip(memberships, top + CA_STRIP);
        fetch_strip(cells, top);
        fetch_strip(corrected, top);
        const ca_block block = ca_multiply_panel(&strip, panel, shifts.rows);
        CA_UNROLL
        for (int64_t row = 0; row < CA_STRIP; row++) {
            CA_UNROLL
            for (int64_t part = 0; part < CA_PANEL_VECTORS; part++) {
                const int64_t at = part * CA_LANES, count = ca_min(CA_LANES, cells.cols - at);
                if (row < strip.count && count > 0)
                    ca_store_first(
                        corrected.data + (top + row) * corrected.stride + at, count,
                        ca_load_first(cells.data + (top + row) * cells.stride + at, count) -
                            block.at[row][part]);
            }
        }
    }
}

static ca_status correct(ca_device *device, ca_matrix memberships, ca_ints groups, ca_matrix cells,
                         ca_matrix shifts, ca_matrix corrected) {
    (void)device;
#pragma omp parallel
    for (run rows = my_rows(groups.count); next_run(groups, &rows);) {
        const int64_t count = rows.end - rows.first;
        const ca_matrix from = CA_ROWS(cells, rows.first, count);
        const ca_matrix to = CA_ROWS(corrected, rows.first, count);
        const ca_matrix own = CA_ROWS(shifts, rows.group * memberships.cols, memberships.cols);
        for (int64_t left = 0; left < cells.cols; left += CA_PANEL) {
            const int64_t width = ca_min(CA_PANEL, cells.cols - left);
            correct_panel(CA_ROWS(memberships, rows.first, count), CA_COLUMNS(from, left, width),
                          CA_COLUMNS(own, left, width), CA_COLUMNS(to, left, width));
        }
    }
    return CA_OK;
}

CA_CPU_OPS(harmony) = {affinities, assign, sums, correct};
