#include "tree/tree.h"

#include "base/names.h"
#include "base/order.h"

#include <string.h>

ca_status ca_tree_new(ca_arena *arena, const ca_annotation *annotations, int32_t count,
                      ca_tree *tree) {
    *tree = (ca_tree){.annotations = annotations, .annotation_count = count, .nodes = 1};
    CA_NEW_NONE(arena, tree->node_of, count);
    CA_NEW(arena, tree->parent, (int64_t)count + 1);
    tree->parent[CA_ROOT] = -1;
    return CA_OK;
}

int32_t ca_tree_add(ca_tree *tree, int32_t annotation, int32_t parent) {
    const int32_t node = tree->nodes++;
    tree->parent[node] = parent;
    tree->node_of[annotation] = node;
    return node;
}

ca_status ca_tree_reserve(ca_arena *arena, ca_tree *tree, int32_t more) {
    const ca_tree old = *tree;
    CA_NEW(arena, tree->parent, (int64_t)old.nodes + more);
    CA_NEW(arena, tree->lineages, (int64_t)old.nodes + more);
    memcpy(tree->parent, old.parent, old.nodes * sizeof *old.parent);
    if (old.lineages)
        memcpy(tree->lineages, old.lineages, old.nodes * sizeof *old.lineages);
    return CA_OK;
}

int32_t ca_tree_add_lineage(ca_tree *tree, ca_lineage lineage, int32_t parent) {
    tree->parent[tree->nodes] = parent;
    tree->lineages[tree->nodes] = lineage;
    return tree->nodes++;
}

ca_status ca_tree_without_lineages(ca_arena *arena, const ca_tree *tree, ca_tree *bare) {
    CA_ARENA(scratch, arena->error);
    const ca_tree whole = *tree;
    ca_outline outline;
    int32_t *kept; /* each node's own in the bare tree, or else its ancestor's */
    CA_TRY(ca_outline_new(&scratch, &whole, NULL, &outline));
    CA_NEW(&scratch, kept, whole.nodes);
    CA_TRY(ca_tree_new(arena, whole.annotations, whole.annotation_count, bare));
    for (int32_t place = 1; place < whole.nodes; place++) {
        const int32_t node = outline.order[place];
        kept[node] = kept[whole.parent[node]];
        if (ca_outline_member_count(&outline, node))
            kept[node] =
                ca_tree_add(bare, (int32_t)outline.members[outline.starts[node]], kept[node]);
        for (int64_t at = outline.starts[node]; at < outline.starts[node + 1]; at++)
            bare->node_of[outline.members[at]] = kept[node];
    }
    return CA_OK;
}

const char *ca_conflict_name(ca_conflict conflict) {
    return (const char *[]){"", "overlaps", "crosses"}[conflict];
}

int32_t ca_tree_depth(const ca_tree *tree, int32_t node) {
    int32_t depth = 0;
    for (; node != CA_ROOT; node = tree->parent[node])
        depth++;
    return depth;
}

bool ca_tree_contains(const ca_tree *tree, int32_t top, int32_t node) {
    while (node >= 0 && node != top)
        node = tree->parent[node];
    return node == top;
}

ca_relation ca_node_relation(const ca_tree *tree, int32_t a, int32_t b) {
    return a == b                         ? CA_SAME
           : ca_tree_contains(tree, b, a) ? CA_INSIDE
           : ca_tree_contains(tree, a, b) ? CA_AROUND
                                          : CA_APART;
}

ca_relation ca_tree_relation(const ca_tree *tree, int32_t a, int32_t b) {
    return ca_node_relation(tree, tree->node_of[a], tree->node_of[b]);
}

ca_status ca_tree_nodes_of(ca_arena *arena, const ca_tree *tree, const int32_t *annotations,
                           int64_t count, int32_t **nodes) {
    CA_NEW_UNSET(arena, *nodes, count);
    for (int64_t at = 0; at < count; at++)
        (*nodes)[at] = annotations[at] < 0 ? -1 : tree->node_of[annotations[at]];
    return CA_OK;
}

