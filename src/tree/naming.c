#include "tree/naming.h"

#include "tree/outline.h"

#include <glib.h>

typedef struct {
    int64_t annotations, cells;
} tally;

typedef struct {
    const ca_tree *tree;
    ca_outline outline;
    int32_t *label_of; /* each annotation's, numbered after the root's name, which is 0 */
    tally *tallies;    /* by label; all zero between nodes */
} election;

/* The largest of a node's annotations among those that carry its commonest label. */
static int64_t namesake(const election *vote, int32_t node) {
    const ca_annotation *annotations = vote->tree->annotations;
    const int64_t *members = vote->outline.members + vote->outline.starts[node];
    const int64_t count = ca_outline_member_count(&vote->outline, node);
    for (int64_t at = 0; at < count; at++) {
        tally *votes = &vote->tallies[vote->label_of[members[at]]];
        votes->annotations++;
        votes->cells += annotations[members[at]].cells;
    }
    int64_t best = members[0];
    for (int64_t at = 1; at < count; at++) {
        const tally *ours = &vote->tallies[vote->label_of[members[at]]];
        const tally *theirs = &vote->tallies[vote->label_of[best]];
        int64_t lead = ours->annotations - theirs->annotations;
        if (ours == theirs)
            lead = annotations[members[at]].cells - annotations[best].cells;
        else if (lead == 0)
            lead = ours->cells - theirs->cells;
        if (lead > 0)
            best = members[at];
    }
    for (int64_t at = 0; at < count; at++)
        vote->tallies[vote->label_of[members[at]]] = (tally){0};
    return best;
}

typedef enum { ID, NAME } given_text;

/* Each node's as a lineage, or else that of its first annotation that has one. */
static void find_given(const ca_tree *tree, given_text kind, const char **texts) {
    const char *const *given = kind == ID ? tree->given_ids : tree->given_names;
    for (int32_t node = 1; tree->lineages && node < tree->nodes; node++)
        texts[node] = kind == ID ? tree->lineages[node].id : tree->lineages[node].name;
    for (int32_t at = 0; given && at < tree->annotation_count; at++)
        if (given[at] && !texts[tree->node_of[at]])
            texts[tree->node_of[at]] = given[at];
}

static ca_status drop_shared(int32_t nodes, const char **texts, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_dictionary *seen;
    int32_t *uses;
    CA_TRY(ca_dictionary_new(&scratch, &seen));
    CA_NEW(&scratch, uses, nodes + 1);
    uses[ca_dictionary_add(seen, CA_ROOT_NAME)] = 1;
    for (int32_t node = 1; node < nodes; node++)
        if (texts[node])
            uses[ca_dictionary_add(seen, texts[node])]++;
    for (int32_t node = 1; node < nodes; node++)
        if (texts[node] && uses[ca_dictionary_find(seen, texts[node])] > 1)
            texts[node] = NULL;
    return CA_OK;
}

static guint64 later_number(const char *id, guint64 last) {
    if (id && *id == 'n')
        g_ascii_string_to_unsigned(id + 1, 10, last, INT64_MAX, &last, NULL);
    return last;
}

static ca_status number_nodes(ca_arena *arena, const ca_tree *tree, const char **ids) {
    guint64 last = 0;
    find_given(tree, ID, ids);
    for (int32_t node = 1; node < tree->nodes; node++)
        last = later_number(ids[node], last);
    for (int32_t at = 0; tree->given_ids && at < tree->annotation_count; at++)
        last = later_number(tree->given_ids[at], last);
    CA_TRY(drop_shared(tree->nodes, ids, arena->error));
    ids[CA_ROOT] = CA_ROOT_NAME;
    for (int32_t node = 1; node < tree->nodes; node++)
        if (!ids[node])
            CA_FORMAT(arena, ids[node], "n%" G_GUINT64_FORMAT, ++last);
    return CA_OK;
}

/* What a node would be called, and what tells it from another that would be called the same. */
static ca_annotation claim_of(const election *vote, const char *id, int32_t node) {
    const ca_lineage *lineages = vote->tree->lineages;
    if (ca_outline_member_count(&vote->outline, node))
        return vote->tree->annotations[namesake(vote, node)];
    return (ca_annotation){.batch = id,
                           .label = lineages && lineages[node].name ? lineages[node].name : id};
}

static ca_status name_nodes(ca_arena *arena, const election *vote, ca_dictionary *taken,
                            const char *const *ids, const char **names) {
    CA_ARENA(scratch, arena->error);
    const ca_tree *tree = vote->tree;
    ca_annotation *wanted;
    int64_t *claims;
    CA_NEW(&scratch, wanted, tree->nodes);
    CA_NEW(&scratch, claims, ca_dictionary_names(taken).count + tree->nodes);
    claims[0] = 1;
    find_given(tree, NAME, names);
    CA_TRY(drop_shared(tree->nodes, names, arena->error));
    for (int32_t node = 1; node < tree->nodes; node++) {
        wanted[node] = claim_of(vote, ids[node], node);
        claims[ca_dictionary_add(taken, names[node] ? names[node] : wanted[node].label)]++;
    }
    names[CA_ROOT] = CA_ROOT_NAME;
    for (int32_t node = 1; node < tree->nodes; node++) {
        const ca_annotation chosen = wanted[node];
        if (names[node])
            continue;
        if (claims[ca_dictionary_find(taken, chosen.label)] == 1) {
            CA_FORMAT(arena, names[node], "%s", chosen.label);
            continue;
        }
        CA_FORMAT(arena, names[node], "%s (%s)", chosen.label, chosen.batch);
        /* That may be a label in its own right. */
        while (ca_dictionary_find(taken, names[node]) >= 0)
            CA_FORMAT(arena, names[node], "%s (n%d)", names[node], node);
        ca_dictionary_add(taken, names[node]);
    }
    return CA_OK;
}

ca_status ca_tree_names(ca_arena *arena, const ca_tree *tree, ca_names *ids, ca_names *names) {
    ids->count = names->count = tree->nodes;
    CA_NEW(arena, ids->items, tree->nodes);
    CA_NEW(arena, names->items, tree->nodes);
    CA_TRY(number_nodes(arena, tree, ids->items));

    CA_ARENA(scratch, arena->error);
    election vote = {.tree = tree};
    ca_dictionary *labels;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &vote.outline));
    CA_TRY(ca_dictionary_new(&scratch, &labels));
    CA_NEW(&scratch, vote.label_of, tree->annotation_count);
    ca_dictionary_add(labels, CA_ROOT_NAME);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        vote.label_of[at] = ca_dictionary_add(labels, tree->annotations[at].label);
    CA_NEW(&scratch, vote.tallies, ca_dictionary_names(labels).count);
    return name_nodes(arena, &vote, labels, ids->items, names->items);
}

ca_status ca_annotation_text(ca_arena *arena, ca_annotation annotation, const char **text) {
    CA_FORMAT(arena, *text, "%s%s%s", annotation.batch, *annotation.batch ? "-" : "",
              annotation.label);
    return CA_OK;
}
