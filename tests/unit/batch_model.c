/* The parts of a batch's model, on cells that are drawn from types with markers of their own. */
#include "classify/batch_model.h"
#include "classify/batch_models.h"
#include "classify/pools.h"

#include "support/support.h"

enum { TYPES = 4, NEW_TYPE = TYPES, MARKERS = 20, GENES = 200, EACH = 100 };

/* Type t has genes from t MARKERS on, and all have the second half. The new one has its own too. */
static double rate_of(int kind, int gene) {
    return gene / MARKERS == kind ? 1.5 : gene >= GENES / 2 ? 1 : 0.01;
}

static float poisson(double rate) {
    float count = 0;
    while ((rate += log(uniform())) > 0)
        count++;
    return count;
}

/* Logarithms on the host. Every other gene that all types have is scaled by `platform`. */
static ca_csr draw(int64_t cells, const int *kinds, const int *partners, double platform) {
    ca_csr x = {cells, GENES, .offsets = HOST(int64_t, cells + 1),
                .columns = HOST(int32_t, cells * GENES), .values = HOST(float, cells *GENES)};
    for (int64_t cell = 0; cell < cells; x.offsets[++cell] = x.nonzeros) {
        float counts[GENES], total = 0;
        for (int gene = 0; gene < GENES; gene++) {
            const double rate =
                rate_of(kinds[cell], gene) +
                (partners && partners[cell] >= 0 ? rate_of(partners[cell], gene) : 0);
            total += counts[gene] = poisson(gene >= GENES / 2 && gene % 2 ? platform * rate : rate);
        }
        for (int gene = 0; gene < GENES; gene++)
            if (counts[gene] > 0) {
                x.columns[x.nonzeros] = gene;
                x.values[x.nonzeros++] = log1pf(1000 * counts[gene] / total);
            }
    }
    return x;
}

