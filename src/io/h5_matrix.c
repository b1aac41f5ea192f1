#include "io/h5_matrix.h"

#include "io/rows.h"

#include <inttypes.h>
#include <omp.h>

enum {
    SCANNED_VALUES = 1 << 21,   /* at a time, of a matrix stored by column */
    DENSE_VALUES = 1 << 22,     /* at a time, */
    MOST_DENSE_VALUES = 1 << 26 /* or more where chunks are tall */
};

static ca_status open_vector(ca_arena *arena, ca_h5 group, const char *name, bool of_integers,
                             ca_h5_array *array) {
    CA_TRY(ca_h5_array_open(arena, group, name, array));
    if (array->shape.dimensions != 1 || (of_integers && !array->is_integer && array->shape.rows))
        return ca_h5_fail(array->dataset, "it is not a list of %s",
                          of_integers ? "integers" : "numbers");
    return ca_h5_check_claim(array->dataset, of_integers ? array->shape.rows : 0);
}

ca_status ca_h5_matrix_open_sparse(ca_arena *arena, ca_h5 group, ca_matrix_layout layout,
                                   int64_t rows, int64_t cols, ca_h5_matrix *matrix) {
    *matrix = (ca_h5_matrix){.object = group, .layout = layout, .rows = rows, .cols = cols};
    CA_TRY(open_vector(arena, group, "data", false, &matrix->values));
    CA_TRY(open_vector(arena, group, "indices", true, &matrix->indices));
    CA_TRY(open_vector(arena, group, "indptr", true, &matrix->pointers));
    const int64_t lines = layout == CA_BY_ROW ? rows : cols, stored = matrix->values.shape.rows;
    if (matrix->pointers.shape.rows - 1 != lines || lines < 0)
        return ca_h5_fail(group, "indptr has %" PRId64 " entries for %" PRId64 " %s",
                          matrix->pointers.shape.rows, lines,
                          layout == CA_BY_ROW ? "cells" : "genes");
    if (matrix->indices.shape.rows != stored)
        return ca_h5_fail(group, "it has %" PRId64 " values but %" PRId64 " indices", stored,
                          matrix->indices.shape.rows);
    int64_t first, last;
    CA_TRY(ca_h5_read_rows(matrix->pointers.dataset, H5T_NATIVE_INT64, 0, 1, &first));
    CA_TRY(ca_h5_read_rows(matrix->pointers.dataset, H5T_NATIVE_INT64, lines, 1, &last));
    if (first != 0 || last != stored)
        return ca_h5_fail(group,
                          "indptr runs from %" PRId64 " to %" PRId64 ", but there are %" PRId64
                          " values; it has overflowed or is damaged",
                          first, last, stored);
    return CA_OK;
}

ca_status ca_h5_matrix_open_dense(ca_arena *arena, ca_h5 parent, const char *name,
                                  ca_matrix_layout layout, ca_h5_matrix *matrix) {
    ca_h5_array values;
    CA_TRY(ca_h5_array_open(arena, parent, name, &values));
    const ca_h5_shape shape = values.shape;
    const bool by_gene = layout == CA_DENSE_BY_GENE;
    *matrix = (ca_h5_matrix){values.dataset, layout, by_gene ? shape.cols : shape.rows,
                             by_gene ? shape.rows : shape.cols, .values = values};
    return ca_h5_check_claim(values.dataset, shape.rows * shape.cols);
}

ca_status ca_h5_matrix_starts_negative(const ca_h5_matrix *matrix, bool *negative) {
    CA_ARENA(scratch, matrix->object.error);
    const ca_h5_shape shape = matrix->values.shape;
    const int64_t rows = ca_min(shape.rows, ca_div_up(CA_PEEKED_VALUES, ca_max(shape.cols, 1)));
    float *values;
    CA_NEW_UNSET(&scratch, values, rows * shape.cols);
    CA_TRY(ca_h5_array_read(&matrix->values, CA_FLOAT, 0, rows, values));
    *negative = false;
    for (int64_t at = 0; at < rows * shape.cols; at++)
        *negative |= values[at] < 0;
    return CA_OK;
}

