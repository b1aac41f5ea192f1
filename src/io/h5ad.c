#include "io/formats.h"

#include <glib.h>
#include <string.h>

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

static ca_status read_embedding(const ca_source *source, ca_arena *arena, const char *name,
                                int64_t first, int64_t count, float **rows, int64_t *cols) {
    CA_ARENA(scratch, arena->error);
    ca_h5 obsm;
    CA_TRY(ca_h5_child(&scratch, ((const stored_file *)source->state)->file, "obsm", &obsm));
    return ca_h5_read_embedding(source, arena, obsm, name, first, count, rows, cols);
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
    CA_TRY(ca_h5_members(arena, file, "layers", &others));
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
    return ca_h5_members(arena, file, "obsm", &source->embeddings);
}
