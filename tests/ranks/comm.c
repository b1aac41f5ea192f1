/* The collectives, on however many ranks this is started. */
#include "comm/share.h"
#include "comm/world.h"
#include "support/support.h"

#include <math.h>

static ca_comm world;

static int join(void **state) {
    (void)state;
    return (int)ca_world_join(&test_arena, NULL, &world);
}

static void reduces_more_than_one_piece(void **state) {
    join(state);
    const int64_t count = (3 << 20) + 5, ranks = world.ranks;
    int64_t *values = HOST(int64_t, count);
    for (int64_t at = 0; at < count; at++)
        values[at] = at + world.rank;
    OK(ca_comm_all(&world, CA_SUM, values, count));
    for (int64_t at = 0; at < count; at++)
        assert_true(values[at] == at * ranks + ranks * (ranks - 1) / 2);
    float largest = (float)world.rank;
    OK(ca_comm_reduce(&world, &largest, 1, CA_FLOAT, CA_MAX, 0));
    CLOSE(largest, world.rank ? world.rank : world.ranks - 1, 0);
}

/* Rank a sends (a + b) * 9 MiB to rank b, all of one value. */
static void exchanges_uneven_parts(void **state) {
    join(state);
    const int64_t unit = 9 << 20;
    int64_t *starts = HOST(int64_t, world.ranks + 1);
    for (int rank = 0; rank < world.ranks; rank++)
        starts[rank + 1] = starts[rank] + (world.rank + rank) * unit;
    char *sent = HOST(char, starts[world.ranks]);
    for (int rank = 0; rank < world.ranks; rank++)
        for (int64_t at = starts[rank]; at < starts[rank + 1]; at++)
            sent[at] = (char)(10 * world.rank + rank);
    ca_received got;
    OK(ca_comm_exchange(&world, &test_arena, sent, starts, &got));
    for (int rank = 0; rank < world.ranks; rank++) {
        assert_int_equal(got.starts[rank + 1] - got.starts[rank], (world.rank + rank) * unit);
        for (int64_t at = got.starts[rank]; at < got.starts[rank + 1]; at += 4099)
            assert_int_equal(((char *)got.data)[at], 10 * rank + world.rank);
    }
    OK(ca_comm_gather(&world, &test_arena, "abcdefgh", world.rank, 0, &got));
    assert_int_equal(got.starts[world.ranks], world.rank ? 0 : world.ranks * (world.ranks - 1) / 2);
}

/*
 * The second-difference matrix has eigenvalues 2 - 2 cos(k t) and eigenvectors sin(k j t). Its rows
 * are shuffled, or the solver would skip most steps.
 */
static void finds_known_eigenpairs(void **state) {
    join(state);
    const int64_t orders[] = {1, 2, 7, 31, 33, 40, 60, 150, 200};
    for (const int64_t *order = orders; order < orders + CA_COUNT(orders); order++) {
        const int64_t n = *order, wanted = ca_min(n, n % 20 ? 40 : 8);
        double *matrix = HOST(double, n *n), *values = HOST(double, wanted);
        double *vectors = HOST(double, wanted *n);
        for (int64_t at = 0; at < n * n; at++) {
            const int64_t apart = at % n * 13 % n - at / n * 13 % n;
            matrix[at] = at % n > at / n ? 99 : apart == 0 ? 2 : -(apart == 1 || apart == -1);
        }
        OK(ca_comm_top_eigen(&world, test.device, (ca_matrix64){matrix, n, n, n}, wanted, values,
                             vectors));
        for (int64_t at = 0; at < wanted; at++) {
            const double angle = (double)(n - at) * M_PI / (double)(n + 1);
            double dot = 0;
            for (int64_t j = 0; j < n; j++)
                dot += vectors[at * n + j] * sin((double)(j * 13 % n + 1) * angle);
            CLOSE(values[at], 2 - 2 * cos(angle), 1e-12);
            CLOSE(dot * dot, (double)(n + 1) / 2, 1e-10);
        }
    }
}

static ca_status fail_on_the_last_rank(void) {
    if (world.rank == world.ranks - 1)
        return ca_fail_usage(world.error, "the last rank's reason");
    double value = 1;
    CA_TRY(ca_comm_all(&world, CA_SUM, &value, 1));
    return ca_fail(world.error, "a collective went ahead without a rank");
}

static void every_rank_learns_of_a_failure(void **state) {
    join(state);
    const ca_status status = ca_comm_finish(&world, fail_on_the_last_rank());
    assert_int_equal(status, CA_USAGE);
    FAILS(status, "the last rank's reason");
}

static void unlike_collectives_fail_instead_of_hanging(void **state) {
    join(state);
    double values[2] = {0};
    FAILS(ca_comm_all(&world, CA_SUM, values, world.rank ? 1 : 2), "different collectives");
}

static void shares_cover_every_item_once(void **state) {
    (void)state;
    for (int64_t total = 0; total < 1500; total += 107)
        for (int ranks = 1; ranks < 9; ranks++) {
            int64_t next = 0;
            for (int rank = 0; rank < ranks; rank++) {
                const ca_share share = ca_share_of(total, CA_TILE, rank, ranks);
                assert_int_equal(share.first, next);
                assert_true(share.count == 0 || share.first % CA_TILE == 0);
                assert_true(share.count <= total / ranks + 2L * CA_TILE);
                next += share.count;
            }
            assert_int_equal(next, total);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reduces_more_than_one_piece),
                                       cmocka_unit_test(exchanges_uneven_parts),
                                       cmocka_unit_test(finds_known_eigenpairs),
                                       cmocka_unit_test(every_rank_learns_of_a_failure),
                                       cmocka_unit_test(unlike_collectives_fail_instead_of_hanging),
                                       cmocka_unit_test(shares_cover_every_item_once)};
    const int failed = RUN_TESTS(tests);
    ca_world_stop();
    return failed;
}
