#include "classify/band.h"

#include "comm/share.h"

#include <string.h>

ca_status ca_band_sum(ca_comm *comm, ca_matrix64 own, ca_band *band) {
    for (int rank = 0; rank < comm->ranks; rank++) {
        const ca_share rows = ca_share_of(own.rows, 1, rank, comm->ranks);
        CA_TRY(ca_comm_reduce(comm, ca_row(own, rows.first), rows.count * own.cols, CA_DOUBLE,
                              CA_SUM, rank));
    }
    const ca_share rows = ca_share_of(own.rows, 1, comm->rank, comm->ranks);
    *band = (ca_band){CA_ROWS(own, rows.first, rows.count), rows.first, comm};
    return CA_OK;
}

/* Each value comes from one rank, and is 0 on the others. */
static ca_status join(ca_band band, double *values, int64_t count) {
    return band.comm ? ca_comm_all(band.comm, CA_SUM, values, count) : CA_OK;
}

ca_status ca_band_diagonal(ca_arena *arena, ca_band band, double **diagonal) {
    CA_NEW(arena, *diagonal, band.rows.cols);
    for (int64_t row = 0; row < band.rows.rows; row++)
        (*diagonal)[band.first + row] = ca_row(band.rows, row)[band.first + row];
    return join(band, *diagonal, band.rows.cols);
}

ca_status ca_band_apply(ca_device *device, ca_arena *arena, ca_band band, ca_matrix64 vectors,
                        ca_matrix64 *product) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 own = {0};
    if (band.rows.rows)
        CA_TRY(ca_host_dots(device, &scratch, vectors, band.rows, &own));
    CA_TRY(ca_host_new(arena, vectors.rows, vectors.cols, product));
    for (int64_t row = 0; row < own.rows; row++)
        memcpy(ca_row(*product, row) + band.first, ca_row(own, row),
               (size_t)own.cols * sizeof *own.data);
    return join(band, product->data, product->rows * product->cols);
}
