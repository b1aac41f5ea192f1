/*
 * Products in double of a few rows with a large matrix, as in a block of Lanczos vectors. BLAS
 * would spend most of its time on packing that matrix.
 */
#ifndef CA_CPU_OPS_FEW_ROWS_H
#define CA_CPU_OPS_FEW_ROWS_H

#include "cpu/ops/simd.h"

enum { CA_FEW_ROWS = 8 };

/* c = alpha a b'. */
void CA_ISA(ca_few_dots)(double alpha, ca_matrix64 a, ca_matrix64 b, ca_matrix64 c);

/* c += alpha a b. */
void CA_ISA(ca_few_sums)(double alpha, ca_matrix64 a, ca_matrix64 b, ca_matrix64 c);

/* c = alpha a b, from the lower triangle of a symmetric b. */
CA_CHECKED ca_status CA_ISA(ca_few_by_symmetric)(ca_device *device, double alpha, ca_matrix64 a,
                                                 ca_matrix64 b, ca_matrix64 c);

#endif
