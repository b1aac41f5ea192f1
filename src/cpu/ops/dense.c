#include "device/dense.h"
#include "cpu/ops/simd.h"

#include <cblas.h>
#include <lapacke.h>

/*
 * Products in double of a few rows with a large matrix, as in a block of Lanczos vectors. BLAS
 * would spend most of its time on packing that matrix.
 */
enum { FEW_ROWS = 8, COLS_AT_ONCE = CA_REGISTERS / 10 };

enum { LEAST_SQUARED = 64 }; /* rows and columns of a matrix for which finding a triangle pays */

/* c = alpha a b'. */
static void few_dots(double alpha, ca_matrix64 a, ca_matrix64 b, ca_matrix64 c) {
    const int64_t whole = a.cols - a.cols % CA_WIDE_LANES;
#pragma omp parallel for if (b.rows * b.cols > 1 << 16)
    for (int64_t left = 0; left < b.rows; left += COLS_AT_ONCE) {
        const double *rows[FEW_ROWS], *cols[COLS_AT_ONCE];
        for (int64_t i = 0; i < FEW_ROWS; i++)
            rows[i] = a.data + ca_min(i, a.rows - 1) * a.stride;
        for (int64_t j = 0; j < COLS_AT_ONCE; j++)
            cols[j] = b.data + ca_min(left + j, b.rows - 1) * b.stride;
        ca_wide sums[FEW_ROWS * COLS_AT_ONCE] = {0};
        for (int64_t at = 0; at < whole; at += CA_WIDE_LANES) {
            CA_UNROLL
            for (int pair = 0; pair < CA_COUNT(sums); pair++)
                sums[pair] += ca_load_wide(rows[pair / COLS_AT_ONCE] + at) *
                              ca_load_wide(cols[pair % COLS_AT_ONCE] + at);
        }
        double lanes[FEW_ROWS][COLS_AT_ONCE][CA_WIDE_LANES];
        memcpy(lanes, sums, sizeof lanes);
        for (int64_t i = 0; i < a.rows; i++)
            for (int64_t j = 0; j < ca_min(COLS_AT_ONCE, b.rows - left); j++) {
                double sum = 0;
                for (int lane = 0; lane < CA_WIDE_LANES; lane++)
                    sum += lanes[i][j][lane];
                for (int64_t at = whole; at < a.cols; at++)
                    sum += rows[i][at] * cols[j][at];
                c.data[i * c.stride + left + j] = alpha * sum;
            }
    }
}

/* Adds some rows of b, in some vectors of its columns. `weights` has a line for each row. */
CA_SHARED void add_vectors(const double *weights, ca_matrix64 b, int64_t left, int vectors,
                           ca_matrix64 c) {
    ca_wide sums[FEW_ROWS][COLS_AT_ONCE] = {0};
    for (int64_t row = 0; row < b.rows; row++) {
        CA_UNROLL
        for (int64_t i = 0; i < FEW_ROWS; i++) {
            CA_UNROLL
            for (int64_t j = 0; j < vectors; j++)
                sums[i][j] += weights[row * FEW_ROWS + i] *
                              ca_load_wide(b.data + row * b.stride + left + j * CA_WIDE_LANES);
        }
    }
    CA_UNROLL
    for (int64_t i = 0; i < FEW_ROWS; i++) {
        CA_UNROLL
        for (int64_t j = 0; j < vectors; j++)
            if (i < c.rows)
                ca_add_wide(c.data + i * c.stride + left + j * CA_WIDE_LANES, sums[i][j]);
    }
}

