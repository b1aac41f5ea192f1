#include "io/formats.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_EMBEDDING_COLS = 1 << 16 };

typedef struct {
    ca_h5 file;
    const char *raw, *raw_genes; /* where they are; NULL without a raw */
} stored_file;

static ca_status open_matrix(ca_arena *arena, ca_h5 file, const char *path, ca_h5_matrix *matrix) {
    ca_h5 object;
    CA_TRY(ca_h5_child(arena, file, path, &object));
    if (!ca_h5_is_group(object))
        return ca_h5_matrix_open_dense(arena, file, path, CA_DENSE, matrix);
    const bool is_old = ca_h5_has_attribute(object, "h5sparse_format");
    const char *format;
    int64_t shape[2];
    CA_TRY(ca_h5_get_text(arena, object, is_old ? "h5sparse_format" : "encoding-type", &format));
    const bool by_row = g_str_has_prefix(format, "csr");
    if (!by_row && !g_str_has_prefix(format, "csc"))
        return ca_h5_fail(object, "it is a '%s', not a dense, CSR or CSC matrix", format);
    CA_TRY(ca_h5_get(object, is_old ? "h5sparse_shape" : "shape", 2, shape));
    return ca_h5_matrix_open_sparse(arena, object, by_row ? CA_BY_ROW : CA_BY_COLUMN, shape[0],
                                    shape[1], matrix);
}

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

static ca_status open_layer(const ca_source *source, ca_arena *arena, const char *name,
                            ca_layer *layer) {
    const stored_file *stored = source->state;
    const bool is_raw = stored->raw && strcmp(name, "raw") == 0;
    const char *path = is_raw ? stored->raw : name;
    if (!is_raw && strcmp(name, "X") != 0 && !g_str_has_prefix(name, "layers/"))
        CA_FORMAT(arena, path, "layers/%s", name);
    ca_h5_matrix *matrix;
    CA_NEW(arena, matrix, 1);
    CA_TRY(open_matrix(arena, stored->file, path, matrix));
    ca_frame genes;
    CA_TRY(ca_h5ad_open_frame(arena, stored->file, is_raw ? stored->raw_genes : "var",
                              CA_MOST_GENES, &genes));
    return ca_h5_layer(source, name, matrix, genes, layer);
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
    CA_TRY(ca_h5_keep(&scratch, obsm, H5Tarray_create2(H5T_NATIVE_FLOAT, 1, &width), "read it",
                      &type));
    CA_NEW_UNSET(arena, *rows, count * *cols);
    return ca_h5_read_field(obsm, name, type, first, count, *rows);
}

/* SCope's looms have a field for each column. */
static ca_status read_embedding_fields(const ca_source *source, ca_arena *arena, ca_h5 object,
                                       int64_t first, int64_t count, float **rows, int64_t *cols) {
    CA_ARENA(scratch, arena->error);
    ca_names fields;
    ca_h5_shape shape;
    hid_t type;
    CA_TRY(ca_h5_fields(&scratch, object, &fields));
    CA_TRY(ca_h5_shape_of(object, &shape));
    *cols = fields.count;
    CA_TRY(check_embedding(source, object, shape.rows, shape.cols == 1 ? *cols : 0));
    CA_TRY(ca_h5_keep(&scratch, object, H5Tcreate(H5T_COMPOUND, *cols * sizeof **rows), "read it",
                      &type));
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

static ca_status read_embedding(const ca_source *source, ca_arena *arena, const char *name,
                                int64_t first, int64_t count, float **rows, int64_t *cols) {
    CA_ARENA(scratch, arena->error);
    ca_h5 obsm;
    CA_TRY(ca_h5_child(&scratch, ((const stored_file *)source->state)->file, "obsm", &obsm));
    return (ca_h5_is_group(obsm) ? ca_h5_read_embedding : read_embedding_field)(
        source, arena, obsm, name, first, count, rows, cols);
}

static ca_status list_members(ca_arena *arena, ca_h5 file, const char *name, ca_names *names) {
    *names = (ca_names){NULL, 0};
    if (!ca_h5_has(file, name))
        return CA_OK;
    CA_ARENA(scratch, arena->error);
    ca_h5 object;
    CA_TRY(ca_h5_child(&scratch, file, name, &object));
    return (ca_h5_is_group(object) ? ca_h5_children : ca_h5_fields)(arena, object, names);
}

/* anndata writes an element that is None as a dataset without values. */
static ca_status holds_matrix(ca_h5 file, const char *path, bool *holds) {
    *holds = ca_h5_has(file, path);
    if (!*holds)
        return CA_OK;
    CA_ARENA(scratch, file.error);
    ca_h5 object;
    ca_h5_shape shape = CA_H5_MATRIX(0, 0);
    CA_TRY(ca_h5_child(&scratch, file, path, &object));
    if (!ca_h5_is_group(object))
        CA_TRY(ca_h5_shape_of(object, &shape));
    *holds = shape.dimensions > 0;
    return CA_OK;
}

static ca_status list_layers(ca_arena *arena, stored_file *stored, ca_names *layers) {
    const ca_h5 file = stored->file;
    const bool is_old = ca_h5_has(file, "raw.X");
    const char *raw = is_old ? "raw.X" : "raw/X";
    ca_names others;
    bool has_x, has_raw;
    CA_TRY(list_members(arena, file, "layers", &others));
    CA_TRY(holds_matrix(file, "X", &has_x));
    CA_TRY(holds_matrix(file, raw, &has_raw));
    CA_NEW(arena, layers->items, others.count + 2);
    if (has_x)
        layers->items[layers->count++] = "X";
    if (has_raw) {
        layers->items[layers->count++] = "raw";
        stored->raw = raw;
        stored->raw_genes = is_old ? "raw.var" : "raw/var";
    }
    for (int64_t at = 0; at < others.count; at++) {
        const char *name = others.items[at];
        const bool is_taken = strcmp(name, "X") == 0 || (has_raw && strcmp(name, "raw") == 0);
        CA_FORMAT(arena, layers->items[layers->count++], "%s%s", is_taken ? "layers/" : "", name);
    }
    return CA_OK;
}

ca_status ca_h5ad_open(ca_arena *arena, ca_h5 file, ca_source *source) {
    stored_file *stored;
    CA_NEW(arena, stored, 1);
    stored->file = file;
    source->format = "h5ad";
    source->state = stored;
    source->open_layer = open_layer;
    source->read_embedding = read_embedding;
    CA_TRY(ca_h5ad_open_frame(arena, file, "obs", CA_MOST_CELLS, &source->cells));
    CA_TRY(list_layers(arena, stored, &source->layers));
    return list_members(arena, file, "obsm", &source->embeddings);
}
