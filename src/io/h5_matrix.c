#include "io/h5_matrix.h"

#include "base/order.h"
#include "io/rows.h"

#include <inttypes.h>
#include <omp.h>
#include <string.h>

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

/* Of the indices, and of the values. */
static ca_status scan_entries(ca_arena *arena, const ca_h5_matrix *matrix, ca_h5_scan *scans) {
    CA_TRY(ca_h5_scan_new(arena, &matrix->indices, CA_INT32, &scans[0]));
    return ca_h5_scan_new(arena, &matrix->values, CA_FLOAT, &scans[1]);
}

static ca_status read_by_row(const ca_h5_matrix *matrix, const ca_row_request *request) {
    CA_ARENA(scratch, matrix->object.error);
    int64_t *offsets;
    ca_h5_scan scans[2];
    CA_TRY(read_pointers(&scratch, matrix, request->first, request->count, &offsets));
    CA_TRY(scan_entries(&scratch, matrix, scans));
    for (int64_t row = 0, end; row < request->count; row = end) {
        CA_ARENA(memory, scratch.error);
        ca_csr block;
        end = ca_rows_block_end(request, offsets, row, CA_SLAB_ROWS);
        CA_TRY(ca_rows_new(&memory, offsets + row, end - row, matrix->cols, &block));
        CA_TRY(ca_h5_scan_read(scans, 2, offsets[row], block.nonzeros,
                               (void *[]){block.columns, block.values}));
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
    int64_t first, end;
    int64_t column, end_column; /* that they are in */
    const int64_t *pointers;
    int32_t *rows;
    float *values;
    bool rises; /* each column has its rows in order */
    ca_error *error;
} column_piece;

/* Where a column starts, among the entries of a piece. */
static int64_t start_of(const column_piece *piece, int64_t column) {
    return ca_min(ca_max(piece->pointers[column], piece->first), piece->end) - piece->first;
}

/* The first of a column's entries that may be in this row, or a later one. */
static int64_t seek_row(const column_piece *piece, int64_t column, int64_t row) {
    const int64_t first = start_of(piece, column);
    return piece->rises ? ca_first_at_least(piece->rows, first, start_of(piece, column + 1), row)
                        : first;
}

/* Takes the entries of some rows, whose cursors these are. `next` is each column's next entry. */
static void deal_band(const column_piece *piece, int64_t top, int64_t count, int64_t *next,
                      row_cursor *cursors) {
    const int32_t *rows = piece->rows;
    const float *values = piece->values;
    const int64_t beyond = piece->rises ? top + count : INT64_MAX;
    for (int64_t column = piece->column; column < piece->end_column; column++, next++) {
        int64_t at = *next;
        for (const int64_t end = start_of(piece, column + 1); at < end && rows[at] < beyond; at++) {
            if ((uint64_t)(rows[at] - top) >= (uint64_t)count)
                continue;
            row_cursor *cursor = &cursors[rows[at] - top];
            if (!values) {
                cursor->length++;
            } else if (cursor->length-- > 0) {
                __builtin_prefetch(cursor->column + 8, 1, 2);
                __builtin_prefetch(cursor->value + 8, 1, 2);
                *cursor->column++ = (int32_t)column;
                *cursor->value++ = values[at];
            }
        }
        *next = at;
    }
}

/* Each thread takes its own rows: if they come in order, as many at a time as its cache holds. */
static ca_status deal_piece(const column_piece *piece, const ca_row_request *request, void *state) {
    enum { BAND = 1024 };
    CA_ARENA(scratch, piece->error);
    const int64_t columns = piece->end_column - piece->column;
    int64_t *all_next;
    CA_NEW_UNSET(&scratch, all_next, columns * omp_get_max_threads());
#pragma omp parallel
    {
        const int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
        const int64_t first = request->count * thread / threads;
        const int64_t end = request->count * (thread + 1) / threads;
        const int64_t band = piece->rises ? BAND : end - first;
        int64_t *next = all_next + thread * columns;
        for (int64_t at = 0; at < columns; at++)
            next[at] = seek_row(piece, piece->column + at, request->first + first);
        for (int64_t top = first; top < end; top += band)
            deal_band(piece, request->first + top, ca_min(band, end - top), next,
                      (row_cursor *)state + top);
    }
    return CA_OK;
}

static ca_status check_rows(const ca_h5_matrix *matrix, column_piece *piece) {
    const uint32_t cells = (uint32_t)matrix->rows;
    const int32_t *rows = piece->rows;
    int32_t outside = 0, falls = 0;
#pragma omp parallel for schedule(dynamic, 16) reduction(| : outside, falls)
    for (int64_t column = piece->column; column < piece->end_column; column++) {
        const int64_t first = start_of(piece, column), end = start_of(piece, column + 1);
        for (int64_t at = first; at < end; at++)
            outside |= (uint32_t)rows[at] >= cells;
        for (int64_t at = first + 1; at < end; at++)
            falls |= rows[at] < rows[at - 1];
    }
    piece->rises = !falls;
    if (outside)
        return ca_h5_fail(matrix->object, "an index is out of range for %" PRId64 " cells",
                          matrix->rows);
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
    column_piece piece = {.pointers = pointers, .error = scratch.error};
    ca_h5_scan scans[2];
    CA_TRY(scan_entries(&scratch, matrix, scans));
    /* A row that is dealt only a few entries at a time is fetched from memory for each few. */
    const bool deals = with_values && take == deal_piece;
    const int64_t most =
        ca_max(SCANNED_VALUES, deals ? ca_min(32 * request->count, stored / 16) : 0);
    CA_NEW_UNSET(&scratch, piece.rows, ca_min(stored, most));
    if (with_values)
        CA_NEW_UNSET(&scratch, piece.values, ca_min(stored, most));
    for (; piece.first < stored; piece.first = piece.end) {
        const int64_t count = ca_min(most, stored - piece.first);
        piece.end = piece.first + count;
        while (pointers[piece.column + 1] <= piece.first)
            piece.column++;
        while (pointers[piece.end_column] < piece.end)
            piece.end_column++;
        CA_TRY(ca_h5_scan_read(scans, 1 + with_values, piece.first, count,
                               (void *[]){piece.rows, piece.values}));
        CA_TRY(check_rows(matrix, &piece));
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

/* A dense block is read once, to mark its non-zeros, a bit for each. Then only those are visited.
 */
enum { WORD = 64 };

CA_SHARED uint64_t mark_word(const float *values, int64_t count) {
    uint32_t halves[2] = {0};
    for (int half = 0; half < 2; half++)
        for (uint32_t at = 0; at < WORD / 2; at++)
            if (half * WORD / 2 + at < count)
                halves[half] |= (uint32_t)(values[half * WORD / 2 + at] != 0) << at;
    return (uint64_t)halves[1] << WORD / 2 | halves[0];
}

/* Returns how many it marked. */
CA_VECTORIZED static int64_t mark_line(const float *values, int64_t count, uint64_t *marks) {
    int64_t marked = 0;
    for (int64_t at = 0; at < count; at += WORD) {
        *marks =
            at + WORD <= count ? mark_word(values + at, WORD) : mark_word(values + at, count - at);
        marked += __builtin_popcountll(*marks++);
    }
    return marked;
}

static ca_status sparsify(ca_arena *arena, const float *dense, uint64_t *marks, ca_csr *block) {
    const int64_t rows = block->rows, cols = block->cols, words = ca_div_up(cols, WORD);
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        block->offsets[row + 1] = mark_line(dense + row * cols, cols, marks + row * words);
    CA_TRY(ca_csr_allocate_by_lengths(arena, block));
    const ca_csr to = *block;
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        for (int64_t word = 0, at = to.offsets[row]; word < words; word++)
            for (uint64_t left = marks[row * words + word]; left; left &= left - 1, at++) {
                to.columns[at] = (int32_t)(word * WORD + __builtin_ctzll(left));
                to.values[at] = dense[row * cols + to.columns[at]];
            }
    return CA_OK;
}

/* The same for genes by cells. A thread takes the cells of one word through all genes. */
static ca_status sparsify_by_gene(ca_arena *arena, const float *dense, uint64_t *marks,
                                  ca_csr *block) {
    enum { AHEAD = 8 };
    const int64_t rows = block->rows, cols = block->cols, words = ca_div_up(rows, WORD);
#pragma omp parallel for
    for (int64_t column = 0; column < cols; column++)
        mark_line(dense + column * rows, rows, marks + column * words);
#pragma omp parallel for
    for (int64_t word = 0; word < words; word++)
        for (int64_t column = 0; column < cols; column++)
            for (uint64_t left = marks[column * words + word]; left; left &= left - 1)
                block->offsets[word * WORD + __builtin_ctzll(left) + 1]++;
    CA_TRY(ca_csr_allocate_by_lengths(arena, block));
    const ca_csr to = *block;
#pragma omp parallel for
    for (int64_t word = 0; word < words; word++) {
        const float *band = dense + word * WORD;
        int64_t next[WORD];
        memcpy(next, to.offsets + word * WORD, ca_min(WORD, rows - word * WORD) * sizeof *next);
        for (int64_t column = 0; column < cols; column++) {
            const int64_t soon = ca_min(column + AHEAD, cols - 1);
            for (int64_t cell = 0; cell < WORD; cell += WORD / 4)
                __builtin_prefetch(band + soon * rows + cell);
            for (uint64_t left = marks[column * words + word]; left; left &= left - 1) {
                const int cell = __builtin_ctzll(left);
                to.columns[next[cell]] = (int32_t)column;
                to.values[next[cell]++] = band[column * rows + cell];
            }
        }
    }
    return CA_OK;
}

/* Cells of a dense matrix, as it stores them. */
typedef struct {
    float *values;
    int64_t first, end;
} dense_window;

/* Moves on to start at `first`, and to reach `end` or, if there is room, the end of its chunks. */
static ca_status slide(const ca_h5_matrix *matrix, int64_t first, int64_t end, int64_t most_end,
                       dense_window *window) {
    const ca_h5_array *array = &matrix->values;
    if (matrix->layout == CA_DENSE_BY_GENE)
        return ca_h5_array_read_columns(array, first, end - first, window->values);
    const int64_t kept = ca_max(0, window->end - first), cols = matrix->cols;
    if (kept)
        memmove(window->values, window->values + (first - window->first) * cols,
                kept * cols * sizeof *window->values);
    const int64_t whole = ca_round_up(end, ca_max(1, array->chunk_rows));
    window->first = first;
    window->end = ca_max(first + kept, ca_min(whole, most_end));
    return ca_h5_array_read(array, CA_FLOAT, first + kept, window->end - first - kept,
                            window->values + kept * cols);
}

static ca_status read_dense(const ca_h5_matrix *matrix, const ca_row_request *request) {
    CA_ARENA(scratch, matrix->object.error);
    const int64_t cols = matrix->cols, width = ca_max(cols, 1);
    const ca_h5_array *array = &matrix->values;
    const bool by_gene = matrix->layout == CA_DENSE_BY_GENE;
    /* Of genes by cells, a chunk that two blocks share is inflated twice. */
    const int64_t for_chunks =
        ca_min(by_gene ? 4 * array->chunk_cols : array->chunk_rows, MOST_DENSE_VALUES / width);
    const int64_t most_rows = ca_min(
        CA_SLAB_ROWS, ca_round_up(ca_max(ca_div_up(DENSE_VALUES, width), for_chunks), CA_TILE));
    const int64_t room = ca_min(most_rows + (by_gene ? 0 : for_chunks), request->count);
    const int64_t last = request->first + request->count;
    dense_window window = {0};
    uint64_t *marks;
    CA_NEW_UNSET(&scratch, window.values, room * cols);
    CA_NEW_UNSET(&scratch, marks, room * cols / WORD + ca_max(room, cols));
    for (int64_t row = 0, end; row < request->count; row = end) {
        CA_ARENA(memory, scratch.error);
        end = ca_rows_block_end(request, NULL, row, most_rows);
        const int64_t first = request->first + row;
        ca_csr block = {.rows = end - row, .cols = cols};
        CA_TRY(slide(matrix, first, first + block.rows, ca_min(first + room, last), &window));
        CA_NEW(&memory, block.offsets, block.rows + 1);
        CA_TRY((by_gene ? sparsify_by_gene : sparsify)(&memory, window.values, marks, &block));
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
