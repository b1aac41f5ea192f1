/* A tree's nodes in pre-order, and each one's annotations, so that no walk needs recursion. */
#ifndef CA_TREE_OUTLINE_H
#define CA_TREE_OUTLINE_H

#include "tree/tree.h"

typedef struct {
    int32_t nodes;
    int32_t *order; /* the nodes in pre-order */

    /* By node. */
    int32_t *place; /* in `order` */
    int32_t *size;  /* of its subtree, which is that many places from its own */
    int32_t *depth;

    /* A node's annotations, rising, are members[starts[node]] .. members[starts[node + 1] - 1]. */
    int64_t *starts, *members;
} ca_outline;

/*
 * Siblings go by rising key, one for each node. With NULL, they go by their first annotations, and
 * a lineage goes where the first of its children would.
 */
CA_CHECKED ca_status ca_outline_new(ca_arena *arena, const ca_tree *tree, const double *keys,
                                    ca_outline *outline);

static inline int64_t ca_outline_member_count(const ca_outline *outline, int32_t node) {
    return outline->starts[node + 1] - outline->starts[node];
}

/* As ca_tree_contains, in constant time. */
static inline bool ca_outline_contains(const ca_outline *outline, int32_t top, int32_t node) {
    const int32_t offset = outline->place[node] - outline->place[top];
    return offset >= 0 && offset < outline->size[top];
}

#endif
