#include "io/spreadsheet.h"

#include "base/sizes.h"
#include "io/fields.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { SAMPLED_ROWS = 200 };

typedef struct {
    int64_t line, row_line; /* the one being read, and the first of the row being read */
    int64_t row_start;      /* in `fields` */
    int64_t long_line;      /* the first with a field above the limit, or 0 */
    GStringChunk *text;
    GPtrArray *fields;
    GArray *is_quoted; /* for each field */
    GArray *rows;
} sheet_parser;

static void release_parser(void *resource) {
    sheet_parser *parser = resource;
    g_array_unref(parser->rows);
    g_array_unref(parser->is_quoted);
    g_ptr_array_unref(parser->fields);
    g_string_chunk_free(parser->text);
}

static void add_field(sheet_parser *parser, const char *bytes, size_t length, bool is_quoted) {
    char *field = g_string_chunk_insert_len(parser->text, bytes, (gssize)length);
    const bool is_guarded = field[0] == '\'' && field[1] && strchr(CA_TABLE_GUARDED, field[1]);
    g_ptr_array_add(parser->fields, field + is_guarded);
    g_array_append_val(parser->is_quoted, is_quoted);
    if (length - is_guarded > CA_MOST_NAME_BYTES && !parser->long_line)
        parser->long_line = parser->row_line;
}

static bool is_blank(const char *field) {
    return !field[strspn(field, " ")];
}

static void end_row(sheet_parser *parser) {
    ca_sheet_row row = {{NULL, parser->fields->len - parser->row_start}, .line = parser->row_line};
    row.width = row.fields.count;
    while (row.width && is_blank(parser->fields->pdata[parser->row_start + row.width - 1]))
        row.width--;
    if (row.width)
        g_array_append_val(parser->rows, row);
    else
        g_ptr_array_set_size(parser->fields, (gint)parser->row_start);
    g_array_set_size(parser->is_quoted, parser->fields->len);
    parser->row_start = parser->fields->len;
    parser->row_line = parser->line + 1;
}

/* How fields are parted. */
typedef struct {
    char delimiter;
    bool is_spaced; /* spaces follow it, and belong to no field */
} dialect;

/* Returns false if a quote never closes. The usual library, libcsv, is not on conda-forge. */
static bool split_rows(sheet_parser *parser, const char *text, dialect form, int64_t most_rows) {
    const char ends[] = {form.delimiter, '\r', '\n', 0};
    g_autoptr(GString) quoted = g_string_new("");
    for (parser->line = parser->row_line = 1; parser->rows->len < most_rows; text++) {
        text += form.is_spaced ? strspn(text, " ") : 0;
        if (*text == '"') {
            const ca_quoted found = ca_find_closing_quote(text, form.delimiter);
            if (!found.end)
                return false;
            g_string_append_len(g_string_truncate(quoted, 0), text + 1,
                                found.last_quote - text - 1);
            ca_unescape_quotes(quoted->str, form.delimiter);
            add_field(parser, quoted->str, strlen(quoted->str), true);
            parser->line += ca_count_line_ends(text, found.end);
            text = found.end;
        } else {
            const size_t length = strcspn(text, ends);
            add_field(parser, text, length, false);
            text += length;
        }
        if (*text == form.delimiter)
            continue;
        end_row(parser);
        if (!*text)
            break;
        text += text[0] == '\r' && text[1] == '\n';
        parser->line++;
    }
    return true;
}

