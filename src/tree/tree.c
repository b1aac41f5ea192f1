#include "tree/tree.h"

#include "tree/outline.h"

#include "base/names.h"

#include <string.h>

ca_status ca_tree_new(ca_arena *arena, const ca_annotation *annotations, int32_t count,
                      ca_tree *tree) {
    *tree = (ca_tree){.annotations = annotations, .annotation_count = count, .nodes = 1};
    CA_NEW(arena, tree->node_of, count);
    CA_NEW(arena, tree->parent, (int64_t)count + 1);
    for (int32_t annotation = 0; annotation < count; annotation++)
        tree->node_of[annotation] = -1;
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
