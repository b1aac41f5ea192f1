/* A column of a table of cells or genes, with the type that its file gives it. */
#ifndef CA_IO_COLUMN_H
#define CA_IO_COLUMN_H

#include "io/spreadsheet.h"

/* How plainly a table has decimal commas. */
typedef enum { CA_NO_COMMAS, CA_LIKELY_COMMAS, CA_SURE_COMMAS } ca_commas;

/* It has text, reals or integers. One with categories has text too. */
typedef struct ca_column ca_column;
struct ca_column {
    ca_names text;     /* NULL where it is missing; its count is always set */
    double *reals;     /* NaN where it is missing */
    int64_t *integers; /* the same bits, if they are unsigned */
    bool *is_missing;  /* for each integer; NULL if the type has no such value */
    int bytes;         /* of a number in the file */
    bool is_unsigned, are_flags;

    ca_column *categories; /* which have text, whatever else they have */
    int32_t *codes;        /* -1 where it is missing */
    bool is_ordered;

    bool was_text;    /* in the file */
    bool is_untyped;  /* a table's text, which may spell numbers */
    ca_commas commas; /* of that table */
    bool *is_quoted;  /* in that table, for each row */
    bool is_foreign;  /* set by a read that fails because it holds neither text nor numbers */
};

/* Whether text such as NA or unknown stands where a label, a number or an id is missing. */
bool ca_text_is_missing(const char *text);

/* The few of those that programs write for a gap, and people seldom as a name; also NULL. */
bool ca_text_marks_gap(const char *text);

/* Gives a column of numbers their text too. */
CA_CHECKED ca_status ca_column_as_text(ca_arena *arena, ca_column *column);

/* Makes it a column of `count` rows, each the old row that `row_of` gives, or missing for -1. */
CA_CHECKED ca_status ca_column_take_rows(ca_arena *arena, const int64_t *row_of, int64_t count,
                                         ca_column *column);

/*
 * Puts columns end to end, in the narrowest type that loses none of their values; text holds any.
 * A part with a count alone is missing throughout. The parts may change. The result has codes or
 * numbers, or else text of which none is missing.
 */
CA_CHECKED ca_status ca_columns_join(ca_arena *arena, ca_column *parts, int64_t count,
                                     ca_column *joined);

/* Numbers in tables from countries that write 1.200,5 for twelve hundred and a half. */

ca_commas ca_sheet_commas(const ca_sheet *sheet);

/* Whether it is like 1.200, which has two readings. */
bool ca_may_group_thousands(const char *number);

/*
 * Respells a column of such numbers with decimal points and no other marks; its values may be NULL.
 * Any other column stays as it is. So does one where a value's reading cannot be told, and
 * `unclear` is then that value.
 */
CA_CHECKED ca_status ca_respell_numbers(ca_arena *arena, ca_commas commas, ca_names column,
                                        const char **unclear);

#endif
