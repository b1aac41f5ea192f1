/* Loom: dense matrices of genes by cells, with groups of attributes for the rows and the columns.
 */
#include "io/formats.h"
#include "io/h5ad.h"

#include <glib.h>
#include <string.h>

typedef struct {
    ca_h5 file, of_cells;
    ca_frame genes;
} stored_file;

static gboolean put_character(const GMatchInfo *match, GString *text, void *context) {
    (void)context;
    g_autofree char *digits = g_match_info_fetch(match, 1);
    const gunichar character = (gunichar)g_ascii_strtoull(digits, NULL, 10);
    g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xFFFD);
    return false;
}

/* loompy writes what is not ASCII as XML references, such as &#947;. */
static ca_status read_unescaped(const ca_frame *frame, ca_arena *arena, const char *name,
                                ca_column *column) {
    const ca_frame *stored = frame->state;
    CA_TRY(stored->read(stored, arena, name, column));
    g_autoptr(GRegex) reference = g_regex_new("&#([1-9][0-9]{2,6});", 0, 0, NULL);
    for (int64_t row = 0; column->was_text && row < column->text.count; row++) {
        const char **text = &column->text.items[row];
        if (!*text || !strstr(*text, "&#"))
            continue;
        g_autofree char *plain =
            g_regex_replace_eval(reference, *text, -1, 0, 0, put_character, NULL, NULL);
        CA_FORMAT(arena, *text, "%s", plain ? plain : *text);
    }
    return CA_OK;
}

/* Parts attributes into lists and matrices. */
static ca_status sort_attributes(ca_arena *arena, ca_h5 group, ca_names *lists,
                                 ca_names *matrices) {
    ca_names all;
    CA_TRY(ca_h5_children(arena, group, &all));
    *lists = *matrices = (ca_names){NULL, 0};
    CA_NEW(arena, lists->items, all.count);
    CA_NEW(arena, matrices->items, all.count);
    for (int64_t at = 0; at < all.count; at++) {
        CA_ARENA(scratch, arena->error);
        ca_h5 attribute;
        ca_h5_shape shape;
        CA_TRY(ca_h5_child(&scratch, group, all.items[at], &attribute));
        if (ca_h5_is_group(attribute))
            continue;
        CA_TRY(ca_h5_shape_of(attribute, &shape));
        ca_names *kind = shape.cols == 1 ? lists : matrices;
        kind->items[kind->count++] = all.items[at];
    }
    return CA_OK;
}

/* The rows are named by the first of the usual attributes that is there. */
static ca_status open_frame(ca_arena *arena, ca_h5 group, const char *const *usual,
                            int64_t most_rows, ca_frame *frame, ca_names *matrices) {
    ca_names lists;
    ca_frame *stored;
    CA_NEW(arena, stored, 1);
    CA_TRY(sort_attributes(arena, group, &lists, matrices));
    int64_t place = -1;
    for (const char *const *name = usual; *name && place < 0; name++)
        for (int64_t at = 0; at < lists.count; at++)
            place = g_ascii_strcasecmp(lists.items[at], *name) == 0 ? at : place;
    char names[512];
    if (place < 0)
        return ca_h5_fail(group, "the names must be in an attribute '%s'; it has %s", *usual,
                          ca_names_preview(lists, 20, names, sizeof names));
    const char *index = lists.items[place];
    lists.items[place] = lists.items[--lists.count];
    CA_TRY(ca_h5_open_columns(arena, group, index, lists, most_rows, stored));
    *frame = (ca_frame){stored->rows, stored->columns, read_unescaped, .state = stored};
    return CA_OK;
}

static ca_status open_layer(const ca_source *source, ca_arena *arena, const char *name,
                            ca_layer *layer) {
    const stored_file *stored = source->state;
    g_autofree char *path =
        strcmp(name, "X") == 0 ? g_strdup("matrix") : g_strconcat("layers/", name, NULL);
    ca_h5_matrix *matrix;
    CA_NEW(arena, matrix, 1);
    CA_TRY(ca_h5_matrix_open_dense(arena, stored->file, path, CA_DENSE_BY_GENE, matrix));
    return ca_h5_layer(source, name, matrix, stored->genes, layer);
}

static ca_status read_embedding(const ca_source *source, ca_arena *arena, const char *name,
                                int64_t first, int64_t count, float **rows, int64_t *cols) {
    const stored_file *stored = source->state;
    return ca_h5_read_embedding(source, arena, stored->of_cells, name, first, count, rows, cols);
}

static ca_status list_layers(ca_arena *arena, ca_h5 file, ca_names *layers) {
    ca_names others = {NULL, 0};
    if (ca_h5_has(file, "layers")) {
        ca_h5 group;
        CA_TRY(ca_h5_child(arena, file, "layers", &group));
        CA_TRY(ca_h5_children(arena, group, &others));
    }
    CA_NEW(arena, layers->items, others.count + 1);
    layers->items[layers->count++] = "X";
    for (int64_t at = 0; at < others.count; at++)
        layers->items[layers->count++] = others.items[at];
    return CA_OK;
}

ca_status ca_loom_open(ca_arena *arena, ca_h5 file, ca_source *source) {
    const char *const cell_names[] = {"CellID",  "obs_names", "cell_names", "cell_id",
                                      "barcode", "index",     "colnames",   NULL};
    const char *const gene_names[] = {"Gene",      "var_names", "gene_names", "gene_name",
                                      "Accession", "index",     "rownames",   NULL};
    stored_file *stored;
    ca_h5 of_genes;
    ca_names unused;
    CA_NEW(arena, stored, 1);
    stored->file = file;
    source->format = "loom";
    source->state = stored;
    source->open_layer = open_layer;
    source->read_embedding = read_embedding;
    CA_TRY(ca_h5_child(arena, file, "col_attrs", &stored->of_cells));
    CA_TRY(ca_h5_child(arena, file, "row_attrs", &of_genes));
    CA_TRY(open_frame(arena, stored->of_cells, cell_names, CA_MOST_CELLS, &source->cells,
                      &source->embeddings));
    CA_TRY(open_frame(arena, of_genes, gene_names, CA_MOST_GENES, &stored->genes, &unused));
    return list_layers(arena, file, &source->layers);
}
