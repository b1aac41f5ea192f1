#include "tree/taxonomy.h"

static ca_tree shape_of(const ca_taxonomy *taxonomy) {
    return (ca_tree){.parent = taxonomy->parent, .nodes = (int32_t)taxonomy->ids.count};
}

ca_status ca_taxonomy_flat(ca_arena *arena, ca_names labels, ca_taxonomy *taxonomy) {
    const int64_t nodes = labels.count + 1;
    *taxonomy = (ca_taxonomy){.ids.count = nodes, .names.count = nodes};
    CA_NEW(arena, taxonomy->ids.items, nodes);
    CA_NEW(arena, taxonomy->names.items, nodes);
    CA_NEW(arena, taxonomy->parent, nodes);
    taxonomy->ids.items[CA_ROOT] = taxonomy->names.items[CA_ROOT] = CA_ROOT_NAME;
    taxonomy->parent[CA_ROOT] = -1;
    for (int32_t node = 1; node < nodes; node++) {
        CA_FORMAT(arena, taxonomy->ids.items[node], "n%d", node);
        taxonomy->names.items[node] = labels.items[node - 1];
    }
    return CA_OK;
}

ca_status ca_taxonomy_take_terms(ca_arena *arena, const ca_tree *tree, ca_taxonomy *taxonomy) {
    const int64_t nodes = tree->terms ? tree->nodes : 0;
    CA_NEW(arena, taxonomy->terms.items, taxonomy->terms.count = nodes);
    CA_NEW(arena, taxonomy->term_names.items, taxonomy->term_names.count = nodes);
    for (int64_t node = 0; node < nodes; node++)
        taxonomy->terms.items[node] = taxonomy->term_names.items[node] = "";
    for (int64_t node = 0; tree->lineages && node < nodes; node++)
        if (tree->lineages[node].term) {
            taxonomy->terms.items[node] = tree->lineages[node].term;
            taxonomy->term_names.items[node] = tree->lineages[node].term_name;
        }
    for (int32_t at = 0; tree->terms && at < tree->annotation_count; at++)
        if (!*taxonomy->terms.items[tree->node_of[at]] && *tree->terms[at].id) {
            taxonomy->terms.items[tree->node_of[at]] = tree->terms[at].id;
            taxonomy->term_names.items[tree->node_of[at]] = tree->terms[at].name;
        }
    return CA_OK;
}

ca_status ca_taxonomy_of_tree(ca_arena *arena, const ca_tree *tree, ca_taxonomy *taxonomy) {
    taxonomy->parent = tree->parent;
    CA_NEW(arena, taxonomy->is_lineage, tree->nodes);
    for (int32_t node = 1; node < tree->nodes; node++)
        taxonomy->is_lineage[node] = true;
    for (int32_t at = 0; at < tree->annotation_count; at++)
        taxonomy->is_lineage[tree->node_of[at]] = false;
    CA_TRY(ca_taxonomy_take_terms(arena, tree, taxonomy));
    return ca_tree_names(arena, tree, &taxonomy->ids, &taxonomy->names);
}

int32_t ca_taxonomy_levels(const ca_taxonomy *taxonomy) {
    const ca_tree tree = shape_of(taxonomy);
    int64_t levels = 0;
    for (int32_t node = 0; node < tree.nodes; node++)
        levels = ca_max(levels, ca_tree_depth(&tree, node));
    return (int32_t)levels;
}

ca_status ca_taxonomy_lift(ca_arena *arena, const ca_taxonomy *taxonomy, const int32_t *nodes,
                           int64_t count, int32_t depth, const int32_t **lifted) {
    const ca_tree tree = shape_of(taxonomy);
    int32_t *by_node, *found;
    CA_NEW_UNSET(arena, by_node, tree.nodes);
    CA_NEW_UNSET(arena, found, count);
    for (int32_t node = 0; node < tree.nodes; node++) {
        by_node[node] = node;
        for (int32_t steps = ca_tree_depth(&tree, node) - depth; steps > 0; steps--)
            by_node[node] = tree.parent[by_node[node]];
    }
    for (int64_t at = 0; at < count; at++)
        found[at] = nodes[at] < 0 ? -1 : by_node[nodes[at]];
    *lifted = found;
    return CA_OK;
}

bool ca_taxonomy_contains(const ca_taxonomy *taxonomy, int32_t top, int32_t node) {
    const ca_tree tree = shape_of(taxonomy);
    return ca_tree_contains(&tree, top, node);
}
