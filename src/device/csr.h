/* Copies of sparse matrices. */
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

#endif
