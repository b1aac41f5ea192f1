#include "dataset/study_list.h"

#include "io/source.h"
#include "io/spreadsheet.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

enum { PATH, BATCH, BATCH_KEY, LABEL_KEY, LAYER, OBS, CELLS_IN, COVARIATES, COLUMNS };

static const char *const headings[COLUMNS] = {"file",  "batch", "batch_key", "label_key",
                                              "layer", "obs",   "cells_in",  "covariates"};

/* Splits FILE:COLUMN, unless a file has that whole name. */
static ca_status split_argument(ca_arena *arena, const char *argument, ca_study_input *input) {
    *input = (ca_study_input){.path = argument};
    if (g_file_test(argument, G_FILE_TEST_EXISTS))
        return CA_OK;
    for (const char *colon = strchr(argument, ':'); colon; colon = strchr(colon + 1, ':')) {
        char *before;
        CA_FORMAT(arena, before, "%.*s", (int)(colon - argument), argument);
        if (g_file_test(before, G_FILE_TEST_EXISTS))
            *input = (ca_study_input){.path = before, .label_key = colon + 1};
    }
    return CA_OK;
}

/* A manifest is text with the heading `file`. A file that cannot be read is reported later. */
static bool is_manifest(const char *path) {
    ca_error ignored;
    ca_file_start start;
    if (ca_unzip_peek(path, &start, &ignored) != CA_OK)
        return false;
    const bool is_wide =
        g_str_has_prefix(start.bytes, "\xff\xfe") || g_str_has_prefix(start.bytes, "\xfe\xff");
    int64_t kept = 0;
    for (int64_t at = 0; at < start.count; at++) {
        if (!start.bytes[at] && !is_wide)
            return false;
        if (start.bytes[at] && !(start.bytes[at] & 0x80))
            start.bytes[kept++] = start.bytes[at];
    }
    start.bytes[kept] = '\0';
    return g_regex_match_simple("(^|[\t,;\r\n])[ \"]*+file[ \"]*[\t,;\r\n]|\"file\" \"|\" \"file\"",
                                start.bytes, G_REGEX_CASELESS, 0);
}

typedef struct {
    ca_arena *arena;
    ca_sheet sheet;
    int64_t places[COLUMNS];
} manifest;

/* Gives NULL for a blank field, which R writes as a bare NA. */
static ca_status take_field(const manifest *self, const ca_sheet_row *row, int column,
                            const char **text) {
    char *copy;
    CA_FORMAT(self->arena, copy, "%s", ca_sheet_field(row, self->places[column]));
    const bool is_name = column == PATH || ca_sheet_is_quoted(row, self->places[column]);
    *text = *g_strstrip(copy) && (is_name || !ca_text_marks_gap(copy)) ? copy : NULL;
    return CA_OK;
}

/* Paths start from the manifest's folder, and may have the backslashes of Windows. */
static ca_status locate(const manifest *self, const char **path) {
    if (!*path)
        return CA_OK;
    g_autofree char *folder = g_path_get_dirname(self->sheet.path);
    const bool stands = g_path_is_absolute(*path) || strcmp(folder, ".") == 0;
    char *found;
    CA_FORMAT(self->arena, found, "%s%s%s", stands ? "" : folder, stands ? "" : "/", *path);
    if (!g_file_test(found, G_FILE_TEST_EXISTS))
        g_strdelimit(found + strlen(found) - strlen(*path), "\\", '/');
    *path = found;
    if (!g_file_test(found, G_FILE_TEST_EXISTS))
        return ca_fail(self->arena->error, "there is no file '%s'", found);
    return CA_OK;
}

static ca_status read_row(const manifest *self, const ca_sheet_row *row, ca_study_input *input) {
    ca_error *error = self->arena->error;
    const char *fields[COLUMNS];
    for (int column = 0; column < COLUMNS; column++)
        CA_TRY(take_field(self, row, column, &fields[column]));
    if (!fields[PATH])
        return ca_fail(error, "it names no file");
    if (fields[BATCH] && fields[BATCH_KEY])
        return ca_fail(error, "it has both a batch and a batch_key; keep one");
    CA_TRY(locate(self, &fields[PATH]));
    CA_TRY(locate(self, &fields[OBS]));
    *input = (ca_study_input){fields[PATH],
                              fields[BATCH],
                              fields[BATCH_KEY],
                              fields[LABEL_KEY],
                              fields[LAYER],
                              fields[OBS],
                              .covariates = fields[COVARIATES]};
    const char *const sides[] = {"auto", "rows", "columns"};
    while (fields[CELLS_IN] && g_ascii_strcasecmp(fields[CELLS_IN], sides[input->cells_in]) != 0)
        if (input->cells_in++ == CA_CELLS_IN_COLUMNS)
            return ca_fail(error, "cells_in takes rows or columns, not '%s'", fields[CELLS_IN]);
    return CA_OK;
}

