#include "tree/terms.h"

#include "tree/naming.h"
#include "tree/words.h"

#include <glib.h>
#include <string.h>

static const char *text_of(ca_names names, int32_t term) {
    return term < 0 ? "" : names.items[term];
}

/* Broad labels vote only where no other has a term. */
ca_status ca_node_terms(ca_arena *arena, const ca_ontology *ontology, const int32_t *term_of,
                        const ca_tree *tree, int32_t **terms) {
    CA_ARENA(scratch, arena->error);
    ca_outline outline;
    ca_term_vote *votes;
    const bool *is_broad;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_TRY(ca_tree_broad_labels(&scratch, tree, &is_broad));
    CA_NEW(&scratch, votes, tree->annotation_count);
    CA_NEW(arena, *terms, tree->nodes);
    for (int32_t node = 0; node < tree->nodes; node++) {
        int64_t count = 0;
        for (int broad = 0; broad < 2 && !count; broad++)
            for (int64_t at = outline.starts[node]; at < outline.starts[node + 1]; at++)
                if (term_of[outline.members[at]] >= 0 && is_broad[outline.members[at]] == broad)
                    votes[count++] = (ca_term_vote){term_of[outline.members[at]], 1};
        (*terms)[node] = ca_ontology_agree(ontology, votes, count, 0.5);
    }
    return CA_OK;
}

ca_status ca_tree_add_terms(ca_arena *arena, const ca_ontology *ontology, const int32_t *term_of,
                            ca_tree *tree, ca_termed_tree *termed) {
    *termed = (ca_termed_tree){ontology, tree, .term_of = term_of};
    CA_TRY(ca_node_terms(arena, ontology, term_of, tree, &termed->node_terms));
    CA_NEW(arena, tree->terms, tree->annotation_count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const int32_t agreed = termed->node_terms[tree->node_of[at]];
        tree->terms[at] =
            (ca_terms){text_of(ontology->ids, term_of[at]), text_of(ontology->ids, agreed),
                       text_of(ontology->names, agreed)};
    }
    return CA_OK;
}

static ca_relation relate(const ca_ontology *ontology, int32_t a, int32_t b) {
    return a == b                             ? CA_SAME
           : a < 0 || b < 0                   ? CA_APART
           : ca_ontology_is_a(ontology, a, b) ? CA_INSIDE
           : ca_ontology_is_a(ontology, b, a) ? CA_AROUND
                                              : CA_APART;
}

/* Lists the terms in use that lie above a term with none between. `used` is 0 for the others. */
static void find_nearest(const ca_ontology *ontology, const int32_t *used, int32_t term,
                         GArray *nearest) {
    const int32_t *above;
    g_array_set_size(nearest, 0);
    for (int32_t at = ca_ontology_above(ontology, term, &above) - 1; at > 0; at--)
        if (used[above[at]])
            g_array_append_val(nearest, above[at]);
    for (guint at = nearest->len; at-- > 0;) {
        const int32_t *terms = (const int32_t *)nearest->data;
        guint other = 0;
        while (other < nearest->len &&
               (other == at || !ca_ontology_is_a(ontology, terms[other], terms[at])))
            other++;
        if (other < nearest->len)
            g_array_remove_index(nearest, at);
    }
}

typedef struct {
    const ca_termed_tree *termed;
    ca_outline outline;
    bool *is_whole;      /* each node's: it stands for all of its term */
    int32_t *first_with; /* each term's first such node, or 0 */
    GArray *found, *nearest;
} audit;

static bool share_batch(const audit *self, int32_t a, int32_t b) {
    const ca_annotation *annotations = self->termed->tree->annotations;
    const ca_outline *outline = &self->outline;
    for (int64_t at = outline->starts[a]; at < outline->starts[a + 1]; at++)
        for (int64_t other = outline->starts[b]; other < outline->starts[b + 1]; other++)
            if (!strcmp(annotations[outline->members[at]].batch,
                        annotations[outline->members[other]].batch))
                return true;
    return false;
}

