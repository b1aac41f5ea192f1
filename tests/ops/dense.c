#include "device/dense.h"

#include "support/support.h"

#include <math.h>

static double *widened(const float *values, int64_t count) {
    double *wide = HOST(double, count);
    for (int64_t at = 0; at < count; at++)
        wide[at] = values[at];
    return wide;
}

static void check_product(int64_t m, int64_t n, int64_t k, ca_layout left, ca_layout right,
                          float beta) {
    const float *a = random_floats(m * k), *b = random_floats(k * n), *c = random_floats(m * n);
    const int64_t a_rows = left ? k : m, a_cols = left ? m : k;
    const int64_t b_rows = right ? n : k, b_cols = right ? k : n;
    const ca_matrix narrow = put_matrix(beta != 0 ? c : NULL, m, n);
    const ca_matrix64 wide = put_matrix64(beta != 0 ? widened(c, m * n) : NULL, m, n);
    OK(ca_gemm(test.device, 2, put_matrix(a, a_rows, a_cols), left, put_matrix(b, b_rows, b_cols),
               right, beta, narrow));
    OK(ca_gemm64(test.device, 2, put_matrix64(widened(a, m * k), a_rows, a_cols), left,
                 put_matrix64(widened(b, k * n), b_rows, b_cols), right, beta, wide));
    const float *found = GET_MATRIX(narrow);
    const double *found64 = GET_MATRIX(wide);
    for (int64_t i = 0; i < m; i++)
        for (int64_t j = 0; j < n; j++) {
            double want = (double)beta * c[i * n + j];
            for (int64_t at = 0; at < k; at++)
                want +=
                    2.0 * a[left ? at * m + i : i * k + at] * b[right ? j * k + at : at * n + j];
            CLOSE(found[i * n + j], want, 2e-5);
            CLOSE(found64[i * n + j], want, 1e-12);
        }
}

static void multiplies(void **state) {
    (void)state;
    const int64_t sizes[][3] = {{0, 2, 2},   {3, 2, 0},  {1, 1, 1},  {19, 35, 7},
                                {8, 10, 37}, {3, 4, 16}, {7, 61, 35}};
    for (int size = 0; size < CA_COUNT(sizes); size++)
        for (int kind = 0; kind < 12; kind++)
            check_product(sizes[size][0], sizes[size][1], sizes[size][2], (ca_layout)(kind & 1),
                          (ca_layout)(kind >> 1 & 1), 0.5F * (float)(kind >> 2));
}

static void multiplies_by_symmetric(void **state) {
    (void)state;
    const int64_t sizes[][2] = {{1, 1}, {8, 60}, {5, 77}, {9, 13}};
    for (int size = 0; size < CA_COUNT(sizes); size++) {
        const int64_t m = sizes[size][0], n = sizes[size][1];
        double *a = widened(random_floats(m * n), m * n), *b = widened(random_floats(n * n), n * n);
        for (int64_t at = 0; at < n * n; at++)
            b[at] = b[at % n * n + at / n];
        const ca_matrix64 c = put_matrix64(NULL, m, n);
        OK(ca_gemm64(test.device, 2, put_matrix64(a, m, n), CA_AS_IS, put_matrix64(b, n, n),
                     CA_SYMMETRIC, 0, c));
        const double *found = GET_MATRIX(c);
        for (int64_t at = 0; at < m * n; at++) {
            double want = 0;
            for (int64_t k = 0; k < n; k++)
                want += 2 * a[at / n * n + k] * b[k * n + at % n];
            CLOSE(found[at], want, 1e-12);
        }
    }
}

static void multiplies_by_itself(void **state) {
    (void)state;
    const int64_t rows = 67, cols = 90;
    const double *a = widened(random_floats(rows * cols), rows * cols);
    const ca_matrix64 given = put_matrix64(a, rows, cols);
    for (int kind = 0; kind < 4; kind++) {
        const bool turned = kind & 1;
        const int64_t order = turned ? cols : rows, depth = turned ? rows : cols;
        const double beta = kind & 2 ? 0.5 : 0;
        const double *before = widened(random_floats(order * order), order * order);
        const ca_matrix64 c = put_matrix64(beta != 0 ? before : NULL, order, order);
        OK(ca_gemm64(test.device, 2, given, (ca_layout)turned, given, (ca_layout)!turned, beta, c));
        const double *found = GET_MATRIX(c);
        for (int64_t at = 0; at < order * order; at++) {
            const int64_t i = at / order, j = at % order;
            double want = beta * before[at];
            for (int64_t k = 0; k < depth; k++)
                want += 2 * (turned ? a[k * cols + i] * a[k * cols + j]
                                    : a[i * cols + k] * a[j * cols + k]);
            CLOSE(found[at], want, 1e-12);
        }
    }
}

