/* labels.tsv. Threads spell blocks of rows, and each rank writes its own at their place. */
#include "base/files.h"
#include "io/table.h"
#include "io/text_file.h"
#include "output/result_table.h"

#include <string.h>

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

ca_status ca_result_table_write(ca_comm *comm, const char *path, const ca_result_table *table) {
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
