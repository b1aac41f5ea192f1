#include "output/report.h"

#include <string.h>

enum { MOST_FILES_LISTED = 100 };

json_t *ca_json_term(const char *id, const char *name) {
    return *id ? json_pack("{so so}", "id", ca_json_text(id), "name", ca_json_text(name)) : NULL;
}

json_t *ca_json_markers(const ca_node_markers *found, ca_names genes) {
    json_t *list = json_array();
    for (const ca_marker *marker = found->markers; marker < found->markers + found->count; marker++)
        json_array_append_new(list, json_pack("[o o]", ca_json_text(genes.items[marker->gene]),
                                              ca_json_number(marker->effect)));
    return list;
}

ca_status ca_report_set_map(json_t *document, const ca_map *map, ca_names names, ca_error *error) {
    if (!map->count)
        return CA_OK;
    return ca_json_set(document, "map",
                       json_pack("{so so so}", "names", ca_json_names(names), "neighbours",
                                 CA_JSON_PACKED(map->neighbours, map->count * map->degree), "start",
                                 CA_JSON_PACKED(map->start, 2 * map->count)),
                       error);
}

ca_status ca_report_set_map_column(json_t *document, const ca_map *map, const char *name,
                                   const void *of_cells, ca_error *error) {
    CA_ARENA(scratch, error);
    if (!map->count)
        return CA_OK;
    uint32_t *column;
    CA_NEW_UNSET(&scratch, column, map->count);
    for (int64_t at = 0; at < map->count; at++)
        memcpy(column + at, (const char *)of_cells + map->cells[at] * sizeof *column,
               sizeof *column);
    return ca_json_set(json_object_get(document, "map"), name, CA_JSON_PACKED(column, map->count),
                       error);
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
    const ca_output_settings *settings = ca_output_settings_of(output);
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
    return ca_page_write(path, document, error);
}
