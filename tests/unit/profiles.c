#include "classify/markers.h"
#include "classify/pools.h"

#include "support/support.h"

static const int32_t GENES[] = {0, 1, 2, 3};

static ca_levels levels_of(int64_t rows, float *means, float *errors, double total) {
    ca_levels levels;
    OK(ca_levels_of(&test_arena, (ca_mean_profiles){rows, 4, means, errors}, GENES, 4, total,
                    &levels));
    return levels;
}

static void a_profile_is_the_linear_mean_with_its_standard_error(void **state) {
    (void)state;
    const ca_csr x = random_csr(40, 7, 0.6);
    const double *dense = dense_of(x);
    int32_t *group_of = HOST(int32_t, x.rows);
    ca_mean_profiles profiles;
    for (int32_t row = 0; row < x.rows; row++)
        group_of[row] = row % 4 ? -1 : 0;
    OK(ca_profiles_of_cells(test.device, &test_arena, put_csr(x), group_of, 2, &profiles));
    for (int64_t gene = 0; gene < x.cols; gene++) {
        double mean = 0, scatter = 0;
        for (int64_t row = 0; row < x.rows; row += 4)
            mean += expm1(dense[row * x.cols + gene]) / 10;
        for (int64_t row = 0; row < x.rows; row += 4)
            scatter += pow(expm1(dense[row * x.cols + gene]) - mean, 2);
        CLOSE(profiles.means[gene], mean, 1e-5);
        CLOSE(profiles.errors[gene], sqrt(scatter / 9 / 10), 1e-4);
        assert_true(profiles.errors[x.cols + gene] < 0);
    }
}

static void levels_are_scaled_to_a_total_and_fill_gaps_from_other_rows(void **state) {
    (void)state;
    const ca_levels scaled = levels_of(1, (float[]){1, 3, 0, 4}, (float[]){2, 1, 0, 0}, 16);
    CLOSE(scaled.mid[1], log(7), 1e-6);
    CLOSE(scaled.low[1], log(5), 1e-6);
    CLOSE(scaled.high[1], log(9), 1e-6);
    CLOSE(scaled.low[0], 0, 0);
    const ca_levels gap = levels_of(3, (float[12]){[0] = 1, [4] = 7}, (float[12]){[8] = -1}, 0);
    CLOSE(gap.mid[8], log(4), 1e-6);
    assert_true(gap.low[8] == 0 && isinf(gap.high[8]));
}

static void format_1_profiles_keep_each_genes_mean_and_the_types_ratio(void **state) {
    (void)state;
    const ca_discriminant fitted = {2, 1, .means = (float[]){0.3F, 0.1F}};
    ca_mean_profiles found;
    OK(ca_profiles_estimate(&test_arena, &fitted, (int32_t[]){1}, (int64_t[]){10, 30},
                            (float[]){0.002F, 0.003F}, 2, &found));
    const double expected[] = {20, 60, 20, 20};
    for (int at = 0; at < 4; at++)
        CLOSE(found.means[at], expected[at], 1e-5);
    for (int at = 0; at < 4; at++)
        assert_int_equal(found.errors[at] < 0, at % 2 == 0);
}

static void a_set_keeps_its_best_markers_and_says_how_far_they_are_shown(void **state) {
    (void)state;
    const float levels[] = {1, 4, 0.2F, 3};
    ca_marker_set set;
    ca_markers_start(&set, 2);
    CLOSE(ca_markers_shown(&set, levels), 0.5, 1e-9);
    for (int32_t gene = 0; gene < 4; gene++)
        ca_markers_consider(&set, gene, levels[gene], 0.5F);
    assert_true(set.count == 2 && set.items[0].gene == 1 && set.items[1].gene == 3);
    CLOSE(ca_markers_shown(&set, (float[]){9, 0.5F, 9, 0}), 0, 0.03);
    CLOSE(ca_markers_shown(&set, (float[]){0, 9, 0, 1.5F}), (3.5 + 1) / 6, 0.02);
    CLOSE(ca_markers_shown(&set, levels), 1, 0.03);
}

static void a_gene_that_is_turned_on_is_in_excess_but_not_one_that_is_scaled(void **state) {
    (void)state;
    const ca_levels levels =
        levels_of(3, (float[]){5, 20, 0, 1, 20, 80, 0, 4, 5, 20, 99, 1}, (float[12]){0}, 0);
    CLOSE(ca_excess(ca_levels_row(levels, 1), ca_levels_row(levels, 0)), 0, 0);
    CLOSE(ca_excess(ca_levels_row(levels, 2), ca_levels_row(levels, 0)), (log(100) - 0.3) / 10,
          1e-6);
}

/* The last pool has a type of its own, but too few cells to show it. */
static void pools_join_unless_genes_are_on_in_one_and_off_in_the_other(void **state) {
    (void)state;
    enum { POOLS = 6, WIDTH = 40 };
    const int32_t kinds[POOLS] = {0, 1, 0, 2, 1, 3}, expected[POOLS] = {0, 1, 0, 2, 1};
    float *means = HOST(float, POOLS *WIDTH);
    int32_t *genes = HOST(int32_t, WIDTH), group_of[POOLS];
    int64_t groups;
    for (int32_t at = 0; at < POOLS * WIDTH; at++) {
        genes[at % WIDTH] = at % WIDTH;
        means[at] = at % WIDTH / 10 == kinds[at / WIDTH] ? (float)(20 + 40 * uniform()) : 0;
    }
    OK(ca_merge_pools(
        &ca_classify_defaults, (ca_mean_profiles){POOLS, WIDTH, means, HOST(float, POOLS *WIDTH)},
        (double[]){20, 20, 20, 20, 20, 2}, genes, WIDTH, group_of, &groups, test.error));
    assert_int_equal(groups, 3);
    assert_memory_equal(group_of, expected, (POOLS - 1) * sizeof *group_of);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_is_the_linear_mean_with_its_standard_error),
        cmocka_unit_test(levels_are_scaled_to_a_total_and_fill_gaps_from_other_rows),
        cmocka_unit_test(format_1_profiles_keep_each_genes_mean_and_the_types_ratio),
        cmocka_unit_test(a_set_keeps_its_best_markers_and_says_how_far_they_are_shown),
        cmocka_unit_test(a_gene_that_is_turned_on_is_in_excess_but_not_one_that_is_scaled),
        cmocka_unit_test(pools_join_unless_genes_are_on_in_one_and_off_in_the_other)};
    return RUN_TESTS(tests);
}
