#include "pipeline/harmonizing/relations.h"

#include "align/pair_model.h"
#include "io/table.h"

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
    if (fmax(pair.shares[0], pair.shares[1]) >= LEAST_SHARE || pair.by_cells != CA_APART)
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
                                    CA_NO_CONFLICT},
                  visit, state);
}

ca_status ca_visit_relations(const ca_tree_settings *settings, const ca_labelled *labelled,
                             const ca_built_tree *built, ca_pair_visitor visit, void *state,
                             ca_error *error) {
    for (int64_t at = 0; at < built->evidence.count; at++) {
        const ca_meeting *m = &built->evidence.meetings[at];
        const ca_relation by_cells = ca_likeliest_relation(m);
        /* Nothing is transported within a batch. */
        const bool nested_within = m->kind == CA_IN_ONE_BATCH && by_cells != CA_APART;
        const ca_clue share = nested_within ? CA_CLUE_CHOSEN : CA_CLUE_MOVED;
        offer((ca_related_pair){{m->annotations[0], m->annotations[1]},
                                {m->clues[0][share], m->clues[1][share]},
                                by_cells,
                                m->conflict},
              visit, state);
    }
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
    if (tree->standings)
        ca_table_text(table, ca_conflict_name(pair->conflict));
}

ca_status ca_write_relations(const char *path, const ca_tree_settings *settings,
                             const ca_labelled *labelled, const ca_built_tree *built,
                             ca_error *error) {
    CA_ARENA(scratch, error);
    const char *header[] = {"batch_a",      "label_a",  "batch_b", "label_b", "share_a_in_b",
                            "share_b_in_a", "relation", "in_tree", "conflict"};
    row_writer writer = {.tree = &built->tree};
    const int64_t columns = CA_COUNT(header) - !built->tree.standings;
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, columns}, &writer.table));
    CA_TRY(ca_visit_relations(settings, labelled, built, write_row, &writer, error));
    return ca_table_close(writer.table);
}

ca_status ca_write_clues(const char *path, const ca_built_tree *built, ca_error *error) {
    CA_ARENA(scratch, error);
#define BOTH_SIDES(constant, name) name "_a", name "_b",
    const char *header[] = {"batch_a", "label_a", "batch_b",
                            "label_b", "kind",    CA_CLUE_LIST(BOTH_SIDES)};
#undef BOTH_SIDES
#define NAME(constant, name) name,
    const char *kinds[] = {CA_KIND_LIST(NAME)};
#undef NAME
    ca_table_writer *table;
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
    for (int64_t at = 0; at < built->evidence.count; at++) {
        const ca_meeting *meeting = &built->evidence.meetings[at];
        write_labels(table, &built->tree, meeting->annotations);
        ca_table_text(table, kinds[meeting->kind]);
        for (int clue = 0; clue < CA_CLUES; clue++)
            for (int side = 0; side < 2; side++)
                ca_table_real(table, round(meeting->clues[side][clue] * 1e4) / 1e4);
    }
    return ca_table_close(table);
}
