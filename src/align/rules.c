/*
 * Annotations that nesting connects have one topmost among them in any tree. It is inside none of
 * them and apart from none, and any that qualifies will do. So the rules can be obeyed exactly if
 * taking such tops away, level by level, uses all of them up.
 */
#include "align/rules.h"

#include "base/order.h"
#include "tree/tree.h"

#include <string.h>

ca_status ca_rules_add_tree(ca_arena *arena, const ca_tree *frozen, ca_rules *rules) {
    CA_ARENA(scratch, arena->error);
    ca_outline outline;
    int64_t *starts, *children, room = rules->count + 2 * (int64_t)frozen->annotation_count;
    CA_TRY(ca_outline_new(&scratch, frozen, NULL, &outline));
    CA_TRY(ca_list_by_group(&scratch, frozen->parent, frozen->nodes, frozen->nodes, &starts,
                            &children));
    for (int32_t node = 0; node < frozen->nodes; node++)
        room += (starts[node + 1] - starts[node]) * (starts[node + 1] - starts[node]) / 2;
    ca_rule *all;
    CA_NEW_UNSET(arena, all, room);
    for (int64_t at = 0; at < rules->count; at++)
        all[at] = rules->items[at];
    rules->items = all;
#define FIRST(node) ((int32_t)outline.members[outline.starts[node]])
    for (int32_t at = 0; at < frozen->annotation_count; at++)
        if (frozen->node_of[at] >= 0)
            all[rules->count++] = (ca_rule){at, FIRST(frozen->node_of[at]), CA_SAME, 0};
    for (int32_t parent = 0; parent < frozen->nodes; parent++)
        for (int64_t at = starts[parent]; at < starts[parent + 1]; at++) {
            if (parent != CA_ROOT)
                all[rules->count++] = (ca_rule){FIRST(children[at]), FIRST(parent), CA_INSIDE, 0};
            for (int64_t other = starts[parent]; other < at; other++)
                all[rules->count++] =
                    (ca_rule){FIRST(children[at]), FIRST(children[other]), CA_APART, 0};
        }
#undef FIRST
    return CA_OK;
}

/* Sets of annotations, each known by its lowest. */
static int32_t find(int32_t *sets, int32_t item) {
    while (sets[item] != item)
        item = sets[item] = sets[sets[item]];
    return item;
}

static void unite(int32_t *sets, int32_t a, int32_t b) {
    a = find(sets, a);
    b = find(sets, b);
    sets[ca_max(a, b)] = (int32_t)ca_min(a, b);
}

typedef struct {
    ca_rules rules;
    ca_tree *tree;
    int32_t *equals, *clades; /* sets */
    int32_t *parent, *top;    /* by annotation, the node that it waits under; by clade, a node */
    bool *waits, *barred;     /* by the first of equals */
} builder;

/* The ends of a rule, if both still wait. */
static bool is_open(const builder *b, const ca_rule *rule, int32_t *first, int32_t *second) {
    *first = find(b->equals, rule->a);
    *second = find(b->equals, rule->b);
    return rule->relation != CA_SAME && b->waits[*first] && b->waits[*second];
}

static void find_clades(const builder *b) {
    for (int32_t at = 0; at < b->tree->annotation_count; at++) {
        b->clades[at] = at;
        b->barred[at] = false;
        b->top[at] = -1;
    }
    const ca_rule *end = b->rules.items + b->rules.count;
    int32_t first, second;
    for (const ca_rule *rule = b->rules.items; rule < end; rule++)
        if (rule->relation == CA_INSIDE && is_open(b, rule, &first, &second)) {
            unite(b->clades, first, second);
            b->barred[first] = true;
        }
    for (const ca_rule *rule = b->rules.items; rule < end; rule++)
        if (rule->relation == CA_APART && is_open(b, rule, &first, &second) &&
            find(b->clades, first) == find(b->clades, second))
            b->barred[first] = b->barred[second] = true;
}

/* Places each clade's top, and returns how many still wait, or -1 if a clade has none. */
static int32_t place_level(const builder *b) {
    find_clades(b);
    const int32_t count = b->tree->annotation_count;
    for (int32_t at = 0; at < count; at++)
        if (b->waits[at] && !b->barred[at] && b->top[find(b->clades, at)] < 0) {
            b->top[find(b->clades, at)] = ca_tree_add(b->tree, at, b->parent[at]);
            b->waits[at] = false;
        }
    int32_t waiting = 0;
    for (int32_t at = 0; at < count; at++) {
        if (b->waits[at] && (b->parent[at] = b->top[find(b->clades, at)]) < 0)
            return -1;
        waiting += b->waits[at];
    }
    return waiting;
}

ca_status ca_rules_obey(ca_rules rules, ca_tree *tree, bool *possible, ca_error *error) {
    CA_ARENA(scratch, error);
    const int32_t count = tree->annotation_count;
    builder b = {rules, .tree = tree};
    CA_NEW(&scratch, b.equals, count);
    CA_NEW(&scratch, b.clades, count);
    CA_NEW(&scratch, b.parent, count);
    CA_NEW(&scratch, b.top, count);
    CA_NEW(&scratch, b.waits, count);
    CA_NEW(&scratch, b.barred, count);
    tree->nodes = 1;
    for (int32_t at = 0; at < count; at++) {
        b.equals[at] = at;
        tree->node_of[at] = -1;
    }
    for (int64_t at = 0; at < rules.count; at++)
        if (rules.items[at].relation == CA_SAME)
            unite(b.equals, rules.items[at].a, rules.items[at].b);
    for (int64_t at = 0; at < rules.count; at++)
        b.waits[find(b.equals, rules.items[at].a)] = b.waits[find(b.equals, rules.items[at].b)] =
            true;
    int32_t waiting = 1;
    while (waiting > 0)
        waiting = place_level(&b);
    *possible = waiting == 0;
    for (int32_t at = 0; at < count; at++)
        tree->node_of[at] = tree->node_of[find(b.equals, at)];
    return CA_OK;
}

/* Drops ever smaller runs of rules, wherever the rest still contradict each other. */
ca_status ca_rules_blame(ca_rules *rules, int32_t annotations, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_tree tree;
    ca_rules rest;
    CA_TRY(ca_tree_new(&scratch, NULL, annotations, &tree));
    CA_NEW_UNSET(&scratch, rest.items, rules->count);
    for (int64_t run = rules->count; run > 1;) {
        run = ca_div_up(run, 2);
        for (int64_t first = 0; first < rules->count;) {
            const int64_t end = ca_min(first + run, rules->count);
            rest.count = rules->count - (end - first);
            memcpy(rest.items, rules->items, (size_t)first * sizeof(ca_rule));
            memcpy(rest.items + first, rules->items + end,
                   (size_t)(rules->count - end) * sizeof(ca_rule));
            bool possible;
            CA_TRY(ca_rules_obey(rest, &tree, &possible, error));
            if (possible) {
                first = end;
                continue;
            }
            memcpy(rules->items, rest.items, (size_t)rest.count * sizeof(ca_rule));
            rules->count = rest.count;
        }
    }
    return CA_OK;
}

ca_tie ca_rule_tie(ca_rule rule) {
    ca_tie tie = {rule.a, rule.b, {0}};
    for (ca_relation relation = CA_SAME; relation < CA_APART; relation++)
        tie.gains[relation] = rule.relation == relation   ? CA_GAIN_OF_RULE
                              : rule.relation == CA_APART ? -CA_GAIN_OF_RULE
                                                          : 0;
    return tie;
}
