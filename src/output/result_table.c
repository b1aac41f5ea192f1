#include "output/result_table.h"

#include "comm/message.h"
#include "dataset/selection.h"

#include <string.h>

enum { VALUE_BYTES = 4 }; /* of a code, and of a number */

static bool is_in_input_order(const ca_dataset *dataset) {
    for (int64_t at = 0; at < dataset->file_count; at++)
        if (dataset->ordered[at] != &dataset->files[at])
            return false;
    return true;
}

static ca_status put_in_input_order(ca_arena *arena, const ca_dataset *dataset,
                                    const void **values) {
    CA_REQUIRE(arena->error, *values);
    if (is_in_input_order(dataset))
        return CA_OK;
    char *ordered;
    CA_NEW_UNSET(arena, ordered, dataset->cells.total * VALUE_BYTES);
    for (int64_t at = 0, row = 0; at < dataset->file_count; row += dataset->files[at++].cells)
        memcpy(ordered + row * VALUE_BYTES,
               (const char *)*values + dataset->files[at].first * VALUE_BYTES,
               dataset->files[at].cells * VALUE_BYTES);
    *values = ordered;
    return CA_OK;
}

static ca_share rows_of(const ca_comm *comm, const ca_dataset *dataset, int rank) {
    return ca_share_of(dataset->cells.total, CA_TILE, rank, comm->ranks);
}

/* From rank 0's value for every cell, by number, to each rank's rows. */
static ca_status deal_values(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                             const void **values) {
    CA_ARENA(scratch, comm->error);
    if (comm->ranks == 1)
        return put_in_input_order(arena, dataset, values);
    int64_t *starts;
    CA_NEW(&scratch, starts, comm->ranks + 1);
    if (comm->rank == 0)
        CA_TRY(put_in_input_order(&scratch, dataset, values));
    for (int rank = 0; comm->rank == 0 && rank < comm->ranks; rank++)
        starts[rank + 1] = starts[rank] + rows_of(comm, dataset, rank).count * VALUE_BYTES;
    ca_received own;
    CA_TRY(ca_comm_exchange(comm, arena, *values, starts, &own));
    *values = own.data;
    return CA_OK;
}

/* The other ranks' column is empty at first. */
static ca_status deal_column(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                             ca_cell_column *column) {
    struct {
        bool has_codes, not_in_table;
    } kind = {column->codes != NULL, column->not_in_table};
    const void *values = column->codes ? (const void *)column->codes : column->numbers;
    ca_names name = {&column->name, comm->rank == 0}, categories;
    CA_TRY(ca_comm_broadcast(comm, &kind, sizeof kind, 0));
    CA_TRY(ca_comm_gather_names(comm, arena, name, CA_ALL_RANKS, &name));
    CA_TRY(ca_comm_gather_names(comm, arena, column->categories, CA_ALL_RANKS, &categories));
    CA_TRY(deal_values(comm, arena, dataset, &values));
    *column = (ca_cell_column){name.items[0], categories, kind.has_codes ? values : NULL,
                               kind.has_codes ? NULL : values, kind.not_in_table};
    return CA_OK;
}

ca_status ca_result_table_new(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                              const ca_cell_column *columns, int64_t count,
                              ca_result_table *table) {
    *table = (ca_result_table){rows_of(comm, dataset, comm->rank),
                               .count = count + 1 + (dataset->exclusion_of != NULL)};
    CA_TRY(ca_comm_broadcast(comm, &table->count, sizeof table->count, 0));
    CA_NEW(arena, table->columns, table->count);
    if (comm->rank == 0) {
        table->columns[0] =
            (ca_cell_column){"batch", dataset->shown.batches, .codes = dataset->shown.batch_of};
        for (int64_t at = 0; at < count; at++)
            table->columns[at + 1] = columns[at];
        if (dataset->exclusion_of)
            table->columns[table->count - 1] = (ca_cell_column){
                CA_EXCLUDED_COLUMN, dataset->exclusions, .codes = dataset->exclusion_of};
    }
    for (int64_t at = 0; at < table->count; at++)
        CA_TRY(deal_column(comm, arena, dataset, &table->columns[at]));
    return ca_dataset_names(dataset, arena, CA_IN_INPUT_ORDER, table->rows, &table->cells);
}