/* The processor follows only so many rows of b at once. */
static void add_columns(double alpha, ca_matrix64 a, ca_matrix64 b, ca_matrix64 c) {
    enum { BAND = 16, STEP = COLS_AT_ONCE * CA_WIDE_LANES };
    for (int64_t top = 0; top < b.rows; top += BAND) {
        const ca_matrix64 band = CA_ROWS(b, top, ca_min(BAND, b.rows - top));
        double weights[BAND * FEW_ROWS] = {0};
        for (int64_t row = 0; row < band.rows; row++)
            for (int64_t i = 0; i < a.rows; i++)
                weights[row * FEW_ROWS + i] = alpha * a.data[i * a.stride + top + row];
        int64_t left = 0;
        for (; left + STEP <= c.cols; left += STEP)
            add_vectors(weights, band, left, COLS_AT_ONCE, c);
        for (; left + CA_WIDE_LANES <= c.cols; left += CA_WIDE_LANES)
            add_vectors(weights, band, left, 1, c);
        for (; left < c.cols; left++)
            for (int64_t at = 0; at < band.rows * c.rows; at++)
                c.data[at % c.rows * c.stride + left] +=
                    weights[at / c.rows * FEW_ROWS + at % c.rows] *
                    band.data[at / c.rows * b.stride + left];
    }
}

/* c += alpha a b. */
static void few_sums(double alpha, ca_matrix64 a, ca_matrix64 b, ca_matrix64 c) {
#pragma omp parallel if (b.rows * b.cols > 1 << 16)
    {
        const int64_t share = ca_round_up(ca_div_up(c.cols, omp_get_num_threads()), CA_WIDE_LANES);
        const int64_t left = ca_min(c.cols, share * omp_get_thread_num());
        const int64_t count = ca_min(share, c.cols - left);
        add_columns(alpha, a, CA_COLUMNS(b, left, count), CA_COLUMNS(c, left, count));
    }
}

enum { STRIP = CA_REGISTERS == 32 ? 12 : 5, PARTS = FEW_ROWS / CA_WIDE_LANES, LINE = 8 };

/*
 * Each element of a strip's rows is loaded once and used twice, for itself and for its mirror
 * image. `given` and `made` have a vector for each column, with rows of a and of c in its lanes.
 */
static void add_strip(ca_matrix64 b, int64_t top, const ca_wide *restrict given,
                      ca_wide *restrict made) {
    const int64_t end = ca_min(top + STRIP, b.rows), whole = end - top == STRIP ? top : 0;
    const double *strip = b.data + top * b.stride;
    if (whole) {
        ca_wide own[STRIP], sums[STRIP] = {0};
        CA_UNROLL
        for (int64_t row = 0; row < STRIP; row++)
            own[row] = given[top + row];
        for (int64_t left = 0; left < whole; left += LINE) {
            CA_UNROLL
            for (int64_t row = STRIP; row < 2L * STRIP; row++)
                __builtin_prefetch(strip + row * b.stride + left, 0, 2);
            for (int64_t col = left; col < ca_min(left + LINE, whole); col++) {
                ca_wide mirrored = made[col];
                CA_UNROLL
                for (int64_t row = 0; row < STRIP; row++) {
                    const double value = strip[row * b.stride + col];
                    sums[row] += value * given[col];
                    mirrored += value * own[row];
                }
                made[col] = mirrored;
            }
        }
        CA_UNROLL
        for (int64_t row = 0; row < STRIP; row++)
            made[top + row] += sums[row];
    }
    for (int64_t row = top; row < end; row++) {
        const double *values = b.data + row * b.stride;
        ca_wide sum = values[row] * given[row];
        for (int64_t col = whole; col < row; col++) {
            sum += values[col] * given[col];
            made[col] += values[col] * given[row];
        }
        made[row] += sum;
    }
}

