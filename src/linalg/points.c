#include "linalg/points.h"

#include "linalg/matrix.h"

#include <math.h>

enum { BLOCK = 1 << 18 }; /* values that are widened at once */

ca_status ca_points_new(ca_arena *arena, int64_t rows, int64_t cols, ca_points *points) {
    *points = (ca_points){NULL, rows, cols};
    CA_NEW(arena, points->data, rows * cols);
    return CA_OK;
}

ca_status ca_points_means(ca_arena *arena, ca_points points, const int64_t *starts, int64_t groups,
                          ca_points *means) {
    CA_ARENA(scratch, arena->error);
    double *sums;
    CA_NEW(&scratch, sums, points.cols);
    CA_TRY(ca_points_new(arena, groups, points.cols, means));
    for (int64_t group = 0; group < groups; group++) {
        for (int64_t row = starts[group]; row < starts[group + 1]; row++)
#pragma omp simd
            for (int64_t col = 0; col < points.cols; col++)
                sums[col] += ca_point(points, row)[col];
        const double count = (double)ca_max(1, starts[group + 1] - starts[group]);
        for (int64_t col = 0; col < points.cols; col++) {
            ca_point(*means, group)[col] = (float)(sums[col] / count);
            sums[col] = 0;
        }
    }
    return CA_OK;
}

ca_status ca_points_centre(ca_points points, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_points mean;
    CA_TRY(ca_points_means(&scratch, points, (int64_t[]){0, points.rows}, 1, &mean));
    for (int64_t row = 0; row < points.rows; row++)
        ca_add_scaled(ca_point(points, row), -1, mean.data, points.cols);
    return CA_OK;
}

/* Up to `most` rows from `first` on, in double. */
static ca_status widen(ca_arena *arena, ca_points x, int64_t first, int64_t most,
                       ca_matrix64 *wide) {
    return ca_host_widen(arena, ca_point(x, first), ca_min(most, x.rows - first), x.cols, wide);
}

ca_status ca_points_scatter(ca_device *device, ca_points x, double weight, double *sum) {
    const int64_t step = ca_div_up(BLOCK, x.cols);
    for (int64_t first = 0; first < x.rows; first += step) {
        CA_ARENA(scratch, device->error);
        ca_matrix64 block, products;
        CA_TRY(widen(&scratch, x, first, step, &block));
        CA_TRY(ca_host_product(device, &scratch, block, CA_TRANSPOSED, block, CA_AS_IS, &products));
        ca_host_add((ca_matrix64){sum, x.cols, x.cols, x.cols}, weight, products);
    }
    return CA_OK;
}

ca_status ca_points_project(ca_device *device, ca_arena *arena, ca_points x, ca_points axes,
                            ca_points *products) {
    CA_ARENA(scratch, device->error);
    const int64_t step = ca_div_up(BLOCK, ca_max(x.cols, axes.rows));
    ca_matrix64 wide_axes, block, found;
    CA_TRY(widen(&scratch, axes, 0, axes.rows, &wide_axes));
    CA_TRY(ca_points_new(arena, x.rows, axes.rows, products));
    for (int64_t first = 0; first < x.rows; first += step) {
        CA_ARENA(memory, device->error);
        if (x.data == axes.data && x.rows == axes.rows)
            block = CA_ROWS(wide_axes, first, ca_min(step, x.rows - first));
        else
            CA_TRY(widen(&memory, x, first, step, &block));
        CA_TRY(ca_host_dots(device, &memory, block, wide_axes, &found));
        ca_host_narrow(found, ca_point(*products, first));
    }
    return CA_OK;
}

ca_status ca_points_axes(ca_device *device, ca_arena *arena, const double *matrix, int64_t order,
                         ca_points *axes, double **values) {
    ca_matrix64 vectors;
    CA_TRY(ca_host_eigen(device, arena, (ca_matrix64){(double *)matrix, order, order, order}, order,
                         values, &vectors));
    CA_TRY(ca_points_new(arena, order, order, axes));
    ca_host_narrow(vectors, axes->data);
    return CA_OK;
}

CA_VECTORIZED static double sum_squares(const float *vector, int64_t length) {
    enum { LANES = 8 };
    double lanes[LANES] = {0}, sum = 0;
    int64_t at = 0;
    for (; at + LANES <= length; at += LANES)
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += (double)vector[at + lane] * vector[at + lane];
    for (; at < length; at++)
        sum += (double)vector[at] * vector[at];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

void ca_unit_length(float *vector, int64_t length) {
    const double sum = sum_squares(vector, length);
    const float scale = sum > 0 ? (float)(1 / sqrt(sum)) : 0;
    for (int64_t at = 0; at < length; at++)
        vector[at] *= scale;
}
