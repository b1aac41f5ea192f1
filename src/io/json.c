#include "io/json.h"

#include <glib.h>
#include <math.h>

json_t *ca_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

ca_status ca_json_set(json_t *object, const char *name, json_t *value, ca_error *error) {
    return json_object_set_new(object, name, value) ? ca_out_of_memory(error) : CA_OK;
}

ca_status ca_json_append(json_t *array, json_t *value, ca_error *error) {
    return json_array_append_new(array, value) ? ca_out_of_memory(error) : CA_OK;
}

json_t *ca_json_text(const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return text ? json_string(valid) : json_null();
}

json_t *ca_json_names(ca_names names) {
    json_auto_t *list = json_array();
    for (int64_t at = 0; at < names.count; at++)
        if (json_array_append_new(list, ca_json_text(names.items[at])))
            return NULL;
    return g_steal_pointer(&list);
}
