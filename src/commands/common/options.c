#include "commands/common/options.h"

#include <string.h>

typedef union {
    bool flag;
    int64_t integer;
    double real;
    const char *text;
    int choice;
} value;

static size_t size_of(ca_option_kind kind) {
    return kind == CA_FLAG      ? sizeof(bool)
           : kind == CA_INTEGER ? sizeof(int64_t)
           : kind == CA_REAL    ? sizeof(double)
           : kind == CA_CHOICE  ? sizeof(int)
                                : sizeof(const char *);
}

const ca_option *ca_option_find(const ca_option_group *const *groups, const char *name) {
    CA_EACH_OPTION (option, groups)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

static int place_in(const char *choices, const char *text) {
    g_auto(GStrv) names = g_strsplit(choices, "|", -1);
    for (int at = 0; names[at]; at++)
        if (g_ascii_strcasecmp(names[at], text) == 0)
            return at;
    return -1;
}

static bool parse(const ca_option *option, const char *text, value *parsed) {
    char *end = NULL;
    switch (option->kind) {
    case CA_FLAG:
        parsed->flag = place_in("true|yes|on|1", text) >= 0;
        return parsed->flag || place_in("false|no|off|0", text) >= 0;
    case CA_INTEGER:
        return g_ascii_string_to_signed(text, 10, (gint64)option->least, (gint64)option->most,
                                        &parsed->integer, NULL);
    case CA_REAL:
        parsed->real = g_ascii_strtod(text, &end);
        return end != text && !*end && parsed->real >= option->least &&
               parsed->real <= option->most;
    case CA_CHOICE:
        parsed->choice = place_in(option->placeholder, text);
        return parsed->choice >= 0;
    default:
        parsed->text = text;
        return *text;
    }
}

ca_status ca_option_check(const ca_option *option, const char *text, ca_error *error) {
    value parsed;
    if (parse(option, text, &parsed))
        return CA_OK;
    switch (option->kind) {
    case CA_FLAG:
        return ca_fail_usage(error, "takes true or false, not '%s'", text);
    case CA_INTEGER:
        return ca_fail_usage(error, "takes a whole number from %.0f to %.0f, not '%s'",
                             option->least, option->most, text);
    case CA_REAL:
        return ca_fail_usage(error, "takes a number from %g to %g, not '%s'", option->least,
                             option->most, text);
    case CA_CHOICE:
        return ca_fail_usage(error, "takes one of %s, not '%s'", option->placeholder, text);
    default:
        return ca_fail_usage(error, "needs a value");
    }
}

static const char *resolve(const ca_option *option, GHashTable *values, value *parsed) {
    const char *given = g_hash_table_lookup(values, option->name);
    const char *text = given ? given : option->initial;
    memset(parsed, 0, sizeof *parsed);
    if (text)
        parse(option, text, parsed);
    return text;
}

void ca_options_add(const ca_option_group *group, GHashTable *values, void *settings) {
    for (int at = 0; at < group->count; at++) {
        const ca_option *option = &group->options[at];
        value parsed;
        resolve(option, values, &parsed);
        memcpy((char *)settings + option->offset, &parsed, size_of(option->kind));
    }
}

void ca_options_fill(const ca_option_group *group, GHashTable *values, void *settings) {
    ca_options_add(group, values, memset(settings, 0, group->size));
}

GHashTable *ca_option_table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void ca_option_set(GHashTable *values, const char *name, const char *text, bool repeats) {
    const char *earlier = repeats ? g_hash_table_lookup(values, name) : NULL;
    g_hash_table_insert(values, g_strdup(name),
                        earlier ? g_strjoin("\n", earlier, text, NULL) : g_strdup(text));
}

char **ca_option_values(const char *text) {
    return g_strsplit(text ? text : "", "\n", -1);
}

static json_t *json_of(const ca_option *option, GHashTable *values) {
    value parsed;
    const char *text = resolve(option, values, &parsed);
    if (option->kind == CA_FLAG)
        return json_boolean(parsed.flag);
    if (text && option->kind == CA_INTEGER)
        return json_integer(parsed.integer);
    if (text && option->kind == CA_REAL)
        return json_real(parsed.real);
    return ca_json_text(text);
}

json_t *ca_options_json(const ca_option_group *const *groups, GHashTable *values) {
    json_t *object = json_object();
    CA_EACH_OPTION (option, groups)
        json_object_set_new(object, option->name, json_of(option, values));
    return object;
}
