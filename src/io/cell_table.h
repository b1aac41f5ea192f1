/* A table with a row for each cell, such as Seurat's meta.data or anndata's obs saved as text. */
#ifndef CA_IO_CELL_TABLE_H
#define CA_IO_CELL_TABLE_H

#include "io/source.h"
#include "io/spreadsheet.h"

typedef struct {
    const char *path;
    ca_names columns; /* a name may be empty */
    const ca_sheet_row *rows;
    int64_t count;
    ca_commas commas;
} ca_cell_table;

enum { CA_MOST_KEYS = 6 }; /* columns that together name a cell */

/* Whether it is such as fov, sample, barcode or cell_ID. */
bool ca_heading_is_key(const char *heading);

/* In lower case, and with nothing between its words. The caller frees it. */
char *ca_heading_letters(const char *heading);

/* Without the ".0" that pandas gives to whole numbers in a column that had gaps. */
size_t ca_key_length(const char *field);

/* A heading that differs from all `keys`, but from one only in case, gets that key's spelling. */
CA_CHECKED ca_status ca_cell_table_read(ca_arena *arena, const char *path, ca_names keys,
                                        ca_cell_table *table);

/* The names of a frame's columns, and then those of the added ones that are new and not empty. */
CA_CHECKED ca_status ca_frame_join_columns(ca_arena *arena, ca_names own, ca_names added,
                                           ca_names *all);

/*
 * Adds the table's columns to a frame, in place of any of the same names. row_of[c] is the row for
 * the frame's cell c, or -1. Both must last as long as the frame.
 */
CA_CHECKED ca_status ca_cell_table_attach(ca_arena *arena, const ca_cell_table *table,
                                          const int64_t *row_of, ca_frame *frame);

#endif
