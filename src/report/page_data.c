/* Packs a report's arrays, matrices and map into its JSON. */
#include "report/page.h"

#include "base/order.h"

#include <glib.h>
#include <string.h>

/* About 1 MB of the page. */
enum { MOST_ENTRIES = 100000 };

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