static ca_status read_pointers(ca_arena *arena, const ca_h5_matrix *matrix, int64_t first,
                               int64_t count, int64_t **pointers) {
    int64_t *found;
    CA_NEW_UNSET(arena, found, count + 1);
    CA_TRY(ca_h5_read_rows(matrix->pointers.dataset, H5T_NATIVE_INT64, first, count + 1, found));
    bool falls = found[0] < 0 || found[count] > matrix->values.shape.rows;
    for (int64_t at = 0; at < count; at++)
        falls |= found[at + 1] < found[at];
    *pointers = found;
    return falls ? ca_h5_fail(matrix->object, "indptr is out of order; it is damaged") : CA_OK;
}

static ca_status deliver(const ca_h5_matrix *matrix, const ca_row_request *request, int64_t row,
                         ca_csr block, ca_arena *memory) {
    const ca_h5 object = matrix->object;
    CA_TRY_IN(ca_rows_tidy(&block, request, row, object.error), object.error, "%s: %s", object.file,
              object.name);
    return request->take(request->taker, block, memory);
}

static ca_status read_by_row(const ca_h5_matrix *matrix, const ca_row_request *request) {
    CA_ARENA(scratch, matrix->object.error);
    int64_t *offsets;
    CA_TRY(read_pointers(&scratch, matrix, request->first, request->count, &offsets));
    for (int64_t row = 0, end; row < request->count; row = end) {
        CA_ARENA(memory, scratch.error);
        ca_csr block;
        end = ca_rows_block_end(request, offsets, row, CA_SLAB_ROWS);
        CA_TRY(ca_rows_new(&memory, offsets + row, end - row, matrix->cols, &block));
        const int64_t first = offsets[row], count = block.nonzeros;
        CA_TRY(ca_h5_array_read(&matrix->indices, CA_INT32, first, count, block.columns));
        CA_TRY(ca_h5_array_read(&matrix->values, CA_FLOAT, first, count, block.values));
        CA_TRY(deliver(matrix, request, row, block, &memory));
    }
    return CA_OK;
}

/* Where the next entry of a row goes. */
typedef struct {
    int32_t *column;
    float *value;
    int64_t length;
} row_cursor;

/* The stored entries from `first` to `end`; without values, they are only counted. */
typedef struct {
    int64_t first, end, column;
    const int64_t *pointers;
    int32_t *rows;
    float *values;
} column_piece;

/* Each thread passes over the whole piece, and takes the entries of its own rows. */
static ca_status deal_piece(const column_piece *piece, const ca_row_request *request, void *state) {
    row_cursor *cursors = state;
#pragma omp parallel
    {
        const int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
        const int64_t first = request->count * thread / threads;
        const uint64_t count = request->count * (thread + 1) / threads - first;
        for (int64_t at = piece->first, column = piece->column; at < piece->end; at++) {
            const uint64_t row = piece->rows[at - piece->first] - request->first - first;
            if (row >= count)
                continue;
            row_cursor *cursor = &cursors[first + row];
            if (!piece->values) {
                cursor->length++;
            } else if (cursor->length-- > 0) {
                while (piece->pointers[column + 1] <= at)
                    column++;
                *cursor->column++ = (int32_t)column;
                *cursor->value++ = piece->values[at - piece->first];
            }
        }
    }
    return CA_OK;
}

static ca_status collect_piece(const column_piece *piece, const ca_row_request *request,
                               void *entries) {
    for (int64_t at = 0, column = piece->column; at < piece->end - piece->first; at++) {
        const int64_t row = piece->rows[at] - request->first;
        if (row < 0 || row >= request->count)
            continue;
        while (piece->pointers[column + 1] <= piece->first + at)
            column++;
        CA_TRY(ca_entries_add(entries, row, (int32_t)column, piece->values[at]));
    }
    return CA_OK;
}

