#include "linalg/eigen.h"

#include "base/random.h"
#include "device/dense.h"

#include <string.h>

enum { BLOCK = 8, BETWEEN_CHECKS = 10 * BLOCK };
static const double TOLERANCE = 1e-6; /* on each residual, over its eigenvalue */

typedef struct {
    const ca_context *context;
    ca_matrix64 basis;    /* orthonormal rows, `size` of them so far */
    ca_matrix64 next;     /* the matrix times the last block, less its part in the basis */
    ca_matrix64 overlaps; /* of `next` with the basis */
    ca_matrix64 small;
    double gram[BLOCK * BLOCK]; /* of `next` */
    double *projected;          /* on the host: the lower triangle, in rows of basis.rows */
    int64_t size;
} krylov;

static ca_status measure_next(krylov *k) {
    ca_device *device = k->context->device;
    CA_TRY(ca_gemm64(device, 1, k->next, CA_AS_IS, k->next, CA_TRANSPOSED, 0, k->small));
    return CA_GET(device, k->gram, k->small, CA_COUNT(k->gram));
}

/* The inverse of a Gram matrix's Cholesky factor. False if the rows are nearly dependent. */
static bool whiten(const double *gram, double least, double *inverse) {
    double factor[BLOCK][BLOCK] = {{0}};
    for (int i = 0; i < BLOCK; i++) {
        for (int j = 0; j <= i; j++) {
            double sum = gram[i * BLOCK + j];
            for (int at = 0; at < j; at++)
                sum -= factor[i][at] * factor[j][at];
            if (i == j && !(sum > fmax(least, 1e-7 * gram[i * BLOCK + i])))
                return false;
            factor[i][j] = i == j ? sqrt(sum) : sum / factor[j][j];
        }
        for (int j = 0; j < BLOCK; j++) {
            double sum = i == j;
            for (int at = 0; at < i; at++)
                sum -= factor[i][at] * inverse[at * BLOCK + j];
            inverse[i * BLOCK + j] = sum / factor[i][i];
        }
    }
    return true;
}

/* Takes from `next` its part in the basis rows from `first` on, and adds it to the projection. */
static ca_status project_out(krylov *k, int64_t first, double *host) {
    ca_device *device = k->context->device;
    const int64_t count = k->size - first;
    const ca_matrix64 known = CA_ROWS(k->basis, first, count);
    const ca_matrix64 overlaps = {k->overlaps.data, BLOCK, count, count};
    CA_TRY(ca_gemm64(device, 1, k->next, CA_AS_IS, known, CA_TRANSPOSED, 0, overlaps));
    CA_TRY(ca_gemm64(device, -1, overlaps, CA_AS_IS, known, CA_AS_IS, 1, k->next));
    CA_TRY(CA_GET(device, host, overlaps, BLOCK * count));
    for (int64_t at = 0; at < BLOCK * count; at++)
        k->projected[(k->size - BLOCK + at / count) * k->basis.rows + first + at % count] +=
            host[at];
    return CA_OK;
}

/* next = block times matrix. CPU ranks each take some of its rows; a GPU is done sooner alone. */
static ca_status multiply(const krylov *k, ca_matrix64 block, ca_matrix64 matrix) {
    ca_device *device = k->context->device;
    ca_comm *comm = k->context->comm;
    if (comm->ranks == 1 || !device->shares_host_memory)
        return ca_gemm64(device, 1, block, CA_AS_IS, matrix, CA_SYMMETRIC, 0, k->next);
    const ca_share own = ca_share_of(matrix.rows, BLOCK, comm->rank, comm->ranks);
    CA_TRY(CA_ZERO(device, k->next, BLOCK * matrix.rows));
    CA_TRY(ca_gemm64(device, 1, block, CA_AS_IS, CA_ROWS(matrix, own.first, own.count),
                     CA_TRANSPOSED, 0, CA_COLUMNS(k->next, own.first, own.count)));
    return ca_comm_sum_device(comm, device, k->next.data, BLOCK * matrix.rows);
}

static ca_status extend(krylov *k, ca_matrix64 matrix, const double *inverse, double *host) {
    ca_device *device = k->context->device;
    const ca_matrix64 block = CA_ROWS(k->basis, k->size, BLOCK);
    CA_TRY(CA_PUT(device, k->small, inverse, CA_COUNT(k->gram)));
    CA_TRY(ca_gemm64(device, 1, k->small, CA_AS_IS, k->next, CA_AS_IS, 0, block));
    CA_TRY(multiply(k, block, matrix));
    k->size += BLOCK;
    /* In exact arithmetic the last two blocks would do; the second pass removes rounding errors. */
    CA_TRY(project_out(k, ca_max(0, k->size - 2L * BLOCK), host));
    CA_TRY(project_out(k, 0, host));
    return measure_next(k);
}

/* A Ritz vector's residual is its part in the last block, carried into `next`. */
static bool has_converged(const krylov *k, const double *values, const double *ritz,
                          int64_t wanted) {
    for (int64_t at = 0; at < wanted; at++) {
        const double *tail = ritz + (at + 1) * k->size - BLOCK;
        double square = 0;
        for (int pair = 0; pair < CA_COUNT(k->gram); pair++)
            square += tail[pair / BLOCK] * k->gram[pair] * tail[pair % BLOCK];
        if (square > pow(TOLERANCE * values[at], 2))
            return false;
    }
    return true;
}

