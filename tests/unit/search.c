/* The search and the rules, against a list of every tree on a few annotations. */
#include "align/tree_search.h"

#include "align/rules.h"
#include "support/support.h"

#include <math.h>

/* S(5, k) ways to make k nodes, times (k + 1)^(k - 1) forests of them, summed over k. */
enum { FEW = 5, TREES = 2992 };
enum { STRANGERS = -CA_GAIN_UNIT };

typedef struct {
    ca_relation of[FEW][FEW];
} relations;

static ca_tree new_tree(int32_t count) {
    ca_tree tree;
    static ca_annotation annotations[1024];
    assert_true(count <= CA_COUNT(annotations));
    for (int32_t at = 0; at < count; at++)
        annotations[at].cells = 1000;
    OK(ca_tree_new(&test_arena, annotations, count, &tree));
    return tree;
}

static relations relations_of(const ca_tree *tree) {
    relations r;
    for (int32_t at = 0; at < FEW * FEW; at++)
        r.of[at / FEW][at % FEW] = ca_tree_relation(tree, at / FEW, at % FEW);
    return r;
}

/* A digit for each annotation: the node of an earlier one that it joins, or its own node's parent.
 */
static bool decode(int64_t code, ca_tree *tree) {
    for (int32_t at = 0; at < FEW; at++, code /= 2 * FEW) {
        const int32_t digit = (int32_t)(code % (2 * FEW)), joined = digit - FEW - 1;
        if (joined >= at || (joined >= 0 && tree->node_of[joined] != joined + 1))
            return false;
        tree->node_of[at] = (joined < 0 ? at : joined) + 1;
        tree->parent[at + 1] = joined < 0 ? digit : at + 1;
    }
    for (int32_t at = 0; at < FEW; at++) {
        int32_t node = tree->node_of[at];
        for (int step = 0; step < FEW && node != CA_ROOT; step++)
            node = tree->parent[node];
        if (node != CA_ROOT)
            return false;
    }
    return true;
}

static relations *all_trees(void) {
    relations *all = HOST(relations, TREES);
    ca_tree tree = new_tree(FEW);
    int count = 0;
    for (int64_t code = 0; code < 100000; code++)
        if (decode(code, &tree)) {
            assert_in_range(count, 0, TREES - 1);
            all[count++] = relations_of(&tree);
        }
    assert_int_equal(count, TREES);
    return all;
}

/* A tie for every pair, and then one for each rule. */
static ca_gains random_gains(int32_t count, ca_rules rules) {
    ca_tie *ties = HOST(ca_tie, count * count + rules.count);
    int64_t used = 0;
    for (int32_t a = 0; a < count; a++)
        for (int32_t b = 0; b < a; b++)
            ties[used++] = (ca_tie){a, b, {below(2000), below(2000), below(2000)}};
    for (int64_t at = 0; at < rules.count; at++)
        ties[used++] = ca_rule_tie(rules.items[at]);
    ca_gains gains;
    OK(ca_gains_new(&test_arena, count, STRANGERS, ties, used, &gains));
    return gains;
}

static int64_t total_of(const ca_gains *gains, const relations *r) {
    int64_t twice = 0;
    for (const ca_tie *tie = gains->ties; tie < gains->ties + gains->starts[FEW]; tie++)
        if (r->of[tie->a][tie->b] != CA_APART)
            twice += STRANGERS + tie->gains[r->of[tie->a][tie->b]];
    return twice / 2;
}

static ca_tree search(const ca_gains *gains, const bool *frozen, ca_tree tree) {
    OK(ca_search_tree(gains, frozen ? frozen : HOST(bool, gains->count), 1, &tree, test.error));
    return tree;
}

static void find_support(ca_gains gains, ca_tree *tree) {
    ca_comm alone = ca_comm_alone(test.error);
    const ca_grounds grounds = {&gains, .frozen = HOST(bool, gains.count)};
    tree->standings = HOST(ca_standing, gains.count);
    OK(ca_find_support(&alone, grounds, gains.met, 1, tree));
}

/* The search is a heuristic, and gains without any structure are its worst case. */
static void nearly_always_finds_the_best_tree(void **state) {
    (void)state;
    const relations *all = all_trees();
    int misses = 0;
    for (int trial = 0; trial < 100; trial++) {
        const ca_gains gains = random_gains(FEW, (ca_rules){0});
        int64_t best = 0;
        for (int at = 0; at < TREES; at++)
            best = ca_max(best, total_of(&gains, &all[at]));
        const ca_tree tree = search(&gains, NULL, new_tree(FEW));
        const relations found = relations_of(&tree);
        misses += total_of(&gains, &found) != best;
    }
    assert_in_range(misses, 0, 2);
}