static void add(const audit *self, int32_t node, int32_t other, ca_relation in_tree,
                ca_relation in_ontology) {
    const ca_disagreement found = {node,    -1,          other,
                                   in_tree, in_ontology, share_batch(self, node, other)};
    g_array_append_val(self->found, found);
}

static void check_labels(const audit *self, int32_t node) {
    const ca_termed_tree *termed = self->termed;
    for (int64_t at = self->outline.starts[node]; at < self->outline.starts[node + 1]; at++) {
        const int32_t annotation = (int32_t)self->outline.members[at];
        const int32_t own = termed->term_of[annotation];
        const ca_disagreement found = {node,
                                       annotation,
                                       node,
                                       CA_SAME,
                                       relate(termed->ontology, own, termed->node_terms[node]),
                                       false};
        if (own >= 0 && found.in_ontology != CA_SAME)
            g_array_append_val(self->found, found);
    }
}

static bool lies_under(const ca_termed_tree *termed, int32_t node, int32_t term) {
    do
        node = termed->tree->parent[node];
    while (node != CA_ROOT && termed->node_terms[node] != term);
    return node != CA_ROOT;
}

/*
 * A tree that is finer than the ontology does not contradict it: nodes of one term may nest, or be
 * kept apart by one batch. Nor need a node follow more than one of its term's parents.
 */
static void check_place(const audit *self, int32_t node) {
    const ca_termed_tree *termed = self->termed;
    const int32_t *terms = termed->node_terms, term = terms[node], twin = self->first_with[term];
    int32_t above = termed->tree->parent[node];
    while (above != CA_ROOT && terms[above] < 0)
        above = termed->tree->parent[above];
    const ca_relation to_above = relate(termed->ontology, term, terms[above]);
    if (above != CA_ROOT && (to_above == CA_AROUND || to_above == CA_APART))
        add(self, node, above, CA_INSIDE, to_above);
    if (lies_under(termed, node, term))
        return;
    if (self->is_whole[node] && twin != node && !share_batch(self, node, twin))
        add(self, node, twin, CA_APART, CA_SAME);
    find_nearest(termed->ontology, self->first_with, term, self->nearest);
    const int32_t *nearest = (const int32_t *)self->nearest->data;
    for (guint at = 0; at < self->nearest->len; at++)
        if (lies_under(termed, node, nearest[at]))
            return;
    for (guint at = 0; at < self->nearest->len; at++)
        if (!ca_outline_contains(&self->outline, node, self->first_with[nearest[at]]))
            add(self, node, self->first_with[nearest[at]], CA_APART, CA_INSIDE);
}

/* "activated T" has the term T cell, but other T cells need not lie under it. */
static ca_status find_whole_nodes(ca_arena *arena, audit *self) {
    const ca_termed_tree *termed = self->termed;
    const ca_tree *tree = termed->tree;
    ca_words *words;
    CA_TRY(ca_words_of_tree(arena, tree, termed->ontology, termed->term_of, &words));
    CA_NEW(arena, self->is_whole, tree->nodes);
    for (int32_t node = 1; node < tree->nodes; node++)
        self->is_whole[node] = !ca_outline_member_count(&self->outline, node);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        self->is_whole[tree->node_of[at]] |=
            termed->term_of[at] == termed->node_terms[tree->node_of[at]] &&
            !ca_words_exceed_term(words, at);
    return CA_OK;
}

ca_status ca_tree_disagreements(ca_arena *arena, const ca_termed_tree *termed,
                                ca_disagreement **found, int64_t *count) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(ca_disagreement));
    g_autoptr(GArray) nearest = g_array_new(false, false, sizeof(int32_t));
    audit self = {termed, .found = list, .nearest = nearest};
    CA_TRY(ca_outline_new(&scratch, termed->tree, NULL, &self.outline));
    CA_NEW(&scratch, self.first_with, termed->ontology->ids.count);
    CA_TRY(find_whole_nodes(&scratch, &self));
    const int32_t *order = self.outline.order;
    for (int32_t place = termed->tree->nodes - 1; place > 0; place--)
        if (termed->node_terms[order[place]] >= 0 && self.is_whole[order[place]])
            self.first_with[termed->node_terms[order[place]]] = order[place];
    for (int32_t place = 1; place < termed->tree->nodes; place++) {
        check_labels(&self, order[place]);
        if (termed->node_terms[order[place]] >= 0)
            check_place(&self, order[place]);
    }
    CA_NEW_COPY(arena, *found, list->data, *count = list->len);
    return CA_OK;
}

