/* The layout and the names of a matrix in text. */
#include "io/formats.h"

#include "io/cell_table.h"
#include "io/fields.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_LEADING_LINES = 50 };

/* How a line falls into fields. Blank ones at its end do not count. */
typedef struct {
    int64_t fields;
    int64_t numbers; /* among those after the first */
} line_shape;

static line_shape shape_of(const char *line, char delimiter) {
    line_shape shape = {0};
    int64_t place = 0;
    for (const char *field = line, *end;; field = end + 1) {
        float value;
        end = ca_field_end(field, delimiter);
        shape.numbers += place++ && ca_text_number(field, delimiter, &value);
        for (const char *at = field; at < end && shape.fields < place; at++)
            shape.fields = *at == ' ' || *at == '"' ? shape.fields : place;
        if (!*end)
            return shape;
    }
}

/* The delimiter that parts a line into most numbers. Semicolons go first, for decimal commas. */
static line_shape best_shape(const char *line, const char *header, char *delimiter) {
    line_shape best = {0};
    for (const char *tried = "\t;, "; *tried; tried++) {
        const line_shape shape = shape_of(line, *tried);
        if (2 * shape.numbers < shape.fields - 1 || shape.numbers <= best.numbers)
            continue;
        const int64_t names = shape_of(header, *tried).fields;
        if (names != shape.fields && (names != shape.fields - 1 || names < 2))
            continue;
        best = shape;
        *delimiter = *tried;
    }
    return best;
}

/* A line above the header that is as wide is the true header, and the line after it is damaged. */
static ca_status check_titles(const ca_text_matrix *matrix, const GPtrArray *leading) {
    for (guint at = 0; at + 1 < leading->len; at++) {
        const char *line = leading->pdata[at];
        guint next = at + 1;
        if (!line || shape_of(line, matrix->delimiter).fields < ca_max(2, matrix->cols))
            continue;
        while (!leading->pdata[next])
            next++;
        return ca_fail(matrix->error,
                       "%s: line %u is not a name and %" PRId64 " numbers, as it must be below the "
                       "header in line %u",
                       matrix->path, next + 1, matrix->cols, at + 1);
    }
    return CA_OK;
}

/*
 * The header is the line before the first one of numbers that has as many fields, or one more.
 * `leading` gets the lines up to the header, with NULL for the blank ones.
 */
static ca_status find_header(ca_lines *lines, ca_text_matrix *matrix, GPtrArray *leading,
                             char **line) {
    guint header = 0; /* its line */
    while (leading->len < MOST_LEADING_LINES) {
        CA_TRY(ca_lines_one(lines, line, &matrix->first_line));
        if (!*line)
            break;
        const bool is_blank = !(*line)[strspn(*line, "\t;, \"")];
        if (header && !is_blank)
            matrix->cols =
                best_shape(*line, leading->pdata[header - 1], &matrix->delimiter).fields - 1;
        if (matrix->cols > 0) {
            g_ptr_array_set_size(leading, (gint)header);
            CA_TRY(check_titles(matrix, leading));
            return ca_lines_check_yield(lines, matrix->cols);
        }
        if (header && !is_blank && strlen(leading->pdata[header - 1]) > CA_MOST_NAME_BYTES)
            return ca_fail(matrix->error,
                           "%s: line %" PRId64
                           " is not a name and a number for each name in line %u",
                           matrix->path, matrix->first_line, header);
        g_ptr_array_add(leading, is_blank ? NULL : g_strdup(*line));
        header = is_blank ? header : leading->len;
    }
    return ca_fail(matrix->error,
                   "%s: it is text, but no matrix, which has a header of names and then lines of a "
                   "name and as many numbers; nor is it a manifest, which has a column 'file'",
                   matrix->path);
}