int32_t ca_tree_find_label(const ca_tree *tree, const char *label, int32_t *other) {
    int32_t node = *other = -1;
    for (int32_t at = 0; at < tree->annotation_count && *other < 0; at++)
        if (tree->node_of[at] != node && ca_same_text(tree->annotations[at].label, label))
            *(node < 0 ? &node : other) = tree->node_of[at];
    return node;
}

ca_status ca_tree_renumber(ca_tree *tree, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_outline outline;
    ca_tree old = *tree;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_TRY(ca_tree_reserve(&scratch, &old, 0));
    for (int32_t node = 1; node < tree->nodes; node++) {
        tree->parent[outline.place[node]] = outline.place[old.parent[node]];
        if (tree->lineages)
            tree->lineages[outline.place[node]] = old.lineages[node];
    }
    for (int32_t annotation = 0; annotation < tree->annotation_count; annotation++)
        if (tree->node_of[annotation] >= 0)
            tree->node_of[annotation] = outline.place[tree->node_of[annotation]];
    return CA_OK;
}

/* Links each node to its first child and its next sibling; the root stands for none. */
static ca_status link_children(const ca_tree *tree, const double *keys, int32_t *first_child,
                               int32_t *next_sibling, ca_error *error) {
    CA_ARENA(scratch, error);
    int64_t *by_key;
    CA_NEW(&scratch, by_key, tree->nodes);
    ca_order_rising(keys, tree->nodes, by_key);
    for (int32_t at = tree->nodes - 1; at >= 0; at--) {
        const int32_t node = (int32_t)by_key[at], parent = tree->parent[node];
        if (node == CA_ROOT)
            continue;
        CA_REQUIRE(error, parent >= 0 && parent < tree->nodes);
        next_sibling[node] = first_child[parent];
        first_child[parent] = node;
    }
    return CA_OK;
}

static ca_status walk(const ca_tree *tree, const double *keys, ca_outline *outline,
                      ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *first_child, *next_sibling, reached = 0, node = CA_ROOT;
    CA_NEW(&scratch, first_child, tree->nodes);
    CA_NEW(&scratch, next_sibling, tree->nodes);
    CA_TRY(link_children(tree, keys, first_child, next_sibling, error));
    do {
        outline->place[node] = reached;
        outline->order[reached++] = node;
        outline->depth[node] = node == CA_ROOT ? 0 : outline->depth[tree->parent[node]] + 1;
        int32_t next = first_child[node];
        for (; next == CA_ROOT && node >= 0; node = tree->parent[node]) {
            outline->size[node] = reached - outline->place[node];
            next = next_sibling[node];
        }
        node = next;
    } while (node != CA_ROOT);
    CA_REQUIRE(error, reached == tree->nodes);
    return CA_OK;
}

static void key_by_annotations(const ca_tree *tree, const ca_outline *outline, double *keys) {
    for (int32_t node = 0; node < tree->nodes; node++)
        keys[node] = tree->annotation_count;
    for (int32_t at = 0; at < tree->annotation_count; at++)
        for (int32_t node = tree->node_of[at]; node > CA_ROOT && keys[node] > at;) {
            keys[node] = at;
            node = tree->parent[node];
            if (node < 0 || node >= tree->nodes || ca_outline_member_count(outline, node))
                break;
        }
}

ca_status ca_outline_new(ca_arena *arena, const ca_tree *tree, const double *keys,
                         ca_outline *outline) {
    outline->nodes = tree->nodes;
    CA_NEW(arena, outline->order, tree->nodes);
    CA_NEW(arena, outline->place, tree->nodes);
    CA_NEW(arena, outline->size, tree->nodes);
    CA_NEW(arena, outline->depth, tree->nodes);
    CA_TRY(ca_list_by_group(arena, tree->node_of, tree->annotation_count, tree->nodes,
                            &outline->starts, &outline->members));
    if (keys)
        return walk(tree, keys, outline, arena->error);

    CA_ARENA(scratch, arena->error);
    double *firsts;
    CA_NEW(&scratch, firsts, tree->nodes);
    key_by_annotations(tree, outline, firsts);
    return walk(tree, firsts, outline, arena->error);
}
