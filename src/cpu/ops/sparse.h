/* The operations on sparse rows that have files of their own, and what they share. */
#ifndef CA_CPU_OPS_SPARSE_H
#define CA_CPU_OPS_SPARSE_H

#include "cpu/ops/simd.h"
#include "device/sparse.h"

__typeof__(ca_sparse_gram) CA_ISA(ca_cpu_sparse_gram);
__typeof__(ca_sparse_product) CA_ISA(ca_cpu_sparse_product);

/* Adds a multiple of a dense row to sums that stay in registers. */
CA_SHARED void ca_add_multiple(float weight, const float *row, int vectors, ca_vector *sums) {
    CA_UNROLL
    for (int64_t part = 0; part < vectors; part++)
        sums[part] += weight * ca_load(row + part * CA_LANES);
}

#endif
