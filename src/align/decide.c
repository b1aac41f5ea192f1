#include "align/decide.h"

#include "align/pair_model.h"
#include "align/rules.h"
#include "align/tree_search.h"
#include "base/random.h"

/* Of the evidence, only that between annotations whose turn has come. */
static ca_status weigh_all(ca_arena *arena, ca_evidence evidence, const ca_name_evidence *names,
                           ca_rules rules, const ca_search_order *order, const bool *has_turn,
                           ca_gains *gains) {
    const int32_t annotations = order->labelled->count;
    g_autoptr(GArray) ties = g_array_new(false, false, sizeof(ca_tie));
    for (const ca_label_pair *m = evidence.pairs; m < evidence.pairs + evidence.count; m++) {
        if (!has_turn[m->annotations[0]] || !has_turn[m->annotations[1]])
            continue;
        const ca_tie tie = ca_weigh(m, names);
        if (tie.gains[CA_SAME] || tie.gains[CA_INSIDE] || tie.gains[CA_AROUND])
            g_array_append_val(ties, tie);
    }
    CA_TRY(ca_excuse_implied(rules, annotations, ties, arena->error));
    for (int64_t at = 0; at < rules.count; at++)
        if (rules.items[at].line && rules.items[at].a != rules.items[at].b) {
            const ca_tie tie = ca_rule_tie(rules.items[at]);
            g_array_append_val(ties, tie);
        }
    CA_TRY(ca_gains_new(arena, annotations, CA_STRANGERS, (const ca_tie *)ties->data, ties->len,
                        gains));
    gains->met = order->met;
    return CA_OK;
}

/* A conflict that other labels have outvoted is taken for noise. */
static void mark_conflicts(ca_evidence evidence, ca_tree *tree) {
    for (const ca_label_pair *m = evidence.pairs; m < evidence.pairs + evidence.count; m++)
        for (int side = 0; side < 2; side++) {
            ca_conflict *worst = &tree->standings[m->annotations[side]].conflict;
            if (m->conflict > *worst &&
                ca_tree_relation(tree, m->annotations[0], m->annotations[1]) == CA_APART)
                *worst = m->conflict;
        }
}

ca_status ca_decide_tree(ca_arena *arena, ca_evidence evidence, const ca_evidence *resampled,
                         int resamplings, const ca_name_evidence *names, ca_rules rules,
                         const ca_search_order *order, int64_t seed, ca_tree *tree,
                         ca_grounds *grounds) {
    ca_error *error = arena->error;
    CA_ARENA(scratch, error);
    ca_gains *gains;
    CA_NEW(arena, gains, 1 + resamplings);
    bool *frozen, *is_settled, *has_turn, possible;
    CA_NEW(&scratch, is_settled, tree->annotation_count);
    CA_NEW(&scratch, has_turn, tree->annotation_count);
    CA_NEW(arena, frozen, tree->annotation_count);
    for (int64_t at = 0; at < rules.count; at++)
        frozen[rules.items[at].a] |= !rules.items[at].line;
    CA_TRY(ca_rules_obey(rules, tree, &possible, error));
    CA_REQUIRE(error, possible);
    for (int32_t turn = 1; turn <= ca_max(1, order->turns); turn++) {
        for (int32_t at = 0; at < tree->annotation_count; at++) {
            is_settled[at] = frozen[at] || has_turn[at];
            has_turn[at] = frozen[at] || order->turn_of[order->labelled->batch_of[at]] <= turn;
        }
        CA_TRY(weigh_all(turn < order->turns ? &scratch : arena, evidence, names, rules, order,
                         has_turn, gains));
        CA_TRY(ca_search_tree(gains, is_settled, ca_random_key(seed, "tree search"), tree, error));
    }
    mark_conflicts(evidence, tree);
    for (int at = 0; at < resamplings; at++)
        CA_TRY(weigh_all(arena, resampled[at], names, rules, order, has_turn, &gains[1 + at]));
    *grounds = (ca_grounds){gains, resamplings, frozen};
    return CA_OK;
}
