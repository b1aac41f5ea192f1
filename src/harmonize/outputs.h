/* The files that describe a tree and its cells. */
#ifndef CA_HARMONIZE_OUTPUTS_H
#define CA_HARMONIZE_OUTPUTS_H

#include "harmonize/harmonize.h"
#include "output/cells.h"

/* What an atlas adds for every cell, on rank 0. A node is -1, and a number NaN, where it has none.
 */
typedef struct {
    int32_t *leaf, *best; /* the likeliest node at or below its label's, and of all */
    float *confidence;    /* in the leaf */
    float *doubt;         /* the probability that its label is wrong */
    int32_t *is_doubted;
    int64_t doubted_cells;
} ca_leaves;

/* Writes all but the report. `leaves` may be all zeros. Rank 0 gets any markers, by node. */
CA_CHECKED ca_status ca_harmonized_write(const ca_context *context, ca_arena *arena,
                                         ca_output *output, const ca_harmonized *result,
                                         const ca_leaves *leaves, ca_node_markers **markers);

/* Two labels that share cells or names. Nothing from here on is collective. */
typedef struct {
    int32_t annotations[2];
    double shares[2];     /* of each one's cells that transport moves to the other */
    ca_relation by_cells; /* of the first to the second, on this pair's evidence alone */
    ca_conflict conflict;
    ca_name_relation by_names;
    bool overrules_names; /* the tree does */
} ca_related_pair;

typedef void (*ca_pair_visitor)(void *state, const ca_related_pair *pair);

CA_CHECKED ca_status ca_visit_relations(const ca_tree_settings *settings,
                                        const ca_labelled *labelled, const ca_built_tree *built,
                                        ca_pair_visitor visit, void *state, ca_error *error);

CA_CHECKED ca_status ca_write_relations(const char *path, const ca_tree_settings *settings,
                                        const ca_labelled *labelled, const ca_built_tree *built,
                                        ca_error *error);

/* For a tree that was searched for. */
CA_CHECKED ca_status ca_write_pair_features(const char *path, const ca_built_tree *built,
                                            ca_error *error);

#endif
