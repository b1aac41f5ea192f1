/* The nesting that labels at several levels show. Nothing here is collective. */
#ifndef CA_DATASET_NESTING_H
#define CA_DATASET_NESTING_H

#include "base/arena.h"

#include <glib.h>

/*
 * The distinct lists of labels that cells have, each from coarse to fine. A label comes again where
 * the next level does not split it.
 */
typedef struct {
    int64_t count;
    int64_t *starts; /* path p is labels[starts[p]] to labels[starts[p + 1]] */
    int32_t *labels;
    int32_t *path_of; /* each cell's, or -1 */
} ca_paths;

static inline int64_t ca_path_length(const ca_paths *paths, int64_t cell) {
    const int32_t path = paths->path_of[cell];
    return path < 0 ? 0 : paths->starts[path + 1] - paths->starts[path];
}

/* A cell's label at a depth, counted from 0, or its finest if it has none so deep; or -1. */
static inline int32_t ca_path_label(const ca_paths *paths, int64_t cell, int64_t depth) {
    const int32_t path = paths->path_of[cell];
    return path < 0
               ? -1
               : paths->labels[ca_min(paths->starts[path] + depth, paths->starts[path + 1] - 1)];
}

/* A label is nested in another that holds this share of its cells. */
#define CA_NESTED_SHARE 0.9

/* Arrays are by label. */
typedef struct {
    int32_t *parent;  /* the smallest label that it is nested in, or -1 */
    bool *is_split;   /* some label is nested in it */
    int64_t *cells;   /* at any level */
    int64_t *placed;  /* of those, the cells that have a label on a level above it */
    int32_t *holder;  /* the label next above it, or itself again, that holds most of those */
    int64_t *held;    /* and how many that holds */
    GHashTable *sums; /* cells, by pair of labels */
} ca_nesting;

/* `cells` gives each path's. */
CA_CHECKED ca_status ca_nesting_find(ca_arena *arena, const ca_paths *paths, const int64_t *cells,
                                     int64_t labels, ca_nesting *nesting);

/* Whether a label has just the cells of one above it. */
bool ca_nesting_is_same(const ca_nesting *nesting, int32_t label, int32_t above);

/* Whether any cell has both labels. */
bool ca_nesting_overlaps(const ca_nesting *nesting, int32_t one, int32_t other);

#endif
