/*
 * One rank's rows of a sparse matrix, as a list of slabs that are visited one at a time. Every
 * slab but the last holds whole tiles (CA_TILE).
 *
 * Slabs stay on the device while it has room for them, and then on the host while that has. The
 * rest are read again from their origin for each visit, which repeats every step that the matrix
 * has been through. So does a visit to counts that the CPU keeps packed, as it does until genes are
 * selected or visits are many. What a visitor sees does not depend on where a slab was.
 */
#ifndef CA_DEVICE_SLABS_H
#define CA_DEVICE_SLABS_H

#include "device/csr.h"
#include "kernels/sparse.h"

/* A slab should have about this many non-zeros, or rows, whichever comes first. */
enum { CA_SLAB_NONZEROS = 4 << 20, CA_SLAB_ROWS = 32 * CA_TILE };

typedef struct ca_slabs ca_slabs;

typedef struct {
    ca_csr x;      /* on the device, until the next slab is opened or a step is added */
    int64_t first; /* its first row, among this rank's */
} ca_slab;

typedef ca_status (*ca_slab_visitor)(void *state, ca_device *device, ca_slab slab);

typedef struct {
    /* Gives rows on the host as they were appended, or fails if their checksum has changed. */
    ca_status (*read)(void *state, int64_t first, int64_t rows, uint64_t checksum, ca_arena *memory,
                      ca_csr *host);
    ca_slab_visitor on_append; /* sees each slab as it is appended, before any step */
    void *state;
    const int32_t *needed; /* while appending: what ca_slabs_open_some will be given, or NULL */
} ca_slab_origin;

typedef enum {
    CA_TO_READ,
    CA_TO_READ_ONCE /* no visit will follow, so what has to be read again is not kept */
} ca_slab_use;

CA_CHECKED ca_status ca_slabs_new(ca_device *device, ca_arena *arena, int64_t cols,
                                  ca_slabs **slabs);

/* Without an origin, all slabs stay in memory. */
void ca_slabs_set_origin(ca_slabs *slabs, ca_slab_origin origin);

/*
 * Appends rows from the host, with the columns that the slabs began with, and takes over `memory`,
 * which owns their arrays and no more.
 */
CA_CHECKED ca_status ca_slabs_append(ca_slabs *slabs, ca_csr host, ca_arena *memory);

int64_t ca_slabs_count(const ca_slabs *slabs);
int64_t ca_slabs_rows(const ca_slabs *slabs);
int64_t ca_slabs_cols(const ca_slabs *slabs);

/* An upper bound, as a slab that is not in memory counts as it was when it was last seen. */
int64_t ca_slabs_nonzeros(const ca_slabs *slabs);

/* The slab that holds a row. */
int64_t ca_slabs_find(const ca_slabs *slabs, int64_t row);

CA_CHECKED ca_status ca_slabs_open(ca_slabs *slabs, int64_t index, ca_slab_use use, ca_slab *slab);

/* The same, but a row may come empty if its number in `wanted`, among this rank's, is negative. */
CA_CHECKED ca_status ca_slabs_open_rows(ca_slabs *slabs, int64_t index, ca_slab_use use,
                                        const int32_t *wanted, ca_slab *slab);

/*
 * Opens a slab to read a sample of cells. `needed` has a number, such as a group, for each of this
 * rank's rows, and those with a negative one may come empty. If the matrix does not fit in memory,
 * the sample takes its place there, and further visits to it read nothing.
 */
CA_CHECKED ca_status ca_slabs_open_some(ca_slabs *slabs, int64_t index, const int32_t *needed,
                                        ca_slab *slab);

/* Makes ca_slabs_open that for one sample, until it is called with NULL, and frees other rows. */
CA_CHECKED ca_status ca_slabs_narrow(ca_slabs *slabs, const int32_t *needed);

/* Steps, as the ca_sparse_ operations of the same names. The arrays are on the host. */
CA_CHECKED ca_status ca_slabs_select(ca_slabs *slabs, const int32_t *new_column, int64_t cols);
CA_CHECKED ca_status ca_slabs_map(ca_slabs *slabs, ca_row_map map, const float *factors);
CA_CHECKED ca_status ca_slabs_scale_columns(ca_slabs *slabs, const float *scales,
                                            const float *limits);

/* Any other step that changes values, each row on its own. `state` must last as the slabs do. */
void ca_slabs_change(ca_slabs *slabs, ca_slab_visitor change, void *state);

/* Frees a slab that was last opened to read, and will not be opened again. */
void ca_slabs_discard(ca_slabs *slabs, int64_t index);

/* Frees every slab. */
void ca_slabs_clear(ca_slabs *slabs);

#endif
