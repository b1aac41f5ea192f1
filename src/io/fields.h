/* The fields of delimited text, which ends in a NUL: their quotes, names and numbers. */
#ifndef CA_IO_FIELDS_H
#define CA_IO_FIELDS_H

#include "base/names.h"

/*
 * A field that opens with a quote closes at one that only spaces part from a delimiter or the end
 * of a line. Inside it, two quotes stand for one, and a lone one is text. Where the delimiter is a
 * space, as in R's write.table, a backslash and a quote also stand for a quote.
 */
typedef struct {
    const char *last_quote;
    const char *end; /* of the field; NULL if it never closes */
} ca_quoted;

ca_quoted ca_find_closing_quote(const char *field, char delimiter);

/* In place, turns what stood between a field's quotes into its text. */
void ca_unescape_quotes(char *text, char delimiter);

/* In one line: at a delimiter outside quotes, or at its end. Quotes that never close are text. */
const char *ca_field_end(const char *field, char delimiter);

/* A list of names that grows. */
typedef struct ca_name_list ca_name_list;

CA_CHECKED ca_status ca_name_list_new(ca_arena *arena, ca_name_list **list);

/* Adds a field without its quotes. The message does not name the file. */
CA_CHECKED ca_status ca_name_list_add(ca_name_list *list, const char *field, const char *end,
                                      char delimiter);

/* The view lasts until the next addition. */
ca_names ca_name_list_names(const ca_name_list *list);

/* Text that is not UTF-8, read as Latin-1, which keeps different names different. Free it. */
char *ca_from_latin1(const char *text);

/* Reads a decimal number with that mark before its fraction. Returns its end, or NULL. */
const char *ca_parse_number(const char *text, char point, float *value);

static inline bool ca_is_digit(char byte) {
    return (unsigned)(byte - '0') < 10;
}

#endif