static ca_status scan_columns(const ca_h5_matrix *matrix, const ca_row_request *request,
                              bool with_values, __typeof__(deal_piece) *take, void *state) {
    CA_ARENA(scratch, matrix->object.error);
    const int64_t stored = matrix->values.shape.rows;
    int64_t *pointers;
    CA_TRY(read_pointers(&scratch, matrix, 0, matrix->cols, &pointers));
    column_piece piece = {.pointers = pointers};
    CA_NEW_UNSET(&scratch, piece.rows, ca_min(stored, SCANNED_VALUES));
    if (with_values)
        CA_NEW_UNSET(&scratch, piece.values, ca_min(stored, SCANNED_VALUES));
    for (; piece.first < stored; piece.first = piece.end) {
        const int64_t count = ca_min(SCANNED_VALUES, stored - piece.first);
        piece.end = piece.first + count;
        while (pointers[piece.column + 1] <= piece.first)
            piece.column++;
        CA_TRY(ca_h5_array_read(&matrix->indices, CA_INT32, piece.first, count, piece.rows));
        if (with_values)
            CA_TRY(ca_h5_array_read(&matrix->values, CA_FLOAT, piece.first, count, piece.values));
        int32_t outside = 0;
        for (int64_t at = 0; at < count; at++)
            outside |= (uint32_t)piece.rows[at] >= (uint32_t)matrix->rows;
        if (outside)
            return ca_h5_fail(matrix->object, "an index is out of range for %" PRId64 " cells",
                              matrix->rows);
        CA_TRY(take(&piece, request, state));
    }
    return CA_OK;
}

typedef struct {
    ca_csr block;
    ca_arena memory;
} held_block;

static void release_block(void *held) {
    ca_arena_clear(&((held_block *)held)->memory);
}

static ca_status read_by_column_in_little_room(const ca_h5_matrix *matrix,
                                               const ca_row_request *request) {
    CA_ARENA(scratch, matrix->object.error);
    ca_entries *entries;
    CA_TRY(ca_entries_new(&scratch, matrix->object.file, request, matrix->cols, &entries));
    CA_TRY(scan_columns(matrix, request, true, collect_piece, entries));
    return ca_entries_deliver(entries, request->count);
}

/* One scan counts each row's entries, and a second puts them straight into their blocks. */
static ca_status read_by_column(const ca_h5_matrix *matrix, const ca_row_request *request) {
    CA_ARENA(scratch, matrix->object.error);
    row_cursor *cursors;
    int64_t *offsets, blocks = 0;
    held_block *held;
    CA_NEW(&scratch, cursors, request->count);
    CA_NEW(&scratch, offsets, request->count + 1);
    CA_NEW(&scratch, held, request->count / CA_TILE + 2);
    CA_TRY(scan_columns(matrix, request, false, deal_piece, cursors));
    for (int64_t row = 0; row < request->count; row++)
        offsets[row + 1] = offsets[row] + cursors[row].length;
    if (request->room &&
        ca_csr_bytes((ca_csr){.nonzeros = offsets[request->count]}) > request->room)
        return read_by_column_in_little_room(matrix, request);
    for (int64_t row = 0; row < request->count; blocks++) {
        const int64_t end = ca_rows_block_end(request, offsets, row, CA_SLAB_ROWS);
        ca_csr *block = &held[blocks].block;
        held[blocks].memory.error = scratch.error;
        CA_TRY(ca_arena_own(&scratch, &held[blocks], release_block));
        CA_TRY(ca_rows_new(&held[blocks].memory, offsets + row, end - row, matrix->cols, block));
        for (const int64_t *offset = block->offsets; row < end; row++, offset++) {
            cursors[row].column = block->columns + *offset;
            cursors[row].value = block->values + *offset;
        }
    }
    CA_TRY(scan_columns(matrix, request, true, deal_piece, cursors));
    for (int64_t at = 0, row = 0; at < blocks; row += held[at++].block.rows) {
        CA_TRY(deliver(matrix, request, row, held[at].block, &held[at].memory));
        ca_arena_clear(&held[at].memory);
    }
    return CA_OK;
}

