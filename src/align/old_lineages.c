#include "align/old_lineages.h"

#include "align/pair_model.h"
#include "base/random.h"

#include <glib.h>
#include <string.h>

/* By node, of the annotations at or below it, in any order. */
static ca_status hash_nodes(ca_arena *arena, const ca_tree *tree, uint32_t **hashes) {
    CA_NEW(arena, *hashes, tree->nodes);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const ca_annotation *own = &tree->annotations[at];
        const uint32_t hash =
            (uint32_t)ca_random(ca_random_key(0, own->batch), ca_random_key(0, own->label));
        for (int32_t node = tree->node_of[at]; node > CA_ROOT; node = tree->parent[node])
            (*hashes)[node] += hash;
    }
    return CA_OK;
}

ca_status ca_hash_found_lineages(ca_arena *arena, const ca_tree *tree, ca_lineage_hashes *found) {
    found->count = 0;
    CA_TRY(hash_nodes(arena, tree, &found->items));
    for (int32_t node = 1; tree->lineages && node < tree->nodes; node++)
        if (tree->lineages[node].is_found)
            found->items[found->count++] = found->items[node];
    return CA_OK;
}

ca_status ca_mark_found_lineages(ca_lineage_hashes found, ca_tree *tree, ca_error *error) {
    CA_ARENA(scratch, error);
    uint32_t *hashes;
    CA_TRY(hash_nodes(&scratch, tree, &hashes));
    for (int32_t node = 1; tree->lineages && node < tree->nodes; node++)
        for (int64_t at = 0; at < found.count; at++)
            tree->lineages[node].is_found |= hashes[node] == found.items[at];
    return CA_OK;
}

typedef struct {
    const ca_tree *old, *tree;
    ca_outline before, now;
    ca_evidence evidence;
    const ca_name_evidence *names;
    const ca_met_batches *met; /* or NULL for all */
    int32_t lineage, node;     /* in hand, of the old tree and of the new */
} defender;

/* Where an annotation stands to the node and the lineage in hand. The first two are under it. */
typedef enum { OUTSIDER, MEMBER, MEMBER_ELSEWHERE, UNCONCERNED, SIDES } side;

static side side_of(const defender *self, int32_t annotation) {
    const int32_t was = self->old->node_of[annotation];
    if (was < 0)
        return UNCONCERNED;
    const bool is_member = ca_outline_contains(&self->before, self->lineage, was);
    if (ca_outline_contains(&self->now, self->node, self->tree->node_of[annotation]))
        return is_member ? MEMBER : OUTSIDER;
    return is_member ? MEMBER_ELSEWHERE : UNCONCERNED;
}

/* The side that the node must give up, or UNCONCERNED if it does not cut across the lineage. */
static side weaker_side(const defender *self) {
    int64_t gains[SIDES] = {0};
    bool has[SIDES] = {0};
    for (int32_t at = 0; at < self->tree->annotation_count; at++)
        has[side_of(self, at)] = true;
    if (!has[OUTSIDER] || !has[MEMBER] || !has[MEMBER_ELSEWHERE])
        return UNCONCERNED;
    const ca_met_batches *met = self->met;
    const int64_t *range = self->now.starts + self->node;
    for (int32_t at = 0; at < self->tree->annotation_count; at++)
        for (const int64_t *own = self->now.members + range[0]; own < self->now.members + range[1];
             own++)
            if (!met ||
                ca_partner_place(&met->partners, met->batch_of[*own], met->batch_of[at]) >= 0)
                gains[side_of(self, at)] += CA_STRANGERS;
    for (int64_t at = 0; at < self->evidence.count; at++) {
        const ca_label_pair *pair = &self->evidence.pairs[at];
        for (int own = 0; own < 2; own++)
            if (self->tree->node_of[pair->annotations[own]] == self->node)
                gains[side_of(self, pair->annotations[!own])] +=
                    ca_weigh(pair, self->names).gains[own ? CA_INSIDE : CA_AROUND];
    }
    return gains[MEMBER] < gains[OUTSIDER] ? MEMBER : OUTSIDER;
}

/* Adds the rules that part the node from that side, if some tree obeys them with the others. */
static ca_status part_from(const defender *self, side lost, GArray *rules, bool *possible,
                           ca_error *error) {
    CA_ARENA(scratch, error);
    const guint before = rules->len;
    const int64_t *range = self->now.starts + self->node;
    for (int32_t at = 0; at < self->tree->annotation_count; at++)
        for (int64_t own = range[0]; own < range[1] && side_of(self, at) == lost; own++) {
            const ca_rule rule = {(int32_t)self->now.members[own], at, CA_APART, CA_BY_LINEAGE};
            g_array_append_val(rules, rule);
        }
    ca_tree trial;
    CA_TRY(ca_tree_new(&scratch, NULL, self->tree->annotation_count, &trial));
    CA_TRY(ca_rules_obey((ca_rules){(ca_rule *)rules->data, rules->len}, &trial, possible, error));
    if (!*possible)
        g_array_set_size(rules, before);
    return CA_OK;
}

