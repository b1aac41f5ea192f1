
#include "io/column.h"

#include <glib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The forms of a field, as bits. */
enum {
    WHOLE = 1,
    POINT = 2,        /* 0.5 */
    COMMA = 4,        /* 0,5 */
    POINT_GROUP = 8,  /* 1.200 */
    COMMA_GROUP = 16, /* 1,200 */
    GROUPS = 32,      /* 1.200.000 or 1.200,5 */
    TEXT = 64
};

static bool is_end(const char *text) {
    if (g_ascii_tolower(*text) == 'e' && (text[1] == '-' || text[1] == '+'))
        text += 2 + strspn(text + 2, DIGITS);
    return !text[strspn(text, " ")];
}

/* 0 for a missing value. */
static int form_of(const char *field) {
    const char *at = field ? field + strspn(field, " ") : "";
    at += *at == '-' || *at == '+';
    const size_t lead = strspn(at, DIGITS);
    if (!lead)
        return !field || ca_text_is_missing(field) ? 0 : TEXT;
    const bool may_group = lead <= 3 && *at != '0';
    int groups = 0;
    for (at += lead; may_group && *at == '.' && strspn(at + 1, DIGITS) == 3; at += 4)
        groups++;
    if (!at[strspn(at, " ")])
        return groups > 1 ? GROUPS : groups ? POINT_GROUP : WHOLE;
    if (is_end(at))
        return groups > 1 ? TEXT : groups ? POINT : WHOLE;
    const size_t fraction = strspn(at + 1, DIGITS);
    if (!fraction || !is_end(at + 1 + fraction))
        return TEXT;
    if (*at == ',')
        return groups ? GROUPS : may_group && fraction == 3 ? COMMA_GROUP : COMMA;
    return *at == '.' && !groups ? POINT : TEXT;
}

bool ca_may_group_thousands(const char *number) {
    return form_of(number) == POINT_GROUP;
}

/* A column of numbers must show them. Outside a table of semicolons, 1,2 may also be a list. */
ca_commas ca_sheet_commas(const ca_sheet *sheet) {
    const bool by_semicolons = sheet->delimiter == ';';
    ca_commas commas = CA_NO_COMMAS;
    for (int64_t column = 0; column <= sheet->rows[sheet->header].fields.count; column++) {
        int forms = 0;
        for (int64_t row = sheet->header + 1; row < sheet->count && !(forms & (TEXT | POINT));
             row++)
            forms |= form_of(ca_sheet_field(&sheet->rows[row], column));
        if (forms & (TEXT | POINT))
            continue;
        if (forms & (COMMA | GROUPS) && by_semicolons)
            return CA_SURE_COMMAS;
        if (forms & COMMA || (forms & COMMA_GROUP && by_semicolons))
            commas = CA_LIKELY_COMMAS;
    }
    return commas;
}

static void respell(char *number) {
    for (const char *from = number; *from; from++)
        if (*from != '.')
            *number++ = (char)(*from == ',' ? '.' : *from);
    *number = '\0';
}

ca_status ca_respell_numbers(ca_arena *arena, ca_commas commas, ca_names column,
                             const char **unclear) {
    const char *grouped = NULL;
    int forms = 0;
    for (int64_t at = 0; at < column.count && !(forms & TEXT); at++) {
        const int form = form_of(column.items[at]);
        grouped = !grouped && form & (POINT_GROUP | GROUPS) ? column.items[at] : grouped;
        forms |= form;
    }
    *unclear = NULL;
    if (forms & TEXT || !(commas || forms & COMMA))
        return CA_OK;
    if (forms & POINT || (commas != CA_SURE_COMMAS && !(forms & (WHOLE | COMMA | GROUPS)))) {
        *unclear = grouped;
        return CA_OK;
    }
    for (int64_t at = 0; (grouped || commas == CA_SURE_COMMAS) && at < column.count; at++)
        if (column.items[at] && strpbrk(column.items[at], ".,")) {
            char *number;
            CA_FORMAT(arena, number, "%s", column.items[at]);
            respell(number);
            column.items[at] = number;
        }
    return CA_OK;
}
