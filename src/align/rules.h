/* Relations that a tree must have, whatever the cells say. Nothing here is collective. */
#ifndef CA_ALIGN_RULES_H
#define CA_ALIGN_RULES_H

#include "align/gains.h"
#include <glib.h>

typedef struct {
    int32_t a, b;
    ca_relation relation; /* of a to b; never CA_AROUND */
    int64_t line;         /* in the curator's file, 0 for a relation of a frozen tree, or: */
} ca_rule;

enum {
    CA_BY_LEVELS = -1, /* for one between the levels of a study's labels */
    CA_BY_LINEAGE = -2 /* for one that keeps a curator's lineage whole */
};

typedef struct {
    ca_rule *items;
    int64_t count;
} ca_rules;

/* Adds rules that fix every relation between the annotations that have a place in a tree. */
CA_CHECKED ca_status ca_rules_add_tree(ca_arena *arena, const ca_tree *frozen, ca_rules *rules);

/*
 * Makes `tree` one that obeys the rules and places only the annotations that they name, or says
 * that none does.
 */
CA_CHECKED ca_status ca_rules_obey(ca_rules rules, ca_tree *tree, bool *possible, ca_error *error);

/* Cuts rules that no tree obeys down to a set of which each one is needed for the contradiction. */
CA_CHECKED ca_status ca_rules_blame(ca_rules *rules, int32_t annotations, ca_error *error);

/* A tie that outweighs all evidence. */
ca_tie ca_rule_tie(ca_rule rule);

/*
 * What equals a coarse label, or lies around it, lies around its finer ones too. Where the evidence
 * favours the first relation, the label must not be held back by its oddest part. So this adds ties
 * to an array of ca_tie that pay back, with that relation, what the worst finer label loses by it.
 */
CA_CHECKED ca_status ca_excuse_implied(ca_rules rules, int32_t annotations, GArray *ties,
                                       ca_error *error);

#endif
