#include "device/dense.h"

#include "cpu/ops/few_rows.h"

#include <cblas.h>
#include <lapacke.h>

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

static ca_status gemm64(ca_device *device, double alpha, ca_matrix64 a, ca_layout a_layout,
                        ca_matrix64 b, ca_layout b_layout, double beta, ca_matrix64 c) {
    const bool are_few = c.rows <= CA_FEW_ROWS && a_layout == CA_AS_IS;
    if (are_few && b_layout == CA_SYMMETRIC && beta == 0)
        return CA_ISA(ca_few_by_symmetric)(device, alpha, a, b, c);
    if (are_few && b_layout == CA_TRANSPOSED && beta == 0)
        CA_ISA(ca_few_dots)(alpha, a, b, c);
    else if (are_few && b_layout == CA_AS_IS && beta == 1 && CA_LANES > 4) /* or BLAS is faster */
        CA_ISA(ca_few_sums)(alpha, a, b, c);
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

static ca_status mirror(ca_device *device, ca_matrix64 matrix) {
    enum { STEP = 16 };
    (void)device;
#pragma omp parallel for schedule(dynamic)
    for (int64_t top = 0; top < matrix.rows; top += STEP)
        for (int64_t col = top + 1; col < matrix.cols; col++)
            for (int64_t row = top; row < ca_min(top + STEP, col); row++)
                matrix.data[row * matrix.stride + col] = matrix.data[col * matrix.stride + row];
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
