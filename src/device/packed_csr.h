/* Sparse matrices of small counts on the host, in three bytes a value rather than eight. */
#ifndef CA_DEVICE_PACKED_CSR_H
#define CA_DEVICE_PACKED_CSR_H

#include "device/csr.h"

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
