/* The tables with a row for each pair of labels that share cells or names. */
#include "harmonize/outputs.h"

#include "align/pair_model.h"
#include "io/table.h"
#include "tree/misnamed.h"

#include <math.h>

/* An entropic plan is positive everywhere, so a share below this counts as none. */
static const double LEAST_SHARE = 1e-3;

static void write_labels(ca_table_writer *table, const ca_tree *tree, const int32_t *pair) {
    for (int side = 0; side < 2; side++) {
        ca_table_text(table, tree->annotations[pair[side]].batch);
        ca_table_text(table, tree->annotations[pair[side]].label);
    }
}

static ca_relation relation_by_roles(const ca_relations *found, int64_t a, int64_t b) {
    if (found->roles[a] == CA_EQUAL && found->partners[a] == b)
        return CA_SAME;
    if (found->roles[b] == CA_CHILD && found->partners[b] == a)
        return CA_AROUND;
    return found->roles[a] == CA_CHILD && found->partners[a] == b ? CA_INSIDE : CA_APART;
}

static void offer(ca_related_pair pair, ca_pair_visitor visit, void *state) {
    if (fmax(pair.shares[0], pair.shares[1]) >= LEAST_SHARE || pair.by_cells != CA_APART ||
        pair.overrules_names)
        visit(state, &pair);
}

static void visit_plan(const ca_relations *found, int64_t first_source, int64_t first_target,
                       ca_pair_visitor visit, void *state) {
    for (int64_t a = 0; a < found->sources; a++)
        for (int64_t b = found->sources; b < found->groups; b++)
            offer((ca_related_pair){{(int32_t)(first_source + a),
                                     (int32_t)(first_target + b - found->sources)},
                                    {ca_share_in(found, a, b), ca_share_in(found, b, a)},
                                    relation_by_roles(found, a, b),
                                    .conflict = CA_NO_CONFLICT},
                  visit, state);
}

static ca_related_pair with_names(const ca_built_tree *built, int32_t a, int32_t b) {
    const ca_name_relation by_names = ca_name_evidence_relate(built->names, a, b);
    return (ca_related_pair){{a, b},
                             .by_cells = CA_APART,
                             .by_names = by_names,
                             .overrules_names =
                                 ca_names_are_overruled(by_names, &built->tree, a, b)};
}

static void *key_of(int32_t a, int32_t b) {
    return GSIZE_TO_POINTER((gsize)MIN(a, b) * CA_MOST_ANNOTATIONS + MAX(a, b));
}

/* Then come the partners' labels that share no cells, and whose names the tree overrules. */
static void visit_evidence(const ca_labelled *labelled, const ca_built_tree *built,
                           ca_pair_visitor visit, void *state) {
    g_autoptr(GHashTable) overruled = g_hash_table_new(NULL, NULL);
    for (int64_t at = 0; at < built->evidence.count; at++) {
        const ca_label_pair *found = &built->evidence.pairs[at];
        ca_related_pair pair = with_names(built, found->annotations[0], found->annotations[1]);
        pair.by_cells = ca_likeliest_relation(found);
        pair.conflict = found->conflict;
        /* Nothing is transported within a batch. */
        const bool nested_within = found->kind == CA_IN_ONE_BATCH && pair.by_cells != CA_APART;
        for (int side = 0; side < 2; side++)
            pair.shares[side] = nested_within ? pow(found->features[side][CA_PAIR_CHOSEN], 2)
                                              : found->features[side][CA_PAIR_MOVED];
        if (pair.overrules_names)
            g_hash_table_add(overruled, key_of(pair.annotations[0], pair.annotations[1]));
        offer(pair, visit, state);
    }
    for (int32_t a = 0; built->names && a < labelled->count; a++) {
        if (ca_name_is_mute(built->names, a))
            continue;
        const int64_t *range = built->partners.starts + labelled->batch_of[a];
        for (int64_t at = range[0]; at < range[1]; at++) {
            const int64_t *labels = labelled->batch_starts + built->partners.items[at];
            for (int32_t b = (int32_t)labels[0]; labels[0] > a && b < labels[1]; b++) {
                const ca_related_pair pair = with_names(built, a, b);
                if (pair.overrules_names && !g_hash_table_contains(overruled, key_of(a, b)))
                    visit(state, &pair);
            }
        }
    }
}