/* c = alpha a b, from the lower triangle of a symmetric b. */
static ca_status few_by_symmetric(ca_device *device, double alpha, ca_matrix64 a, ca_matrix64 b,
                                  ca_matrix64 c) {
    CA_ARENA(scratch, device->error);
    const int64_t order = b.rows, size = PARTS * order, threads = omp_get_max_threads();
    ca_wide *given, *made;
    CA_NEW(&scratch, given, size);
    CA_NEW(&scratch, made, threads * size);
    for (int64_t i = 0; i < a.rows; i++)
        for (int64_t col = 0; col < order; col++)
            given[i / CA_WIDE_LANES * order + col][i % CA_WIDE_LANES] = a.data[i * a.stride + col];
#pragma omp parallel
    {
        ca_wide *own = made + omp_get_thread_num() * size;
#pragma omp for schedule(static, 1)
        for (int64_t top = 0; top < order; top += STRIP)
            for (int64_t part = 0; part < PARTS; part++)
                add_strip(b, top, given + part * order, own + part * order);
#pragma omp for
        for (int64_t at = 0; at < size; at++)
            for (int64_t thread = 1; thread < threads; thread++)
                made[at] += made[thread * size + at];
    }
    for (int64_t i = 0; i < c.rows; i++)
        for (int64_t col = 0; col < order; col++)
            c.data[i * c.stride + col] =
                alpha * made[i / CA_WIDE_LANES * order + col][i % CA_WIDE_LANES];
    return CA_OK;
}

static enum CBLAS_TRANSPOSE as_blas(ca_layout layout) {
    return layout == CA_AS_IS ? CblasNoTrans : CblasTrans;
}

/* BLAS wants a stride of at least 1, even for an empty matrix. */
#define GEMM(routine)                                                                              \
    routine(CblasRowMajor, as_blas(a_layout), as_blas(b_layout), (int)c.rows, (int)c.cols,         \
            (int)(a_layout == CA_AS_IS ? a.cols : a.rows), alpha, a.data,                          \
            (int)ca_max(1, a.stride), b.data, (int)ca_max(1, b.stride), beta, c.data,              \
            (int)c.stride)

static ca_status gemm(ca_device *device, float alpha, ca_matrix a, ca_layout a_layout, ca_matrix b,
                      ca_layout b_layout, float beta, ca_matrix c) {
    (void)device;
    GEMM(cblas_sgemm);
    return CA_OK;
}

/* Square by square, so that the lines that are read and those that are written stay in the cache.
 */
static ca_status mirror(ca_device *device, ca_matrix64 matrix) {
    enum { SIDE = 8, BAND = 64 };
    (void)device;
#pragma omp parallel for schedule(dynamic) if (matrix.rows > 4L * BAND)
    for (int64_t band = 0; band < matrix.rows; band += BAND)
        for (int64_t left = band; left < matrix.cols; left += SIDE)
            for (int64_t row = band; row < ca_min(band + BAND, left + SIDE); row++)
                for (int64_t col = ca_max(left, row + 1); col < ca_min(left + SIDE, matrix.cols);
                     col++)
                    matrix.data[row * matrix.stride + col] = matrix.data[col * matrix.stride + row];
    return CA_OK;
}

/* c = alpha a'a + beta c, or the same with a a', of which BLAS need only find a triangle. */
static ca_status square(ca_device *device, double alpha, ca_matrix64 a, ca_layout layout,
                        double beta, ca_matrix64 c) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 found = c;
    if (beta != 0)
        CA_NEW_UNSET(&scratch, found.data, c.rows * (found.stride = c.cols));
    cblas_dsyrk(CblasRowMajor, CblasLower, as_blas(layout), (int)c.rows,
                (int)(layout == CA_AS_IS ? a.cols : a.rows), alpha, a.data, (int)a.stride, 0,
                found.data, (int)found.stride);
    CA_TRY(mirror(device, found));
    for (int64_t row = 0; beta != 0 && row < c.rows; row++)
#pragma omp simd
        for (int64_t col = 0; col < c.cols; col++)
            c.data[row * c.stride + col] =
                beta * c.data[row * c.stride + col] + found.data[row * found.stride + col];
    return CA_OK;
}

