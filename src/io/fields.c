#include "io/fields.h"

#include "base/sizes.h"

#include <glib.h>
#include <math.h>

static bool is_escape(const char *text, char delimiter) {
    return (*text == '"' || (*text == '\\' && delimiter == ' ')) && text[1] == '"';
}

ca_quoted ca_find_closing_quote(const char *field, char delimiter) {
    ca_quoted found = {field, NULL};
    for (const char *at = field + 1; *at && !found.end; at++) {
        if (is_escape(at, delimiter)) {
            found.last_quote = ++at;
        } else if (*at == '"') {
            const char *next = at + 1;
            while (*next == ' ' && delimiter != ' ')
                next++;
            const bool closes = *next == delimiter || *next == '\r' || *next == '\n' || !*next;
            found = (ca_quoted){at, closes ? next : NULL};
        }
    }
    return found;
}

void ca_unescape_quotes(char *text, char delimiter) {
    for (const char *from = text; *from; *text++ = *from++)
        from += is_escape(from, delimiter);
    *text = '\0';
}

const char *ca_field_end(const char *field, char delimiter) {
    if (*field == '"')
        field = ca_find_closing_quote(field, delimiter).last_quote;
    while (*field && *field != delimiter)
        field++;
    return field;
}

struct ca_name_list {
    ca_error *error;
    GStringChunk *text;
    GPtrArray *names;
};

static void release_list(void *resource) {
    ca_name_list *list = resource;
    g_ptr_array_unref(list->names);
    g_string_chunk_free(list->text);
}

ca_status ca_name_list_new(ca_arena *arena, ca_name_list **list) {
    CA_NEW(arena, *list, 1);
    **list = (ca_name_list){arena->error, g_string_chunk_new(1 << 14), g_ptr_array_new()};
    return ca_arena_own(arena, *list, release_list);
}

char *ca_from_latin1(const char *text) {
    return g_convert(text, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL);
}

ca_status ca_name_list_add(ca_name_list *list, const char *field, const char *end, char delimiter) {
    while (field < end && *field == ' ')
        field++;
    while (field < end && end[-1] == ' ')
        end--;
    const bool is_quoted = end - field >= 2 && *field == '"' && end[-1] == '"';
    const int64_t length = end - field - 2 * is_quoted;
    if (length > CA_MOST_NAME_BYTES)
        return ca_fail(list->error, "a name is longer than the limit of %d bytes",
                       CA_MOST_NAME_BYTES);
    if (list->names->len >= CA_MOST_CELLS)
        return ca_fail(list->error, "there are more names than the limit of %d", CA_MOST_CELLS);
    char *name = g_string_chunk_insert_len(list->text, field + is_quoted, length);
    if (is_quoted)
        ca_unescape_quotes(name, delimiter);
    if (!g_utf8_validate(name, -1, NULL)) {
        g_autofree char *valid = ca_from_latin1(name);
        name = g_string_chunk_insert(list->text, valid);
    }
    g_ptr_array_add(list->names, name);
    return CA_OK;
}

ca_names ca_name_list_names(const ca_name_list *list) {
    return (ca_names){(const char **)list->names->pdata, list->names->len};
}

static const char *parse_exponent(const char *text, int64_t *exponent) {
    const bool is_negative = text[1] == '-';
    const char *first = text + 1 + (is_negative || text[1] == '+');
    int64_t size = 0;
    for (text = first; ca_is_digit(*text); text++)
        size = ca_min(10 * size + (*text - '0'), INT32_MAX);
    *exponent += is_negative ? -size : size;
    return text > first ? text : NULL;
}

/* strtod follows the locale and is ten times as slow. 18 digits in double are ample for a float. */
const char *ca_parse_number(const char *text, char point, float *value) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10,
                                  1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21};
    const int64_t full = 100000000000000000;
    const bool is_negative = *text == '-';
    text += is_negative || *text == '+';
    if (!ca_is_digit(text[*text == point]))
        return NULL;
    int64_t digits = 0, exponent = 0;
    for (; ca_is_digit(*text); text++) {
        exponent += digits >= full;
        digits = digits >= full ? digits : 10 * digits + (*text - '0');
    }
    if (*text == point)
        for (text++; ca_is_digit(*text); text++) {
            exponent -= digits < full;
            digits = digits >= full ? digits : 10 * digits + (*text - '0');
        }
    if (*text == 'e' || *text == 'E')
        text = parse_exponent(text, &exponent);
    double size = (double)digits;
    if (digits && exponent) {
        const int64_t steps = exponent < 0 ? -exponent : exponent;
        const double scale = steps < CA_COUNT(tens) ? tens[steps] : pow(10, (double)steps);
        size = exponent < 0 ? size / scale : size * scale;
    }
    *value = (float)(is_negative ? -size : size);
    return text;
}