static ca_status try_to_finish(const krylov *k, int64_t wanted, double *values, double *vectors,
                               bool *done) {
    const ca_context *context = k->context;
    CA_ARENA(scratch, context->error);
    double *packed, *ritz;
    CA_NEW_UNSET(&scratch, packed, k->size * k->size);
    CA_NEW_UNSET(&scratch, ritz, wanted * k->size);
    for (int64_t row = 0; row < k->size; row++)
        memcpy(packed + row * k->size, k->projected + row * k->basis.rows,
               (size_t)k->size * sizeof *packed);
    ca_matrix64 projected, weights, found;
    CA_TRY(ca_matrix64_new(context->device, &scratch, k->size, k->size, packed, &projected));
    CA_TRY(ca_comm_top_eigen(context->comm, context->device, projected, wanted, values, ritz));
    int32_t converged = has_converged(k, values, ritz, wanted);
    CA_TRY(ca_comm_all(context->comm, CA_MIN, &converged, 1));
    *done = converged;
    if (!converged)
        return CA_OK;
    CA_TRY(ca_matrix64_new(context->device, &scratch, wanted, k->size, ritz, &weights));
    CA_TRY(ca_matrix64_new(context->device, &scratch, wanted, k->basis.cols, NULL, &found));
    CA_TRY(ca_gemm64(context->device, 1, weights, CA_AS_IS, CA_ROWS(k->basis, 0, k->size), CA_AS_IS,
                     0, found));
    return CA_GET(context->device, vectors, found, wanted * found.cols);
}

static ca_status iterate(const ca_context *context, ca_matrix64 matrix, int64_t wanted,
                         int64_t check, double *values, double *vectors, bool *done) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const int64_t order = matrix.rows, most = ca_min(order / 2, 3 * check) / BLOCK * BLOCK;
    krylov k = {context, .basis = {NULL, most, order, order}};
    double *host, inverse[BLOCK * BLOCK];
    CA_NEW(&scratch, host, BLOCK * order);
    CA_NEW(&scratch, k.projected, most * most);
    for (int64_t at = 0; at < BLOCK * order; at++)
        host[at] = ca_random_uniform(ca_random_key(0, "lanczos"), (uint64_t)at) - 0.5;
    CA_DEVICE_NEW_UNSET(device, &scratch, k.basis.data, most * order);
    CA_TRY(ca_matrix64_new(device, &scratch, BLOCK, order, host, &k.next));
    CA_TRY(ca_matrix64_new(device, &scratch, BLOCK, most, NULL, &k.overlaps));
    CA_TRY(ca_matrix64_new(device, &scratch, BLOCK, BLOCK, NULL, &k.small));
    CA_TRY(ca_mirror(device, matrix));
    CA_TRY(measure_next(&k));
    /* projected[0] is a typical eigenvalue; what is far below it is rounding in the matrix. */
    while (!*done && k.size < most && whiten(k.gram, pow(1e-4 * k.projected[0], 2), inverse)) {
        CA_TRY(extend(&k, matrix, inverse, host));
        if (k.size == ca_min(check, most)) {
            CA_TRY(try_to_finish(&k, wanted, values, vectors, done));
            check += BETWEEN_CHECKS;
        }
    }
    return CA_OK;
}

ca_status ca_lanczos_eigen(const ca_context *context, ca_matrix64 matrix, int64_t wanted,
                           double *values, double *vectors) {
    const int64_t first_check = ca_round_up(5 * wanted + 220, BLOCK);
    bool done = false;
    if (2 * first_check <= matrix.rows)
        CA_TRY(iterate(context, matrix, wanted, first_check, values, vectors, &done));
    return done
               ? CA_OK
               : ca_comm_top_eigen(context->comm, context->device, matrix, wanted, values, vectors);
}

enum { SPARE_VECTORS = 10, ITERATIONS = 3 };

ca_status ca_randomized_eigen(const ca_context *context, ca_arena *arena, ca_split_matrix matrix,
                              int64_t most, double **values, ca_matrix64 *top) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const uint64_t key = ca_random_key(context->seed, "query components");
    ca_matrix64 vectors, small, mixing;
    CA_TRY(ca_host_new(&scratch, most + SPARE_VECTORS, matrix.rows.cols, &vectors));
    for (int64_t at = 0; at < vectors.rows * vectors.cols; at++)
        vectors.data[at] = ca_random_uniform(key, (uint64_t)at) - 0.5;
    for (int round = 0; round < ITERATIONS; round++) {
        CA_TRY(ca_split_apply(device, &scratch, matrix, vectors, &vectors));
        CA_TRY(ca_host_basis(device, &scratch, vectors, NULL, &vectors));
    }
    CA_TRY(ca_split_apply(device, &scratch, matrix, vectors, &small));
    CA_TRY(ca_host_dots(device, &scratch, small, vectors, &small));
    CA_TRY(ca_host_eigen(device, arena, small, ca_min(most, small.rows), values, &mixing));
    return ca_host_product(device, arena, mixing, CA_AS_IS, vectors, CA_AS_IS, top);
}