ca_status ca_visit_relations(const ca_tree_settings *settings, const ca_labelled *labelled,
                             const ca_built_tree *built, ca_pair_visitor visit, void *state,
                             ca_error *error) {
    visit_evidence(labelled, built, visit, state);
    for (int64_t at = 0; at < built->pairs.count; at++) {
        CA_ARENA(pair, error);
        ca_relations found;
        CA_TRY(ca_relate(&pair, &settings->rules, &built->pairs.transports[at], &found));
        visit_plan(&found, labelled->batch_starts[built->pairs.batches[at][0]],
                   labelled->batch_starts[built->pairs.batches[at][1]], visit, state);
    }
    return CA_OK;
}

typedef struct {
    ca_table_writer *table;
    const ca_tree *tree;
} row_writer;

static void write_row(void *state, const ca_related_pair *pair) {
    ca_table_writer *table = ((const row_writer *)state)->table;
    const ca_tree *tree = ((const row_writer *)state)->tree;
    const ca_relation in_tree = ca_tree_relation(tree, pair->annotations[0], pair->annotations[1]);
    write_labels(table, tree, pair->annotations);
    for (int side = 0; side < 2; side++)
        ca_table_real(table, round(pair->shares[side] * 1e5) / 1e5);
    ca_table_text(table, (const char *[]){"equal", "child", "parent", "overlap"}[pair->by_cells]);
    ca_table_text(table, (const char *[]){"equal", "descendant", "ancestor", "apart"}[in_tree]);
    if (!tree->standings)
        return;
    const char *by_names[] = {"", "equal", "child", "parent", "overlap", "", "different"};
    ca_table_text(table, ca_conflict_name(pair->conflict));
    ca_table_text(table, by_names[pair->by_names]);
    ca_table_text(table, pair->overrules_names ? "yes" : "");
}

ca_status ca_write_relations(const char *path, const ca_tree_settings *settings,
                             const ca_labelled *labelled, const ca_built_tree *built,
                             ca_error *error) {
    CA_ARENA(scratch, error);
    const char *header[] = {"batch_a",      "label_a",      "batch_b",        "label_b",
                            "share_a_in_b", "share_b_in_a", "relation",       "in_tree",
                            "conflict",     "names",        "names_overruled"};
    row_writer writer = {.tree = &built->tree};
    const int64_t columns = CA_COUNT(header) - (built->tree.standings ? 0 : 3);
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, columns}, &writer.table));
    CA_TRY(ca_visit_relations(settings, labelled, built, write_row, &writer, error));
    return ca_table_close(writer.table);
}

static void write_features(ca_table_writer *table, const ca_label_pair *pair,
                           const ca_name_evidence *names) {
    double odds[CA_APART];
    bool named[2][CA_NAME_FEATURES];
    ca_pair_odds(pair, names, odds);
    for (ca_relation relation = CA_SAME; relation < CA_APART; relation++)
        ca_table_real(table, round(odds[relation] * 1e4) / 1e4);
    for (int feature = 0; feature < CA_PAIR_FEATURES; feature++)
        for (int side = 0; side < 2; side++)
            ca_table_real(table, round(pair->features[side][feature] * 1e4) / 1e4);
    for (int side = 0; side < 2; side++)
        ca_name_features(names, pair->annotations[side], pair->annotations[1 - side], named[side]);
    for (int feature = 0; feature < CA_NAME_FEATURES; feature++)
        for (int side = 0; side < 2; side++)
            ca_table_integer(table, named[side][feature]);
}

ca_status ca_write_pair_features(const char *path, const ca_built_tree *built, ca_error *error) {
    CA_ARENA(scratch, error);
#define BOTH_SIDES(constant, name) name "_a", name "_b",
    const char *header[] = {"batch_a",
                            "label_a",
                            "batch_b",
                            "label_b",
                            "kind",
                            "odds_equal",
                            "odds_child",
                            "odds_parent",
                            CA_PAIR_FEATURE_LIST(BOTH_SIDES) CA_NAME_FEATURE_LIST(BOTH_SIDES)};
#undef BOTH_SIDES
#define NAME(constant, name) name,
    const char *kinds[] = {CA_KIND_LIST(NAME)};
#undef NAME
    ca_table_writer *table;
    CA_TRY(ca_table_create(&scratch, path, CA_NAMES(header), &table));
    for (int64_t at = 0; at < built->evidence.count; at++) {
        const ca_label_pair *pair = &built->evidence.pairs[at];
        write_labels(table, &built->tree, pair->annotations);
        ca_table_text(table, kinds[pair->kind]);
        write_features(table, pair, built->names);
    }
    return ca_table_close(table);
}
