/*
 * The first batch's labels hang from the root. Each further batch is compared with the root's
 * children, to find its new types; then with the leaves; and what is still unplaced with one level
 * after another, up to the top. A label that is the parent of some nodes waits for the level that
 * shows where it belongs. Whatever is left at the top takes the best place that was seen for it.
 */

#include "methods/otharmonizer/otharmonizer.h"

typedef struct {
    ca_comparer comparer;
    const ca_relation_settings *rules;
    ca_tree *tree;
    int32_t first, end; /* the annotations of the batch being added */
    int32_t old_nodes;  /* how many there were before it */

    int32_t *level, level_size; /* the nodes being compared; none is above another */
    int32_t *waiting, waiting_size;
    int32_t *claimant; /* for each node, the waiting label that is its parent, or -1 */
    int32_t *fallback; /* for each label, the top node that it was related to */
    int32_t *group_of, *group_of_node;
} grower;

static bool is_placed(const grower *g, int32_t annotation) {
    return g->tree->node_of[annotation] >= 0;
}

/* A node's cells are those of the earlier batches' annotations at or below it. */
static ca_status compare_level(grower *g, ca_arena *arena, ca_relations *relations) {
    const ca_tree *tree = g->tree;
    for (int32_t node = 0; node < tree->nodes; node++)
        g->group_of_node[node] = -1;
    for (int32_t at = 0; at < g->level_size; at++)
        g->group_of_node[g->level[at]] = at;
    for (int32_t annotation = 0; annotation < tree->annotation_count; annotation++) {
        int32_t node =
            annotation >= g->first && annotation < g->end ? -1 : tree->node_of[annotation];
        while (node >= 0 && g->group_of_node[node] < 0)
            node = tree->parent[node];
        g->group_of[annotation] = node >= 0 ? g->group_of_node[node] : -1;
    }
    for (int32_t at = 0; at < g->waiting_size; at++)
        g->group_of[g->waiting[at]] = g->level_size + at;
    ca_transport transport;
    CA_TRY(
        ca_compare(&g->comparer, arena, g->group_of, g->level_size, g->waiting_size, &transport));
    return ca_relate(arena, g->rules, &transport, relations);
}

static void drop_placed(grower *g) {
    int32_t kept = 0;
    for (int32_t at = 0; at < g->waiting_size; at++)
        if (!is_placed(g, g->waiting[at]))
            g->waiting[kept++] = g->waiting[at];
    g->waiting_size = kept;
}

/* Labels of one batch are disjoint, so one of them cannot be put at or above another. */
static bool holds_new_label(const grower *g, int32_t top) {
    for (int32_t annotation = g->first; annotation < g->end; annotation++)
        if (is_placed(g, annotation) &&
            ca_tree_contains(g->tree, top, g->tree->node_of[annotation]))
            return true;
    return false;
}

/* The nearest node, at or above the given one, that is under no label of this batch. */
static int32_t free_parent(const grower *g, int32_t node) {
    for (int32_t annotation = g->first; annotation < g->end; annotation++)
        if (is_placed(g, annotation) &&
            ca_tree_contains(g->tree, g->tree->node_of[annotation], node))
            return g->tree->parent[g->tree->node_of[annotation]];
    return node;
}

/* Whether a label claims most of the leaves at or below a node. */
static bool covers(const grower *g, int32_t annotation, int32_t top) {
    if (g->claimant[top] == annotation)
        return true;
    int32_t balance = 0;
    for (int32_t node = 1; node < g->old_nodes; node++)
        if (g->tree->parent[node] == top)
            balance += covers(g, annotation, node) ? 1 : -1;
    return balance > 0;
}

static bool claims_any(const grower *g, int32_t annotation) {
    for (int32_t node = 1; node < g->old_nodes; node++)
        if (g->claimant[node] == annotation)
            return true;
    return false;
}

static bool could_adopt(const grower *g, int32_t annotation, int32_t node) {
    return node < g->old_nodes && covers(g, annotation, node) && !holds_new_label(g, node);
}

/* A new node under `parent`, above those of its children that the label covers. */
static void insert(grower *g, int32_t annotation, int32_t parent) {
    ca_tree *tree = g->tree;
    parent = free_parent(g, parent);
    const int32_t added = ca_tree_add(tree, annotation, parent);
    for (int32_t node = 1; node < g->old_nodes; node++)
        if (tree->parent[node] == parent && could_adopt(g, annotation, node))
            tree->parent[node] = added;
}

static void place_equal(grower *g, int32_t annotation, int32_t node) {
    bool all_of_it = !holds_new_label(g, node) && free_parent(g, node) == node;
    for (int32_t child = 1; child < g->tree->nodes; child++)
        if (g->tree->parent[child] == node && !could_adopt(g, annotation, child))
            all_of_it = false;
    if (all_of_it)
        g->tree->node_of[annotation] = node;
    else
        insert(g, annotation, node);
}

