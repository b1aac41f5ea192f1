/* The tables with a row for each pair of labels that share cells or names. Nothing here is
 * collective. */
#ifndef CA_HARMONIZE_RELATIONS_H
#define CA_HARMONIZE_RELATIONS_H

#include "harmonize/build_tree.h"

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
CA_CHECKED ca_status ca_write_clues(const char *path, const ca_built_tree *built, ca_error *error);

#endif
