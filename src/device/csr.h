/* Copies of sparse matrices: to and from a device, and packed. */
#ifndef CA_DEVICE_CSR_H
#define CA_DEVICE_CSR_H

#include "device/device.h"

static inline int64_t ca_csr_bytes(ca_csr x) {
    return (x.rows + 1) * (int64_t)sizeof *x.offsets +
           x.nonzeros * (int64_t)(sizeof *x.columns + sizeof *x.values);
}

/* Allocates, on the host, the arrays for the rows and non-zeros that `x` has. They are unset. */
CA_CHECKED ca_status ca_csr_allocate(ca_arena *arena, ca_csr *x);

/*
 * For a matrix on the host whose offsets are 0 and then its rows' lengths: adds those up, and
 * allocates the entries, which are unset.
 */
CA_CHECKED ca_status ca_csr_allocate_by_lengths(ca_arena *arena, ca_csr *x);

/* A copy in the arena, on the other side. */
CA_CHECKED ca_status ca_csr_upload(ca_device *device, ca_arena *arena, ca_csr host, ca_csr *copy);
CA_CHECKED ca_status ca_csr_download(ca_device *device, ca_arena *arena, ca_csr x, ca_csr *copy);

/*
 * These move a matrix to the other side, if there is one. `memory` owns its arrays and no more,
 * before and after.
 */
CA_CHECKED ca_status ca_csr_to_device(ca_device *device, ca_arena *memory, ca_csr *x);
CA_CHECKED ca_status ca_csr_to_host(ca_device *device, ca_arena *memory, ca_csr *x);

/* Likewise replaces a matrix on the host with one in which the omitted rows are empty. */
CA_CHECKED ca_status ca_csr_omit_rows(ca_arena *memory, const bool *omitted, ca_csr *x);

/* Copies all rows of one matrix on the host into another, whose offsets are set up to `row`. */
void ca_csr_put_rows(ca_csr to, int64_t row, ca_csr from);

/* Of a matrix on the host. It tells accidental changes, and is as quick as reading the memory. */
uint64_t ca_csr_checksum(ca_csr x);

/* Sparse matrices of small counts on the host, in three bytes a value rather than eight. */

enum { CA_PACKED_BYTES = 3, CA_MOST_PACKED_COLUMNS = 1 << 16 };

typedef struct {
    int64_t rows, cols, bytes;
    int64_t *offsets;
    uint16_t *columns;
    uint8_t *counts;        /* 0 for a value that is not a whole number from 1 to 255 */
    float *others;          /* those values, in order */
    int64_t *other_offsets; /* by row */
} ca_packed_csr;

/* Packs into the arena, losing nothing. Leaves `bytes` at 0 if that would not halve the matrix. */
CA_CHECKED ca_status ca_csr_pack(ca_arena *arena, ca_csr x, ca_packed_csr *packed);

/* Rows with a negative number in `needed`, if that is given, come empty. */
CA_CHECKED ca_status ca_csr_unpack(ca_arena *arena, const ca_packed_csr *packed,
                                   const int32_t *needed, ca_csr *x);

/* The same, for only the columns that ca_sparse_select would keep. */
CA_CHECKED ca_status ca_csr_unpack_columns(ca_arena *arena, const ca_packed_csr *packed,
                                           const int32_t *needed, const int32_t *new_column,
                                           int64_t cols, ca_csr *x);

#endif
