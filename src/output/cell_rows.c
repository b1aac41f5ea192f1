#include "output/cells.h"

#include "base/files.h"
#include "comm/message.h"
#include "dataset/dataset.h"
#include "io/table.h"
#include "io/text_file.h"

#include <string.h>

enum { VALUE_BYTES = 4 }; /* of a code, and of a number */

static ca_status put_in_input_order(ca_arena *arena, const ca_dataset *dataset,
                                    const void **values) {
    CA_REQUIRE(arena->error, *values);
    bool is_ordered = true;
    for (int64_t at = 0; at < dataset->file_count; at++)
        is_ordered &= dataset->ordered[at] == &dataset->files[at];
    if (!is_ordered)
        CA_ASSIGN(*values, ca_in_input_order(arena, dataset, *values, VALUE_BYTES));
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

ca_status ca_cell_rows_deal(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                            const ca_cell_column *columns, int64_t count, ca_cell_rows *table) {
    *table = (ca_cell_rows){rows_of(comm, dataset, comm->rank),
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

enum { BLOCK_ROWS = 2048 };

typedef struct {
    const ca_cell_column *values;
    char *spelt;     /* its categories as fields, end to end */
    int64_t *starts; /* of each in that, after one for a missing value */
} spelt_column;

typedef struct {
    ca_names cells;
    spelt_column *columns;
    int64_t count;
} speller;

static ca_status spell_categories(ca_arena *arena, spelt_column *column) {
    const ca_names categories = column->values->categories;
    int64_t room = 0;
    for (int64_t at = 0; at < categories.count; at++)
        room += ca_field_room(categories.items[at]);
    CA_NEW_UNSET(arena, column->spelt, room);
    CA_NEW(arena, column->starts, categories.count + 2);
    for (int64_t at = 0; at < categories.count; at++)
        column->starts[at + 2] =
            ca_field_text(column->spelt + column->starts[at + 1], categories.items[at]) -
            column->spelt;
    return CA_OK;
}

static int64_t room_for_row(const speller *self, int64_t row) {
    int64_t room = ca_field_room(self->cells.items[row]) + self->count + 1;
    for (const spelt_column *column = self->columns; column < self->columns + self->count;
         column++) {
        const int32_t *codes = column->values->codes;
        room += codes ? column->starts[codes[row] + 2] - column->starts[codes[row] + 1]
                      : CA_REAL_FIELD_ROOM;
    }
    return room;
}

static char *spell_row(const speller *self, int64_t row, char *to) {
    to = ca_field_text(to, self->cells.items[row]);
    for (const spelt_column *column = self->columns; column < self->columns + self->count;
         column++) {
        *to++ = '\t';
        if (column->values->codes) {
            const int64_t *field = column->starts + column->values->codes[row] + 1;
            to = mempcpy(to, column->spelt + field[0], field[1] - field[0]);
        } else {
            to = ca_field_real(to, column->values->numbers[row]);
        }
    }
    *to++ = '\n';
    return to;
}

static void spell_block(const speller *self, int64_t first, GString *text) {
    const int64_t end = ca_min(first + BLOCK_ROWS, self->cells.count);
    int64_t room = 0;
    for (int64_t row = first; row < end; row++)
        room += room_for_row(self, row);
    char *to = g_string_set_size(text, room)->str;
    for (int64_t row = first; row < end; row++)
        to = spell_row(self, row, to);
    g_string_truncate(text, to - text->str);
}

/* Writes this rank's rows from byte `next`, and says where they end. With no part, only says so. */
static int64_t write_rows(const speller *self, ca_file_part *part, int64_t next) {
#pragma omp parallel if (self->cells.count > BLOCK_ROWS)
    {
        g_autoptr(GString) text = g_string_new("");
#pragma omp for ordered schedule(dynamic)
        for (int64_t first = 0; first < self->cells.count; first += BLOCK_ROWS) {
            int64_t at;
            spell_block(self, first, text);
#pragma omp ordered
            {
                at = next;
                next += (int64_t)text->len;
            }
            if (part)
                ca_file_part_put(part, at, text->str, (int64_t)text->len);
        }
    }
    return next;
}

ca_status ca_cell_rows_write(ca_comm *comm, const char *path, const ca_cell_rows *table) {
    CA_ARENA(scratch, comm->error);
    speller self = {.cells = table->cells};
    CA_NEW(&scratch, self.columns, table->count);
    g_autoptr(GString) header = g_string_new("cell");
    for (const ca_cell_column *column = table->columns; column < table->columns + table->count;
         column++) {
        if (column->not_in_table)
            continue;
        ca_field_append(g_string_append_c(header, '\t'), column->name);
        self.columns[self.count].values = column;
        CA_TRY(spell_categories(&scratch, &self.columns[self.count++]));
    }
    g_string_append_c(header, '\n');
    if (comm->rank == 0)
        CA_TRY(ca_text_write(path, header->str, comm->error));
    /* Spelling twice costs less than holding the text. No rank needs the last one's length. */
    ca_share bytes;
    CA_TRY(ca_comm_line_up(comm, comm->rank + 1 < comm->ranks ? write_rows(&self, NULL, 0) : 0,
                           &bytes));
    if (!table->rows.count)
        return CA_OK;
    const int64_t start = (int64_t)header->len + bytes.first;
    ca_file_part part;
    ca_file_part_open(path, start, bytes.count, comm->ranks > 1, &part);
    write_rows(&self, &part, start);
    return ca_file_part_close(&part, comm->error);
}
