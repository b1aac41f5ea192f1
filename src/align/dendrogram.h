/* Nested groups of siblings: a dendrogram by average linkage, less the splits without support. */
#ifndef CA_ALIGN_DENDROGRAM_H
#define CA_ALIGN_DENDROGRAM_H

#include "align/node_profiles.h"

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
