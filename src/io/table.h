/*
 * Tab-separated UTF-8 tables, quoted as Python's csv module does. So that spreadsheets run no
 * formula, text that starts with = + - @ ' tab or return is written with one more ' before it,
 * which the reader removes. Nothing here is collective, and messages name the file.
 */
#ifndef CA_IO_TABLE_H
#define CA_IO_TABLE_H

#include "base/names.h"

#include <glib.h>

typedef struct ca_table_writer ca_table_writer;

/* Creates the file and writes the header. A failure to write is reported by ca_table_close. */
CA_CHECKED ca_status ca_table_create(ca_arena *arena, const char *path, ca_names header,
                                     ca_table_writer **writer);

/* Each adds a field. A row ends when it has as many as the header. NaN is left empty. */
void ca_table_text(ca_table_writer *writer, const char *text);
void ca_table_integer(ca_table_writer *writer, int64_t value);
void ca_table_real(ca_table_writer *writer, double value);

CA_CHECKED ca_status ca_table_close(ca_table_writer *writer);

/* For rows that are put together in memory: these spell one field at `to`, and give its end. */
char *ca_field_text(char *to, const char *text);
char *ca_field_real(char *to, double value);

/* The bytes that they may need. */
int64_t ca_field_room(const char *text);
enum { CA_REAL_FIELD_ROOM = G_ASCII_DTOSTR_BUF_SIZE };

void ca_field_append(GString *row, const char *text);

typedef struct {
    int64_t rows, cols;
    const char **fields; /* row by row */
    int64_t *lines;      /* where each row starts in the file, from 1 */
} ca_table;

/*
 * Reads the named columns, in that order, of a table that may have others too. It may have been
 * saved by a spreadsheet: with commas or semicolons, another case in the header, lines above the
 * header, empty rows, or rows that leave out their last empty fields.
 */
CA_CHECKED ca_status ca_table_read(ca_arena *arena, const char *path, ca_names columns,
                                   ca_table *table);

/* The same, but only the first `required` columns must be there; an absent one is all empty. */
CA_CHECKED ca_status ca_table_read_some(ca_arena *arena, const char *path, ca_names columns,
                                        int64_t required, ca_table *table);

#endif
