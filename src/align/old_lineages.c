#include "align/lineages.h"
#include "tree/tree.h"

#include <string.h>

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
