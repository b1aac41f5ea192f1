/* What the two files of scVI's operations share. */
#ifndef CA_CPU_OPS_SCVI_H
#define CA_CPU_OPS_SCVI_H

#include "cpu/ops/products.h"
#include "device/scvi.h"

/* The place of a cell's first count whose gene is at least `gene`, among its own. */
CA_SHARED int64_t ca_seek_gene(ca_counts counts, const ca_example *cell, int64_t gene) {
    const uint16_t *genes = counts.genes + cell->first;
    int64_t low = 0, left = gene ? cell->nonzeros : 0;
    for (; left > 1; left -= left / 2)
        low += genes[low + left / 2 - 1] < gene ? left / 2 : 0;
    return low + (left && genes[low] < gene);
}

__typeof__(ca_counts_loss) CA_ISA(ca_cpu_counts_loss);

#endif