static void note_other_columns(const manifest *self, ca_progress *progress) {
    const ca_sheet_row *header = &self->sheet.rows[self->sheet.header];
    for (int64_t at = 0; at < header->width; at++) {
        bool is_read = !*header->fields.items[at];
        for (int column = 0; column < COLUMNS; column++)
            is_read |= self->places[column] == at;
        if (!is_read)
            ca_progress_note(progress, "%s: ignoring the column '%s'; a manifest's columns are %s",
                             self->sheet.path, header->fields.items[at],
                             CA_PREVIEW(CA_NAMES(headings), COLUMNS, 256));
    }
}

/* `argument` has the manifest's path, and the label column of rows that give none. */
static ca_status read_manifest(ca_arena *arena, ca_study_input argument, ca_progress *progress,
                               GArray *inputs) {
    manifest self = {.arena = arena};
    const ca_sheet *sheet = &self.sheet;
    CA_TRY(
        ca_sheet_read(arena, argument.path, (ca_names){(const char **)headings, 1}, &self.sheet));
    for (int column = 0; column < COLUMNS; column++)
        CA_TRY(ca_sheet_column(sheet, headings[column], &self.places[column], arena->error));
    if (self.places[PATH] < 0 || sheet->count == sheet->header + 1)
        return ca_fail(arena->error, "%s: the manifest lists no files", argument.path);
    CA_TRY(ca_sheet_check_width(sheet, sheet->rows[sheet->header].fields.count, arena->error));
    if (progress)
        note_other_columns(&self, progress);
    for (int64_t row = sheet->header + 1; row < sheet->count; row++) {
        ca_study_input input;
        CA_TRY_IN(read_row(&self, &sheet->rows[row], &input), arena->error, "%s: line %" PRId64,
                  argument.path, sheet->rows[row].line);
        input.label_key = input.label_key ? input.label_key : argument.label_key;
        g_array_append_val(inputs, input);
    }
    return CA_OK;
}

ca_status ca_study_list_read(ca_arena *arena, ca_names arguments, ca_progress *progress,
                             ca_study_list *list) {
    g_autoptr(GArray) inputs = g_array_new(false, false, sizeof(ca_study_input));
    for (int64_t at = 0; at < arguments.count; at++) {
        ca_study_input input;
        CA_TRY(split_argument(arena, arguments.items[at], &input));
        if (is_manifest(input.path))
            CA_TRY(read_manifest(arena, input, progress, inputs));
        else
            g_array_append_val(inputs, input);
    }
    CA_NEW_COPY(arena, list->items, inputs->data, list->count = inputs->len);
    return CA_OK;
}

ca_status ca_study_list_files(ca_arena *arena, ca_names arguments, ca_names *files) {
    CA_ARENA(scratch, arena->error);
    ca_dictionary *found;
    ca_study_list list;
    CA_TRY(ca_dictionary_new(arena, &found));
    CA_TRY(ca_study_list_read(&scratch, arguments, NULL, &list));
    for (int64_t at = 0; at < arguments.count; at++) {
        ca_study_input input;
        CA_TRY(split_argument(&scratch, arguments.items[at], &input));
        if (g_file_test(input.path, G_FILE_TEST_IS_REGULAR))
            ca_dictionary_add(found, input.path);
    }
    for (int64_t at = 0; at < list.count; at++) {
        ca_names parts;
        CA_TRY(ca_source_files(&scratch, list.items[at].path, &parts));
        ca_dictionary_add_all(found, parts);
        ca_dictionary_keep(found, list.items[at].obs);
    }
    *files = ca_dictionary_names(found);
    return CA_OK;
}