static ca_status find_new_types(grower *g) {
    CA_ARENA(scratch, g->comparer.context->error);
    g->level_size = 0;
    for (int32_t node = 1; node < g->old_nodes; node++)
        if (g->tree->parent[node] == CA_ROOT)
            g->level[g->level_size++] = node;
    ca_relations found;
    CA_TRY(compare_level(g, &scratch, &found));
    for (int32_t at = 0; at < g->waiting_size; at++) {
        const int64_t group = g->level_size + at;
        if (found.roles[group] == CA_UNRELATED)
            ca_tree_add(g->tree, g->waiting[at], CA_ROOT);
        g->fallback[g->waiting[at]] =
            found.roles[group] == CA_PARENT ? CA_ROOT : g->level[found.partners[group]];
    }
    drop_placed(g);
    return CA_OK;
}

static ca_status place_at_level(grower *g) {
    CA_ARENA(scratch, g->comparer.context->error);
    ca_relations found;
    CA_TRY(compare_level(g, &scratch, &found));
    for (int32_t at = 0; at < g->level_size; at++)
        if (found.roles[at] == CA_CHILD)
            g->claimant[g->level[at]] = g->waiting[found.partners[at] - g->level_size];
    for (int32_t at = 0; at < g->waiting_size; at++) {
        const int64_t group = g->level_size + at;
        if (found.roles[group] == CA_EQUAL)
            place_equal(g, g->waiting[at], g->level[found.partners[group]]);
        else if (found.roles[group] == CA_CHILD)
            insert(g, g->waiting[at], g->level[found.partners[group]]);
    }
    drop_placed(g);
    return CA_OK;
}

/* Sets the level to the old nodes at a depth, and the old leaves above it. */
static void set_level(grower *g, const int32_t *depths, const bool *is_inner, int32_t depth) {
    g->level_size = 0;
    for (int32_t node = 1; node < g->old_nodes; node++)
        if (depths[node] == depth || (depths[node] < depth && !is_inner[node]))
            g->level[g->level_size++] = node;
}

/* The lowest node that is above all that a label claims. */
static int32_t above_claims(const grower *g, int32_t annotation) {
    int32_t top = -1;
    for (int32_t node = 1; node < g->old_nodes; node++) {
        if (g->claimant[node] != annotation)
            continue;
        top = top < 0 ? g->tree->parent[node] : top;
        while (top == node || !ca_tree_contains(g->tree, top, node))
            top = g->tree->parent[top];
    }
    return top;
}

static ca_status climb(grower *g) {
    CA_ARENA(scratch, g->comparer.context->error);
    int32_t *depths, deepest = 0;
    bool *is_inner;
    CA_NEW(&scratch, depths, g->old_nodes);
    CA_NEW(&scratch, is_inner, g->old_nodes);
    for (int32_t node = 1; node < g->old_nodes; node++) {
        depths[node] = ca_tree_depth(g->tree, node);
        deepest = depths[node] > deepest ? depths[node] : deepest;
        is_inner[g->tree->parent[node]] = true;
        g->claimant[node] = -1;
    }
    /* In a flat tree the leaves are the root's children, so one comparison does for both. */
    if (deepest > 1)
        CA_TRY(find_new_types(g));
    for (int32_t depth = deepest; depth > 0 && g->waiting_size; depth--) {
        set_level(g, depths, is_inner, depth);
        CA_TRY(place_at_level(g));
    }
    return CA_OK;
}

static ca_status add_batch(grower *g, int64_t batch) {
    const ca_labelled *labelled = g->comparer.labelled;
    g->first = (int32_t)labelled->batch_starts[batch];
    g->end = (int32_t)labelled->batch_starts[batch + 1];
    g->old_nodes = g->tree->nodes;
    g->waiting_size = 0;
    for (int32_t annotation = g->first; annotation < g->end; annotation++)
        if (ca_sampled_cells(labelled, annotation))
            g->waiting[g->waiting_size++] = annotation;
    if (g->old_nodes > 1 && g->waiting_size)
        CA_TRY(climb(g));
    for (int32_t at = 0; at < g->waiting_size; at++) {
        const int32_t annotation = g->waiting[at];
        insert(g, annotation,
               claims_any(g, annotation) ? above_claims(g, annotation) : g->fallback[annotation]);
    }
    return CA_OK;
}

ca_status ca_grow_tree(const ca_context *context, const ca_transport_settings *transport,
                       const ca_relation_settings *rules, const ca_labelled *labelled,
                       const int64_t *order, ca_tree *tree) {
    CA_ARENA(scratch, context->error);
    grower g = {{context, transport, labelled}, rules, .tree = tree};
    if (context->comm->rank == 0) {
        int32_t **lists[] = {&g.level,    &g.waiting,  &g.claimant,
                             &g.fallback, &g.group_of, &g.group_of_node};
        for (int at = 0; at < CA_COUNT(lists); at++)
            CA_NEW(&scratch, *lists[at], labelled->count + 1);
        for (int64_t at = 0; at < labelled->batches; at++) {
            CA_TRY(add_batch(&g, order[at]));
            ca_progress_advance(context->progress, at + 1, labelled->batches);
        }
        /* Labels without usable cells could not be compared with any. */
        for (int32_t annotation = 0; annotation < labelled->count; annotation++)
            if (!is_placed(&g, annotation))
                ca_tree_add(tree, annotation, CA_ROOT);
    }
    return ca_compare_finish(&g.comparer);
}
