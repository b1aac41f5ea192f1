#include "io/cell_table.h"

#include <glib.h>
#include <string.h>

bool ca_heading_is_key(const char *heading) {
    g_autofree char *plain = ca_heading_letters(heading);
    return g_regex_match_simple(
        "^(cell|(cell)?barcode|object|fov|slide|section|region|sample|batch|"
        "library|lane|plate|well)(id|name|number)?$",
        plain, G_REGEX_RAW, 0);
}

char *ca_heading_letters(const char *heading) {
    g_autofree char *plain = ca_name_plain(heading);
    g_auto(GStrv) words = g_strsplit_set(plain, " _.-", -1);
    g_autofree char *joined = g_strjoinv("", words);
    return g_ascii_strdown(joined, -1);
}

size_t ca_key_length(const char *field) {
    const char *point = field + strspn(field, G_CSET_DIGITS);
    return point > field && strcmp(point, ".0") == 0 ? (size_t)(point - field) : strlen(field);
}

/* R's write.table gives the rows' names no heading, so its header is one field short. */
static bool lacks_first_heading(const ca_sheet *sheet) {
    const ca_sheet_row *header = &sheet->rows[sheet->header];
    int64_t wider = 0;
    for (int64_t row = sheet->header + 1; row < sheet->count; row++)
        wider += sheet->rows[row].width == header->width + 1;
    return 2 * wider > sheet->count - sheet->header - 1 &&
           !g_regex_match_simple("^\\s*(cell|barcode|index|id|)s?([ _.]?(id|name|barcode))?\\s*$",
                                 header->fields.items[0], G_REGEX_CASELESS, 0);
}

static ca_status spell_like(const ca_sheet *sheet, ca_names keys, const char *key, int64_t shift,
                            ca_names columns, ca_error *error) {
    int64_t place = ca_names_find(columns, key);
    if (place < 0) {
        CA_TRY(ca_sheet_column(sheet, key, &place, error));
        if (place >= 0 && ca_names_find(keys, columns.items[place + shift]) < 0)
            columns.items[place + shift] = key;
    } else if (ca_names_find((ca_names){columns.items + place + 1, columns.count - place - 1},
                             key) >= 0) {
        CA_TRY(ca_sheet_column(sheet, key, &place, error));
    }
    return CA_OK;
}

ca_status ca_cell_table_read(ca_arena *arena, const char *path, ca_names keys,
                             ca_cell_table *table) {
    ca_sheet sheet;
    CA_TRY(ca_sheet_read(arena, path, keys, &sheet));
    if (sheet.count < sheet.header + 2)
        return ca_fail(arena->error, "%s: it has no rows below a header", path);
    const ca_sheet_row *header = &sheet.rows[sheet.header];
    const int64_t shift = lacks_first_heading(&sheet);
    *table = (ca_cell_table){sheet.path,
                             {NULL, shift ? header->width + 1 : header->fields.count},
                             header + 1,
                             sheet.count - sheet.header - 1,
                             ca_sheet_commas(&sheet)};
    CA_TRY(ca_sheet_check_width(&sheet, table->columns.count, arena->error));
    CA_NEW(arena, table->columns.items, table->columns.count);
    for (int64_t at = 0; at < table->columns.count; at++)
        table->columns.items[at] = ca_sheet_field(header, at - shift);
    for (int64_t at = 0; at < keys.count; at++)
        CA_TRY(spell_like(&sheet, keys, keys.items[at], shift, table->columns, arena->error));
    return CA_OK;
}

typedef struct {
    ca_frame own;
    const ca_cell_table *table;
    const int64_t *row_of;
} joined_frame;

/* A value that differs from another only by a slip that cannot be seen becomes that other. */
static void mend_lookalikes(ca_names values) {
    g_autoptr(GHashTable) spelling = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t at = 0; at < values.count; at++)
        if (values.items[at])
            g_hash_table_insert(spelling, (void *)values.items[at], (void *)values.items[at]);
    GHashTableIter each;
    gpointer text;
    for (g_hash_table_iter_init(&each, spelling); g_hash_table_iter_next(&each, &text, NULL);) {
        g_autofree char *plain = ca_name_plain(text);
        const char *other = *plain ? g_hash_table_lookup(spelling, plain) : "";
        g_hash_table_iter_replace(&each, other ? (void *)other : text);
    }
    for (int64_t at = 0; at < values.count; at++)
        if (values.items[at])
            values.items[at] = g_hash_table_lookup(spelling, values.items[at]);
}

static ca_status read_joined(const ca_frame *frame, ca_arena *arena, const char *name,
                             ca_column *column) {
    const joined_frame *joined = frame->state;
    const int64_t place = name ? ca_names_find(joined->table->columns, name) : -1;
    if (place < 0)
        return joined->own.read(&joined->own, arena, name, column);
    *column = (ca_column){.text.count = frame->rows,
                          .was_text = true,
                          .is_untyped = true,
                          .commas = joined->table->commas};
    CA_NEW(arena, column->text.items, frame->rows);
    CA_NEW(arena, column->is_quoted, frame->rows);
    for (int64_t cell = 0; cell < frame->rows; cell++)
        if (joined->row_of[cell] >= 0) {
            const ca_sheet_row *row = &joined->table->rows[joined->row_of[cell]];
            column->text.items[cell] = ca_sheet_field(row, place);
            column->is_quoted[cell] = ca_sheet_is_quoted(row, place);
        }
    mend_lookalikes(column->text);
    return CA_OK;
}

ca_status ca_frame_join_columns(ca_arena *arena, ca_names own, ca_names added, ca_names *all) {
    ca_dictionary *columns;
    CA_TRY(ca_dictionary_new(arena, &columns));
    ca_dictionary_add_all(columns, own);
    for (int64_t at = 0; at < added.count; at++)
        if (*added.items[at])
            ca_dictionary_add(columns, added.items[at]);
    *all = ca_dictionary_names(columns);
    return CA_OK;
}

ca_status ca_cell_table_attach(ca_arena *arena, const ca_cell_table *table, const int64_t *row_of,
                               ca_frame *frame) {
    joined_frame *joined;
    ca_names columns;
    CA_NEW(arena, joined, 1);
    *joined = (joined_frame){*frame, table, row_of};
    CA_TRY(ca_frame_join_columns(arena, frame->columns, table->columns, &columns));
    *frame = (ca_frame){frame->rows, columns, read_joined, .state = joined, .lends_text = true};
    return CA_OK;
}
