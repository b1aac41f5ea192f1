/* What the formats in HDF5 share: matrices as layers, and embeddings. */
#include "io/formats.h"

#include <inttypes.h>

enum { MOST_EMBEDDING_COLS = 1 << 16 };

static ca_status read_layer(const ca_layer *layer, const ca_row_request *request) {
    return ca_h5_matrix_read(layer->state, request);
}

ca_status ca_h5_layer(const ca_source *source, const char *name, ca_h5_matrix *matrix,
                      ca_frame genes, ca_layer *layer) {
    const char *const layouts[] = {[CA_DENSE] = "dense",
                                   [CA_DENSE_BY_GENE] = "dense, genes by cells",
                                   [CA_BY_ROW] = "CSR",
                                   [CA_BY_COLUMN] = "CSC"};
    *layer = (ca_layer){name,
                        layouts[matrix->layout],
                        genes,
                        .seeks_rows = matrix->layout != CA_BY_COLUMN,
                        .read = read_layer,
                        .state = matrix};
    if (matrix->rows != source->cells.rows || matrix->cols != genes.rows)
        return ca_h5_fail(matrix->object,
                          "its shape is %" PRId64 " by %" PRId64 ", but the file names %" PRId64
                          " cells and %" PRId64 " genes",
                          matrix->rows, matrix->cols, source->cells.rows, genes.rows);
    return ca_h5_matrix_starts_negative(matrix, &layer->starts_negative);
}

static ca_status check_embedding(const ca_source *source, ca_h5 object, int64_t rows,
                                 int64_t cols) {
    if (rows != source->cells.rows || cols < 1 || cols > MOST_EMBEDDING_COLS)
        return ca_h5_fail(object,
                          "its shape is %" PRId64 " by %" PRId64 ", but an embedding has %" PRId64
                          " rows, and 1 to %d columns",
                          rows, cols, source->cells.rows, MOST_EMBEDDING_COLS);
    return ca_h5_check_claim(object, rows * cols);
}

/* Up to anndata 0.6, obsm is a compound with an array for each embedding. */
static ca_status read_embedding_field(const ca_source *source, ca_arena *arena, ca_h5 obsm,
                                      const char *name, int64_t first, int64_t count, float **rows,
                                      int64_t *cols) {
    CA_ARENA(scratch, arena->error);
    hid_t type;
    ca_h5_shape shape;
    hsize_t width = 0;
    CA_TRY(ca_h5_shape_of(obsm, &shape));
    CA_TRY(ca_h5_field_type(&scratch, obsm, name, &type));
    if (H5Tget_class(type) == H5T_ARRAY && H5Tget_array_ndims(type) == 1 && shape.cols == 1)
        H5Tget_array_dims2(type, &width);
    *cols = (int64_t)width;
    CA_TRY(check_embedding(source, obsm, shape.rows, *cols));
    CA_H5_LOCAL(row, obsm, H5Tarray_create2(H5T_NATIVE_FLOAT, 1, &width), "read it");
    CA_NEW_UNSET(arena, *rows, count * *cols);
    return ca_h5_read_field(obsm, name, row, first, count, *rows);
}

/* SCope's looms have a field for each column. */
static ca_status read_embedding_fields(const ca_source *source, ca_arena *arena, ca_h5 object,
                                       int64_t first, int64_t count, float **rows, int64_t *cols) {
    CA_ARENA(scratch, arena->error);
    ca_names fields;
    ca_h5_shape shape;
    CA_TRY(ca_h5_fields(&scratch, object, &fields));
    CA_TRY(ca_h5_shape_of(object, &shape));
    *cols = fields.count;
    CA_TRY(check_embedding(source, object, shape.rows, shape.cols == 1 ? *cols : 0));
    CA_H5_LOCAL(type, object, H5Tcreate(H5T_COMPOUND, *cols * sizeof **rows), "read it");
    for (int64_t at = 0; at < fields.count; at++) {
        hid_t stored;
        CA_TRY(ca_h5_field_type(&scratch, object, fields.items[at], &stored));
        CA_TRY(ca_h5_check(object,
                           H5Tinsert(type, fields.items[at], at * sizeof **rows, H5T_NATIVE_FLOAT),
                           "read it"));
    }
    CA_NEW_UNSET(arena, *rows, count * *cols);
    return ca_h5_read_rows(object, type, first, count, *rows);
}

ca_status ca_h5_read_embedding(const ca_source *source, ca_arena *arena, ca_h5 group,
                               const char *name, int64_t first, int64_t count, float **rows,
                               int64_t *cols) {
    if (!ca_h5_is_group(group))
        return read_embedding_field(source, arena, group, name, first, count, rows, cols);
    CA_ARENA(scratch, arena->error);
    ca_h5 object;
    CA_TRY(ca_h5_child(&scratch, group, name, &object));
    if (ca_h5_is_group(object))
        return ca_h5_fail(object, "it is a data frame or sparse; store it as a plain array");
    hid_t type;
    CA_TRY(ca_h5_field_type(&scratch, object, NULL, &type));
    if (H5Tget_class(type) == H5T_COMPOUND)
        return read_embedding_fields(source, arena, object, first, count, rows, cols);
    ca_h5_array array;
    CA_TRY(ca_h5_array_open(&scratch, group, name, &array));
    *cols = array.shape.cols;
    CA_TRY(check_embedding(source, object, array.shape.rows, *cols));
    CA_NEW_UNSET(arena, *rows, count * *cols);
    return ca_h5_array_read(&array, CA_FLOAT, first, count, *rows);
}

ca_status ca_h5_members(ca_arena *arena, ca_h5 file, const char *name, ca_names *names) {
    *names = (ca_names){NULL, 0};
    if (!ca_h5_has(file, name))
        return CA_OK;
    CA_ARENA(scratch, arena->error);
    ca_h5 object;
    CA_TRY(ca_h5_child(&scratch, file, name, &object));
    return (ca_h5_is_group(object) ? ca_h5_children : ca_h5_fields)(arena, object, names);
}