static bool differs_only_at(const relations *a, const relations *b, int32_t annotation) {
    bool differs = false;
    for (int32_t row = 0; row < FEW; row++)
        for (int32_t col = 0; col < FEW; col++)
            if (a->of[row][col] != b->of[row][col]) {
                if (row != annotation && col != annotation)
                    return false;
                differs = true;
            }
    return differs;
}

static void the_margin_is_that_of_the_next_best_place(void **state) {
    (void)state;
    const relations *all = all_trees();
    for (int trial = 0; trial < 30; trial++) {
        const ca_gains gains = random_gains(FEW, (ca_rules){0});
        ca_tree tree = search(&gains, NULL, new_tree(FEW));
        find_support(gains, &tree);
        const relations found = relations_of(&tree);
        for (int32_t annotation = 0; annotation < FEW; annotation++) {
            int64_t next = INT64_MIN;
            for (int at = 0; at < TREES; at++)
                if (differs_only_at(&all[at], &found, annotation))
                    next = ca_max(next, total_of(&gains, &all[at]));
            CLOSE(tree.standings[annotation].margin * CA_GAIN_UNIT,
                  (double)(total_of(&gains, &found) - next), 1e-9);
        }
    }
}

/* Batches of 2, 1, 1 and 1 annotations, of which only some have met. */
static ca_gains gains_of_partners(void) {
    static const int64_t batch_starts[] = {0, 2, 3, 4, 5};
    static const int32_t batch_of[FEW] = {0, 0, 1, 2, 3};
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(int32_t[2]));
    for (int pair = 0; pair < 4; pair++)
        g_array_append_vals(pairs, (int32_t[]){(int32_t)below(4), (int32_t)below(4)}, 1);
    ca_met_batches *met = HOST(ca_met_batches, 1);
    *met = (ca_met_batches){.batch_starts = batch_starts, .batch_of = batch_of};
    OK(ca_partners_of_pairs(&test_arena, 4, pairs, &met->partners));
    ca_tie ties[FEW * FEW];
    int64_t used = 0;
    for (int32_t a = 0; a < FEW; a++)
        for (int32_t b = 0; b < a; b++)
            if (ca_partner_place(&met->partners, batch_of[a], batch_of[b]) >= 0)
                ties[used++] = (ca_tie){a, b, {below(2000), below(2000), below(2000)}};
    ca_gains gains;
    OK(ca_gains_new(&test_arena, FEW, STRANGERS, ties, used, &gains));
    gains.met = met;
    return gains;
}

static void only_partners_are_strangers(void **state) {
    (void)state;
    const relations *all = all_trees();
    int misses = 0;
    for (int trial = 0; trial < 100; trial++) {
        const ca_gains gains = gains_of_partners();
        ca_tree tree = search(&gains, NULL, new_tree(FEW));
        find_support(gains, &tree);
        const relations found = relations_of(&tree);
        int64_t best = 0, next[FEW];
        for (int32_t annotation = 0; annotation < FEW; annotation++)
            next[annotation] = INT64_MIN;
        for (const relations *r = all; r < all + TREES; r++) {
            best = ca_max(best, total_of(&gains, r));
            for (int32_t annotation = 0; annotation < FEW; annotation++)
                if (differs_only_at(r, &found, annotation))
                    next[annotation] = ca_max(next[annotation], total_of(&gains, r));
        }
        misses += total_of(&gains, &found) != best;
        for (int32_t annotation = 0; annotation < FEW; annotation++)
            CLOSE(tree.standings[annotation].margin * CA_GAIN_UNIT,
                  (double)(total_of(&gains, &found) - next[annotation]), 1e-9);
    }
    assert_in_range(misses, 0, 5);
}

static bool obeys(const relations *r, ca_rules rules, int64_t ignored) {
    for (int64_t at = 0; at < rules.count; at++)
        if (at != ignored &&
            r->of[rules.items[at].a][rules.items[at].b] != rules.items[at].relation)
            return false;
    return true;
}

static bool any_obeys(const relations *all, ca_rules rules, int64_t ignored) {
    for (int at = 0; at < TREES; at++)
        if (obeys(&all[at], rules, ignored))
            return true;
    return false;
}

static ca_rules random_rules(int64_t count) {
    const ca_relation kinds[] = {CA_SAME, CA_INSIDE, CA_INSIDE, CA_INSIDE, CA_APART, CA_APART};
    const ca_rules rules = {HOST(ca_rule, count), count};
    for (int64_t at = 0; at < count; at++) {
        const int32_t a = (int32_t)below(FEW), b = (a + 1 + (int32_t)below(FEW - 1)) % FEW;
        rules.items[at] = (ca_rule){a, b, kinds[below(CA_COUNT(kinds))], at + 1};
    }
    return rules;
}

