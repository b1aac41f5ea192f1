/*
 * cells.h5ad and labels.tsv. HDF5 cannot write text in parallel, so rank 0 writes the columns while
 * the last rank writes the table. Then every rank fills in its own rows of the matrix.
 */
#include "io/h5ad_writer.h"
#include "pipeline/outputs/result_table.h"
#include "pipeline/studies/carried.h"

#include <inttypes.h>
#include <unistd.h>

enum { GATHERED_VALUES = 1 << 20 };

/* Numbers the repeats of a name as anndata does: A, A-1, A-2, passing over names that are taken. */
static ca_status make_unique(ca_arena *arena, ca_names names, ca_names *unique) {
    CA_ARENA(scratch, arena->error);
    ca_dictionary *taken;
    int32_t *number_of;
    int64_t *uses;
    CA_TRY(ca_dictionary_new(arena, &taken));
    CA_NEW_UNSET(&scratch, number_of, names.count);
    CA_NEW(&scratch, uses, names.count);
    for (int64_t at = 0; at < names.count; at++)
        number_of[at] = ca_dictionary_add(taken, names.items[at]);
    *unique = names;
    if (ca_dictionary_names(taken).count == names.count)
        return CA_OK;
    CA_NEW_UNSET(arena, unique->items, names.count);
    g_autoptr(GString) name = g_string_new("");
    for (int64_t at = 0; at < names.count; at++) {
        int32_t number = number_of[at];
        if (uses[number] == 0) {
            uses[number] = 1;
        } else {
            do
                g_string_printf(name, "%s-%" PRId64, names.items[at], uses[number]++);
            while (ca_dictionary_find(taken, name->str) >= 0);
            number = ca_dictionary_add(taken, name->str);
        }
        unique->items[at] = ca_dictionary_names(taken).items[number];
    }
    return CA_OK;
}

static ca_status start_h5ad(ca_arena *arena, const char *path, const ca_result_table *table,
                            ca_h5ad_writer **writer) {
    CA_ARENA(scratch, arena->error);
    ca_names index;
    CA_TRY(make_unique(&scratch, table->cells, &index));
    CA_TRY(ca_h5ad_create(arena, path, index, (ca_names){NULL, 0}, writer));
    CA_TRY(index.items == table->cells.items ? ca_h5ad_add_index(*writer, "cell")
                                             : ca_h5ad_add_text(*writer, "cell", table->cells));
    for (int64_t at = 0; at < table->count; at++) {
        const ca_cell_column *column = &table->columns[at];
        CA_TRY(column->codes ? ca_h5ad_add_categories(*writer, column->name, column->categories,
                                                      column->codes)
                             : ca_h5ad_add_numbers(*writer, column->name, column->numbers));
    }
    return CA_OK;
}

/* Writes the rows of some cells, by number, to where their files have them. */
static ca_status put_rows(ca_h5ad_writer *writer, const ca_studies *studies,
                          const ca_cell_matrix *matrix, ca_share cells, const float *rows) {
    for (int64_t at = 0, start = 0; at < studies->file_count; start += studies->files[at++].cells) {
        const ca_study_file *file = &studies->files[at];
        const ca_share part = ca_study_part(file, cells);
        if (part.count)
            CA_TRY(
                ca_h5ad_put_obsm(writer, matrix->name, matrix->cols, start + part.first, part.count,
                                 rows + (file->first + part.first - cells.first) * matrix->cols));
    }
    return CA_OK;
}

/* Where other ranks cannot reach the file, rank 0 writes their rows, a bounded number at a time. */
static ca_status gather_matrix(ca_comm *comm, ca_h5ad_writer *writer, const ca_studies *studies,
                               const ca_cell_matrix *matrix) {
    if (writer)
        CA_TRY(put_rows(writer, studies, matrix, studies->cells, matrix->rows));
    const int64_t row_bytes = matrix->cols * (int64_t)sizeof(float), total = studies->cells.total;
    const int64_t step = ca_div_up(GATHERED_VALUES, ca_max(1, matrix->cols));
    for (int64_t first = ca_share_of(total, CA_TILE, 0, comm->ranks).count; first < total;
         first += step) {
        CA_ARENA(scratch, comm->error);
        const ca_share cells = {first, ca_min(step, total - first), total}, own = studies->cells;
        const int64_t from = ca_max(first, own.first);
        const int64_t count = ca_max(0, ca_min(first + cells.count, own.first + own.count) - from);
        ca_received received;
        CA_TRY(ca_comm_gather(comm, &scratch,
                              count ? matrix->rows + (from - own.first) * matrix->cols : NULL,
                              count * row_bytes, 0, &received));
        if (writer)
            CA_TRY(put_rows(writer, studies, matrix, cells, received.data));
    }
    return CA_OK;
}

