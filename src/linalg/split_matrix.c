#include "linalg/eigen.h"

#include "comm/share.h"

#include <string.h>

ca_status ca_split_sum(ca_comm *comm, ca_matrix64 own, ca_split_matrix *matrix) {
    for (int rank = 0; rank < comm->ranks; rank++) {
        const ca_share rows = ca_share_of(own.rows, 1, rank, comm->ranks);
        CA_TRY(ca_comm_reduce(comm, ca_row(own, rows.first), rows.count * own.cols, CA_DOUBLE,
                              CA_SUM, rank));
    }
    const ca_share rows = ca_share_of(own.rows, 1, comm->rank, comm->ranks);
    *matrix = (ca_split_matrix){CA_ROWS(own, rows.first, rows.count), rows.first, .comm = comm};
    return CA_OK;
}

/* Each value comes from one rank, and is 0 on the others. */
static ca_status join(ca_split_matrix matrix, double *values, int64_t count) {
    return matrix.comm ? ca_comm_all(matrix.comm, CA_SUM, values, count) : CA_OK;
}

ca_status ca_split_diagonal(ca_arena *arena, ca_split_matrix matrix, double **diagonal) {
    CA_NEW(arena, *diagonal, matrix.rows.cols);
    for (int64_t row = 0; row < matrix.rows.rows; row++)
        (*diagonal)[matrix.first + row] = ca_row(matrix.rows, row)[matrix.first + row];
    CA_TRY(join(matrix, *diagonal, matrix.rows.cols));
    for (int64_t row = 0; row < matrix.less.rows; row++)
        for (int64_t col = 0; col < matrix.less.cols; col++)
            (*diagonal)[col] -= ca_row(matrix.less, row)[col] * ca_row(matrix.less, row)[col];
    return CA_OK;
}

static ca_status apply_rows(ca_device *device, ca_arena *arena, ca_split_matrix matrix,
                            ca_matrix64 vectors, ca_matrix64 *product) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 own = {0};
    if (matrix.rows.rows)
        CA_TRY(ca_host_dots(device, &scratch, vectors, matrix.rows, &own));
    if (matrix.is_root)
        return ca_host_product(device, arena, own, CA_AS_IS, matrix.rows, CA_AS_IS, product);
    CA_TRY(ca_host_new(arena, vectors.rows, vectors.cols, product));
    for (int64_t row = 0; row < own.rows; row++)
        memcpy(ca_row(*product, row) + matrix.first, ca_row(own, row),
               (size_t)own.cols * sizeof *own.data);
    return join(matrix, product->data, product->rows * product->cols);
}

static void scale(ca_matrix64 vectors, const double *scales) {
    for (int64_t row = 0; scales && row < vectors.rows; row++)
        for (int64_t col = 0; col < vectors.cols; col++)
            ca_row(vectors, row)[col] *= scales[col];
}

ca_status ca_split_apply(ca_device *device, ca_arena *arena, ca_split_matrix matrix,
                         ca_matrix64 vectors, ca_matrix64 *product) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 along;
    if (matrix.scales)
        CA_NEW_COPY(&scratch, vectors.data, vectors.data, vectors.rows * vectors.cols);
    scale(vectors, matrix.scales);
    CA_TRY(apply_rows(device, arena, matrix, vectors, product));
    if (matrix.less.rows) {
        CA_TRY(ca_host_dots(device, &scratch, vectors, matrix.less, &along));
        CA_TRY(ca_host_product(device, &scratch, along, CA_AS_IS, matrix.less, CA_AS_IS, &along));
        ca_host_add(*product, -1, along);
    }
    scale(*product, matrix.scales);
    return CA_OK;
}