static int *in_turn(int64_t cells, int first, int kinds) {
    int *found = HOST(int, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        found[cell] = first + (int)(cell % kinds);
    return found;
}

static ca_unit_cells on_device(ca_csr x) {
    int64_t *cells = HOST(int64_t, x.rows);
    for (int64_t row = 0; row < x.rows; row++)
        cells[row] = row;
    return (ca_unit_cells){put_csr(x), cells};
}

static ca_unit_cells of_length_1(ca_unit_cells whole) {
    ca_unit_cells unit;
    OK(ca_cells_on_genes(test.device, &test_arena, whole, in_turn(GENES, 0, GENES), GENES, &unit));
    return unit;
}

/* A discriminant with independent genes, and no kernel. */
static ca_classifier *train(void) {
    const int *kinds = in_turn(TYPES * EACH, 0, TYPES);
    const ca_unit_cells whole = on_device(draw(TYPES * EACH, kinds, NULL, 1));
    ca_discriminant *fitted = HOST(ca_discriminant, 1);
    ca_classifier *classifier = HOST(ca_classifier, 1);
    ca_matrix64 sums, squares;
    *fitted = (ca_discriminant){TYPES,
                                GENES,
                                in_turn(GENES, 0, GENES),
                                HOST(float, TYPES),
                                HOST(float, TYPES *GENES),
                                HOST(float, GENES),
                                HOST(float, CA_FACTORS *GENES),
                                .heads = HOST(float, CA_HEADS *ca_calibration_size(TYPES))};
    fitted->heads[CA_OF_SCORES] = 0.5F;
    OK(ca_cells_moments(test.device, &test_arena, of_length_1(whole).x, kinds, TYPES, false, &sums,
                        &squares));
    for (int at = 0; at < TYPES * GENES; at++) {
        const double mean = fitted->means[at] = (float)(sums.data[at] / EACH);
        fitted->counts[at / GENES] = EACH;
        fitted->variances[at % GENES] += (float)((squares.data[at] / EACH - mean * mean) / TYPES);
    }
    ca_trained trained = {&ca_classify_defaults, fitted, fitted->columns, .width = GENES};
    OK(ca_profiles_of_cells(test.device, &test_arena, whole.x, kinds, TYPES, &trained.profiles));
    OK(ca_classifier_new(test.device, &test_arena, &trained, NULL, true, classifier));
    return classifier;
}

static ca_block_calls call(const ca_classifier *classifier, ca_csr x, ca_batch_model *model) {
    const ca_unit_cells whole = on_device(x);
    ca_block_calls calls;
    if (model)
        OK(ca_batch_model_fit(&test, &test_arena, classifier, whole, NULL, model));
    OK(ca_call_cells(test.device, &test_arena, classifier, model ? model : &(ca_batch_model){0},
                     of_length_1(whole), &calls));
    return calls;
}

static void pools_keep_types_apart_and_touch_only_their_own(void **state) {
    (void)state;
    const int *kinds = in_turn(400, 0, TYPES);
    const ca_unit_cells cells = of_length_1(on_device(draw(400, kinds, NULL, 1)));
    ca_pools pools;
    ca_matrix64 links;
    int32_t *again;
    OK(ca_pools_find(&test, &test_arena, &ca_classify_defaults, cells.x, 0, &pools));
    OK(ca_pools_place(test.device, &test_arena, &pools, cells.x, &again));
    OK(ca_pools_link(test.device, &test_arena, &pools, 400, 4, &links));
    assert_in_range(pools.count, 25, 30);
    assert_memory_equal(again, pools.pool_of, 400 * sizeof *again);
    for (int cell = 0; cell < 400; cell++)
        for (int other = 0; other < 400; other++)
            if (kinds[cell] != kinds[other])
                assert_true(ca_row(links, again[cell])[again[other]] == 0);
}

/* Whether the other cells are known plays no part. */
static void a_new_type_is_new_among_known_ones_or_alone(void **state) {
    (void)state;
    const ca_classifier *classifier = train();
    for (int first = 0; first <= NEW_TYPE; first += 2) {
        const int *kinds = in_turn(300, first, NEW_TYPE + 1 - first);
        const ca_csr x = draw(300, kinds, NULL, 3);
        ca_batch_model model;
        const ca_block_calls pooled = call(classifier, x, &model);
        double known = 0;
        for (int cell = 0; cell < 300; cell++) {
            const float *evidence = pooled.evidence[cell].of;
            const bool is_new = kinds[cell] == NEW_TYPE;
            assert_true(is_new ? evidence[CA_SHOWN] < 0.2 : evidence[CA_SHOWN] > 0.6);
            assert_true(is_new ? evidence[CA_OWN_SHOWN] < 0.2 : evidence[CA_OWN_SHOWN] > 0.6);
            assert_int_equal(pooled.calls[cell].novelty > 1, is_new);
            known += 1.0 / 300 / (1 + pooled.calls[cell].novelty);
        }
        CLOSE(model.summary->known_share, known, 0.01);
        CLOSE(known, 1 - 1.0 / (NEW_TYPE + 1 - first), 0.08);
        assert_int_equal(model.summary->strength > 0, first < NEW_TYPE);
    }
}

static void a_cell_alone_has_its_own_probabilities_and_no_shift(void **state) {
    (void)state;
    const int *kinds = in_turn(200, 0, NEW_TYPE + 1);
    const ca_block_calls alone = call(train(), draw(200, kinds, NULL, 1), NULL);
    int agreeing = 0;
    for (int cell = 0; cell < 200; cell++) {
        assert_true(alone.calls[cell].own_share == 1 && isnan(alone.calls[cell].shift));
        agreeing += (alone.calls[cell].novelty > 1) == (kinds[cell] == NEW_TYPE);
    }
    assert_in_range(agreeing, 190, 200);
}

static void only_another_platform_is_adapted_to_and_its_genes_are_named(void **state) {
    (void)state;
    const ca_classifier *classifier = train();
    const int *kinds = in_turn(400, 0, TYPES);
    ca_batch_model same, other;
    const ca_block_calls near = call(classifier, draw(400, kinds, NULL, 1), &same);
    const ca_block_calls far = call(classifier, draw(400, kinds, NULL, 0.1), &other);
    CLOSE(same.summary->strength, 0, 0);
    CLOSE(other.summary->strength, ca_classify_defaults.adapting.most_strength, 1e-9);
    for (int cell = 0; cell < 400; cell++) {
        double total = far.calls[cell].own_share;
        for (int type = 0; type < TYPES; type++)
            total += ca_row(far.adapted, cell)[type];
        CLOSE(total, 1, 1e-6);
        assert_int_equal(ca_greatest(ca_row(far.adapted, cell), TYPES), kinds[cell]);
        assert_true(far.calls[cell].shift > near.calls[cell].shift + 0.1);
    }
    assert_int_equal(other.summary->shifts.count, TYPES);
    for (int at = 0; at < CA_MOVED_GENES; at++) {
        const int32_t gene = other.summary->shifts.items[0].down[at];
        assert_true(gene >= GENES / 2 && gene % 2);
    }
}

static void two_types_in_a_droplet_are_a_doublet_and_two_of_one_type_are_not(void **state) {
    (void)state;
    const int *kinds = in_turn(600, 0, TYPES);
    int *partners = HOST(int, 600), found[3] = {0};
    for (int cell = 0; cell < 600; cell++)
        partners[cell] = cell >= 40 ? -1 : (kinds[cell] + cell / 20) % TYPES;
    ca_batch_model model;
    const ca_block_calls calls = call(train(), draw(600, kinds, partners, 1), &model);
    for (int cell = 0; cell < 600; cell++)
        found[ca_min(cell / 20, 2)] += calls.calls[cell].is_doublet;
    assert_true(found[0] == 0 && found[1] >= 19 && found[2] == 0);
}

static void all_samples_of_a_batch_start_with_its_model(void **state) {
    (void)state;
    const struct {
        int32_t batch, sample, cells, model;
    } parts[] = {{0, 0, 300, 1}, {0, 1, 30, 1}, {0, 2, 400, 1}, {0, -1, 30, 1},  {1, 0, 299, 2},
                 {2, 3, 300, 3}, {2, 1, 49, 3}, {3, 2, 49, 0},  {-1, 0, 500, -1}};
    int32_t *batch_of = HOST(int32_t, 2000), *sample_of = HOST(int32_t, 2000);
    int32_t *expected = HOST(int32_t, 2000), cells = 0;
    for (int at = 0; at < CA_COUNT(parts); at++)
        for (const int32_t end = cells + parts[at].cells; cells < end; cells++) {
            batch_of[cells] = parts[at].batch;
            sample_of[cells] = parts[at].sample;
            expected[cells] = parts[at].model;
        }
    ca_batch_models plan;
    OK(ca_batch_models_plan(&test_arena, &ca_classify_defaults, batch_of, sample_of, cells, 4,
                            &plan));
    assert_int_equal(plan.count, 4);
    int32_t samples[4] = {0}; /* of each model */
    for (int64_t part = 1; part < plan.part_count; part++)
        samples[plan.parts[part].model]++;
    assert_memory_equal(samples, ((int32_t[]){0, 4, 1, 2}), sizeof samples);
    assert_memory_equal(plan.model_of, expected, cells * sizeof *expected);
}

static void a_known_cell_passes_both_tests_and_confidence_allows_for_new_ones(void **state) {
    (void)state;
    const ca_weights weights = {.of[CA_FOREIGN][CA_SHOWN] = -2,
                                .of[CA_RELATIVE][CA_ONE] = -1,
                                .of[CA_ALONE][CA_ONE] = 3,
                                .of[CA_KNOWN][CA_LOG_NOVELTY] = -1};
    ca_cell_evidence evidence = {{[CA_ONE] = 1, [CA_SHOWN] = 1}};
    CLOSE(1 / (1 + ca_novelty(&weights, &evidence)),
          ca_logistic(2) * ca_logistic(1) * ca_logistic(6), 1e-9);
    evidence.of[CA_SHOWN] = NAN;
    CLOSE(ca_novelty(&weights, &evidence), exp(3), 1e-9);
    CLOSE(ca_confidence(&weights, 0.9, (ca_cell_call){.novelty = 2}), 0.3, 1e-6);
    CLOSE(ca_confidence(&weights, 0.9, (ca_cell_call){.novelty = 1, .difference = 0.5F}), 0.35,
          1e-6);
    CLOSE(ca_confidence(&weights, 0.9, (ca_cell_call){.novelty = 1, .is_doublet = true}), 0.225,
          1e-6);
    const ca_weights trusting = {.of[CA_KNOWN][CA_ONE] = 9};
    CLOSE(ca_confidence(&trusting, 0.9, (ca_cell_call){.novelty = 2}), 0.3, 1e-6);
    CLOSE(ca_confidence(&trusting, 0.9, (ca_cell_call){.novelty = 0.5F}), 0.9, 1e-3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_keep_types_apart_and_touch_only_their_own),
        cmocka_unit_test(a_new_type_is_new_among_known_ones_or_alone),
        cmocka_unit_test(a_cell_alone_has_its_own_probabilities_and_no_shift),
        cmocka_unit_test(only_another_platform_is_adapted_to_and_its_genes_are_named),
        cmocka_unit_test(two_types_in_a_droplet_are_a_doublet_and_two_of_one_type_are_not),
        cmocka_unit_test(all_samples_of_a_batch_start_with_its_model),
        cmocka_unit_test(a_known_cell_passes_both_tests_and_confidence_allows_for_new_ones)};
    return RUN_TESTS(tests);
}
