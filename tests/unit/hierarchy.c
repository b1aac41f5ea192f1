#include "model/model.h"

#include "support/support.h"

/* Three types in a lineage, one more beside that in a wider one, and two outside both. */
enum { TYPES = 6, NODES = 1 + TYPES + 2 };

static int32_t sure_node_of(int32_t narrow, int32_t wide, float *values) {
    const ca_probabilities probabilities = {TYPES, .values = values};
    int32_t parents[NODES] = {-1, narrow, narrow, narrow, wide};
    int32_t nodes[TYPES] = {1, 2, 3, 4, 5, 6};
    bool is_lineage[NODES] = {false};
    parents[narrow] = wide;
    is_lineage[narrow] = is_lineage[wide] = true;
    const ca_model model = {.labels.count = TYPES,
                            .taxonomy = {.ids.count = NODES, .parent = parents, is_lineage},
                            .label_nodes = nodes};
    ca_hierarchy hierarchy;
    OK(ca_hierarchy_new(&test_arena, &model, &hierarchy));
    return ca_sure_node(&hierarchy, probabilities, ca_best_type(&hierarchy, CA_ROOT, probabilities),
                        0.5, 1 / 3.0);
}

static void an_unsure_cell_goes_to_the_deepest_lineage_however_it_is_numbered(void **state) {
    (void)state;
    float within[TYPES] = {0.2F, 0.2F, 0.2F, 1e-30F, 0.3F, 0.1F};
    float spread[TYPES] = {0.15F, 0.15F, 0.15F, 0.15F, 0.3F, 0.1F};
    for (int32_t narrow = TYPES + 1; narrow < NODES; narrow++) {
        const int32_t wide = 2 * TYPES + 3 - narrow;
        assert_int_equal(sure_node_of(narrow, wide, within), narrow);
        assert_int_equal(sure_node_of(narrow, wide, spread), wide);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unsure_cell_goes_to_the_deepest_lineage_however_it_is_numbered)};
    return RUN_TESTS(tests);
}
