#include "report/page.h"

#include "base/order.h"
#include "io/text_file.h"

#include <glib.h>
#include <string.h>

/* About 1 MB of the page. */
enum { MOST_ENTRIES = 100000 };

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

json_t *ca_json_packed(const void *items, int64_t count, size_t size) {
    g_autofree char *text = g_base64_encode(items, (size_t)count * size);
    return json_string_nocheck(text);
}

ca_status ca_json_set_strongest(json_t *object, const char *name, const void *records, size_t size,
                                const double *strengths, int64_t count, int64_t most,
                                ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t left_out = ca_max(0, count - most);
    if (left_out) {
        int64_t *order;
        char *kept;
        CA_NEW_UNSET(&scratch, order, count);
        CA_NEW_UNSET(&scratch, kept, most * (int64_t)size);
        ca_order_rising(strengths, count, order);
        for (int64_t at = 0; at < most; at++)
            memcpy(kept + at * size, (const char *)records + order[left_out + at] * size, size);
        records = kept;
    }
    return ca_json_set(object, name,
                       json_pack("{so sI}", "packed",
                                 ca_json_packed(records, count - left_out, size), "left_out",
                                 (json_int_t)left_out),
                       error);
}

ca_status ca_json_set_entries(json_t *object, const char *name, const ca_page_entry *entries,
                              int64_t count, ca_error *error) {
    CA_ARENA(scratch, error);
    double *values;
    CA_NEW_UNSET(&scratch, values, count);
    for (int64_t at = 0; at < count; at++)
        values[at] = entries[at].value;
    return ca_json_set_strongest(object, name, entries, sizeof *entries, values, count,
                                 MOST_ENTRIES, error);
}

ca_status ca_json_set_counts(json_t *object, const char *name, ca_page_axis rows,
                             ca_page_axis columns, int64_t cells, ca_error *error) {
    CA_ARENA(scratch, error);
    int64_t *starts, *order, *counts, count = 0;
    ca_page_entry *entries;
    CA_NEW(&scratch, counts, columns.count);
    CA_NEW_UNSET(&scratch, entries, ca_min(cells, rows.count * columns.count));
    CA_TRY(ca_list_by_group(&scratch, rows.of, cells, rows.count, &starts, &order));
    for (int64_t row = 0; row < rows.count; row++) {
        const int64_t first = count;
        for (int64_t at = starts[row]; at < starts[row + 1]; at++) {
            const int32_t column = columns.of[order[at]];
            if (column >= 0 && !counts[column]++)
                entries[count++] = (ca_page_entry){(uint16_t)row, (uint16_t)column, 0};
        }
        for (ca_page_entry *entry = entries + first; entry < entries + count; entry++) {
            entry->value = (float)counts[entry->column];
            counts[entry->column] = 0;
        }
    }
    return ca_json_set_entries(object, name, entries, count, error);
}

enum { MOST_FILES_LISTED = 100 };

json_t *ca_json_term(const char *id, const char *name) {
    return *id ? json_pack("{so so}", "id", ca_json_text(id), "name", ca_json_text(name)) : NULL;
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
