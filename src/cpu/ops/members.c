/* The members' moments, and the group's table. */
#include "cpu/ops/members.h"

/*
 * A fold's cells are cut into chunks and stored by gene. Each gene then weighs a few rows of a
 * narrow dense panel, so the cost follows the non-zeros. Sums are in double because a fold's
 * chunks depend on how cells were dealt to ranks.
 */

/* A panel is 32 KiB at most, so that it stays in the first-level cache. */
enum { VECTORS = 4, WIDTH = VECTORS * CA_WIDE_LANES, CHUNK = 4096 / WIDTH };

typedef struct {
    int64_t count, cols;
    int64_t *starts; /* starts[c * (cols + 1) + j] begins column j of chunk c */
    int32_t *places; /* of each value's cell in a panel */
    double *values;
} chunks;

static void transpose_chunk(ca_csr x, const int64_t *rows, int64_t count, int64_t base,
                            int64_t *start, chunks by_gene) {
    memset(start, 0, (size_t)(by_gene.cols + 1) * sizeof *start);
    start[0] = base;
    for (int64_t cell = 0; cell < count; cell++)
        for (int64_t at = x.offsets[rows[cell]]; at < x.offsets[rows[cell] + 1]; at++)
            if (x.columns[at] < by_gene.cols)
                start[x.columns[at]]++;
    for (int64_t column = 0; column < by_gene.cols; column++)
        start[column + 1] += start[column];
    for (int64_t cell = count - 1; cell >= 0; cell--)
        for (int64_t at = x.offsets[rows[cell]]; at < x.offsets[rows[cell] + 1]; at++)
            if (x.columns[at] < by_gene.cols) {
                const int64_t to = --start[x.columns[at]];
                by_gene.places[to] = (int32_t)(cell * WIDTH);
                by_gene.values[to] = x.values[at];
            }
}

static ca_status transpose_fold(ca_arena *arena, ca_csr x, ca_ints folds, int32_t fold,
                                chunks *by_gene) {
    int64_t *rows, *before, count = 0;
    CA_NEW_UNSET(arena, rows, x.rows);
    CA_NEW(arena, before, x.rows + 1);
    for (int64_t row = 0; row < x.rows; row++)
        if (folds.data[row] == fold) {
            before[count + 1] = before[count] + x.offsets[row + 1] - x.offsets[row];
            rows[count++] = row;
        }
    by_gene->count = ca_div_up(count, CHUNK);
    CA_NEW_UNSET(arena, by_gene->starts, by_gene->count * (by_gene->cols + 1));
    CA_NEW_UNSET(arena, by_gene->places, before[count]);
    CA_NEW_UNSET(arena, by_gene->values, before[count]);
#pragma omp parallel for schedule(dynamic)
    for (int64_t chunk = 0; chunk < by_gene->count; chunk++) {
        const int64_t top = count * chunk / by_gene->count;
        const int64_t bottom = count * (chunk + 1) / by_gene->count;
        transpose_chunk(x, rows + top, bottom - top, before[top],
                        by_gene->starts + chunk * (by_gene->cols + 1), *by_gene);
    }
    return CA_OK;
}

CA_SHARED void add_cell(const double *panel, chunks by_gene, int64_t at, ca_wide *sum) {
    CA_UNROLL
    for (int64_t part = 0; part < VECTORS; part++)
        sum[part] +=
            by_gene.values[at] * ca_load_wide(panel + by_gene.places[at] + part * CA_WIDE_LANES);
}

/* Two sums run at once to hide their latency. */
CA_SHARED void add_gene(const double *panel, chunks by_gene, int64_t at, int64_t end,
                        double *total) {
    ca_wide even[VECTORS] = {0}, odd[VECTORS] = {0};
    for (; at + 1 < end; at += 2) {
        add_cell(panel, by_gene, at, even);
        add_cell(panel, by_gene, at + 1, odd);
    }
    if (at < end)
        add_cell(panel, by_gene, at, even);
    CA_UNROLL
    for (int64_t part = 0; part < VECTORS; part++)
        ca_add_wide(total + part * CA_WIDE_LANES, even[part] + odd[part]);
}

