/* Dense linear algebra. */
#ifndef CA_DEVICE_DENSE_H
#define CA_DEVICE_DENSE_H

#include "device/device.h"

/* CA_SYMMETRIC is CA_TRANSPOSED for a matrix that equals its transpose, so half may go unread. */
typedef enum { CA_AS_IS, CA_TRANSPOSED, CA_SYMMETRIC } ca_layout;

/* c = alpha a b + beta c. With beta = 0, c is not read. Rounding may depend on the threads. */
CA_CHECKED ca_status ca_gemm(ca_device *device, float alpha, ca_matrix a, ca_layout a_layout,
                             ca_matrix b, ca_layout b_layout, float beta, ca_matrix c);
CA_CHECKED ca_status ca_gemm64(ca_device *device, double alpha, ca_matrix64 a, ca_layout a_layout,
                               ca_matrix64 b, ca_layout b_layout, double beta, ca_matrix64 c);

/* Row i of `to` becomes row rows[i] of `from`. */
CA_CHECKED ca_status ca_gather_rows(ca_device *device, ca_matrix from, ca_ints rows, ca_matrix to);

/* Copies the lower triangle of a square matrix onto the upper. */
CA_CHECKED ca_status ca_mirror(ca_device *device, ca_matrix64 matrix);

/*
 * The largest eigenvalues of a symmetric matrix, in falling order, with their unit eigenvectors as
 * rows. Reads the lower triangle, and destroys the matrix.
 */
CA_CHECKED ca_status ca_top_eigen(ca_device *device, ca_matrix64 matrix, ca_doubles values,
                                  ca_matrix64 vectors);

/*
 * Each column b becomes the x for which matrix x = b. The matrix is whole, symmetric and positive
 * definite, or this fails. It is destroyed.
 */
CA_CHECKED ca_status ca_solve_positive(ca_device *device, ca_matrix64 matrix, ca_matrix64 columns);

/* Each x, which is at most 80, becomes e^max(x, -80), as precisely as a float holds it. */
CA_CHECKED ca_status ca_exponentiate(ca_device *device, ca_matrix64 matrix);

struct ca_dense_ops {
    __typeof__(ca_gemm) *gemm;
    __typeof__(ca_gemm64) *gemm64;
    __typeof__(ca_gather_rows) *gather_rows;
    __typeof__(ca_top_eigen) *top_eigen;
    __typeof__(ca_mirror) *mirror;
    __typeof__(ca_solve_positive) *solve_positive;
    __typeof__(ca_exponentiate) *exponentiate;
};

#endif
