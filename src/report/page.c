#include "report/page.h"

#include "base/order.h"
#include "io/text_file.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* About 1 MB of the page. */
enum { MOST_ENTRIES = 100000 };

ca_status ca_page_write(const char *path, const json_t *document, ca_error *error) {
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

json_t *ca_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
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
    CA_NEW(&scratch, starts, rows.count + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    CA_NEW(&scratch, counts, columns.count);
    CA_NEW_UNSET(&scratch, entries, ca_min(cells, rows.count * columns.count));
    ca_order_by_group(rows.of, cells, rows.count, starts, order);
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

ca_status ca_json_set(json_t *object, const char *name, json_t *value, ca_error *error) {
    return json_object_set_new(object, name, value) ? ca_out_of_memory(error) : CA_OK;
}

ca_status ca_json_append(json_t *array, json_t *value, ca_error *error) {
    return json_array_append_new(array, value) ? ca_out_of_memory(error) : CA_OK;
}

json_t *ca_json_text(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *ca_json_names(ca_names names) {
    json_auto_t *list = json_array();
    for (int64_t at = 0; at < names.count; at++)
        if (json_array_append_new(list, ca_json_text(names.items[at])))
            return NULL;
    return g_steal_pointer(&list);
}
