#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

/* Of a matrix with a diagonal of ones. Inputs were floats, so anything less is rounding. */
static const double LEAST_EIGENVALUE = 1e-7;

/* A score this far below the greatest gets no less, which keeps subnormal numbers away. */
static const double WIDEST_GAP = 80;

enum { MANY_VALUES = 1 << 17 }; /* enough to share between threads */

ca_status ca_host_new(ca_arena *arena, int64_t rows, int64_t cols, ca_matrix64 *matrix) {
    *matrix = (ca_matrix64){NULL, rows, cols, cols};
    CA_NEW(arena, matrix->data, rows * cols);
    return CA_OK;
}

ca_status ca_host_widen(ca_arena *arena, const float *values, int64_t rows, int64_t cols,
                        ca_matrix64 *matrix) {
    *matrix = (ca_matrix64){NULL, rows, cols, cols};
    CA_NEW_UNSET(arena, matrix->data, rows * cols);
    for (int64_t at = 0; at < rows * cols; at++)
        matrix->data[at] = values[at];
    return CA_OK;
}

void ca_host_narrow(ca_matrix64 matrix, float *values) {
    for (int64_t at = 0; at < matrix.rows * matrix.cols; at++)
        values[at] = (float)matrix.data[at];
}

void ca_host_add(ca_matrix64 sum, double weight, ca_matrix64 more) {
    if (sum.rows * sum.cols > MANY_VALUES) {
#pragma omp parallel for
        for (int64_t at = 0; at < sum.rows * sum.cols; at++)
            sum.data[at] += weight * more.data[at];
        return;
    }
    for (int64_t at = 0; at < sum.rows * sum.cols; at++)
        sum.data[at] += weight * more.data[at];
}

ca_status ca_host_stack(ca_arena *arena, ca_matrix64 a, ca_matrix64 b, ca_matrix64 *both) {
    CA_TRY(ca_host_new(arena, a.rows + b.rows, a.cols, both));
    memcpy(both->data, a.data, (size_t)(a.rows * a.cols) * sizeof *a.data);
    memcpy(ca_row(*both, a.rows), b.data, (size_t)(b.rows * b.cols) * sizeof *b.data);
    return CA_OK;
}

static ca_status reach(ca_device *device, ca_arena *arena, ca_matrix64 *matrix) {
    if (device->shares_host_memory)
        return CA_OK;
    return ca_matrix64_new(device, arena, matrix->rows, matrix->cols, matrix->data, matrix);
}

ca_status ca_host_product(ca_device *device, ca_arena *arena, ca_matrix64 a, ca_layout a_layout,
                          ca_matrix64 b, ca_layout b_layout, ca_matrix64 *c) {
    CA_ARENA(scratch, device->error);
    CA_TRY(ca_host_new(arena, a_layout == CA_AS_IS ? a.rows : a.cols,
                       b_layout == CA_AS_IS ? b.cols : b.rows, c));
    if (!a.rows || !a.cols)
        return CA_OK;
    ca_matrix64 found = *c;
    CA_TRY(reach(device, &scratch, &a));
    CA_TRY(reach(device, &scratch, &b));
    CA_TRY(reach(device, &scratch, &found));
    CA_TRY(ca_gemm64(device, 1, a, a_layout, b, b_layout, 0, found));
    return found.data == c->data ? CA_OK : CA_GET(device, c->data, found, c->rows * c->cols);
}

ca_status ca_host_dots(ca_device *device, ca_arena *arena, ca_matrix64 a, ca_matrix64 b,
                       ca_matrix64 *dots) {
    return ca_host_product(device, arena, a, CA_AS_IS, b, CA_TRANSPOSED, dots);
}

ca_status ca_host_transpose(ca_arena *arena, ca_matrix64 from, ca_matrix64 *to) {
    CA_TRY(ca_host_new(arena, from.cols, from.rows, to));
    for (int64_t row = 0; row < from.rows; row++)
        for (int64_t col = 0; col < from.cols; col++)
            ca_row(*to, col)[row] = ca_row(from, row)[col];
    return CA_OK;
}