/* R leaves out the heading of the rows' names. */
static ca_status read_headings(ca_arena *arena, const ca_text_matrix *matrix, const char *header,
                               const char ***headings) {
    const int64_t count = shape_of(header, matrix->delimiter).fields;
    ca_name_list *list;
    CA_TRY(ca_name_list_new(arena, &list));
    if (count == matrix->cols)
        CA_TRY(ca_name_list_add(list, header, header, matrix->delimiter));
    for (int64_t at = 0; at < count; at++) {
        const char *end = ca_field_end(header, matrix->delimiter);
        CA_TRY_IN(ca_name_list_add(list, header, end, matrix->delimiter), arena->error,
                  "%s: the header", matrix->path);
        header = end + 1;
    }
    *headings = ca_name_list_names(list).items;
    return CA_OK;
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/*
 * Nobody who writes fractions has both 1.500 and 12 in a line; a spreadsheet that groups thousands
 * does. Lines are looked at until a point is seen that cannot be such a mark.
 */
static ca_status check_points(const char *numbers, bool *are_decimal, ca_error *error) {
    if (*are_decimal || !strchr(numbers, '.'))
        return CA_OK;
    *are_decimal = matches("(?<!\\d)0\\.|\\.(?!\\d{3}(?![\\deE]))|\\d{4}", numbers);
    if (*are_decimal || !matches("\\.\\d\\d0", numbers) ||
        !matches("(?<![\\d.])[1-9]\\d*(?![\\d.])", numbers))
        return CA_OK;
    return ca_fail(error, "its numbers seem to have points between their thousands, as in 1.500; "
                          "save them without");
}

/* The first line with a decimal comma, and the first with a number like 1.200; or 0. */
typedef struct {
    int64_t comma, group;
} mark_lines;

/* Once points have shown to be decimal, only a comma is a reason to look on. */
static ca_status check_marks(const ca_text_matrix *matrix, const char *numbers, int64_t line,
                             bool are_decimal, mark_lines *found) {
    if (!found->comma &&
        (matrix->delimiter != ',' ? strchr(numbers, ',') != NULL
                                  : strchr(numbers, '"') && matches("\"-?\\d+,\\d+\"", numbers)))
        found->comma = line;
    if (!found->group && (found->comma || !are_decimal) && strchr(numbers, '.') &&
        matches("(?<![\\d.])[1-9]\\d{0,2}\\.\\d{3}(?![\\deE])", numbers))
        found->group = line;
    if (!found->comma || !found->group)
        return CA_OK;
    return ca_fail(matrix->error,
                   "%s: line %" PRId64
                   " has a decimal comma, so a number like 1.200 in line %" PRId64
                   " is unclear; save it with one decimal mark and no thousands separators",
                   matrix->path, found->comma, found->group);
}

static ca_status add_keys(const ca_text_matrix *matrix, const char *line, ca_name_list **lists) {
    for (int key = 0; key <= matrix->more_keys; key++) {
        const char *end = ca_field_end(line, matrix->delimiter);
        CA_TRY(ca_name_list_add(lists[key], line, end, matrix->delimiter));
        line = end + (*end != '\0');
    }
    return CA_OK;
}

/* Gives each of the columns that name the rows. */
static ca_status read_keys(ca_arena *arena, ca_lines *lines, const ca_text_matrix *matrix,
                           char *line, ca_names *keys) {
    ca_name_list *lists[CA_MOST_KEYS];
    for (int key = 0; key <= matrix->more_keys; key++)
        CA_TRY(ca_name_list_new(arena, &lists[key]));
    bool are_decimal = false;
    mark_lines marks = {0};
    for (int64_t number = matrix->first_line, bytes = 0; line;) {
        const char *end = ca_text_keys_end(matrix, line);
        if (ca_text_is_row(matrix, line))
            CA_TRY_IN(add_keys(matrix, line, lists), arena->error, "%s: line %" PRId64,
                      matrix->path, number);
        CA_TRY(check_marks(matrix, end, number, are_decimal, &marks));
        CA_TRY_IN(check_points(end, &are_decimal, arena->error), arena->error, "%s: line %" PRId64,
                  matrix->path, number);
        bytes += end - line;
        CA_TRY(ca_lines_check_yield(lines, bytes / 8));
        CA_TRY(ca_lines_one(lines, &line, &number));
    }
    for (int key = 0; key <= matrix->more_keys; key++)
        keys[key] = ca_name_list_names(lists[key]);
    return CA_OK;
}

/* A spreadsheet may have added totals. Without names, values take their place, and repeat. */
static ca_status require_names(const ca_text_matrix *matrix, ca_names names, const char *where) {
    const char *last = names.count ? names.items[names.count - 1] : "";
    if (g_regex_match_simple("^((grand )?total|sum):?$", last, G_REGEX_CASELESS, 0))
        return ca_fail(matrix->error,
                       "%s: its %s ends in '%s', which is no cell or gene; remove it", matrix->path,
                       where, last);
    g_autoptr(GHashTable) distinct = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t at = 0; at < names.count; at++) {
        float value;
        if (*names.items[at] && !ca_text_number(names.items[at], ';', &value))
            return CA_OK;
        g_hash_table_add(distinct, (void *)names.items[at]);
    }
    if (10 * (int64_t)g_hash_table_size(distinct) >= 9 * names.count)
        return CA_OK;
    return ca_fail(matrix->error,
                   "%s: its %s holds values or blanks, but must hold names of cells or genes",
                   matrix->path, where);
}

