/* A command's table of cells, in input order, with its rows split between the ranks that write. */
#ifndef CA_OUTPUT_CELL_ROWS_H
#define CA_OUTPUT_CELL_ROWS_H

#include "comm/message.h"
#include "dataset/dataset.h"

/* A column with a value for every cell, by number: categories or else numbers. */
typedef struct {
    const char *name;
    ca_names categories;  /* may repeat */
    const int32_t *codes; /* -1 where missing, which a table leaves empty */
    const float *numbers;
    bool not_in_table; /* it goes to cells.h5ad alone */
} ca_cell_column;

/* The columns `cell` and `batch`, then the command's. */
typedef struct {
    ca_share rows;
    ca_names cells;
    ca_cell_column *columns; /* all but `cell`, with this rank's rows alone */
    int64_t count;
} ca_cell_rows;

/* Collective. Deals out the command's columns, which rank 0 has, and reads the cells' names. */
CA_CHECKED ca_status ca_cell_rows_deal(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                                       const ca_cell_column *columns, int64_t count,
                                       ca_cell_rows *table);

/* Collective. Writes it as text. */
CA_CHECKED ca_status ca_cell_rows_write(ca_comm *comm, const char *path, const ca_cell_rows *table);

/* An index without repeats, from names that are split between ranks. */

/*
 * Collective; the ranks' names are in rank order. Numbers the repeats of a name as anndata does: A,
 * passing over names that are taken. `unique` may point into `own`.
 */
CA_CHECKED ca_status ca_make_unique(ca_comm *comm, ca_arena *arena, ca_names own, ca_names *unique,
                                    bool *has_repeats);

#endif
