/* Where a tree goes against the names of its labels. */
#ifndef CA_TREE_MISNAMED_H
#define CA_TREE_MISNAMED_H

#include "tree/words.h"

/* Whether a tree parts labels of equal or nested names, or joins or nests ones that differ. */
bool ca_names_are_overruled(ca_name_relation by_names, const ca_tree *tree, int32_t a, int32_t b);

/* An annotation that is in `count` disagreements, of which the plainest is with `other`. */
typedef struct {
    int32_t annotation, other, count;
    ca_relation by_names;
} ca_misnamed;

/*
 * Lays each disagreement between annotations of two batches on one of them, so that one slip shows
 * once. The annotation that is in most takes its own first; of equals, the one with fewest cells.
 */
CA_CHECKED ca_status ca_find_misnamed(ca_arena *arena, const ca_tree *tree, const ca_words *words,
                                      const int32_t *batch_of, ca_misnamed **found, int32_t *count);

#endif
