/*
 * cells.h5ad and labels.tsv. Rank 0 lays out cells.h5ad and writes its names. Each rank that can
 * reach it then fills in its own rows of numbers, through Parallel HDF5.
 */
#include "output/cells.h"

#include "io/h5ad_writer.h"

enum { GATHERED_VALUES = 1 << 20 };

typedef struct {
    const char *path;
    ca_cell_rows table;
    ca_h5ad_writer *writer;
} cells_file;

static int64_t row_size(const ca_cell_matrix *matrix) {
    return matrix->cols * (int64_t)sizeof(float);
}

/* Writes the rows of some cells, by number, to where their files have them. */
static ca_status put_rows(ca_h5ad_writer *writer, const ca_dataset *dataset,
                          const ca_cell_matrix *matrix, bool are_values, ca_share cells,
                          const char *rows) {
    for (int64_t at = 0, start = 0; at < dataset->file_count; start += dataset->files[at++].cells) {
        const ca_study_file *file = &dataset->files[at];
        const ca_share part = ca_study_part(file, cells);
        if (!part.count)
            continue;
        const void *own = rows + (file->first + part.first - cells.first) * row_size(matrix);
        const int64_t first = start + part.first, cols = matrix->cols;
        CA_TRY(matrix->columns
                   ? ca_h5ad_put_entries(writer, matrix->name, are_values,
                                         (ca_share){first * cols, .count = part.count * cols}, own)
                   : ca_h5ad_put_obsm(writer, matrix->name, cols, first, part.count, own));
    }
    return CA_OK;
}

/* Where other ranks cannot reach the file, rank 0 writes their rows, a bounded number at a time. */
static ca_status put_part(ca_comm *comm, bool all_write, ca_h5ad_writer *writer,
                          const ca_dataset *dataset, const ca_cell_matrix *matrix, bool are_values,
                          const char *rows) {
    if (writer)
        CA_TRY(put_rows(writer, dataset, matrix, are_values, dataset->cells, rows));
    const int64_t total = all_write ? 0 : dataset->cells.total;
    const int64_t step = ca_div_up(GATHERED_VALUES, ca_max(1, matrix->cols));
    for (int64_t first = ca_share_of(total, CA_TILE, 0, comm->ranks).count; first < total;
         first += step) {
        CA_ARENA(scratch, comm->error);
        const ca_share cells = {first, ca_min(step, total - first), total}, own = dataset->cells;
        const int64_t from = ca_max(first, own.first);
        const int64_t count = ca_max(0, ca_min(first + cells.count, own.first + own.count) - from);
        ca_received received;
        CA_TRY(ca_comm_gather(comm, &scratch,
                              count ? rows + (from - own.first) * row_size(matrix) : NULL,
                              count * row_size(matrix), 0, &received));
        if (writer)
            CA_TRY(put_rows(writer, dataset, matrix, are_values, cells, received.data));
    }
    return CA_OK;
}

/* The index has no repeats. The column `cell` has the names as they came. */
static ca_status write_names(ca_comm *writers, ca_arena *arena, cells_file *file) {
    ca_names index;
    bool has_repeats;
    CA_TRY(ca_make_unique(writers, arena, file->table.cells, &index, &has_repeats));
    CA_TRY(ca_h5ad_create_shared(arena, writers, file->path, index, (ca_names){0}, &file->writer));
    if (has_repeats)
        return ca_h5ad_add_shared_text(file->writer, writers, "cell", file->table.cells);
    return file->writer ? ca_h5ad_add_index(file->writer, "cell") : CA_OK;
}

/* On rank 0. Only the user's columns get their values here. */
static ca_status lay_out(ca_output *output, const ca_dataset *dataset, const ca_cell_matrix *matrix,
                         cells_file *file) {
    ca_h5ad_writer *writer = file->writer;
    for (int64_t at = 0; at < file->table.count; at++) {
        const ca_cell_column *column = &file->table.columns[at];
        CA_TRY(column->codes ? ca_h5ad_reserve_categories(writer, column->name, column->categories)
                             : ca_h5ad_reserve_numbers(writer, column->name));
    }
    CA_TRY(ca_user_columns_write(output->context, output->arena, dataset, writer,
                                 &output->user_columns));
    if (matrix && matrix->column_names.count) {
        g_autofree char *name = g_strconcat(matrix->name, "_columns", NULL);
        CA_TRY(ca_h5ad_add_list(writer, name, matrix->column_names));
    }
    if (matrix && matrix->columns)
        return ca_h5ad_reserve_sparse(writer, matrix->name, matrix->cols,
                                      matrix->column_names.count);
    return matrix ? ca_h5ad_put_obsm(writer, matrix->name, matrix->cols, 0, 0, NULL) : CA_OK;
}