static void gathers_rows(void **state) {
    (void)state;
    const float *values = random_floats(9L * 37);
    const int32_t rows[] = {8, 0, 3, 3};
    const ca_matrix gathered = put_matrix(NULL, 4, 37);
    OK(ca_gather_rows(test.device, put_matrix(values, 9, 37), put_ints(rows, 4), gathered));
    const float *found = GET_MATRIX(gathered);
    for (int64_t at = 0; at < 4L * 37; at++)
        CLOSE(found[at], values[rows[at / 37] * 37L + at % 37], 0);
}

static void mirrors(void **state) {
    (void)state;
    const int64_t order = 137;
    const double *values = widened(random_floats(order * order), order * order);
    const ca_matrix64 matrix = put_matrix64(values, order, order);
    OK(ca_mirror(test.device, matrix));
    const double *found = GET_MATRIX(matrix);
    for (int64_t i = 0; i < order; i++)
        for (int64_t j = 0; j < order; j++)
            CLOSE(found[i * order + j], values[ca_max(i, j) * order + ca_min(i, j)], 0);
}

/* The second-difference matrix has eigenvalues 2 - 2 cos(k t) and eigenvectors sin(k j t). */
static void finds_known_eigenpairs(void **state) {
    (void)state;
    enum { ORDER = 41, WANTED = 5 };
    double *matrix = HOST(double, (int64_t)ORDER *ORDER);
    for (int i = 0; i < ORDER; i++)
        for (int j = 0; j < ORDER; j++)
            matrix[i * ORDER + j] = j > i ? 99 : j == i ? 2 : -(j == i - 1);
    const ca_doubles values = put_doubles(NULL, WANTED);
    const ca_matrix64 vectors = put_matrix64(NULL, WANTED, ORDER);
    OK(ca_top_eigen(test.device, put_matrix64(matrix, ORDER, ORDER), values, vectors));
    const double *found = GET(values), *found_vectors = GET_MATRIX(vectors);
    for (int at = 0; at < WANTED; at++) {
        const double angle = (ORDER - at) * M_PI / (ORDER + 1);
        double dot = 0;
        for (int j = 0; j < ORDER; j++)
            dot += found_vectors[at * ORDER + j] * sin((j + 1) * angle) * sqrt(2.0 / (ORDER + 1));
        CLOSE(found[at], 2 - 2 * cos(angle), 1e-12);
        CLOSE(fabs(dot), 1, 1e-12);
    }
}

static void solves_positive_systems(void **state) {
    (void)state;
    const int64_t order = 41, count = 7;
    const double *wanted = widened(random_floats(order * count), order * count);
    double *matrix = HOST(double, order *order), *sides = HOST(double, order *count);
    for (int64_t i = 0; i < order; i++)
        for (int64_t j = 0; j < order; j++) {
            matrix[i * order + j] = (i == j) + 1 / (double)(1 + i + j);
            for (int64_t k = 0; k < count; k++)
                sides[i * count + k] += matrix[i * order + j] * wanted[j * count + k];
        }
    const ca_matrix64 columns = put_matrix64(sides, order, count);
    OK(ca_solve_positive(test.device, put_matrix64(matrix, order, order), columns));
    const double *found = GET_MATRIX(columns);
    for (int64_t at = 0; at < order * count; at++)
        CLOSE(found[at], wanted[at], 1e-12);
    matrix[order + 1] = -1;
    assert_int_not_equal(
        ca_solve_positive(test.device, put_matrix64(matrix, order, order), columns), CA_OK);
}

static void exponentiates(void **state) {
    (void)state;
    const int64_t rows = 5, cols = 37;
    double *values = HOST(double, rows *cols);
    for (int64_t at = 0; at < rows * cols; at++)
        values[at] = 0.75 * (double)(40 - at);
    const ca_matrix64 matrix = put_matrix64(values, rows, cols);
    OK(ca_exponentiate(test.device, matrix));
    const double *found = GET_MATRIX(matrix);
    for (int64_t at = 0; at < rows * cols; at++)
        CLOSE(found[at] / exp(fmax(values[at], -80)), 1, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(multiplies),
                                       cmocka_unit_test(multiplies_by_symmetric),
                                       cmocka_unit_test(multiplies_by_itself),
                                       cmocka_unit_test(gathers_rows),
                                       cmocka_unit_test(mirrors),
                                       cmocka_unit_test(solves_positive_systems),
                                       cmocka_unit_test(exponentiates),
                                       cmocka_unit_test(finds_known_eigenpairs)};
    return RUN_ON_EVERY_DEVICE(tests);
}