ca_status ca_host_solve(ca_device *device, ca_arena *arena, ca_matrix64 matrix, ca_matrix64 vectors,
                        ca_matrix64 *solved) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 columns, found;
    CA_TRY(ca_host_transpose(&scratch, vectors, &columns));
    CA_TRY(ca_matrix64_new(device, &scratch, matrix.rows, matrix.cols, matrix.data, &matrix));
    CA_TRY(ca_matrix64_new(device, &scratch, columns.rows, columns.cols, columns.data, &found));
    CA_TRY(ca_solve_positive(device, matrix, found));
    CA_TRY(CA_GET(device, columns.data, found, columns.rows * columns.cols));
    return ca_host_transpose(arena, columns, solved);
}

ca_status ca_host_eigen(ca_device *device, ca_arena *arena, ca_matrix64 matrix, int64_t wanted,
                        double **values, ca_matrix64 *vectors) {
    CA_ARENA(scratch, device->error);
    ca_doubles found_values;
    ca_matrix64 found_vectors;
    CA_TRY(ca_matrix64_new(device, &scratch, matrix.rows, matrix.cols, matrix.data, &matrix));
    CA_TRY(ca_doubles_new(device, &scratch, wanted, NULL, &found_values));
    CA_TRY(ca_matrix64_new(device, &scratch, wanted, matrix.cols, NULL, &found_vectors));
    CA_TRY(ca_top_eigen(device, matrix, found_values, found_vectors));
    CA_TRY(ca_host_new(arena, wanted, matrix.cols, vectors));
    CA_FETCH(device, arena, *values, found_values, wanted);
    CA_TRY(CA_GET(device, vectors->data, found_vectors, wanted * matrix.cols));
    for (int64_t row = 0; row < wanted; row++) {
        double *vector = ca_row(*vectors, row), lean = 0;
        for (int64_t col = 0; col < matrix.cols; col++)
            lean += vector[col] / sqrt((double)col + 2);
        for (int64_t col = 0; lean < 0 && col < matrix.cols; col++)
            vector[col] = -vector[col];
    }
    return CA_OK;
}

ca_status ca_host_whiten(ca_device *device, ca_arena *arena, ca_matrix64 m, ca_matrix64 *t) {
    CA_ARENA(scratch, device->error);
    double *scales, *values;
    ca_matrix64 scaled;
    CA_NEW(&scratch, scales, m.rows);
    CA_TRY(ca_host_new(&scratch, m.rows, m.rows, &scaled));
    for (int64_t row = 0; row < m.rows; row++)
        scales[row] = ca_row(m, row)[row] > 0 ? 1 / sqrt(ca_row(m, row)[row]) : 0;
    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t col = 0; col < m.rows; col++)
            ca_row(scaled, row)[col] = ca_row(m, row)[col] * scales[row] * scales[col];
    CA_TRY(ca_host_eigen(device, arena, scaled, m.rows, &values, t));
    for (t->rows = 0; t->rows < m.rows && values[t->rows] > LEAST_EIGENVALUE; t->rows++)
        for (int64_t col = 0; col < m.rows; col++)
            ca_row(*t, t->rows)[col] *= scales[col] / sqrt(values[t->rows]);
    return CA_OK;
}

/* Each column times its item of the diagonal, or divided by it. */
static ca_status by_diagonal(ca_arena *arena, ca_matrix64 vectors, const double *diagonal,
                             bool divides, ca_matrix64 *scaled) {
    CA_TRY(ca_host_new(arena, vectors.rows, vectors.cols, scaled));
    for (int64_t row = 0; row < vectors.rows; row++)
        for (int64_t col = 0; col < vectors.cols; col++)
            ca_row(*scaled, row)[col] =
                ca_row(vectors, row)[col] * (divides ? 1 / diagonal[col] : diagonal[col]);
    return CA_OK;
}