static ca_status add_gram(ca_device *device, ca_csr x, ca_ints folds, int32_t fold, int64_t first,
                          ca_matrix64 gram) {
    CA_ARENA(scratch, device->error);
    chunks by_gene = {.cols = gram.cols};
    CA_TRY(transpose_fold(&scratch, x, folds, fold, &by_gene));
    int64_t stride;
    char *space;
    CA_ASSIGN(space, ca_cpu_workspace(device, gram.rows * WIDTH * 8, &stride));
#pragma omp parallel for schedule(dynamic)
    for (int64_t left = 0; left < gram.cols; left += WIDTH) {
        _Alignas(64) double panel[CHUNK * WIDTH];
        double *totals = (double *)(space + omp_get_thread_num() * stride);
        const int64_t width = ca_min(WIDTH, gram.cols - left), top = ca_max(first, left);
        memset(totals, 0, (size_t)(gram.cols - top) * WIDTH * sizeof *totals);
        for (int64_t chunk = 0; chunk < by_gene.count; chunk++) {
            const int64_t *start = by_gene.starts + chunk * (gram.cols + 1);
            memset(panel, 0, sizeof panel);
            for (int64_t column = 0; column < width; column++)
                for (int64_t at = start[left + column]; at < start[left + column + 1]; at++)
                    panel[by_gene.places[at] + column] = by_gene.values[at];
            for (int64_t gene = top; gene < gram.cols; gene++)
                add_gene(panel, by_gene, start[gene], start[gene + 1],
                         totals + (gene - top) * WIDTH);
        }
        for (int64_t gene = top; gene < gram.cols; gene++) {
            double *to = gram.data + (gene - first) * gram.stride + left;
#pragma omp simd
            for (int64_t column = 0; column < width; column++)
                to[column] += totals[(gene - top) * WIDTH + column];
        }
    }
    return CA_OK;
}

static ca_status collect(ca_device *device, ca_matrix64 gram, int64_t first, ca_member_genes genes,
                         ca_doubles weights, ca_matrix64 products) {
    (void)device;
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t member = 0; member < genes.members; member++) {
        const int32_t *own = genes.columns.data + member * genes.width;
        const double weight = weights.data[member];
        for (int64_t row = 0; weight != 0 && row < genes.width && own[row] < gram.cols; row++) {
            if (own[row] < first)
                continue;
            const double *from = gram.data + (own[row] - first) * gram.stride;
            double *to = products.data + member * products.stride + ca_triangle(row);
            for (int64_t column = 0; column <= row; column++)
                to[column] += weight * from[own[column]];
        }
    }
    return CA_OK;
}

static ca_status pool(ca_device *device, ca_matrix64 products, ca_matrix64 means, ca_matrix counts,
                      ca_matrix covariances) {
    (void)device;
    const int64_t types = counts.cols, width = means.cols / types;
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t member = 0; member < counts.rows; member++) {
        const float *count = counts.data + member * counts.stride;
        double *scatter = products.data + member * products.stride, cells = 0;
        for (int64_t row = 0; row < width; row++)
            for (int64_t type = 0; type < types; type++) {
                const double *mean = means.data + member * means.stride + type * width;
                const double sum = count[type] * mean[row];
                double *to = scatter + ca_triangle(row);
#pragma omp simd
                for (int64_t column = 0; column <= row; column++)
                    to[column] -= sum * mean[column];
            }
        for (int64_t type = 0; type < types; type++)
            cells += count[type];
        const double scale = cells > 0 ? 1 / cells : 0;
#pragma omp simd
        for (int64_t at = 0; at < products.cols; at++)
            covariances.data[member * covariances.stride + at] = (float)(scatter[at] * scale);
    }
    return CA_OK;
}

CA_CPU_OPS(members) = {add_gram, collect, pool, CA_ISA(ca_cpu_members_solve),
                       CA_ISA(ca_cpu_members_score)};
