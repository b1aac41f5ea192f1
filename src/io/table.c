#include "io/table.h"

#include "base/files.h"
#include "io/spreadsheet.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct ca_table_writer {
    FILE *stream;
    ca_error *error;
    const char *path;
    int64_t cols, column;
    GString *field;
};

static void release_writer(void *resource) {
    ca_table_writer *writer = resource;
    if (writer->field)
        g_string_free(writer->field, true);
    if (writer->stream)
        (void)fclose(writer->stream);
}

ca_status ca_table_create(ca_arena *arena, const char *path, ca_names header,
                          ca_table_writer **writer) {
    ca_table_writer *made;
    CA_NEW(arena, made, 1);
    *made = (ca_table_writer){.error = arena->error, .cols = header.count};
    CA_FORMAT(arena, made->path, "%s", path);
    CA_TRY(ca_arena_own(arena, made, release_writer));
    made->field = g_string_new("");
    made->stream = fopen(path, "we");
    if (!made->stream)
        return ca_fail_to_write(arena->error, path, errno);
    for (int64_t at = 0; at < header.count; at++)
        ca_table_text(made, header.items[at]);
    *writer = made;
    return CA_OK;
}

int64_t ca_field_room(const char *text) {
    return 2 * (int64_t)strlen(text) + 3;
}

char *ca_field_text(char *to, const char *text) {
    const bool quoted = strpbrk(text, "\t\r\n\"");
    if (quoted)
        *to++ = '"';
    if (*text && strchr(CA_TABLE_GUARDED, *text))
        *to++ = '\'';
    if (!quoted)
        return mempcpy(to, text, strlen(text));
    for (; *text; *to++ = *text++)
        if (*text == '"')
            *to++ = '"';
    *to++ = '"';
    return to;
}

void ca_field_append(GString *row, const char *text) {
    const gsize start = row->len;
    g_string_set_size(row, start + ca_field_room(text));
    g_string_truncate(row, ca_field_text(row->str + start, text) - row->str);
}

/* "%.6g" of a float that needs no exponent. A double holds its product with 10^9 exactly. */
static char *spell_float(char *to, double value) {
    int decimals = 0;
    double scale = 1;
    for (; value > 0 && value * scale < 1e5; decimals++)
        scale *= 10;
    uint32_t digits = (uint32_t)rint(value * scale);
    for (; decimals && digits % 10 == 0; decimals--)
        digits /= 10;
    char reversed[16];
    int length = 0;
    for (; digits || length <= decimals; digits /= 10)
        reversed[length++] = (char)('0' + digits % 10);
    while (length) {
        if (length == decimals)
            *to++ = '.';
        *to++ = reversed[--length];
    }
    return to;
}

char *ca_field_real(char *to, double value) {
    if (isnan(value))
        return to;
    if (!signbit(value) && (value == 0 || (value > 1e-4 && value < 1e5)) &&
        (double)(float)value == value)
        return spell_float(to, value);
    return to + strlen(g_ascii_formatd(to, CA_REAL_FIELD_ROOM, "%.6g", value));
}

static void end_field(ca_table_writer *writer) {
    writer->column = (writer->column + 1) % writer->cols;
    (void)putc_unlocked(writer->column ? '\t' : '\n', writer->stream);
}

void ca_table_text(ca_table_writer *writer, const char *text) {
    ca_field_append(g_string_truncate(writer->field, 0), text);
    (void)fputs_unlocked(!*text && writer->cols == 1 ? "\"\"" : writer->field->str, writer->stream);
    end_field(writer);
}

void ca_table_integer(ca_table_writer *writer, int64_t value) {
    (void)fprintf(writer->stream, "%" PRId64, value);
    end_field(writer);
}

void ca_table_real(ca_table_writer *writer, double value) {
    char text[CA_REAL_FIELD_ROOM];
    *ca_field_real(text, value) = '\0';
    (void)fputs_unlocked(text, writer->stream);
    end_field(writer);
}

ca_status ca_table_close(ca_table_writer *writer) {
    CA_REQUIRE(writer->error, writer->stream && writer->column == 0);
    return ca_stream_close(g_steal_pointer(&writer->stream), writer->path, writer->error);
}

static ca_status find_columns(const ca_sheet *sheet, ca_names columns, int64_t required,
                              int64_t *places, ca_error *error) {
    const char *absent = NULL;
    int64_t present = 0;
    for (int64_t at = columns.count - 1; at >= 0; at--) {
        CA_TRY(ca_sheet_column(sheet, columns.items[at], &places[at], error));
        present += places[at] >= 0;
        absent = places[at] >= 0 || at >= required ? absent : columns.items[at];
    }
    if (!present)
        return ca_fail(error, "%s: no line names the columns %s", sheet->path,
                       CA_PREVIEW(((ca_names){columns.items, required}), 10, 512));
    if (absent)
        return ca_fail(error, "%s: the header in line %" PRId64 " has no column '%s'", sheet->path,
                       sheet->rows[sheet->header].line, absent);
    return CA_OK;
}

ca_status ca_table_read(ca_arena *arena, const char *path, ca_names columns, ca_table *table) {
    return ca_table_read_some(arena, path, columns, columns.count, table);
}

ca_status ca_table_read_some(ca_arena *arena, const char *path, ca_names columns, int64_t required,
                             ca_table *table) {
    ca_sheet sheet;
    int64_t *places;
    CA_NEW(arena, places, columns.count);
    CA_TRY(ca_sheet_read(arena, path, (ca_names){columns.items, required}, &sheet));
    CA_TRY(find_columns(&sheet, columns, required, places, arena->error));
    CA_TRY(ca_sheet_check_width(&sheet, sheet.rows[sheet.header].fields.count, arena->error));
    *table = (ca_table){.rows = sheet.count - sheet.header - 1, .cols = columns.count};
    CA_NEW(arena, table->fields, table->rows * table->cols);
    CA_NEW(arena, table->lines, table->rows);
    for (int64_t row = 0; row < table->rows; row++) {
        const ca_sheet_row *stored = &sheet.rows[sheet.header + 1 + row];
        table->lines[row] = stored->line;
        for (int64_t at = 0; at < table->cols; at++)
            table->fields[row * table->cols + at] = ca_sheet_field(stored, places[at]);
    }
    return CA_OK;
}
