#include "model/model.h"

ca_status ca_hierarchy_new(ca_arena *arena, const ca_model *model, ca_hierarchy *hierarchy) {
    const ca_taxonomy *taxonomy = &model->taxonomy;
    const ca_tree shape = {.parent = taxonomy->parent, .nodes = (int32_t)taxonomy->ids.count};
    hierarchy->model = model;
    CA_TRY(ca_outline_new(arena, &shape, NULL, &hierarchy->outline));
    CA_NEW_NONE(arena, hierarchy->first_within, shape.nodes);
    CA_NEW_NONE(arena, hierarchy->first_below, shape.nodes);
    for (int32_t type = (int32_t)model->labels.count - 1; type >= 0; type--) {
        int32_t node = model->label_nodes[type];
        hierarchy->first_within[node] = type;
        while ((node = taxonomy->parent[node]) >= 0)
            hierarchy->first_within[node] = hierarchy->first_below[node] = type;
    }
    return CA_OK;
}

double ca_node_probability(const ca_hierarchy *hierarchy, int32_t node, ca_probabilities row) {
    double sum = 0;
    for (int64_t at = 0; at < row.width; at++)
        sum += ca_type_is_within(hierarchy, ca_type_at(row, at), node) ? row.values[at] : 0;
    return sum;
}

int32_t ca_likeliest_type(const ca_hierarchy *hierarchy, int32_t node, bool may_be_own,
                          ca_probabilities row) {
    int32_t best = (may_be_own ? hierarchy->first_within : hierarchy->first_below)[node];
    float most = 0;
    for (int64_t at = 0; at < row.width; at++) {
        const int32_t type = ca_type_at(row, at);
        if (row.values[at] > most && ca_type_is_within(hierarchy, type, node) &&
            (may_be_own || hierarchy->model->label_nodes[type] != node)) {
            best = type;
            most = row.values[at];
        }
    }
    return best;
}

int32_t ca_best_type(const ca_hierarchy *hierarchy, int32_t node, ca_probabilities row) {
    int32_t best = ca_likeliest_type(hierarchy, node, true, row);
    while (best >= 0 && hierarchy->first_below[node = hierarchy->model->label_nodes[best]] >= 0 &&
           2 * ca_probability_of(row, best) <= ca_node_probability(hierarchy, node, row))
        best = ca_likeliest_type(hierarchy, node, false, row);
    return best;
}

static bool is_lineage(const ca_taxonomy *taxonomy, int32_t node) {
    return taxonomy->is_lineage && taxonomy->is_lineage[node];
}

static bool is_at_top(const ca_taxonomy *taxonomy, int32_t node) {
    int32_t above = taxonomy->parent[node];
    while (!is_lineage(taxonomy, node) && is_lineage(taxonomy, above))
        above = taxonomy->parent[above];
    return above == CA_ROOT;
}

/* Lineages that are likelier than not lie within each other, and hold a type of some weight. */
static int32_t sure_lineage(const ca_hierarchy *hierarchy, ca_probabilities row, double sure) {
    const ca_taxonomy *taxonomy = &hierarchy->model->taxonomy;
    int32_t deepest = CA_ROOT;
    for (int64_t at = 0; at < row.width; at++) {
        if (2 * row.values[at] * (float)row.width < 1)
            continue;
        for (int32_t node = hierarchy->model->label_nodes[ca_type_at(row, at)];
             node != deepest && ca_outline_contains(&hierarchy->outline, deepest, node);
             node = taxonomy->parent[node]) {
            const double own =
                is_lineage(taxonomy, node) ? ca_node_probability(hierarchy, node, row) : 0;
            if (own > 0.5 && own >= sure)
                deepest = node;
        }
    }
    return deepest;
}

int32_t ca_sure_node(const ca_hierarchy *hierarchy, ca_probabilities row, int32_t best, double sure,
                     double at_top) {
    const ca_taxonomy *taxonomy = &hierarchy->model->taxonomy;
    int32_t node = hierarchy->model->label_nodes[best];
    if (ca_probability_of(row, best) >= sure)
        return node;
    while (node != CA_ROOT &&
           ca_node_probability(hierarchy, node, row) < (is_at_top(taxonomy, node) ? at_top : sure))
        node = taxonomy->parent[node];
    return node != CA_ROOT ? node : sure_lineage(hierarchy, row, sure);
}
