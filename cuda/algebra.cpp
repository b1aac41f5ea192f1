/* To these column-major libraries, each of our matrices is its transpose. */
#include "algebra.h"

#include "library.h"

#include <cublas_v2.h>
#include <cusolverDn.h>

#define BLAS_FUNCTIONS(EACH)                                                                       \
    EACH(cublasCreate)                                                                             \
    EACH(cublasDestroy)                                                                            \
    EACH(cublasSetStream)                                                                          \
    EACH(cublasSetWorkspace)                                                                       \
    EACH(cublasGetStatusString)                                                                    \
    EACH(cublasSgemm)                                                                              \
    EACH(cublasDgemm)                                                                              \
    EACH(cublasDsyrk)                                                                              \
    EACH(cublasDtrsm)

#define SOLVER_FUNCTIONS(EACH)                                                                     \
    EACH(cusolverDnCreate)                                                                         \
    EACH(cusolverDnDestroy)                                                                        \
    EACH(cusolverDnSetStream)                                                                      \
    EACH(cusolverDnDpotrf_bufferSize)                                                              \
    EACH(cusolverDnDpotrf)                                                                         \
    EACH(cusolverDnDsyevdx_bufferSize)                                                             \
    EACH(cusolverDnDsyevdx)

/* These expect `device`, and its libraries as `table`. */
#define BLAS_TRY(function, ...) CA_TRY(check_blas(device, table.function(__VA_ARGS__), #function))
#define SOLVER_TRY(function, ...)                                                                  \
    CA_TRY(check_solver(device, table.function(__VA_ARGS__), #function))

namespace gpu {

struct linear_algebra {
    BLAS_FUNCTIONS(CA_LIBRARY_POINTER)
    SOLVER_FUNCTIONS(CA_LIBRARY_POINTER)
    cublasHandle_t blas;
    cusolverDnHandle_t solver; /* made on first use */
};

namespace {

ca_status check_blas(ca_device *device, cublasStatus_t result, const char *call) {
    if (result == CUBLAS_STATUS_SUCCESS)
        return CA_OK;
    return ca_fail(device->error, "cuBLAS failed in %s: %s", call,
                   state_of(device).algebra->cublasGetStatusString(result));
}

ca_status check_solver(ca_device *device, cusolverStatus_t result, const char *call) {
    if (result == CUSOLVER_STATUS_SUCCESS)
        return CA_OK;
    return ca_fail(device->error, "cuSOLVER failed in %s with status %d", call, int(result));
}

void release_handles(void *resource) {
    const linear_algebra &table = *static_cast<linear_algebra *>(resource);
    if (table.solver)
        table.cusolverDnDestroy(table.solver);
    table.cublasDestroy(table.blas);
}

ca_status open_solver(ca_device *device) {
    linear_algebra &table = *state_of(device).algebra;
    if (table.solver)
        return CA_OK;
    SOLVER_TRY(cusolverDnCreate, &table.solver);
    SOLVER_TRY(cusolverDnSetStream, table.solver, state_of(device).stream);
    return CA_OK;
}

/* c' = b' a' */
template <typename Routine, typename Real, typename Matrix>
cublasStatus_t gemm(Routine routine, cublasHandle_t blas, Real alpha, Matrix a, ca_layout a_layout,
                    Matrix b, ca_layout b_layout, Real beta, Matrix c) {
    return routine(blas, b_layout == CA_AS_IS ? CUBLAS_OP_N : CUBLAS_OP_T,
                   a_layout == CA_AS_IS ? CUBLAS_OP_N : CUBLAS_OP_T, int(c.cols), int(c.rows),
                   int(a_layout == CA_AS_IS ? a.cols : a.rows), &alpha, b.data, int(b.stride),
                   a.data, int(a.stride), &beta, c.data, int(c.stride));
}

} // namespace

ca_status load_algebra(ca_arena *arena, linear_algebra **loaded) {
    CA_NEW(arena, *loaded, 1);
    linear_algebra &table = **loaded;
    const symbol blas[] = {BLAS_FUNCTIONS(CA_LIBRARY_SYMBOL)};
    const symbol solver[] = {SOLVER_FUNCTIONS(CA_LIBRARY_SYMBOL)};
    CA_TRY(load_library(arena->error, "libcublas.so." CA_QUOTE_EXPANDED(CUBLAS_VER_MAJOR), blas,
                        CA_COUNT(blas)));
    return load_library(arena->error, "libcusolver.so." CA_QUOTE_EXPANDED(CUSOLVER_VER_MAJOR),
                        solver, CA_COUNT(solver));
}

ca_status open_algebra(ca_arena *arena, ca_device *device) {
    state &gpu = state_of(device);
    CA_TRY(load_algebra(arena, &gpu.algebra));
    linear_algebra &table = *gpu.algebra;
    /* With space of its own, of the size advised for Hopper, cuBLAS allocates none in a graph. */
    constexpr int64_t space_bytes = 32 << 20;
    char *space;
    CA_DEVICE_NEW_UNSET(device, arena, space, space_bytes);
    BLAS_TRY(cublasCreate, &table.blas);
    CA_TRY(ca_arena_own(arena, &table, release_handles));
    BLAS_TRY(cublasSetStream, table.blas, gpu.stream); /* this resets the workspace */
    BLAS_TRY(cublasSetWorkspace, table.blas, space, space_bytes);
    return CA_OK;
}

ca_status multiply(ca_device *device, float alpha, ca_matrix a, ca_layout a_layout, ca_matrix b,
                   ca_layout b_layout, float beta, ca_matrix c) {
    const linear_algebra &table = *state_of(device).algebra;
    return check_blas(device,
                      gemm(table.cublasSgemm, table.blas, alpha, a, a_layout, b, b_layout, beta, c),
                      "cublasSgemm");
}

ca_status multiply(ca_device *device, double alpha, ca_matrix64 a, ca_layout a_layout,
                   ca_matrix64 b, ca_layout b_layout, double beta, ca_matrix64 c) {
    const linear_algebra &table = *state_of(device).algebra;
    return check_blas(device,
                      gemm(table.cublasDgemm, table.blas, alpha, a, a_layout, b, b_layout, beta, c),
                      "cublasDgemm");
}

ca_status add_gram(ca_device *device, ca_matrix64 x, ca_matrix64 gram) {
    const linear_algebra &table = *state_of(device).algebra;
    const double one = 1;
    BLAS_TRY(cublasDsyrk, table.blas, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, int(x.cols), int(x.rows),
             &one, x.data, int(x.stride), &one, gram.data, int(gram.stride));
    return CA_OK;
}

ca_status factor_upper(ca_device *device, ca_matrix64 matrix, int32_t *failed) {
    CA_TRY(open_solver(device));
    const linear_algebra &table = *state_of(device).algebra;
    const int order = int(matrix.rows), stride = int(matrix.stride);
    int length = 0;
    double *space;
    SOLVER_TRY(cusolverDnDpotrf_bufferSize, table.solver, CUBLAS_FILL_MODE_LOWER, order,
               matrix.data, stride, &length);
    workspace scratch(device);
    CA_TRY(scratch.unset(space, length));
    SOLVER_TRY(cusolverDnDpotrf, table.solver, CUBLAS_FILL_MODE_LOWER, order, matrix.data, stride,
               space, length, failed);
    return CA_OK;
}

/* x' U' = b' */
ca_status solve_upper(ca_device *device, ca_matrix64 upper, ca_layout layout, ca_matrix64 columns) {
    const linear_algebra &table = *state_of(device).algebra;
    const double one = 1;
    BLAS_TRY(cublasDtrsm, table.blas, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER,
             layout == CA_AS_IS ? CUBLAS_OP_N : CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT,
             int(columns.cols), int(columns.rows), &one, upper.data, int(upper.stride),
             columns.data, int(columns.stride));
    return CA_OK;
}

ca_status solve_eigen(ca_device *device, ca_matrix64 matrix, int64_t wanted, double *values) {
    CA_TRY(open_solver(device));
    const linear_algebra &table = *state_of(device).algebra;
    const int order = int(matrix.rows), stride = int(matrix.stride);
    const int lowest = order - int(wanted) + 1;
    int found = 0, length = 0, outcome = 0, *info;
    double *space;
    SOLVER_TRY(cusolverDnDsyevdx_bufferSize, table.solver, CUSOLVER_EIG_MODE_VECTOR,
               CUSOLVER_EIG_RANGE_I, CUBLAS_FILL_MODE_UPPER, order, matrix.data, stride, 0, 0,
               lowest, order, &found, values, &length);
    workspace scratch(device);
    CA_TRY(scratch.unset(space, length));
    CA_TRY(scratch.zeroed(info, 1));
    SOLVER_TRY(cusolverDnDsyevdx, table.solver, CUSOLVER_EIG_MODE_VECTOR, CUSOLVER_EIG_RANGE_I,
               CUBLAS_FILL_MODE_UPPER, order, matrix.data, stride, 0, 0, lowest, order, &found,
               values, space, length, info);
    CA_TRY(ca_download(device, &outcome, info, sizeof outcome));
    if (outcome || found != wanted)
        return ca_fail(device->error, "the eigensolver failed (cuSOLVER info %d)", outcome);
    return CA_OK;
}

} // namespace gpu
