/* The outputs with a row for each cell: cells.h5ad and labels.tsv. */
#ifndef CA_OUTPUT_CELLS_H
#define CA_OUTPUT_CELLS_H

#include "comm/message.h"
#include "dataset/dataset.h"
#include "output/output.h"
#include "tree/taxonomy.h"

/* A command's table of cells, in input order, with its rows split between the ranks that write. */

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

/* A matrix for obsm. Each rank has its own cells' rows, on the host and without gaps. */
typedef struct {
    const char *name;
    const float *rows;
    int64_t cols;
    ca_names column_names; /* if there are any, they go to uns["<name>_columns"] */

    /* For a sparse matrix, with `cols` entries in each row: their columns, among those names. */
    const int32_t *columns;
} ca_cell_matrix;

/*
 * Collective; only rank 0's columns are read. Writes cells.h5ad and, `with_table`, labels.tsv,
 * with cells in input order. Both start with the columns `cell` and `batch`.
 */
CA_CHECKED ca_status ca_output_cells(const ca_context *context, ca_output *output,
                                     const ca_dataset *dataset, const ca_cell_column *columns,
                                     int64_t column_count, const ca_cell_matrix *matrix,
                                     bool with_table);

/* The same with each rank's rows of the embedding as the matrix. */
CA_CHECKED ca_status ca_output_embedded_cells(const ca_context *context, ca_output *output,
                                              const ca_dataset *dataset,
                                              const ca_cell_column *columns, int64_t column_count,
                                              ca_matrix embedding, bool with_table);

enum { CA_TERM_COLUMNS = 2 };

/*
 * Not collective. If the taxonomy has terms, appends the columns `name` and `name`_name: the term
 * of each cell's node, or else of the nearest one above it that has a term.
 */
CA_CHECKED ca_status ca_term_columns(ca_arena *arena, const ca_taxonomy *taxonomy, const char *name,
                                     const int32_t *node_of, int64_t cells, ca_cell_column *columns,
                                     int64_t *count);

#endif