static ca_status read_layer(const ca_layer *layer, const ca_row_request *request) {
    return ca_text_matrix_read(layer->state, request);
}

static ca_status orient(ca_source *source, ca_arena *arena, bool cells_in_rows) {
    ca_text_matrix *matrix = source->state;
    const ca_names none = {NULL, 0};
    const ca_names *cells = cells_in_rows ? &source->row_names : &source->column_names;
    const ca_names *genes = cells_in_rows ? &source->column_names : &source->row_names;
    if (genes->count > CA_MOST_GENES)
        return ca_fail(source->error, "%s: it has %" PRId64 " genes, above the limit of %d",
                       source->path, genes->count, CA_MOST_GENES);
    matrix->cells_in_rows = cells_in_rows;
    ca_layer layer = {"X", cells_in_rows ? "cells in rows" : "cells in columns", .read = read_layer,
                      .state = matrix};
    CA_TRY(ca_frame_of_text(arena, none, cells, &source->cells));
    CA_TRY(ca_frame_of_text(arena, none, genes, &layer.genes));
    return ca_source_set_only_layer(arena, layer, source);
}

static int find_heading(const char *const *headings, int count, const char *letters) {
    for (int at = 0; at < count; at++) {
        g_autofree char *found = ca_heading_letters(headings[at]);
        if (strcmp(found, letters) == 0)
            return at;
    }
    return -1;
}

/* Two or more columns such as fov and cell_ID may come first, or after a column of names. */
static void find_keys(const char *const *headings, ca_text_matrix *matrix) {
    int count = 1;
    while (count < ca_min(CA_MOST_KEYS, matrix->cols) && ca_heading_is_key(headings[count]))
        count++;
    if (count - !ca_heading_is_key(headings[0]) < 2)
        return;
    matrix->more_keys = count - 1;
    matrix->cols -= matrix->more_keys;
    if (find_heading(headings, count, "fov") >= 0)
        matrix->cell_key = 1 + find_heading(headings, count, "cellid");
}

static bool has_repeats(ca_names names) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t at = 0; at < names.count; at++)
        if (!g_hash_table_add(seen, (void *)names.items[at]))
            return true;
    return false;
}

/* CosMx's cells are CELL_FOV, as in Seurat and squidpy. Others get all keys if the first repeats.
 */
