#include "device/host.h"

#include <math.h>
#include <string.h>

ca_status ca_host_new(ca_arena *arena, int64_t rows, int64_t cols, ca_matrix64 *matrix) {
    *matrix = (ca_matrix64){NULL, rows, cols, cols};
    CA_NEW(arena, matrix->data, rows * cols);
    return CA_OK;
}

ca_status ca_host_widen(ca_arena *arena, const float *values, int64_t rows, int64_t cols,
                        ca_matrix64 *matrix) {
    *matrix = (ca_matrix64){NULL, rows, cols, cols};
    CA_NEW_UNSET(arena, matrix->data, rows * cols);
    for (int64_t at = 0; at < rows * cols; at++)
        matrix->data[at] = values[at];
    return CA_OK;
}

void ca_host_narrow(ca_matrix64 matrix, float *values) {
    for (int64_t at = 0; at < matrix.rows * matrix.cols; at++)
        values[at] = (float)matrix.data[at];
}

void ca_host_add(ca_matrix64 sum, double weight, ca_matrix64 more) {
    for (int64_t at = 0; at < sum.rows * sum.cols; at++)
        sum.data[at] += weight * more.data[at];
}

ca_status ca_host_stack(ca_arena *arena, ca_matrix64 a, ca_matrix64 b, ca_matrix64 *both) {
    CA_TRY(ca_host_new(arena, a.rows + b.rows, a.cols, both));
    memcpy(both->data, a.data, (size_t)(a.rows * a.cols) * sizeof *a.data);
    memcpy(ca_row(*both, a.rows), b.data, (size_t)(b.rows * b.cols) * sizeof *b.data);
    return CA_OK;
}

static ca_status reach(ca_device *device, ca_arena *arena, ca_matrix64 *matrix) {
    if (device->shares_host_memory)
        return CA_OK;
    return ca_matrix64_new(device, arena, matrix->rows, matrix->cols, matrix->data, matrix);
}

ca_status ca_host_product(ca_device *device, ca_arena *arena, ca_matrix64 a, ca_layout a_layout,
                          ca_matrix64 b, ca_layout b_layout, ca_matrix64 *c) {
    CA_ARENA(scratch, device->error);
    CA_TRY(ca_host_new(arena, a_layout == CA_AS_IS ? a.rows : a.cols,
                       b_layout == CA_AS_IS ? b.cols : b.rows, c));
    if (!a.rows || !a.cols)
        return CA_OK;
    ca_matrix64 found = *c;
    CA_TRY(reach(device, &scratch, &a));
    CA_TRY(reach(device, &scratch, &b));
    CA_TRY(reach(device, &scratch, &found));
    CA_TRY(ca_gemm64(device, 1, a, a_layout, b, b_layout, 0, found));
    return found.data == c->data ? CA_OK : CA_GET(device, c->data, found, c->rows * c->cols);
}

ca_status ca_host_dots(ca_device *device, ca_arena *arena, ca_matrix64 a, ca_matrix64 b,
                       ca_matrix64 *dots) {
    return ca_host_product(device, arena, a, CA_AS_IS, b, CA_TRANSPOSED, dots);
}

ca_status ca_host_transpose(ca_arena *arena, ca_matrix64 from, ca_matrix64 *to) {
    CA_TRY(ca_host_new(arena, from.cols, from.rows, to));
    for (int64_t row = 0; row < from.rows; row++)
        for (int64_t col = 0; col < from.cols; col++)
            ca_row(*to, col)[row] = ca_row(from, row)[col];
    return CA_OK;
}

ca_status ca_host_solve(ca_device *device, ca_arena *arena, ca_matrix64 matrix, ca_matrix64 vectors,
                        ca_matrix64 *solved) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 columns, found;
    CA_TRY(ca_host_transpose(&scratch, vectors, &columns));
    CA_TRY(ca_matrix64_new(device, &scratch, matrix.rows, matrix.cols, matrix.data, &matrix));
    CA_TRY(ca_matrix64_new(device, &scratch, columns.rows, columns.cols, columns.data, &found));
    CA_TRY(ca_solve_positive(device, matrix, found));
    CA_TRY(CA_GET(device, columns.data, found, columns.rows * columns.cols));
    return ca_host_transpose(arena, columns, solved);
}

ca_status ca_host_eigen(ca_device *device, ca_arena *arena, ca_matrix64 matrix, int64_t wanted,
                        double **values, ca_matrix64 *vectors) {
    CA_ARENA(scratch, device->error);
    ca_doubles found_values;
    ca_matrix64 found_vectors;
    CA_TRY(ca_matrix64_new(device, &scratch, matrix.rows, matrix.cols, matrix.data, &matrix));
    CA_TRY(ca_doubles_new(device, &scratch, wanted, NULL, &found_values));
    CA_TRY(ca_matrix64_new(device, &scratch, wanted, matrix.cols, NULL, &found_vectors));
    CA_TRY(ca_top_eigen(device, matrix, found_values, found_vectors));
    CA_NEW(arena, *values, wanted);
    CA_TRY(ca_host_new(arena, wanted, matrix.cols, vectors));
    CA_TRY(CA_GET(device, *values, found_values, wanted));
    CA_TRY(CA_GET(device, vectors->data, found_vectors, wanted * matrix.cols));
    for (int64_t row = 0; row < wanted; row++) {
        double *vector = ca_row(*vectors, row), lean = 0;
        for (int64_t col = 0; col < matrix.cols; col++)
            lean += vector[col] / sqrt((double)col + 2);
        for (int64_t col = 0; lean < 0 && col < matrix.cols; col++)
            vector[col] = -vector[col];
    }
    return CA_OK;
}
