/* The columns of a command's table of cells, in input order. */
#ifndef CA_PIPELINE_OUTPUTS_RESULT_TABLE_H
#define CA_PIPELINE_OUTPUTS_RESULT_TABLE_H

#include "pipeline/outputs/outputs.h"

/* The columns `cell` and `batch`, then the command's. */
typedef struct {
    ca_names cells;
    ca_cell_column *columns; /* all but `cell` */
    int64_t count;
} ca_result_table;

/* Not collective. Fills in the columns, from the command's. */
CA_CHECKED ca_status ca_result_table_new(ca_arena *arena, const ca_studies *studies,
                                         const ca_cell_column *columns, int64_t count,
                                         ca_result_table *table);

/* Collective. Gives another rank those of rank 0's columns that labels.tsv has. */
CA_CHECKED ca_status ca_result_table_send(ca_comm *comm, ca_arena *arena, int64_t cells, int to,
                                          ca_result_table *table);

/* Not collective. Fills in the cells' names. */
CA_CHECKED ca_status ca_result_table_name(ca_arena *arena, const ca_studies *studies,
                                          ca_result_table *table);

/* Not collective. */
CA_CHECKED ca_status ca_result_table_write(const char *path, const ca_result_table *table,
                                           ca_error *error);

#endif
