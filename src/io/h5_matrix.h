/* A matrix of cells by genes in HDF5: dense, or compressed by row or by column as SciPy does it. */
#ifndef CA_IO_H5_MATRIX_H
#define CA_IO_H5_MATRIX_H

#include "io/h5.h"
#include "io/rows.h"

/*
 * Reads rows of a large numeric dataset on all threads. Only the calling thread enters HDF5: it
 * finds stored chunks while the others read, inflate and convert them, and then joins them.
 */

typedef struct {
    ca_h5 dataset;
    ca_h5_shape shape;
    bool is_integer;
    ca_chunk_format format;
    int64_t chunk_rows, chunk_cols; /* 0 unless we can decode its chunks */
    int descriptor;                 /* -1 unless we read its values, or its chunks, without HDF5 */
    int64_t offset;                 /* of values that have no chunks */
} ca_h5_array;

CA_CHECKED ca_status ca_h5_array_open(ca_arena *arena, ca_h5 parent, const char *name,
                                      ca_h5_array *array);

/* Reads as CA_FLOAT or CA_INT32. An integer that does not fit comes out of range as an index. */
CA_CHECKED ca_status ca_h5_array_read(const ca_h5_array *array, ca_type type, int64_t first,
                                      int64_t count, void *values);

/* Reads some columns of every row of a matrix, as floats. */
CA_CHECKED ca_status ca_h5_array_read_columns(const ca_h5_array *array, int64_t left, int64_t cols,
                                              float *values);

/* Reads a vector piece by piece. It keeps the rest of a piece's last chunk for the next piece. */
typedef struct {
    const ca_h5_array *array;
    ca_type type;
    char *kept;
    int64_t first_kept, end_kept;
} ca_h5_scan;

CA_CHECKED ca_status ca_h5_scan_new(ca_arena *arena, const ca_h5_array *array, ca_type type,
                                    ca_h5_scan *scan);

/* Reads the same piece of several vectors, each into its item of `values`. */
CA_CHECKED ca_status ca_h5_scan_read(ca_h5_scan *scans, int scan_count, int64_t first,
                                     int64_t count, void *const *values);

typedef enum { CA_DENSE, CA_DENSE_BY_GENE, CA_BY_ROW, CA_BY_COLUMN } ca_matrix_layout;

typedef struct {
    ca_h5 object;
    ca_matrix_layout layout;
    int64_t rows, cols;
    ca_h5_array values, indices, pointers; /* a dense one has only values */
} ca_h5_matrix;

/* Opens a group of `data`, `indices` and `indptr`, and checks that their sizes agree. */
CA_CHECKED ca_status ca_h5_matrix_open_sparse(ca_arena *arena, ca_h5 group, ca_matrix_layout layout,
                                              int64_t rows, int64_t cols, ca_h5_matrix *matrix);
CA_CHECKED ca_status ca_h5_matrix_open_dense(ca_arena *arena, ca_h5 parent, const char *name,
                                             ca_matrix_layout layout, ca_h5_matrix *matrix);

/* Whether any of the first values that are stored is negative. */
CA_CHECKED ca_status ca_h5_matrix_starts_negative(const ca_h5_matrix *matrix, bool *negative);

CA_CHECKED ca_status ca_h5_matrix_read(const ca_h5_matrix *matrix, const ca_row_request *request);

#endif
