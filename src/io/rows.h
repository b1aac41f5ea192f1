/* Blocks of sparse rows on the host, on their way from a file of any format to slabs. */
#ifndef CA_IO_ROWS_H
#define CA_IO_ROWS_H

#include "base/arena.h"
#include "device/slabs.h"

/* How many of a matrix's first values a reader looks at, to see whether it is scaled. */
enum { CA_PEEKED_VALUES = 1 << 13 };

/* Asks for some rows of a file, which come in order, in blocks of about a slab's size. */
typedef struct {
    int64_t first, count;
    int64_t preceding; /* rows that the taker has already; blocks end where its tiles do */
    /* Values are finite and not 0, and a row's columns are distinct. `memory` may be taken over. */
    ca_status (*take)(void *taker, ca_csr block, ca_arena *memory);
    void *taker;
    /* Bytes that a reader may hold before it must use a temporary file; 0 for any number. */
    int64_t room;
    /* Gets, for each row, a hash of the columns in which it had NaN, or 0; may be NULL. */
    uint64_t *gaps;
    bool *is_gap; /* for a request of one row: gets those columns marked; may be NULL */
} ca_row_request;

/*
 * Where the block ends that starts at `row`, counted from the request's first, and has at most
 * about `most_rows`. `offsets` is of all the rows asked for, or NULL if it is not known.
 */
int64_t ca_rows_block_end(const ca_row_request *request, const int64_t *offsets, int64_t row,
                          int64_t most_rows);

/* Makes a block with the row lengths of offsets[0 .. rows], and with its entries unset. */
CA_CHECKED ca_status ca_rows_new(ca_arena *arena, const int64_t *offsets, int64_t rows,
                                 int64_t cols, ca_csr *block);

/*
 * Refuses columns out of range and infinite values, sums a row's repeated columns, and drops zeros
 * and NaN. The block starts at that row of the request, if there is one.
 */
CA_CHECKED ca_status ca_rows_tidy(ca_csr *block, const ca_row_request *request, int64_t first_row,
                                  ca_error *error);

/* Keeps the first lengths[r] entries of each row r. */
void ca_rows_shorten(ca_csr *block, const int64_t *lengths);

/* Gathers the blocks of one request after another into slabs of whole tiles. */
typedef struct {
    ca_slabs *slabs;
    int64_t rows, all_rows; /* taken so far, and in the end */
    ca_csr waiting;         /* less than a tile */
    ca_arena memory;        /* of those */
} ca_slab_filler;

/* The caller sets its `slabs`. */
CA_CHECKED ca_status ca_slab_filler_new(ca_arena *arena, int64_t all_rows, ca_slab_filler **filler);
CA_CHECKED ca_status ca_slab_filler_add(ca_slab_filler *filler, ca_csr block, ca_arena *memory);

/*
 * Collects a request's entries in any order, in 9 bytes each, and hands them over as rows. What
 * does not fit in half of the request's room waits in a temporary file.
 */
typedef struct ca_entries ca_entries;

/* `path` is for messages. */
CA_CHECKED ca_status ca_entries_new(ca_arena *arena, const char *path,
                                    const ca_row_request *request, int64_t cols,
                                    ca_entries **entries);

/* The row counts from the request's first, and must be in it. */
CA_CHECKED ca_status ca_entries_add(ca_entries *entries, int64_t row, int32_t column, float value);

/* Says that the first `rows` are complete. Full blocks go to the taker and, at the end, all do. */
CA_CHECKED ca_status ca_entries_deliver(ca_entries *entries, int64_t rows);

/* A temporary file in TMPDIR. It has no name, so it goes when the process does. */

typedef struct ca_temp_file ca_temp_file;

/* `input` is the file that it stands in for, which messages name. */
CA_CHECKED ca_status ca_temp_file_new(ca_arena *arena, const char *input, ca_temp_file **file);

CA_CHECKED ca_status ca_temp_file_write(ca_temp_file *file, int64_t offset, const void *data,
                                        int64_t bytes);
CA_CHECKED ca_status ca_temp_file_read(ca_temp_file *file, int64_t offset, void *data,
                                       int64_t bytes);

/* The same, counted in elements. */
#define CA_TEMP_FILE_WRITE(file, first, data, count)                                               \
    ca_temp_file_write(file, (first) * (int64_t)sizeof *(data), data,                              \
                       (count) * (int64_t)sizeof *(data))
#define CA_TEMP_FILE_READ(file, first, data, count)                                                \
    ca_temp_file_read(file, (first) * (int64_t)sizeof *(data), data,                               \
                      (count) * (int64_t)sizeof *(data))

#endif
