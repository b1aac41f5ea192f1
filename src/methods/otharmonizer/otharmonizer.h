/* OTHarmonizer, in the order of its steps. Numbers are of its paper's sections. */
#ifndef CA_METHODS_OTHARMONIZER_OTHARMONIZER_H
#define CA_METHODS_OTHARMONIZER_OTHARMONIZER_H

#include "align/labelled_cells.h"
#include "comm/context.h"
#include "transport/transport.h"

/*
 * Leiden clusters of points (Traag 2019), on the neighbour graph that scanpy would build.
 * Every rank has the points and searches neighbours for its share. Rank 0 clusters them, by
 * modularity at resolution 1, and only it gets `cluster_of` and `clusters`.
 */
CA_CHECKED ca_status ca_leiden(const ca_context *context, ca_matrix points, int32_t *cluster_of,
                               int64_t *clusters);

/*
 * How coarsely each batch is labelled, which orders the batches (2.4.2).
 * Clusters up to `most_cells` annotated cells of each batch, and counts on rank 0 the
 * clusters that each batch has cells in. `annotation_of` covers the cells of all ranks.
 */
CA_CHECKED ca_status ca_count_clusters(const ca_context *context, const ca_labelled *labelled,
                                       ca_matrix embedding, ca_share cells,
                                       const int32_t *annotation_of, int64_t most_cells,
                                       int64_t *clusters_in);

/* Transport between every two batches. */
typedef struct {
    ca_transport *transports; /* groups are the batches' annotations */
    int64_t (*batches)[2];    /* each one's source and target */
    int64_t count;
} ca_pairs;

/* Leaves out batches without sampled cells. Every rank gets every plan. */
CA_CHECKED ca_status ca_transport_pairs(const ca_context *context, ca_arena *arena,
                                        const ca_transport_settings *settings,
                                        const ca_labelled *labelled, ca_pairs *pairs);

/*
 * Transport between groups of annotations, which rank 0 asks for as it builds a tree while the
 * other ranks stand by to take their rows of each problem.
 */
typedef struct {
    const ca_context *context;
    const ca_transport_settings *settings;
    const ca_labelled *labelled;
} ca_comparer;

/*
 * On rank 0. `group_of` puts each annotation in one of `sources` source groups, or in one of the
 * `targets` groups numbered after them, or in none (-1). Both sides must have cells.
 */
CA_CHECKED ca_status ca_compare(const ca_comparer *comparer, ca_arena *arena,
                                const int32_t *group_of, int64_t sources, int64_t targets,
                                ca_transport *transport);

/* Rank 0 calls this after its last comparison; the others call it to serve until then. */
CA_CHECKED ca_status ca_compare_finish(const ca_comparer *comparer);

/* OTHarmonizer's rules for reading relations off a transport plan (2.4.3 and 2.4.4). */
typedef struct {
    double child_share; /* of a group's moved mass that must land in its parent */
    double equal_share; /* both ways */
    bool equal_first;   /* equals are found before parents, as in the authors' program */
    double least_moved; /* share of its weight, below which a group counts as not having moved */
} ca_relation_settings;

typedef enum { CA_UNRELATED, CA_EQUAL, CA_PARENT, CA_CHILD } ca_role;

/* Groups of both sides in one numbering: the sources', then the targets'. */
typedef struct {
    int64_t sources, groups;
    const double *plan;
    double *moved; /* each group's mass, or 0 if that is too little to count */
    ca_role *roles;
    int64_t *partners; /* the equal or the parent */
} ca_relations;

/* Not collective. Each group gets one role, so no label is both above and below another. */
CA_CHECKED ca_status ca_relate(ca_arena *arena, const ca_relation_settings *settings,
                               const ca_transport *transport, ca_relations *relations);

/* The share of a group's moved mass that it exchanged with a group of the other side. */
double ca_share_in(const ca_relations *relations, int64_t group, int64_t other);

/*
 * OTHarmonizer's tree, grown one batch at a time (2.4.5).
 * Rank 0 builds the tree, and needs the order of the batches. Every annotation gets a place.
 */
CA_CHECKED ca_status ca_grow_tree(const ca_context *context, const ca_transport_settings *transport,
                                  const ca_relation_settings *rules, const ca_labelled *labelled,
                                  const int64_t *order, ca_tree *tree);

#endif