static ca_status gemm64(ca_device *device, double alpha, ca_matrix64 a, ca_layout a_layout,
                        ca_matrix64 b, ca_layout b_layout, double beta, ca_matrix64 c) {
    const bool are_few = c.rows <= FEW_ROWS && a_layout == CA_AS_IS;
    if (are_few && b_layout == CA_SYMMETRIC && beta == 0)
        return few_by_symmetric(device, alpha, a, b, c);
    const bool is_square = a.data == b.data && a.stride == b.stride && c.rows == c.cols &&
                           (a_layout == CA_AS_IS) != (b_layout == CA_AS_IS);
    if (is_square && ca_min(a.rows, a.cols) >= LEAST_SQUARED)
        return square(device, alpha, a, a_layout, beta, c);
    if (are_few && b_layout == CA_TRANSPOSED && beta == 0)
        few_dots(alpha, a, b, c);
    else if (are_few && b_layout == CA_AS_IS && beta == 1 && CA_LANES > 4) /* or BLAS is faster */
        few_sums(alpha, a, b, c);
    else
        GEMM(cblas_dgemm);
    return CA_OK;
}

static ca_status gather_rows(ca_device *device, ca_matrix from, ca_ints rows, ca_matrix to) {
    (void)device;
#pragma omp parallel for if (to.rows * to.cols > 1 << 16)
    for (int64_t row = 0; row < to.rows; row++)
        memcpy(to.data + row * to.stride, from.data + rows.data[row] * from.stride,
               (size_t)to.cols * sizeof *to.data);
    return CA_OK;
}

static ca_status top_eigen(ca_device *device, ca_matrix64 matrix, ca_doubles values,
                           ca_matrix64 vectors) {
    CA_ARENA(scratch, device->error);
    const int order = (int)matrix.rows, wanted = (int)values.count;
    double *rising, *found_vectors;
    int *support, found = 0;
    CA_NEW(&scratch, rising, order);
    CA_NEW(&scratch, found_vectors, (int64_t)order * wanted);
    CA_NEW(&scratch, support, 2 * (int64_t)order);
    /* To column-major LAPACK, our lower triangle is the upper one. */
    const int info = LAPACKE_dsyevr(LAPACK_COL_MAJOR, 'V', 'I', 'U', order, matrix.data,
                                    (int)matrix.stride, 0, 0, order - wanted + 1, order, 0, &found,
                                    rising, found_vectors, order, support);
    if (info || found != wanted)
        return ca_fail(device->error, "the eigensolver failed (LAPACK status %d)", info);
    for (int64_t at = 0; at < wanted; at++) {
        values.data[at] = rising[wanted - 1 - at];
        memcpy(vectors.data + at * vectors.stride, found_vectors + (wanted - 1 - at) * order,
               (size_t)order * sizeof *found_vectors);
    }
    return CA_OK;
}

static ca_status solve_positive(ca_device *device, ca_matrix64 matrix, ca_matrix64 columns) {
    const int order = (int)matrix.rows, stride = (int)matrix.stride;
    /* To column-major LAPACK, our upper triangle is the lower one. */
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', order, matrix.data, stride))
        return ca_fail(device->error, "a matrix is not positive definite");
    for (int step = 0; step < 2; step++)
        cblas_dtrsm(CblasRowMajor, CblasLeft, CblasUpper, step ? CblasNoTrans : CblasTrans,
                    CblasNonUnit, order, (int)columns.cols, 1, matrix.data, stride, columns.data,
                    (int)columns.stride);
    return CA_OK;
}

static ca_status exponentiate(ca_device *device, ca_matrix64 matrix) {
    (void)device;
#pragma omp parallel for if (matrix.rows * matrix.cols > 1 << 16)
    for (int64_t row = 0; row < matrix.rows; row++) {
        double *values = matrix.data + row * matrix.stride;
#pragma omp simd
        for (int64_t col = 0; col < matrix.cols; col++)
            values[col] = ca_exp(ca_maxf((float)values[col], -80));
    }
    return CA_OK;
}

CA_CPU_OPS(dense) = {gemm, gemm64, gather_rows, top_eigen, mirror, solve_positive, exponentiate};
