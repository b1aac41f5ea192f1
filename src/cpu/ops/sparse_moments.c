/* A column's sum and sum of squares lie side by side, so that a value costs one store. */
#include "base/order.h"
#include "cpu/ops/sparse.h"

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
ca_status CA_ISA(ca_cpu_sparse_moments)(ca_device *device, ca_csr x, ca_ints groups, bool unlog,
                                        ca_matrix64 sums, ca_matrix64 squares) {
    CA_ARENA(scratch, device->error);
    int64_t *starts, *order, stride;
    CA_NEW(&scratch, starts, sums.rows + 1);
    CA_NEW_UNSET(&scratch, order, x.rows);
    ca_order_by_group(groups.data, x.rows, sums.rows, starts, order);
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