static ca_status sparsify(ca_arena *arena, const float *dense, int64_t rows, int64_t cols,
                          ca_csr *block) {
    int64_t offsets[CA_SLAB_ROWS + 1];
    offsets[0] = 0;
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++) {
        int32_t count = 0;
        for (int64_t column = 0; column < cols; column++)
            count += dense[row * cols + column] != 0;
        offsets[row + 1] = count;
    }
    for (int64_t row = 0; row < rows; row++)
        offsets[row + 1] += offsets[row];
    CA_TRY(ca_rows_new(arena, offsets, rows, cols, block));
    const ca_csr to = *block;
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        /* Every value is written and a zero overwritten, which spares a branch. */
        for (int64_t column = 0, at = offsets[row]; at < offsets[row + 1]; column++) {
            const float value = dense[row * cols + column];
            to.columns[at] = (int32_t)column;
            to.values[at] = value;
            at += value != 0;
        }
    return CA_OK;
}

/* The same for genes by cells. A thread takes the few cells that share a line of the cache. */
static ca_status sparsify_by_gene(ca_arena *arena, const float *dense, int64_t rows, int64_t cols,
                                  ca_csr *block) {
    enum { BAND = 16 };
    int64_t offsets[CA_SLAB_ROWS + 1] = {0};
#pragma omp parallel for
    for (int64_t first = 0; first < rows; first += BAND)
        for (int64_t column = 0; column < cols; column++)
            for (int64_t row = first; row < ca_min(first + BAND, rows); row++)
                offsets[row + 1] += dense[column * rows + row] != 0;
    for (int64_t row = 0; row < rows; row++)
        offsets[row + 1] += offsets[row];
    CA_TRY(ca_rows_new(arena, offsets, rows, cols, block));
    const ca_csr to = *block;
#pragma omp parallel for
    for (int64_t first = 0; first < rows; first += BAND)
        for (int64_t column = 0; column < cols; column++)
            for (int64_t row = first; row < ca_min(first + BAND, rows); row++)
                if (dense[column * rows + row] != 0) {
                    to.columns[offsets[row]] = (int32_t)column;
                    to.values[offsets[row]++] = dense[column * rows + row];
                }
    return CA_OK;
}

static ca_status read_dense(const ca_h5_matrix *matrix, const ca_row_request *request) {
    CA_ARENA(scratch, matrix->object.error);
    const int64_t cols = matrix->cols, width = ca_max(cols, 1);
    /* A chunk that two blocks share is inflated twice. */
    const ca_h5_array *array = &matrix->values;
    const bool by_gene = matrix->layout == CA_DENSE_BY_GENE;
    const int64_t for_chunks =
        ca_min(4 * (by_gene ? array->chunk_cols : array->chunk_rows), MOST_DENSE_VALUES / width);
    const int64_t most_rows = ca_min(
        CA_SLAB_ROWS, ca_round_up(ca_max(ca_div_up(DENSE_VALUES, width), for_chunks), CA_TILE));
    float *dense;
    CA_NEW_UNSET(&scratch, dense, ca_min(most_rows, request->count) * cols);
    for (int64_t row = 0, end; row < request->count; row = end) {
        CA_ARENA(memory, scratch.error);
        ca_csr block;
        end = ca_rows_block_end(request, NULL, row, most_rows);
        const int64_t first = request->first + row;
        CA_TRY(by_gene ? ca_h5_array_read_columns(array, first, end - row, dense)
                       : ca_h5_array_read(array, CA_FLOAT, first, end - row, dense));
        CA_TRY((by_gene ? sparsify_by_gene : sparsify)(&memory, dense, end - row, cols, &block));
        CA_TRY(deliver(matrix, request, row, block, &memory));
    }
    return CA_OK;
}

ca_status ca_h5_matrix_read(const ca_h5_matrix *matrix, const ca_row_request *request) {
    if (request->count == 0)
        return CA_OK;
    if (matrix->layout == CA_DENSE || matrix->layout == CA_DENSE_BY_GENE)
        return read_dense(matrix, request);
    return (matrix->layout == CA_BY_ROW ? read_by_row : read_by_column)(matrix, request);
}
