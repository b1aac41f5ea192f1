/* The steps of ca_lineages_find: profiles of the nodes, groups of siblings, and names. */
#ifndef CA_ALIGN_LINEAGE_STEPS_H
#define CA_ALIGN_LINEAGE_STEPS_H

#include "align/lineages.h"
#include "tree/tree.h"
#include "tree/words.h"

/* Rows of features. A value that is not known is 0, and has a weight of 0 instead of 1. */
typedef struct {
    int64_t count, width;
    float *values, *weights;
} ca_feature_rows;

/* A row for each node. A lineage's is empty. */
typedef struct {
    ca_feature_rows cells; /* genes above their baselines, in rows of equal size; or dimensions */
    int64_t *feature_of;   /* each column's */
    double spread;         /* an embedding's mean squared distance between nodes; 0 for genes */

    ca_names labels;       /* that which names each node, or "" */
    ca_words *words;       /* of those */
    ca_feature_rows names; /* whether it has each of the words that several nodes have */
} ca_node_profiles;

CA_CHECKED ca_status ca_node_profiles_new(ca_arena *arena, const ca_lineage_settings *settings,
                                          const ca_label_features *features, const ca_tree *tree,
                                          ca_node_profiles *profiles);

/* Gives each of `count` tops the mean over its subtree. Nodes that have no row count for nothing.
 */
CA_CHECKED ca_status ca_subtree_profiles(ca_arena *arena, const ca_node_profiles *profiles,
                                         const ca_outline *outline, const int64_t *tops,
                                         int64_t count, ca_node_profiles *means);

/*
 * Finds a group's own genes: those that most of it measured, and that lead the others' mean in
 * that share of those. Each gets its mean lead, and any other column 0. `parts` has each row's
 * part of the group, from 0 to below the number of rows, or one of the values below. Parts count
 * the same, so that a large one cannot speak for a stranger.
 */
enum { CA_OUTSIDE_GROUP = -1, CA_NOT_COMPARED = -2 };
CA_CHECKED ca_status ca_find_own_genes(ca_feature_rows rows, const int32_t *parts,
                                       double least_lead, double sharing, float *leads,
                                       ca_error *error);

typedef struct {
    float cells, names; /* 1 at most, and about 0 for strangers */
    float all;          /* a mix of the two, or the cells' where a name says nothing */
    float variance;     /* of the cells', were the genes drawn again */
} ca_similarity;

/* Of two rows of ca_subtree_profiles. */
ca_similarity ca_similarity_of(const ca_node_profiles *means, double names_weight, int64_t a,
                               int64_t b);

/*
 * Gives each node after those of the profiles a name that no other has, and maybe a term. The name
 * is the first to tell it from other nodes of these: its members' term; their common words; two
 * names or kinds, as in "T cell / NK cell"; and its markers.
 */
CA_CHECKED ca_status ca_lineages_name(ca_arena *arena, const ca_lineage_settings *settings,
                                      const ca_lineage_evidence *evidence,
                                      const ca_node_profiles *profiles, ca_tree *tree);

/* Nested groups of siblings: a dendrogram by average linkage, less the splits without support. */

typedef struct {
    ca_node_profiles means; /* a row for each of at least two siblings */
    const int32_t *room;    /* for each: how many groups it may lie in */
    const bool *is_new;     /* a group must have one that is */
    int64_t studies;
    const int32_t *labels; /* siblings by studies: how many lie at or below it */
} ca_siblings;

/*
 * With n siblings, the groups are numbered from n, each after those inside it. `parent` has room
 * for 2n numbers. It gets the group of each sibling and then of each group, with -1 for none.
 */
CA_CHECKED ca_status ca_group_siblings(const ca_lineage_settings *settings,
                                       const ca_siblings *siblings, int32_t *parent,
                                       int32_t *groups, ca_error *error);

#endif
