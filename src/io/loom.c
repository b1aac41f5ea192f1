/* Loom: dense matrices of genes by cells, with groups of attributes for the rows and the columns.
 */
#include "io/cell_table.h"
#include "io/formats.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_COLUMNS_OF_NUMBERS = 32 }; /* in a compound; each costs a pass over all of it */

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

/* A field of a compound attribute, which is a column named ATTRIBUTE.FIELD. */
typedef struct {
    const char *attribute, *field;
} compound_field;

typedef struct {
    ca_h5 group;
    ca_frame lists; /* the attributes that are plain columns */
    ca_dictionary *field_names;
    GArray *fields; /* in the order of those */
} stored_frame;

static ca_status read_stored(const stored_frame *stored, ca_arena *arena, const char *name,
                             ca_column *column) {
    const int32_t place = name ? ca_dictionary_find(stored->field_names, name) : -1;
    if (place < 0)
        return stored->lists.read(&stored->lists, arena, name, column);
    CA_ARENA(scratch, arena->error);
    const compound_field found = g_array_index(stored->fields, compound_field, place);
    ca_h5 attribute;
    CA_TRY(ca_h5_child(&scratch, stored->group, found.attribute, &attribute));
    CA_TRY(ca_h5_read_column(arena, attribute, found.field, column));
    if (column->text.count != stored->lists.rows)
        return ca_h5_fail(attribute, "it has %" PRId64 " values for %" PRId64 " rows",
                          column->text.count, stored->lists.rows);
    return CA_OK;
}

/* loompy writes what is not ASCII as XML references, such as &#947;. */
static ca_status read_unescaped(const ca_frame *frame, ca_arena *arena, const char *name,
                                ca_column *column) {
    CA_TRY(read_stored(frame->state, arena, name, column));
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

/* SCope keeps clusterings, embeddings and hundreds of regulons' scores in compounds. */
static ca_status add_fields(ca_arena *arena, ca_h5 attribute, const char *name, hid_t type,
                            stored_frame *stored, bool *is_matrix) {
    ca_names fields;
    CA_TRY(ca_h5_fields(arena, attribute, &fields));
    *is_matrix = true;
    for (int at = 0; at < fields.count; at++) {
        const H5T_class_t class = H5Tget_member_class(type, at);
        const bool is_number = class == H5T_INTEGER || class == H5T_FLOAT;
        *is_matrix &= is_number;
        if (is_number ? fields.count > MOST_COLUMNS_OF_NUMBERS
                      : class != H5T_STRING && class != H5T_ENUM)
            continue;
        const compound_field field = {name, fields.items[at]};
        g_autofree char *column = g_strjoin(".", name, field.field, NULL);
        if (!ca_h5_has(stored->group, column) &&
            ca_dictionary_add(stored->field_names, column) == (int32_t)stored->fields->len)
            g_array_append_val(stored->fields, field);
    }
    return CA_OK;
}

/* Parts attributes into lists, fields and matrices. */
static ca_status sort_attributes(ca_arena *arena, stored_frame *stored, ca_names *lists,
                                 ca_names *matrices) {
    ca_names all;
    CA_TRY(ca_h5_children(arena, stored->group, &all));
    *lists = *matrices = (ca_names){NULL, 0};
    CA_NEW(arena, lists->items, all.count);
    CA_NEW(arena, matrices->items, all.count);
    for (int64_t at = 0; at < all.count; at++) {
        CA_ARENA(scratch, arena->error);
        ca_h5 attribute;
        ca_h5_shape shape;
        hid_t type;
        CA_TRY(ca_h5_child(&scratch, stored->group, all.items[at], &attribute));
        if (ca_h5_is_group(attribute))
            continue;
        CA_TRY(ca_h5_shape_of(attribute, &shape));
        CA_TRY(ca_h5_field_type(&scratch, attribute, NULL, &type));
        bool is_matrix = shape.cols != 1;
        if (!is_matrix && H5Tget_class(type) == H5T_COMPOUND)
            CA_TRY(add_fields(arena, attribute, all.items[at], type, stored, &is_matrix));
        else if (!is_matrix)
            lists->items[lists->count++] = all.items[at];
        if (is_matrix)
            matrices->items[matrices->count++] = all.items[at];
    }
    return CA_OK;
}

/* The rows are named by the first of the usual attributes that is there. */
static ca_status open_frame(ca_arena *arena, ca_h5 group, const char *const *usual,
                            int64_t most_rows, ca_frame *frame, ca_names *matrices) {
    ca_names lists, columns;
    stored_frame *stored;
    CA_NEW(arena, stored, 1);
    *stored = (stored_frame){group, .fields = g_array_new(false, false, sizeof(compound_field))};
    CA_TRY(ca_arena_own(arena, stored->fields, (ca_release)g_array_unref));
    CA_TRY(ca_dictionary_new(arena, &stored->field_names));
    CA_TRY(sort_attributes(arena, stored, &lists, matrices));
    int64_t place = -1;
    for (const char *const *name = usual; *name && place < 0; name++)
        for (int64_t at = 0; at < lists.count; at++)
            place = g_ascii_strcasecmp(lists.items[at], *name) == 0 ? at : place;
    if (place < 0)
        return ca_h5_fail(group, "the names must be in an attribute '%s'; it has %s", *usual,
                          CA_PREVIEW(lists, 20, 512));
    const char *index = lists.items[place];
    lists.items[place] = lists.items[--lists.count];
    CA_TRY(ca_h5_open_columns(arena, group, index, lists, most_rows, &stored->lists));
    CA_TRY(ca_frame_join_columns(arena, lists, ca_dictionary_names(stored->field_names), &columns));
    *frame = (ca_frame){stored->lists.rows, columns, read_unescaped, .state = stored};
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
    ca_names others;
    CA_TRY(ca_h5_members(arena, file, "layers", &others));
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
