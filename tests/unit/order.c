#include "base/order.h"

#include "support/support.h"

static void the_least_are_the_start_of_the_whole_order(void **state) {
    (void)state;
    for (int64_t count = 1; count < 70; count += 3) {
        double *keys = HOST(double, count);
        int64_t *whole = HOST(int64_t, count), *least = HOST(int64_t, count);
        for (int64_t at = 0; at < count; at++)
            keys[at] = (double)below(12);
        ca_order_rising(keys, count, whole);
        for (int64_t at = 1; at < count; at++) {
            const double rise = keys[whole[at]] - keys[whole[at - 1]];
            assert_true(rise > 0 || (rise == 0 && whole[at] > whole[at - 1]));
        }
        for (int64_t wanted = 1; wanted <= count; wanted++) {
            ca_order_least(keys, count, wanted, least);
            assert_memory_equal(least, whole, (size_t)wanted * sizeof *least);
            bool *is_chosen = HOST(bool, count);
            ca_choose_least(keys, count, wanted, least);
            for (int64_t at = 0; at < count; at++)
                is_chosen[least[at]] = at < wanted;
            for (int64_t at = 0; at < count; at++)
                assert_int_equal(is_chosen[whole[at]], at < wanted);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_are_the_start_of_the_whole_order)};
    return RUN_TESTS(tests);
}