/* A sample is taken with a delimiter that may be wrong, so it has no faults. */
static ca_status parse(ca_arena *arena, const char *text, dialect form, bool is_sample,
                       ca_sheet *sheet) {
    sheet_parser *parser;
    CA_NEW(arena, parser, 1);
    *parser = (sheet_parser){.text = g_string_chunk_new(1 << 14),
                             .fields = g_ptr_array_new(),
                             .is_quoted = g_array_new(false, false, sizeof(bool)),
                             .rows = g_array_new(false, false, sizeof(ca_sheet_row))};
    CA_TRY(ca_arena_own(arena, parser, release_parser));
    const bool is_closed = split_rows(parser, text, form, is_sample ? SAMPLED_ROWS : INT64_MAX);
    if (!is_sample && !is_closed)
        return ca_fail(arena->error, "line %" PRId64 " opens a quote that never closes",
                       parser->row_line);
    if (!is_sample && parser->long_line)
        return ca_fail(arena->error, "line %" PRId64 " has a field above the limit of %d bytes",
                       parser->long_line, CA_MOST_NAME_BYTES);
    sheet->rows = (ca_sheet_row *)parser->rows->data;
    sheet->count = parser->rows->len;
    for (int64_t row = 0, first = 0; row < sheet->count; first += sheet->rows[row++].fields.count) {
        sheet->rows[row].fields.items = (const char **)parser->fields->pdata + first;
        sheet->rows[row].is_quoted = &g_array_index(parser->is_quoted, bool, first);
    }
    return CA_OK;
}

const char *ca_sheet_field(const ca_sheet_row *row, int64_t at) {
    return at >= 0 && at < row->fields.count ? row->fields.items[at] : "";
}

bool ca_sheet_is_quoted(const ca_sheet_row *row, int64_t at) {
    return at >= 0 && at < row->fields.count && row->is_quoted[at];
}

static char *plain_heading(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *lower =
        g_str_is_ascii(valid) ? g_ascii_strdown(valid, -1) : g_utf8_casefold(valid, -1);
    return g_strdelimit(ca_name_plain(lower), " -", '_');
}

static bool heading_is(const char *heading, const char *name) {
    g_autofree char *one = plain_heading(heading), *other = plain_heading(name);
    return strcmp(one, other) == 0;
}

static int64_t count_name(const ca_sheet_row *row, const char *name, int64_t *place) {
    int64_t found = 0;
    for (int64_t at = 0; at < row->width; at++)
        if (heading_is(row->fields.items[at], name) && !found++)
            *place = at;
    return found;
}

/* Sets the header to the first row with most of the names, and returns how many that has. */
static int64_t find_named_header(ca_sheet *sample, ca_names expected) {
    int64_t most = 0, place;
    for (int64_t row = 0; row < sample->count && most < expected.count; row++) {
        int64_t found = 0;
        for (int64_t at = 0; at < expected.count; at++)
            found += count_name(&sample->rows[row], expected.items[at], &place) > 0;
        if (found > most)
            sample->header = row;
        most = ca_max(most, found);
    }
    return most;
}

/* Sets the header to the first row that is no title. */
static void find_full_header(ca_sheet *sample) {
    int64_t widest = 0;
    for (int64_t row = 0; row < sample->count; row++)
        widest = ca_max(widest, sample->rows[row].width);
    /* R leaves out the heading of the rows' names. */
    const int64_t least = widest > 2 ? widest - 1 : widest;
    while (sample->header < sample->count && sample->rows[sample->header].width < least)
        sample->header++;
}

static bool has_spaced_header(const ca_sheet *sample) {
    if (!sample->count)
        return false;
    const ca_sheet_row *header = &sample->rows[sample->header];
    for (int64_t at = 1; at < header->width; at++)
        if (*header->fields.items[at] != ' ')
            return false;
    return header->width > 1;
}

/* What one delimiter makes of the first rows. */
typedef struct {
    dialect form;
    int64_t header, named; /* its row, and how many of the expected names it has */
    int64_t rows, split;
    bool has_bare_heading; /* and no other */
} trial;

static ca_status try_delimiter(const char *text, char delimiter, ca_names expected, ca_error *error,
                               trial *tried) {
    CA_ARENA(scratch, error);
    ca_sheet sample = {0};
    CA_TRY(parse(&scratch, text, (dialect){delimiter, false}, true, &sample));
    *tried = (trial){.named = find_named_header(&sample, expected), .rows = sample.count};
    if (!tried->named)
        find_full_header(&sample);
    tried->header = sample.header;
    tried->form = (dialect){delimiter, delimiter != ' ' && has_spaced_header(&sample)};
    for (int64_t row = 0; row < sample.count; row++)
        tried->split += sample.rows[row].fields.count > 1;
    tried->has_bare_heading = sample.count && sample.rows[sample.header].width == 1 &&
                              !ca_sheet_is_quoted(&sample.rows[sample.header], 0);
    return CA_OK;
}

