/* Writes report.html around its data, which names no folder. */
#include "report/page.h"

#include "io/text_file.h"

#include <glib.h>
#include <string.h>

enum { MOST_FILES_LISTED = 100 };

static ca_status write_page(const char *path, const json_t *document, ca_error *error) {
    g_autofree char *data = json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(4));
    if (!data)
        return ca_out_of_memory(error);
    g_autoptr(GString) page = g_string_new((const char *)ca_page_before);
    /* Without a "<", no text can end the element that holds the data. */
    const char *rest = data;
    for (const char *found; (found = strchr(rest, '<')); rest = found + 1)
        g_string_append(g_string_append_len(page, rest, found - rest), "\\u003c");
    g_string_append(g_string_append(page, rest), (const char *)ca_page_after);
    return ca_text_write(path, page->str, error);
}

/* A path stands for its file or its batch, or ends the name of a node, as in "T (a/b.h5ad)". */
static void rename_path(const ca_file_names *files, json_t *string) {
    const char *text = json_string_value(string);
    if (!strchr(text, '/'))
        return;
    g_autoptr(GString) renamed = g_string_new(ca_file_name_of(files, text));
    for (const char *open = text; g_str_has_suffix(text, ")") && (open = strstr(open, " ("));) {
        open += 2;
        g_autofree char *path = g_strndup(open, strlen(open) - 1);
        if (ca_file_name_of(files, path) != path)
            g_string_printf(renamed, "%.*s%s)", (int)(open - text), text,
                            ca_file_name_of(files, path));
    }
    if (strcmp(renamed->str, text) != 0)
        json_string_set(string, renamed->str);
}

static void rename_paths(const ca_file_names *files, json_t *document) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    g_ptr_array_add(left, document);
    while (left->len) {
        json_t *json = g_ptr_array_steal_index(left, left->len - 1), *part;
        const char *key;
        size_t at;
        if (json_is_string(json))
            rename_path(files, json);
        json_array_foreach(json, at, part) {
            g_ptr_array_add(left, part);
        }
        json_object_foreach(json, key, part) {
            g_ptr_array_add(left, part);
        }
    }
}

static json_t *list_options(const ca_output_settings *settings) {
    json_t *given = json_object();
    for (int64_t at = 0; at < settings->option_names.count; at++)
        json_object_set_new(given, settings->option_names.items[at],
                            ca_json_text(settings->option_values.items[at]));
    return given;
}

static json_t *list_files(const ca_dataset *dataset) {
    json_t *files = json_array();
    for (int64_t at = 0; at < ca_min(dataset->file_count, MOST_FILES_LISTED); at++)
        json_array_append_new(files,
                              json_pack("{so sI}", "path", ca_json_text(dataset->files[at].path),
                                        "cells", (json_int_t)dataset->files[at].cells));
    return files;
}

ca_status ca_output_report(const ca_context *context, ca_output *output, const ca_dataset *dataset,
                           json_t *document) {
    const ca_output_settings *settings = &output->settings;
    ca_error *error = context->error;
    const char *path;
    CA_TRY(ca_json_set(document, "run",
                       json_pack("{ss ss so so sI sI}", "version", CA_VERSION, "command",
                                 settings->command, "options", list_options(settings), "files",
                                 list_files(dataset), "file_count", (json_int_t)dataset->file_count,
                                 "cells", (json_int_t)dataset->cells.total),
                       error));
    rename_paths(&dataset->file_names, document);
    if (dataset->settings.reference)
        rename_paths(&dataset->settings.reference->file_names, document);
    CA_TRY(ca_output_path(output, "report.html", &path));
    return write_page(path, document, error);
}
