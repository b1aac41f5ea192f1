#include "tree/outline.h"

#include "base/order.h"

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
    CA_NEW(arena, outline->starts, (int64_t)tree->nodes + 1);
    CA_NEW(arena, outline->members, tree->annotation_count);
    ca_order_by_group(tree->node_of, tree->annotation_count, tree->nodes, outline->starts,
                      outline->members);
    if (keys)
        return walk(tree, keys, outline, arena->error);

    CA_ARENA(scratch, arena->error);
    double *firsts;
    CA_NEW(&scratch, firsts, tree->nodes);
    key_by_annotations(tree, outline, firsts);
    return walk(tree, firsts, outline, arena->error);
}
