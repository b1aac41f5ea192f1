/*
 * A tree of cell types. A node is a set of equal annotations. Node 0 is the root, and has none; nor
 * has a lineage, which only groups other nodes.
 */
#ifndef CA_TREE_TREE_H
#define CA_TREE_TREE_H

#include "base/arena.h"

/* One study's label. */
typedef struct {
    const char *batch, *label;
    int64_t cells;
} ca_annotation;

/* How one annotation stands to another. */
typedef enum { CA_SAME, CA_INSIDE, CA_AROUND, CA_APART } ca_relation;

/* Ways in which labels of two batches share cells that no tree can express, the milder first. */
typedef enum { CA_NO_CONFLICT, CA_OVERLAPS, CA_CROSSES } ca_conflict;

/* What a curator needs to judge one annotation's place. */
typedef struct {
    double support;
    ca_relation runner_up; /* the next best place, by how it stands to the node of `rival` */
    int32_t rival;         /* an annotation, or -1 for the root */
    double margin;         /* by which that place is worse, in nats; NaN where there is none */
    ca_conflict conflict;
} ca_standing;

/* Terms of an ontology: an annotation's own, and its node's with its name. Each may be "". */
typedef struct {
    const char *own, *id, *name;
} ca_terms;

/* A lineage has no annotation to carry these. The id, the name, or both the others may be NULL. */
typedef struct {
    const char *id, *name, *term, *term_name;
    bool is_found; /* by cellarbor, and no curator has changed or adopted it since */
} ca_lineage;

typedef struct {
    const ca_annotation *annotations;
    int32_t annotation_count;
    int32_t *node_of; /* each annotation's; -1 until it is placed */
    int32_t *parent;  /* each node's; -1 for the root */
    int32_t nodes;

    /* By node, or NULL. A lineage that annotations have joined keeps its entry. */
    ca_lineage *lineages;

    /* For each annotation, its node's id and name in the table that it came from. Any may be NULL.
     */
    const char **given_ids, **given_names;
    double *given_supports; /* likewise, or NULL; 1 where it gave none */

    ca_standing *standings; /* each annotation's, in a tree that was searched for; or NULL */
    ca_terms *terms;        /* each annotation's, or NULL */
} ca_tree;

enum { CA_ROOT = 0 };

/* A root alone, with room for a node for each annotation. Does not copy the annotations. */
CA_CHECKED ca_status ca_tree_new(ca_arena *arena, const ca_annotation *annotations, int32_t count,
                                 ca_tree *tree);

/* Places an annotation in a new node, and returns that node. */
int32_t ca_tree_add(ca_tree *tree, int32_t annotation, int32_t parent);

/* Makes room for that many more nodes, in new arrays of parents and lineages. */
CA_CHECKED ca_status ca_tree_reserve(ca_arena *arena, ca_tree *tree, int32_t more);

/* Adds a node without annotations, for which there must be room, and returns it. */
int32_t ca_tree_add_lineage(ca_tree *tree, ca_lineage lineage, int32_t parent);

/* A tree of the same annotations, whose nodes hang from their nearest ancestors that have any. */
CA_CHECKED ca_status ca_tree_without_lineages(ca_arena *arena, const ca_tree *tree, ca_tree *bare);

/* As outputs write it: nothing, "overlaps" or "crosses". */
const char *ca_conflict_name(ca_conflict conflict);

/* The root's is 0. */
int32_t ca_tree_depth(const ca_tree *tree, int32_t node);

/* Whether `node` is `top` or lies below it. */
bool ca_tree_contains(const ca_tree *tree, int32_t top, int32_t node);

/* How node a stands to node b. */
ca_relation ca_node_relation(const ca_tree *tree, int32_t a, int32_t b);

/* How annotation a stands to annotation b. */
ca_relation ca_tree_relation(const ca_tree *tree, int32_t a, int32_t b);

/* The node of each of a list of annotations. -1 stays -1. */
CA_CHECKED ca_status ca_tree_nodes_of(ca_arena *arena, const ca_tree *tree,
                                      const int32_t *annotations, int64_t count, int32_t **nodes);

/* The first node with that label, or -1. `other` gets one more that has it, or -1. */
int32_t ca_tree_find_label(const ca_tree *tree, const char *label, int32_t *other);

/* Renumbers the nodes in the order of ca_outline_new without keys. */
CA_CHECKED ca_status ca_tree_renumber(ca_tree *tree, ca_error *error);

/* A tree's nodes in pre-order, and each one's annotations, so that no walk needs recursion. */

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
