/* A command's output, which appears whole or not at all, and its tables of cells. */
#ifndef CA_OUTPUT_OUTPUTS_H
#define CA_OUTPUT_OUTPUTS_H

#include "dataset/dataset.h"

typedef struct ca_output ca_output;

typedef enum { CA_OUTPUT_FILE, CA_OUTPUT_FOLDER } ca_output_kind;

/*
 * Collective; call it before the work. Checks --output and --force, locks the output against other
 * runs, makes a hidden place to write, and starts the checkpoints, which live there too.
 */
CA_CHECKED ca_status ca_output_begin(ca_run *run, ca_output_kind kind, ca_output **output);

/* Not collective. Where to write a file of the folder or, with NULL, the one file. */
CA_CHECKED ca_status ca_output_path(ca_output *output, const char *name, const char **path);

/*
 * Collective. The ranks that write large files together: the run's own comm or, if some rank cannot
 * reach the output, a comm of rank 0 alone. The other ranks then get NULL.
 */
CA_CHECKED ca_status ca_output_writers(ca_output *output, ca_comm **writers);

/* Collective. Adds run.json to a folder, and puts the output in its place. Call it last. */
CA_CHECKED ca_status ca_output_publish(ca_run *run, ca_output *output);

/* A column with a value for every cell, by number: categories or else numbers. */
typedef struct {
    const char *name;
    ca_names categories;  /* may repeat */
    const int32_t *codes; /* -1 where missing, which a table leaves empty */
    const float *numbers;
    bool not_in_table; /* it goes to cells.h5ad alone */
} ca_cell_column;

typedef struct {
    ca_cell_column *items;
    int64_t count;
} ca_cell_columns;

/* A matrix for obsm. Each rank has its own cells' rows, on the host and without gaps. */
typedef struct {
    const char *name;
    const float *rows;
    int64_t cols;
    ca_names column_names; /* if there are any, they go to uns["<name>_columns"] */
} ca_cell_matrix;

/* Not collective. This rank's rows of the embedding, as such a matrix. */
CA_CHECKED ca_status ca_embedding_for_output(ca_device *device, ca_arena *arena,
                                             ca_matrix embedding, ca_cell_matrix *matrix);

/*
 * Collective; only rank 0's columns are read. Writes cells.h5ad and, `with_table`, labels.tsv,
 * with cells in input order. Both start with the columns `cell` and `batch`.
 */
CA_CHECKED ca_status ca_output_cells(ca_run *run, ca_output *output, const ca_dataset *dataset,
                                     const ca_cell_column *columns, int64_t column_count,
                                     const ca_cell_matrix *matrix, bool with_table);

#endif
