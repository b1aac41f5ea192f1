/* A sparse matrix in Matrix Market's coordinate format, with its entries in any order. */
#ifndef CA_IO_MATRIX_MARKET_H
#define CA_IO_MATRIX_MARKET_H

#include "io/rows.h"

#define CA_MATRIX_MARKET "%%MatrixMarket"

typedef struct {
    const char *path;
    ca_error *error;
    int64_t rows, cols, stored;
    bool is_pattern; /* its entries have no values, and stand for 1 */

    /* The caller sets these. */
    bool cells_in_rows;
    int64_t genes;
    unsigned blocks; /* if the genes come several times over, a bit for each time that counts */
} ca_matrix_market;

/* Reads the header. */
CA_CHECKED ca_status ca_matrix_market_open(const char *path, ca_error *error,
                                           ca_matrix_market *matrix);

/* Scans whole files of one shape, and sums their entries for the cells that are asked for. */
CA_CHECKED ca_status ca_matrix_market_read(const ca_matrix_market *matrices, int count,
                                           const ca_row_request *request);

#endif