static ca_status fill_columns(ca_comm *writers, ca_arena *arena, cells_file *file) {
    const ca_cell_rows *table = &file->table;
    if (writers->ranks > 1) {
        if (file->writer)
            CA_TRY(ca_h5ad_close(file->writer));
        CA_TRY(ca_comm_barrier(writers));
        CA_TRY(ca_h5ad_reopen(arena, writers, file->path, &file->writer));
    }
    for (const ca_cell_column *column = table->columns; column < table->columns + table->count;
         column++)
        CA_TRY(column->codes
                   ? ca_h5ad_put_codes(file->writer, column->name, column->categories, table->rows,
                                       column->codes)
                   : ca_h5ad_put_numbers(file->writer, column->name, table->rows, column->numbers));
    return CA_OK;
}

ca_status ca_output_embedded_cells(const ca_context *context, ca_output *output,
                                   const ca_dataset *dataset, const ca_cell_column *columns,
                                   int64_t column_count, ca_matrix embedding, bool with_table) {
    CA_ARENA(scratch, context->error);
    float *rows;
    CA_FETCH(context->device, &scratch, rows, embedding, embedding.rows * embedding.cols);
    const ca_cell_matrix matrix = {"X_cellarbor", rows, .cols = embedding.cols};
    return ca_output_cells(context, output, dataset, columns, column_count, &matrix, with_table);
}

ca_status ca_output_cells(const ca_context *context, ca_output *output, const ca_dataset *dataset,
                          const ca_cell_column *columns, int64_t column_count,
                          const ca_cell_matrix *matrix, bool with_table) {
    CA_ARENA(scratch, context->error);
    ca_comm *comm = context->comm, *writers;
    cells_file file = {0};
    CA_TRY(ca_output_path(output, "cells.h5ad", &file.path));
    CA_TRY(ca_output_writers(output, &writers));
    if (writers) {
        CA_TRY(ca_cell_rows_deal(writers, &scratch, dataset, columns, column_count, &file.table));
        if (with_table) {
            const char *path;
            CA_TRY(ca_output_path(output, "labels.tsv", &path));
            CA_TRY(ca_cell_rows_write(writers, path, &file.table));
        }
        CA_TRY(write_names(writers, &scratch, &file));
        if (comm->rank == 0)
            CA_TRY(lay_out(output, dataset, matrix, &file));
        CA_TRY(fill_columns(writers, &scratch, &file));
    }
    if (matrix)
        CA_TRY(put_part(comm, writers == comm, file.writer, dataset, matrix, true,
                        (const char *)matrix->rows));
    if (matrix && matrix->columns)
        CA_TRY(put_part(comm, writers == comm, file.writer, dataset, matrix, false,
                        (const char *)matrix->columns));
    if (writers)
        CA_TRY(ca_h5ad_close(file.writer));
    return ca_comm_barrier(comm);
}

ca_status ca_term_columns(ca_arena *arena, const ca_taxonomy *taxonomy, const char *name,
                          const int32_t *node_of, int64_t cells, ca_cell_column *columns,
                          int64_t *count) {
    if (!taxonomy->terms.count)
        return CA_OK;
    ca_cell_column *ids = &columns[(*count)++], *names = &columns[(*count)++];
    int32_t *code_of, *codes;
    *ids = *names = (ca_cell_column){.name = name};
    CA_FORMAT(arena, names->name, "%s_name", name);
    CA_NEW(arena, ids->categories.items, taxonomy->ids.count);
    CA_NEW(arena, names->categories.items, taxonomy->ids.count);
    CA_NEW(arena, code_of, taxonomy->ids.count);
    CA_NEW_UNSET(arena, codes, cells);
    for (int32_t node = 0; node < taxonomy->ids.count; node++) {
        int32_t above = node;
        while (above >= 0 && !*taxonomy->terms.items[above])
            above = taxonomy->parent[above];
        code_of[node] = above < 0 ? -1 : (int32_t)ids->categories.count;
        if (above >= 0) {
            ids->categories.items[ids->categories.count++] = taxonomy->terms.items[above];
            names->categories.items[names->categories.count++] = taxonomy->term_names.items[above];
        }
    }
    for (int64_t cell = 0; cell < cells; cell++)
        codes[cell] = node_of[cell] < 0 ? -1 : code_of[node_of[cell]];
    ids->codes = names->codes = codes;
    return CA_OK;
}