/* Gives each distinct key a node, in `node_of_key`, in a tree of the annotations that have terms.
 */
static ca_status group_by(ca_arena *arena, const ca_tree *tree, const int32_t *term_of,
                          const int32_t *key_of, int32_t *node_of_key, ca_tree *grouped) {
    ca_annotation *annotations;
    int32_t count = 0;
    CA_NEW(arena, annotations, tree->annotation_count);
    CA_TRY(ca_tree_new(arena, annotations, tree->annotation_count, grouped));
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        if (term_of[at] < 0)
            continue;
        int32_t *node = &node_of_key[key_of[at]];
        annotations[count] = tree->annotations[at];
        *node = *node ? *node : ca_tree_add(grouped, count, CA_ROOT);
        grouped->node_of[count++] = *node;
    }
    grouped->annotation_count = count;
    return CA_OK;
}

/* The pairs of annotations, in two nodes of the truth, that the tree nests. */
static int64_t nested_pairs(const ca_outline *truth, const ca_outline *kept, const int32_t *node_of,
                            int32_t low, int32_t high) {
    int64_t pairs = 0;
    for (int64_t at = truth->starts[low]; at < truth->starts[low + 1]; at++)
        for (int64_t other = truth->starts[high]; other < truth->starts[high + 1]; other++)
            pairs += ca_outline_contains(kept, node_of[truth->members[other]],
                                         node_of[truth->members[at]]);
    return pairs;
}

static ca_status hang_terms(const ca_ontology *ontology, const int32_t *node_of_term,
                            const ca_tree *kept, ca_tree *truth, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autoptr(GArray) nearest = g_array_new(false, false, sizeof(int32_t));
    ca_outline of_kept, of_truth;
    CA_TRY(ca_outline_new(&scratch, kept, NULL, &of_kept));
    CA_TRY(ca_outline_new(&scratch, truth, NULL, &of_truth));
    for (int32_t term = 0; term < ontology->ids.count; term++) {
        if (!node_of_term[term])
            continue;
        find_nearest(ontology, node_of_term, term, nearest);
        int64_t most = -1;
        for (int32_t at = 0, best = 0; at < (int32_t)nearest->len; at++) {
            const int32_t parent = g_array_index(nearest, int32_t, at);
            const int64_t pairs = nested_pairs(&of_truth, &of_kept, kept->node_of,
                                               node_of_term[term], node_of_term[parent]);
            if (pairs > most || (pairs == most && ca_ontology_is_deeper(ontology, parent, best))) {
                truth->parent[node_of_term[term]] = node_of_term[best = parent];
                most = pairs;
            }
        }
    }
    return CA_OK;
}

ca_status ca_trees_by_terms(ca_arena *arena, const ca_ontology *ontology, const int32_t *term_of,
                            const ca_tree *tree, ca_tree *kept, ca_tree *truth) {
    CA_ARENA(scratch, arena->error);
    int32_t *kept_node, *node_of_term;
    CA_NEW(&scratch, kept_node, tree->nodes);
    CA_NEW(&scratch, node_of_term, ontology->ids.count);
    CA_TRY(group_by(arena, tree, term_of, tree->node_of, kept_node, kept));
    CA_TRY(group_by(arena, tree, term_of, term_of, node_of_term, truth));
    for (int32_t node = 1; node < tree->nodes; node++) {
        int32_t above = tree->parent[node];
        while (above != CA_ROOT && !kept_node[above])
            above = tree->parent[above];
        if (kept_node[node])
            kept->parent[kept_node[node]] = kept_node[above];
    }
    return hang_terms(ontology, node_of_term, kept, truth, arena->error);
}