/* By Woodbury's identity. */
ca_status ca_metric_solve(ca_device *device, ca_arena *arena, const ca_metric *metric,
                          ca_matrix64 vectors, ca_matrix64 *solved) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 divided, small, along;
    CA_TRY(by_diagonal(&scratch, metric->factors, metric->diagonal, true, &divided));
    CA_TRY(ca_host_dots(device, &scratch, divided, metric->factors, &small));
    for (int64_t at = 0; at < small.rows; at++)
        ca_row(small, at)[at]++;
    CA_TRY(ca_host_dots(device, &scratch, vectors, divided, &along));
    CA_TRY(ca_host_solve(device, &scratch, small, along, &along));
    CA_TRY(ca_host_product(device, &scratch, along, CA_AS_IS, divided, CA_AS_IS, &along));
    CA_TRY(by_diagonal(arena, vectors, metric->diagonal, true, solved));
    ca_host_add(*solved, -1, along);
    return CA_OK;
}

ca_status ca_host_basis(ca_device *device, ca_arena *arena, ca_matrix64 vectors,
                        const ca_metric *metric, ca_matrix64 *basis) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 scaled = vectors, dots, along, mixing;
    if (metric)
        CA_TRY(by_diagonal(&scratch, vectors, metric->diagonal, false, &scaled));
    CA_TRY(ca_host_dots(device, &scratch, scaled, vectors, &dots));
    if (metric) {
        CA_TRY(ca_host_dots(device, &scratch, vectors, metric->factors, &along));
        CA_TRY(ca_host_dots(device, &scratch, along, along, &along));
        ca_host_add(dots, 1, along);
    }
    CA_TRY(ca_host_whiten(device, &scratch, dots, &mixing));
    return ca_host_product(device, arena, mixing, CA_AS_IS, vectors, CA_AS_IS, basis);
}

int64_t ca_greatest(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t at = 1; at < count; at++)
        best = values[at] > values[best] ? at : best;
    return best;
}

double ca_margin(const double *values, int64_t count) {
    double first = -INFINITY, second = -INFINITY;
    for (int64_t at = 0; at < count; at++) {
        const double lesser = values[at] < first ? values[at] : first;
        second = lesser > second ? lesser : second;
        first = values[at] > first ? values[at] : first;
    }
    return first - second;
}

/* e^x to within 1e-15, for x from -700 to 0. Unlike the C library's, it lets a loop use vectors. */
CA_SHARED double exp_of_gap(double x) {
    const double shifter = 0x1.8p52; /* adding it rounds to a whole number */
    const double shifted = x * M_LOG2E + shifter, n = shifted - shifter;
    const double r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
    const double r2 = r * r, r4 = r2 * r2;
    const double low = 1 + r + r2 * (1.0 / 2 + r * (1.0 / 6));
    const double middle = 1.0 / 24 + r * (1.0 / 120) + r2 * (1.0 / 720 + r * (1.0 / 5040));
    const double high = 1.0 / 40320 + r * (1.0 / 362880) +
                        r2 * (1.0 / 3628800 + r * (1.0 / 39916800)) + r4 * (1.0 / 479001600);
    uint64_t bits;
    double power;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 1023) << 52;
    memcpy(&power, &bits, sizeof power);
    return (low + r4 * (middle + r4 * high)) * power;
}

CA_VECTORIZED static void exponentiate_gaps(double *scores, int64_t count, double greatest) {
#pragma omp simd
    for (int64_t at = 0; at < count; at++) {
        const double gap = scores[at] - greatest;
        scores[at] = exp_of_gap(gap > -WIDEST_GAP ? gap : -WIDEST_GAP);
    }
}

void ca_softmax(double *scores, int64_t count) {
    double greatest = -INFINITY, total = 0;
#pragma omp simd reduction(max : greatest)
    for (int64_t at = 0; at < count; at++)
        greatest = scores[at] > greatest ? scores[at] : greatest;
    exponentiate_gaps(scores, count, greatest);
    for (int64_t at = 0; at < count; at++)
        total += scores[at];
    const double scale = 1 / total;
    for (int64_t at = 0; at < count; at++)
        scores[at] *= scale;
}
