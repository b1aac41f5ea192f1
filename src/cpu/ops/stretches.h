/*
 * A table with a row for each column of a sparse matrix is too large for the first-level cache. So
 * a band of the matrix's rows visits one stretch of columns at a time. Where a row's columns do not
 * rise, only time is lost: each row is still taken whole and in its order.
 */
#ifndef CA_CPU_OPS_STRETCHES_H
#define CA_CPU_OPS_STRETCHES_H

#include "cpu/ops/lanes.h"

enum { CA_STRETCH_BYTES = CA_LANES == 16 ? 44 << 10 : 24 << 10, CA_GLANCE = 32 };

/* Where the entries from `at` on, in a row that ends at `end`, first reach a column. */
CA_SHARED int64_t ca_end_of_stretch(ca_csr x, int64_t at, int64_t end, int64_t column) {
    if (column >= x.cols)
        return end;
    for (int64_t taken = CA_GLANCE; taken == CA_GLANCE && at < end; at += taken) {
        if (at + CA_GLANCE > x.nonzeros)
            return end;
        uint64_t before = 0;
        CA_UNROLL
        for (int first = 0; first < CA_GLANCE; first += CA_LANES)
            before |= (uint64_t)ca_integers_below(x.columns + at + first, (int32_t)column) << first;
        taken = __builtin_ctzll(~before);
    }
    return ca_min(at, end);
}

#endif
