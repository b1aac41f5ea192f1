#include "pipeline/outputs/result_table.h"

#include "io/table.h"
#include "pipeline/studies/selection.h"

#include <string.h>

static void *in_input_order(ca_arena *arena, const ca_studies *studies, const void *by_number,
                            size_t size) {
    char *ordered = ca_arena_alloc(arena, studies->cells.total, size, false);
    for (int64_t at = 0, row = 0; ordered && at < studies->file_count; at++) {
        const ca_study_file *file = &studies->files[at];
        memcpy(ordered + row * size, (const char *)by_number + file->first * size,
               file->cells * size);
        row += file->cells;
    }
    return ordered;
}

ca_status ca_result_table_new(ca_arena *arena, const ca_studies *studies,
                              const ca_cell_column *columns, int64_t count,
                              ca_result_table *table) {
    table->count = count + 1 + (studies->exclusion_of != NULL);
    CA_NEW(arena, table->columns, table->count);
    table->columns[0] =
        (ca_cell_column){"batch", studies->shown.batches, .codes = studies->shown.batch_of};
    for (int64_t at = 0; at < table->count; at++) {
        ca_cell_column *column = &table->columns[at];
        if (at > count)
            *column = (ca_cell_column){CA_EXCLUDED_COLUMN, studies->exclusions,
                                       .codes = studies->exclusion_of};
        else if (at)
            *column = columns[at - 1];
        if (column->codes)
            CA_ASSIGN(column->codes,
                      in_input_order(arena, studies, column->codes, sizeof(int32_t)));
        else
            CA_ASSIGN(column->numbers,
                      in_input_order(arena, studies, column->numbers, sizeof(float)));
    }
    return CA_OK;
}

/* Appends strings, each with its terminator. */
static void pack_names(ca_names names, GString *text) {
    for (int64_t at = 0; at < names.count; at++)
        g_string_append_len(text, names.items[at], (gssize)strlen(names.items[at]) + 1);
}

static ca_status unpack_names(ca_arena *arena, const char *text, int64_t bytes, ca_names *names) {
    names->count = 0;
    for (int64_t at = 0; at < bytes; at++)
        names->count += !text[at];
    CA_NEW_UNSET(arena, names->items, names->count);
    for (int64_t at = 0; at < names->count; text += strlen(text) + 1)
        names->items[at++] = text;
    return CA_OK;
}

/* Sends its name and categories as one list, and its codes and numbers, of which one is empty. */
static ca_status send_column(ca_comm *comm, ca_arena *arena, int64_t cells, int to,
                             ca_cell_column *column) {
    g_autoptr(GString) text = g_string_new("");
    if (comm->rank == 0) {
        pack_names((ca_names){&column->name, 1}, text);
        pack_names(column->categories, text);
    }
    const int64_t bytes = cells * (int64_t)sizeof(float);
    ca_received words, codes, numbers;
    CA_TRY(ca_comm_gather(comm, arena, text->str, (int64_t)text->len, to, &words));
    CA_TRY(ca_comm_gather(comm, arena, column->codes, column->codes ? bytes : 0, to, &codes));
    CA_TRY(ca_comm_gather(comm, arena, column->numbers, column->numbers ? bytes : 0, to, &numbers));
    if (comm->rank != to)
        return CA_OK;
    ca_names names;
    CA_TRY(unpack_names(arena, words.data, words.starts[1], &names));
    *column = (ca_cell_column){names.items[0],
                               {names.items + 1, names.count - 1},
                               .codes = codes.starts[1] ? codes.data : NULL,
                               .numbers = numbers.data};
    return CA_OK;
}

ca_status ca_result_table_send(ca_comm *comm, ca_arena *arena, int64_t cells, int to,
                               ca_result_table *table) {
    ca_cell_column *listed;
    int64_t count = 0;
    CA_NEW(arena, listed, table->count);
    for (int64_t at = 0; at < table->count; at++)
        if (!table->columns[at].not_in_table)
            listed[count++] = table->columns[at];
    CA_TRY(ca_comm_broadcast(comm, &count, sizeof count, 0));
    if (comm->rank != 0) {
        CA_NEW(arena, listed, count);
        *table = (ca_result_table){.columns = listed, .count = count};
    }
    for (int64_t at = 0; at < count; at++)
        CA_TRY(send_column(comm, arena, cells, to, &listed[at]));
    return CA_OK;
}

ca_status ca_result_table_name(ca_arena *arena, const ca_studies *studies, ca_result_table *table) {
    CA_TRY(ca_studies_cell_names(studies, arena, &table->cells));
    CA_ASSIGN(table->cells.items,
              in_input_order(arena, studies, (const void *)table->cells.items, sizeof(char *)));
    return CA_OK;
}

ca_status ca_result_table_write(const char *path, const ca_result_table *table, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_names header = {NULL, 1};
    CA_NEW(&scratch, header.items, table->count + 1);
    header.items[0] = "cell";
    for (int64_t at = 0; at < table->count; at++)
        if (!table->columns[at].not_in_table)
            header.items[header.count++] = table->columns[at].name;
    ca_table_writer *writer;
    CA_TRY(ca_table_create(&scratch, path, header, &writer));
    for (int64_t row = 0; row < table->cells.count; row++) {
        ca_table_text(writer, table->cells.items[row]);
        for (int64_t at = 0; at < table->count; at++) {
            const ca_cell_column *column = &table->columns[at];
            if (column->not_in_table)
                continue;
            if (!column->codes)
                ca_table_real(writer, column->numbers[row]);
            else
                ca_table_text(writer, column->codes[row] < 0
                                          ? ""
                                          : column->categories.items[column->codes[row]]);
        }
    }
    return ca_table_close(writer);
}
