/*
 * A table as a person, a script or a spreadsheet left it: with tabs, commas, semicolons or spaces,
 * lines above the header, and rows of any length. Nothing here is collective.
 */
#ifndef CA_IO_SPREADSHEET_H
#define CA_IO_SPREADSHEET_H

#include "base/names.h"

/* Text that starts with one of these is written with a ' before it; see table.h. */
#define CA_TABLE_GUARDED "=+-@'\t\r"

typedef struct {
    ca_names fields;
    int64_t width;         /* without the blank fields at its end; above 0 */
    int64_t line;          /* where it starts, from 1 */
    const bool *is_quoted; /* for each field */
} ca_sheet_row;

typedef struct {
    const char *path;
    ca_sheet_row *rows; /* all that are not blank */
    int64_t count;
    int64_t header; /* the first row with most of the expected names or, with none, a full one */
    char delimiter;
} ca_sheet;

/* The expected names help to find the delimiter and the header. Messages name the file. */
CA_CHECKED ca_status ca_sheet_read(ca_arena *arena, const char *path, ca_names expected,
                                   ca_sheet *sheet);

/* A field, which is empty beyond the row's end. */
const char *ca_sheet_field(const ca_sheet_row *row, int64_t at);

bool ca_sheet_is_quoted(const ca_sheet_row *row, int64_t at);

/*
 * Gives the place of a name in the header, or -1, and fails if it is there twice. Letter case,
 * spaces around it, and ' ' or '-' for '_' make no difference.
 */
CA_CHECKED ca_status ca_sheet_column(const ca_sheet *sheet, const char *name, int64_t *place,
                                     ca_error *error);

/* Fails if a row below the header is wider than that. */
CA_CHECKED ca_status ca_sheet_check_width(const ca_sheet *sheet, int64_t width, ca_error *error);

#endif