/* The output may be on a disk that only rank 0's node has. */
static ca_status is_shared(ca_comm *comm, const char *path, bool *shared) {
    g_autofree char *folder = g_path_get_dirname(path);
    int32_t reached = comm->ranks > 1 && access(folder, W_OK) == 0;
    CA_TRY(ca_comm_all(comm, CA_MIN, &reached, 1));
    *shared = reached;
    return CA_OK;
}

/* Gives rank 0 a writer that has all but the matrix. */
static ca_status write_columns(ca_run *run, ca_arena *arena, ca_output *output,
                               const ca_studies *studies, ca_result_table *table, int table_rank,
                               ca_h5ad_writer **writer) {
    CA_ARENA(scratch, run->context->error);
    ca_comm *comm = run->context->comm;
    const char *path;
    if (table_rank > 0)
        CA_TRY(ca_result_table_send(comm, &scratch, studies->cells.total, table_rank, table));
    if (comm->rank == 0 || comm->rank == table_rank)
        CA_TRY(ca_result_table_name(&scratch, studies, table));
    if (comm->rank == table_rank) {
        CA_TRY(ca_output_path(output, "labels.tsv", &path));
        CA_TRY(ca_result_table_write(path, table, scratch.error));
    }
    if (comm->rank != 0)
        return CA_OK;
    CA_TRY(ca_output_path(output, "cells.h5ad", &path));
    CA_TRY(start_h5ad(arena, path, table, writer));
    ca_arena_clear(&scratch);
    return ca_carry_columns(run, studies, *writer);
}

/* Rank 0 writes one row, which gives the matrix its space, and closes the file. */
static ca_status fill_matrix(ca_comm *comm, const char *path, ca_h5ad_writer *writer,
                             const ca_studies *studies, const ca_cell_matrix *matrix) {
    CA_ARENA(scratch, comm->error);
    if (writer) {
        CA_TRY(put_rows(writer, studies, matrix, (ca_share){.count = 1}, matrix->rows));
        CA_TRY(ca_h5ad_close(writer));
    }
    CA_TRY(ca_comm_barrier(comm));
    if (!studies->cells.count)
        return CA_OK;
    CA_TRY(ca_h5ad_reopen(&scratch, comm, path, &writer));
    CA_TRY(put_rows(writer, studies, matrix, studies->cells, matrix->rows));
    return ca_h5ad_close(writer);
}

ca_status ca_embedding_for_output(ca_device *device, ca_arena *arena, ca_matrix embedding,
                                  ca_cell_matrix *matrix) {
    float *rows;
    CA_NEW_UNSET(arena, rows, embedding.rows * embedding.cols);
    *matrix = (ca_cell_matrix){"X_cellarbor", rows, .cols = embedding.cols};
    return CA_GET(device, rows, embedding, embedding.rows * embedding.cols);
}

ca_status ca_output_cells(ca_run *run, ca_output *output, const ca_studies *studies,
                          const ca_cell_column *columns, int64_t column_count,
                          const ca_cell_matrix *matrix, bool with_table) {
    CA_ARENA(scratch, run->context->error);
    ca_comm *comm = run->context->comm;
    ca_h5ad_writer *writer = NULL;
    ca_result_table table = {0};
    const char *path;
    bool shared;
    CA_TRY(ca_output_path(output, "cells.h5ad", &path));
    CA_TRY(is_shared(comm, path, &shared));
    if (comm->rank == 0)
        CA_TRY(ca_result_table_new(&scratch, studies, columns, column_count, &table));
    const int table_rank = !with_table ? -1 : shared ? comm->ranks - 1 : 0;
    CA_TRY(write_columns(run, &scratch, output, studies, &table, table_rank, &writer));
    if (writer && matrix && matrix->column_names.count) {
        g_autofree char *name = g_strconcat(matrix->name, "_columns", NULL);
        CA_TRY(ca_h5ad_add_list(writer, name, matrix->column_names));
    }
    if (matrix && shared)
        CA_TRY(fill_matrix(comm, path, writer, studies, matrix));
    else if (matrix)
        CA_TRY(gather_matrix(comm, writer, studies, matrix));
    if (writer && !(matrix && shared))
        CA_TRY(ca_h5ad_close(writer));
    return ca_comm_barrier(comm);
}
