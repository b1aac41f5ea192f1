#include "device/distance.h"

#include "base/order.h"
#include "support/support.h"

#include <math.h>

static void check(int64_t queries, int64_t points, int64_t depth, int64_t k) {
    const float *from = random_floats(queries * depth), *to = random_floats(points * depth);
    const ca_ints indices = put_ints(NULL, queries * k);
    const ca_matrix squares = put_matrix(NULL, queries, k);
    OK(ca_nearest(test.device, put_matrix(from, queries, depth), put_matrix(to, points, depth),
                  indices, squares));
    const int32_t *found = GET(indices);
    const float *found_squares = GET_MATRIX(squares);
    for (int64_t query = 0; query < queries; query++) {
        double *want = HOST(double, points);
        int64_t *order = HOST(int64_t, points);
        for (int64_t at = 0; at < points * depth; at++)
            want[at / depth] += pow((double)from[query * depth + at % depth] - to[at], 2);
        ca_order_rising(want, points, order);
        for (int64_t at = 0; at < k; at++) {
            assert_in_range(found[query * k + at], 0, points - 1);
            CLOSE(want[found[query * k + at]], want[order[at]], 1e-5);
            CLOSE(found_squares[query * k + at], want[order[at]], 1e-5);
        }
    }
}

static void finds_the_nearest(void **state) {
    (void)state;
    check(0, 4, 3, 2);
    check(1, 1, 1, 1);
    check(7, 64, 2, 64);
    check(53, 1100, 11, 15);
    check(130, 70, 133, 1);
    check(7, 6200, 3, 33);
    for (int64_t points = 5; points < 70; points += 7)
        check(3, points, 4, 5);
}

static void gives_ties_to_the_lower_row(void **state) {
    (void)state;
    enum { POINTS = 300, K = 5 };
    float *points = HOST(float, POINTS), squares[K];
    for (int at = 0; at < POINTS; at++)
        points[at] = at % 70 == 3 ? 1 : 2;
    int32_t indices[K];
    OK(ca_nearest_on_host(test.device, put_matrix((float[]){0}, 1, 1),
                          put_matrix(points, POINTS, 1), K, indices, squares));
    for (int at = 0; at < K; at++)
        assert_int_equal(indices[at], 3 + 70 * at);
}

static void takes_the_first_of_equal_points(void **state) {
    (void)state;
    enum { POINTS = 3100, K = 17 };
    float squares[K];
    int32_t indices[K];
    OK(ca_nearest_on_host(test.device, put_matrix((float[]){2}, 1, 1),
                          put_matrix(HOST(float, POINTS), POINTS, 1), K, indices, squares));
    for (int at = 0; at < K; at++) {
        assert_int_equal(indices[at], at);
        CLOSE(squares[at], 4, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_the_nearest),
                                       cmocka_unit_test(gives_ties_to_the_lower_row),
                                       cmocka_unit_test(takes_the_first_of_equal_points)};
    return RUN_ON_EVERY_DEVICE(tests);
}