static int64_t score_of(trial tried) {
    return tried.named ? SAMPLED_ROWS + tried.named : tried.split;
}

/* Spaces also part the words of titles and names, so they count only where nothing else will do. */
static bool has_only_spaces(trial spaces, trial best) {
    return 2 * spaces.split >= spaces.rows && !spaces.has_bare_heading &&
           (!best.split || (spaces.named && !best.named && 2 * best.split < best.rows));
}

static ca_status find_dialect(const char *text, ca_names expected, ca_error *error, trial *best) {
    CA_TRY(try_delimiter(text, '\t', expected, error, best));
    for (const char *delimiter = ",; "; *delimiter; delimiter++) {
        trial next;
        CA_TRY(try_delimiter(text, *delimiter, expected, error, &next));
        if (*delimiter == ' ' ? has_only_spaces(next, *best) : score_of(next) > score_of(*best))
            *best = next;
    }
    return CA_OK;
}

/* A bare name with a space would shift a row. Only quotes show that R added a name to each row. */
static ca_status check_spaced_rows(const ca_sheet *sheet, ca_error *error) {
    const ca_sheet_row *header = sheet->rows + sheet->header, *end = sheet->rows + sheet->count;
    const bool has_row_names = header + 1 < end && ca_sheet_is_quoted(header + 1, 0) &&
                               header[1].fields.count == header->fields.count + 1;
    const int64_t width = header->width + has_row_names;
    for (const ca_sheet_row *row = header + 1; row < end; row++)
        if (row->fields.count < width || row->width > width)
            return ca_fail(error,
                           "%s: spaces part its fields, and line %" PRId64 " has %" PRId64
                           " for %" PRId64 " headings, so it is unclear where a name ends; save it "
                           "with tabs or commas, or with its text in quotes",
                           sheet->path, row->line, row->fields.count, header->width);
    return CA_OK;
}

ca_status ca_sheet_read(ca_arena *arena, const char *path, ca_names expected, ca_sheet *sheet) {
    CA_ARENA(scratch, arena->error);
    const char *text;
    trial best;
    CA_TRY(ca_text_read(&scratch, path, &text));
    CA_TRY(find_dialect(text, expected, arena->error, &best));
    *sheet = (ca_sheet){.delimiter = best.form.delimiter};
    CA_FORMAT(arena, sheet->path, "%s", path);
    CA_TRY_IN(parse(arena, text, best.form, false, sheet), arena->error, "%s%s", path,
              best.split || best.named || !best.rows
                  ? ""
                  : ": no tab, comma, semicolon or space parts its fields");
    /* Spaces before a quote change where rows end. */
    sheet->header = ca_max(0, ca_min(best.header, sheet->count - 1));
    return sheet->count && sheet->delimiter == ' ' ? check_spaced_rows(sheet, arena->error) : CA_OK;
}

ca_status ca_sheet_column(const ca_sheet *sheet, const char *name, int64_t *place,
                          ca_error *error) {
    *place = -1;
    if (sheet->count && count_name(&sheet->rows[sheet->header], name, place) > 1)
        return ca_fail(error, "%s: line %" PRId64 " has two columns '%s'", sheet->path,
                       sheet->rows[sheet->header].line, name);
    return CA_OK;
}

ca_status ca_sheet_check_width(const ca_sheet *sheet, int64_t width, ca_error *error) {
    for (int64_t row = sheet->header + 1; row < sheet->count; row++)
        if (sheet->rows[row].width > width)
            return ca_fail(
                error, "%s: line %" PRId64 " has %" PRId64 " fields, but the header has %" PRId64,
                sheet->path, sheet->rows[row].line, sheet->rows[row].width, width);
    return CA_OK;
}
