/* Points on the host, in float. Sums and products over many of them are in double. */
#ifndef CA_LINALG_POINTS_H
#define CA_LINALG_POINTS_H

#include "device/device.h"

/* Rows without gaps. */
typedef struct {
    float *data;
    int64_t rows, cols;
} ca_points;

static inline float *ca_point(ca_points points, int64_t row) {
    return points.data + row * points.cols;
}

static inline float ca_dot(const float *a, const float *b, int64_t length) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t at = 0; at < length; at++)
        sum += a[at] * b[at];
    return sum;
}

static inline float ca_squared_distance(const float *a, const float *b, int64_t length) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t at = 0; at < length; at++)
        sum += (a[at] - b[at]) * (a[at] - b[at]);
    return sum;
}

/* to += factor from */
static inline void ca_add_scaled(float *to, float factor, const float *from, int64_t length) {
#pragma omp simd
    for (int64_t at = 0; at < length; at++)
        to[at] += factor * from[at];
}

/* Scales a vector to length 1, unless it is all zeros. */
void ca_unit_length(float *vector, int64_t length);

CA_CHECKED ca_status ca_points_new(ca_arena *arena, int64_t rows, int64_t cols, ca_points *points);

/* The mean of each run of rows, from starts[g] to starts[g + 1]; 0 for an empty one. */
CA_CHECKED ca_status ca_points_means(ca_arena *arena, ca_points points, const int64_t *starts,
                                     int64_t groups, ca_points *means);

/* Takes the mean row off every row. */
CA_CHECKED ca_status ca_points_centre(ca_points points, ca_error *error);

/* Adds weight x'x to a square matrix. These products are in double, so threads do not show. */
CA_CHECKED ca_status ca_points_scatter(ca_device *device, ca_points x, double weight, double *sum);

/* The products of each row of x with each row of `axes`. */
CA_CHECKED ca_status ca_points_project(ca_device *device, ca_arena *arena, ca_points x,
                                       ca_points axes, ca_points *products);

/* The unit eigenvectors of a symmetric matrix, and its eigenvalues, in falling order. */
CA_CHECKED ca_status ca_points_axes(ca_device *device, ca_arena *arena, const double *matrix,
                                    int64_t order, ca_points *axes, double **values);

/* k-means on directions, which starts Harmony. */

/* Clusters host points, which it scales to length 1, into unit centroids. Needs k <= count. */
CA_CHECKED ca_status ca_kmeans(ca_device *device, uint64_t key, float *points, int64_t count,
                               int64_t depth, int64_t k, float *centroids);

/* The same from the centroids that it is given. */
CA_CHECKED ca_status ca_kmeans_from(ca_device *device, float *points, int64_t count, int64_t depth,
                                    int64_t k, float *centroids);

#endif