static void rules_are_obeyed_or_blamed(void **state) {
    (void)state;
    const relations *all = all_trees();
    for (int trial = 0; trial < 1000; trial++) {
        ca_rules rules = random_rules(1 + below(7));
        ca_tree tree = new_tree(FEW);
        bool possible;
        OK(ca_rules_obey(rules, &tree, &possible, test.error));
        assert_int_equal(possible, any_obeys(all, rules, -1));
        if (possible) {
            const ca_gains gains = random_gains(FEW, rules);
            tree = search(&gains, NULL, tree);
            const relations found = relations_of(&tree);
            assert_true(obeys(&found, rules, -1));
            continue;
        }
        OK(ca_rules_blame(&rules, FEW, test.error));
        assert_false(any_obeys(all, rules, -1));
        for (int64_t ignored = 0; ignored < rules.count; ignored++)
            assert_true(any_obeys(all, rules, ignored));
    }
}

static void a_frozen_tree_keeps_its_relations(void **state) {
    (void)state;
    enum { MANY = 40 };
    ca_tree old = new_tree(MANY), tree = new_tree(MANY);
    bool *frozen = HOST(bool, MANY), possible;
    for (int32_t at = 0; at < MANY; at += 2) {
        frozen[at] = true;
        old.node_of[at] = at % 3 || !at ? ca_tree_add(&old, at, (int32_t)below(old.nodes))
                                        : old.node_of[2 * below(at / 2)];
    }
    ca_rules rules = {0};
    OK(ca_rules_add_tree(&test_arena, &old, &rules));
    OK(ca_rules_obey(rules, &tree, &possible, test.error));
    assert_true(possible);
    const ca_gains gains = random_gains(MANY, (ca_rules){0});
    tree = search(&gains, frozen, tree);
    for (int32_t a = 0; a < MANY; a++) {
        assert_in_range(tree.node_of[a], 1, tree.nodes - 1);
        for (int32_t b = 0; b < MANY; b++)
            if (frozen[a] && frozen[b])
                assert_int_equal(ca_tree_relation(&tree, a, b), ca_tree_relation(&old, a, b));
    }
}

static void recovers_a_large_tree_from_noisy_gains(void **state) {
    (void)state;
    enum { NODES = 30, MANY = 5 * NODES };
    ca_tree truth = new_tree(MANY);
    ca_tie *ties = HOST(ca_tie, MANY * MANY / 2);
    int64_t count = 0;
    for (int32_t a = 0; a < MANY; a++) {
        truth.node_of[a] = a < NODES ? ca_tree_add(&truth, a, (int32_t)below(a / 2 + 1))
                                     : truth.node_of[a % NODES];
        for (int32_t b = 0; b < a; b++, count++) {
            ties[count] = (ca_tie){a, b, {0}};
            const ca_relation seen = below(10) ? ca_tree_relation(&truth, a, b) : below(4);
            if (seen != CA_APART)
                ties[count].gains[seen] = -2 * STRANGERS;
        }
    }
    ca_gains gains;
    OK(ca_gains_new(&test_arena, MANY, STRANGERS, ties, count, &gains));
    const ca_tree tree = search(&gains, NULL, new_tree(MANY));
    int64_t lead = 0, wrong = 0;
    for (const ca_tie *tie = ties; tie < ties + count; tie++) {
        const ca_relation found = ca_tree_relation(&tree, tie->a, tie->b);
        const ca_relation right = ca_tree_relation(&truth, tie->a, tie->b);
        lead += (found == CA_APART ? 0 : STRANGERS + tie->gains[found]) -
                (right == CA_APART ? 0 : STRANGERS + tie->gains[right]);
        wrong += found != right;
    }
    assert_true(lead >= 0);
    assert_in_range(wrong, 0, count / 500);
}

static void support_tells_a_firm_place_from_a_toss_up(void **state) {
    (void)state;
    const int64_t firm = 20 * CA_GAIN_UNIT;
    const ca_tie ties[] = {{0, 1, {firm, 0, 0}}, {2, 3, {firm + 1, firm, 0}}};
    ca_gains gains;
    OK(ca_gains_new(&test_arena, 4, STRANGERS, ties, 2, &gains));
    ca_tree tree = search(&gains, NULL, new_tree(4));
    find_support(gains, &tree);
    CLOSE(tree.standings[0].support, 1, 0);
    CLOSE(tree.standings[2].support, 0.5, 0.15);
    assert_int_equal(tree.standings[2].runner_up, CA_INSIDE);
    assert_int_equal(tree.node_of[tree.standings[2].rival], tree.node_of[3]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nearly_always_finds_the_best_tree),
        cmocka_unit_test(the_margin_is_that_of_the_next_best_place),
        cmocka_unit_test(only_partners_are_strangers),
        cmocka_unit_test(rules_are_obeyed_or_blamed),
        cmocka_unit_test(a_frozen_tree_keeps_its_relations),
        cmocka_unit_test(recovers_a_large_tree_from_noisy_gains),
        cmocka_unit_test(support_tells_a_firm_place_from_a_toss_up),
    };
    return RUN_TESTS(tests);
}
