#include "model/model.h"

ca_status ca_hierarchy_new(ca_arena *arena, const ca_model *model, ca_hierarchy *hierarchy) {
    const ca_taxonomy *taxonomy = &model->taxonomy;
    const int64_t types = model->labels.count;
    hierarchy->model = model;
    CA_NEW_UNSET(arena, hierarchy->relations, taxonomy->ids.count * types);
    CA_NEW(arena, hierarchy->is_inner, types);
    for (int32_t node = 0; node < taxonomy->ids.count; node++)
        for (int64_t type = 0; type < types; type++)
            hierarchy->relations[node * types + type] =
                (uint8_t)ca_taxonomy_relation(taxonomy, model->label_nodes[type], node);
    for (int64_t type = 0; type < types; type++)
        for (int64_t other = 0; other < types; other++)
            hierarchy->is_inner[type] |=
                ca_type_relation(hierarchy, other, model->label_nodes[type]) == CA_INSIDE;
    return CA_OK;
}

static bool is_within(const ca_hierarchy *hierarchy, int64_t type, int64_t node) {
    const ca_relation relation = ca_type_relation(hierarchy, type, node);
    return relation == CA_SAME || relation == CA_INSIDE;
}

double ca_node_probability(const ca_hierarchy *hierarchy, int64_t node,
                           const float *probabilities) {
    double sum = 0;
    for (int64_t type = 0; type < hierarchy->model->labels.count; type++)
        sum += is_within(hierarchy, type, node) ? probabilities[type] : 0;
    return sum;
}

static int32_t likeliest(const ca_hierarchy *hierarchy, int64_t node, bool may_be_own,
                         const float *probabilities) {
    int32_t best = -1;
    for (int32_t type = 0; type < hierarchy->model->labels.count; type++)
        if ((best < 0 || probabilities[type] > probabilities[best]) &&
            is_within(hierarchy, type, node) &&
            (may_be_own || hierarchy->model->label_nodes[type] != node))
            best = type;
    return best;
}

int32_t ca_best_type(const ca_hierarchy *hierarchy, int64_t node, const float *probabilities) {
    int32_t best = likeliest(hierarchy, node, true, probabilities);
    while (best >= 0 && hierarchy->is_inner[best]) {
        node = hierarchy->model->label_nodes[best];
        if (2 * probabilities[best] > ca_node_probability(hierarchy, node, probabilities))
            break;
        best = likeliest(hierarchy, node, false, probabilities);
    }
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

/* Lineages that are likelier than not lie within each other. */
static int32_t sure_lineage(const ca_hierarchy *hierarchy, const float *probabilities,
                            double sure) {
    const ca_taxonomy *taxonomy = &hierarchy->model->taxonomy;
    int32_t deepest = CA_ROOT;
    for (int32_t node = 1; node < taxonomy->ids.count; node++) {
        const double own =
            is_lineage(taxonomy, node) ? ca_node_probability(hierarchy, node, probabilities) : 0;
        if (own > 0.5 && own >= sure && ca_taxonomy_contains(taxonomy, deepest, node))
            deepest = node;
    }
    return deepest;
}

int32_t ca_sure_node(const ca_hierarchy *hierarchy, const float *probabilities, int32_t best,
                     double sure, double at_top) {
    const ca_taxonomy *taxonomy = &hierarchy->model->taxonomy;
    int32_t node = hierarchy->model->label_nodes[best];
    if (probabilities[best] >= sure)
        return node;
    while (node != CA_ROOT && ca_node_probability(hierarchy, node, probabilities) <
                                  (is_at_top(taxonomy, node) ? at_top : sure))
        node = taxonomy->parent[node];
    return node != CA_ROOT ? node : sure_lineage(hierarchy, probabilities, sure);
}