static ca_status defend_against(defender *self, GArray *rules, ca_error *error) {
    bool is_parted = false;
    for (int32_t place = 1; !is_parted && place < self->old->nodes; place++) {
        self->lineage = self->before.order[place];
        if (ca_outline_member_count(&self->before, self->lineage) ||
            self->old->lineages[self->lineage].is_found)
            continue;
        const side weaker = weaker_side(self);
        if (weaker != UNCONCERNED)
            CA_TRY(part_from(self, weaker, rules, &is_parted, error));
        if (weaker != UNCONCERNED && !is_parted)
            CA_TRY(part_from(self, weaker == MEMBER ? OUTSIDER : MEMBER, rules, &is_parted, error));
    }
    return CA_OK;
}

ca_status ca_lineages_defend(ca_arena *arena, const ca_tree *old, const ca_tree *tree,
                             ca_evidence evidence, const ca_name_evidence *names,
                             const ca_met_batches *met, ca_rules *rules) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(ca_rule));
    defender self = {old, tree, .evidence = evidence, .names = names, .met = met};
    bool *is_old;
    CA_TRY(ca_outline_new(&scratch, old, NULL, &self.before));
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &self.now));
    CA_NEW(&scratch, is_old, tree->nodes);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        is_old[tree->node_of[at]] |= old->node_of[at] >= 0;
    g_array_append_vals(all, rules->items, (guint)rules->count);
    for (self.node = 1; self.node < tree->nodes; self.node++)
        if (!is_old[self.node] && self.now.size[self.node] > 2)
            CA_TRY(defend_against(&self, all, arena->error));
    if (all->len > rules->count)
        CA_NEW_COPY(arena, rules->items, all->data, rules->count = all->len);
    return CA_OK;
}

/* Counts of the old annotations at or below a node of the new tree. */
typedef struct {
    int32_t all, members; /* members are those of the lineage in hand */
    int32_t in_children;  /* members under those of its children that have only members */
} tally;

typedef struct {
    const ca_tree *old;
    ca_outline outline; /* of the old tree */
    ca_tree *tree;
    int32_t *became; /* each old node's in the new tree; the root until it has one */
    bool *is_old;    /* by node of the new tree */
    tally *tallies;
} keeper;

static bool is_wholly_inside(const keeper *self, int32_t node) {
    const tally *own = &self->tallies[node];
    return node != CA_ROOT && own->members && own->members == own->all;
}

/* Returns the node under which most of the lineage's members hang, or -1 if it has none. */
static int32_t find_home(const keeper *self, int32_t lineage) {
    const ca_tree *tree = self->tree;
    tally *tallies = memset(self->tallies, 0, tree->nodes * sizeof(tally));
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        if (self->old->node_of[at] < 0)
            continue;
        const bool is_member = ca_outline_contains(&self->outline, lineage, self->old->node_of[at]);
        for (int32_t node = tree->node_of[at]; node != CA_ROOT; node = tree->parent[node]) {
            tallies[node].all++;
            tallies[node].members += is_member;
        }
    }
    int32_t home = -1;
    for (int32_t node = 1; node < tree->nodes; node++) {
        const int32_t parent = tree->parent[node];
        if (!is_wholly_inside(self, node) || is_wholly_inside(self, parent))
            continue;
        tallies[parent].in_children += tallies[node].members;
        if (home < 0 || tallies[parent].in_children > tallies[home].in_children)
            home = parent;
    }
    return home;
}

static void gather_members(const keeper *self, int32_t lineage) {
    ca_tree *tree = self->tree;
    const int32_t home = find_home(self, lineage), nodes = tree->nodes;
    if (home < 0)
        return;
    int32_t *kept = &self->became[lineage];
    for (int32_t node = 1; node < nodes; node++)
        if (tree->parent[node] == home && is_wholly_inside(self, node) && !self->is_old[node] &&
            self->tallies[node].members == self->tallies[home].in_children)
            *kept = node;
    if (*kept == CA_ROOT) {
        *kept = ca_tree_add_lineage(tree, (ca_lineage){0}, home);
        for (int32_t node = 1; node < nodes; node++)
            if (tree->parent[node] == home && is_wholly_inside(self, node))
                tree->parent[node] = *kept;
    }
    self->is_old[*kept] = true;
}

ca_status ca_lineages_keep(ca_arena *arena, const ca_tree *old, ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    keeper self = {old, .tree = tree};
    CA_TRY(ca_outline_new(&scratch, old, NULL, &self.outline));
    CA_TRY(ca_tree_reserve(arena, tree, old->nodes));
    CA_NEW(&scratch, self.became, old->nodes);
    CA_NEW(&scratch, self.is_old, tree->nodes + old->nodes);
    CA_NEW(&scratch, self.tallies, tree->nodes + old->nodes);
    for (int32_t at = 0; at < tree->annotation_count; at++)
        if (old->node_of[at] >= 0)
            self.is_old[self.became[old->node_of[at]] = tree->node_of[at]] = true;
    const int32_t *order = self.outline.order;
    for (int32_t place = old->nodes - 1; place > 0; place--)
        if (!ca_outline_member_count(&self.outline, order[place]))
            gather_members(&self, order[place]);
    for (int32_t place = 1; place < old->nodes; place++) {
        const int32_t node = order[place];
        if (self.became[node] == CA_ROOT) /* a lineage with nothing in it */
            self.became[node] =
                ca_tree_add_lineage(tree, (ca_lineage){0}, self.became[old->parent[node]]);
        if (old->lineages)
            tree->lineages[self.became[node]] = old->lineages[node];
    }
    return ca_tree_renumber(tree, arena->error);
}
