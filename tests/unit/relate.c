#include "methods/otharmonizer/otharmonizer.h"

#include "support/support.h"

static const ca_relation_settings paper = {0.65, 0.65, false, 0.01};

/* Every group has 100 points. */
static ca_relations relate(const ca_relation_settings *rules, int64_t sources, int64_t targets,
                           double *plan) {
    static const int64_t starts[] = {0, 100, 200, 300, 400};
    const ca_transport transport = {{{.rows = 100 * sources}, starts, sources},
                                    {{.rows = 100 * targets}, starts, targets},
                                    .plan = plan};
    ca_relations relations;
    OK(ca_relate(&test_arena, rules, &transport, &relations));
    return relations;
}

static void expect(const ca_relations *r, int64_t group, ca_role role, int64_t partner) {
    assert_int_equal(r->roles[group], role);
    if (role == CA_EQUAL || role == CA_CHILD)
        assert_int_equal(r->partners[group], partner);
}

static void finds_equals_children_and_new_types(void **state) {
    (void)state;
    double plan[] = {.1, 0, 0, 0, /**/ 0, .1, .08, 0, /**/ 0, 0, 0, 0};
    const ca_relations r = relate(&paper, 3, 4, plan);
    expect(&r, 0, CA_EQUAL, 3);
    expect(&r, 1, CA_PARENT, 0);
    expect(&r, 4, CA_CHILD, 1);
    expect(&r, 5, CA_CHILD, 1);
    expect(&r, 2, CA_UNRELATED, 0);
    expect(&r, 6, CA_UNRELATED, 0);
    CLOSE(ca_share_in(&r, 1, 4), 0.1 / 0.18, 1e-12);
    CLOSE(ca_share_in(&r, 4, 1), 1, 1e-12);
}

static void parents_come_before_equals_unless_told(void **state) {
    (void)state;
    double plan[] = {.3, .05};
    ca_relations r = relate(&paper, 1, 2, plan);
    expect(&r, 1, CA_CHILD, 0);
    expect(&r, 2, CA_CHILD, 0);
    r = relate(&(ca_relation_settings){0.5, 0.6, true, 0.01}, 1, 2, plan);
    expect(&r, 1, CA_EQUAL, 0);
    expect(&r, 2, CA_UNRELATED, 0);
}

static void a_lone_child_that_passes_one_way_is_a_child(void **state) {
    (void)state;
    const ca_relations r = relate(&paper, 2, 2, (double[]){.1, .09, /**/ 0, .08});
    expect(&r, 2, CA_CHILD, 0);
    expect(&r, 1, CA_CHILD, 3);
}

static void a_trace_of_mass_counts_as_none(void **state) {
    (void)state;
    double plan[] = {.3, .004};
    const ca_relations r = relate(&paper, 1, 2, plan);
    expect(&r, 1, CA_EQUAL, 0);
    expect(&r, 2, CA_UNRELATED, 0);
    CLOSE(ca_share_in(&r, 2, 0), 0, 0);
}

static void groups_that_claim_each_other_make_no_cycle(void **state) {
    (void)state;
    const ca_relations r = relate(&paper, 2, 2, (double[]){.3, .02, /**/ .05, 0});
    expect(&r, 2, CA_PARENT, 0);
    expect(&r, 0, CA_CHILD, 2);
    expect(&r, 1, CA_CHILD, 2);
    expect(&r, 3, CA_UNRELATED, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_equals_children_and_new_types),
        cmocka_unit_test(parents_come_before_equals_unless_told),
        cmocka_unit_test(a_lone_child_that_passes_one_way_is_a_child),
        cmocka_unit_test(a_trace_of_mass_counts_as_none),
        cmocka_unit_test(groups_that_claim_each_other_make_no_cycle)};
    return RUN_TESTS(tests);
}
