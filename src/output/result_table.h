/* A command's table of cells, in input order, with its rows split between the ranks that write. */
#ifndef CA_OUTPUT_RESULT_TABLE_H
#define CA_OUTPUT_RESULT_TABLE_H

#include "output/outputs.h"

/* The columns `cell` and `batch`, then the command's. */
typedef struct {
    ca_share rows;
    ca_names cells;
    ca_cell_column *columns; /* all but `cell`, with this rank's rows alone */
    int64_t count;
} ca_result_table;

/* Collective. Deals out the command's columns, which rank 0 has, and reads the cells' names. */
CA_CHECKED ca_status ca_result_table_new(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                                         const ca_cell_column *columns, int64_t count,
                                         ca_result_table *table);

/* Collective. Writes it as text. */
CA_CHECKED ca_status ca_result_table_write(ca_comm *comm, const char *path,
                                           const ca_result_table *table);

#endif