static ca_status name_by_keys(ca_arena *arena, const ca_text_matrix *matrix,
                              const char *const *headings, const ca_names *keys, ca_names *names) {
    const int count = 1 + matrix->more_keys, parts = matrix->cell_key ? 2 : count;
    const int of_cosmx[] = {matrix->cell_key - 1, find_heading(headings, count, "fov")};
    *names = *keys;
    if (!matrix->cell_key && !has_repeats(*keys))
        return CA_OK;
    ca_name_list *list;
    CA_TRY(ca_name_list_new(arena, &list));
    g_autoptr(GString) name = g_string_new("");
    for (int64_t row = 0; row < keys->count; row++) {
        g_string_truncate(name, 0);
        for (int at = 0; at < parts; at++) {
            const char *part = keys[matrix->cell_key ? of_cosmx[at] : at].items[row];
            g_string_append_printf(name, "%s%.*s", at ? "_" : "", (int)ca_key_length(part), part);
        }
        CA_TRY_IN(ca_name_list_add(list, name->str, name->str + name->len, matrix->delimiter),
                  arena->error, "%s", matrix->path);
    }
    *names = ca_name_list_names(list);
    return CA_OK;
}

/* CosMx counts probes that bind nothing, and codes that no probe has, among its genes. */
static ca_status mark_controls(ca_arena *arena, ca_names genes, ca_frame *frame) {
    static const char *heading = "feature_types";
    g_autoptr(GRegex) control = g_regex_new(
        "^(Neg.?Prb|Negative|False.?Code|System.?Control)[ _]?\\d*$", G_REGEX_CASELESS, 0, NULL);
    ca_names types = genes;
    CA_NEW_UNSET(arena, types.items, genes.count);
    for (int64_t at = 0; at < genes.count; at++)
        types.items[at] = g_regex_match(control, genes.items[at], 0, NULL) ? "Negative Control"
                                                                           : "Gene Expression";
    return ca_frame_of_text(arena, (ca_names){&heading, 1}, (ca_names[]){genes, types}, frame);
}

/* Such a matrix has its cells in rows, and its keys are their columns. */
static ca_status orient_by_keys(ca_arena *arena, const char **headings, const ca_names *keys,
                                ca_source *source) {
    const ca_text_matrix *matrix = source->state;
    const int first = !ca_heading_is_key(headings[0]), count = 1 + matrix->more_keys - first;
    ca_names values[1 + CA_MOST_KEYS];
    CA_TRY(name_by_keys(arena, matrix, headings, keys, values));
    source->row_names = *values;
    CA_TRY(orient(source, arena, true));
    for (int key = 0; key < count; key++)
        values[1 + key] = keys[first + key];
    CA_TRY(ca_frame_of_text(arena, (ca_names){headings + first, count}, values, &source->cells));
    source->drops_other_features = matrix->cell_key;
    ca_layer *layer = source->state;
    return matrix->cell_key ? mark_controls(arena, source->column_names, &layer->genes) : CA_OK;
}

ca_status ca_text_matrix_open(ca_arena *arena, ca_source *source) {
    CA_ARENA(scratch, arena->error);
    ca_text_matrix *matrix;
    ca_lines *lines;
    g_autoptr(GPtrArray) leading = g_ptr_array_new_with_free_func(g_free);
    char *line;
    const char **headings;
    ca_names keys[CA_MOST_KEYS] = {0};
    CA_NEW(arena, matrix, 1);
    *matrix = (ca_text_matrix){source->path, .error = arena->error};
    CA_TRY(ca_lines_open(&scratch, source->path, &lines));
    CA_TRY(find_header(lines, matrix, leading, &line));
    CA_TRY(read_headings(arena, matrix, leading->pdata[leading->len - 1], &headings));
    find_keys(headings, matrix);
    CA_TRY(read_keys(arena, lines, matrix, line, keys));
    matrix->rows = keys->count;
    source->corner = headings[0];
    source->column_names = (ca_names){headings + 1 + matrix->more_keys, matrix->cols};
    source->row_names = *keys;
    source->format = "text";
    source->state = matrix;
    CA_TRY(require_names(matrix, source->column_names, "first line"));
    if (matrix->more_keys)
        return orient_by_keys(arena, headings, keys, source);
    source->orient = orient;
    return require_names(matrix, source->row_names, "first column");
}
