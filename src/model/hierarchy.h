/* Where a model's types stand in its tree, and which of them a cell's probabilities point to. */
#ifndef CA_MODEL_HIERARCHY_H
#define CA_MODEL_HIERARCHY_H

#include "model/model.h"

typedef struct {
    const ca_model *model;
    uint8_t *relations; /* nodes by types */
    bool *is_inner;     /* for each type: others lie below its node */
} ca_hierarchy;

CA_CHECKED ca_status ca_hierarchy_new(ca_arena *arena, const ca_model *model,
                                      ca_hierarchy *hierarchy);

/* How the type stands to the node. */
static inline ca_relation ca_type_relation(const ca_hierarchy *hierarchy, int64_t type,
                                           int64_t node) {
    return hierarchy->relations[node * hierarchy->model->labels.count + type];
}

/* The sum over the types at or below a node. */
double ca_node_probability(const ca_hierarchy *hierarchy, int64_t node, const float *probabilities);

/*
 * The likeliest type at or below a node, or -1. A type that has others below it gives way to the
 * likeliest of those, unless it is likelier than all of them together.
 */
int32_t ca_best_type(const ca_hierarchy *hierarchy, int64_t node, const float *probabilities);

/*
 * The first node from the best type's upwards whose types have the probability `sure` together;
 * else the deepest other lineage that has, or the root. A node with no coarser label to give way to
 * needs only `at_top`, unless it is a lineage within another: so lineages change no label of a flat
 * model but `unknown`.
 */
int32_t ca_sure_node(const ca_hierarchy *hierarchy, const float *probabilities, int32_t best,
                     double sure, double at_top);

#endif
