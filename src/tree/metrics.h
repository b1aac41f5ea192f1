/* How alike two trees are, by the OTHarmonizer paper's three metrics. See docs/methods.md. */
#ifndef CA_TREE_METRICS_H
#define CA_TREE_METRICS_H

#include "base/names.h"
#include "tree/tree.h"

/* The paper's definitions, or those of its authors' program. */
typedef enum { CA_CONVENTION_PAPER, CA_CONVENTION_OTHARMONIZER } ca_convention;

/* Time and memory grow with the square of this. */
enum { CA_MOST_SCORED_ANNOTATIONS = 50000 };

typedef struct {
    double ah_f1, teds, pcbs;
    ca_names only_in_tree, only_in_truth; /* annotations, as text */
} ca_tree_scores;

/*
 * Each tree holds an annotation or more. Annotations are the same if batch and label are. The paper
 * knows no lineages, so they are left out.
 */
CA_CHECKED ca_status ca_tree_score(ca_arena *arena, const ca_tree *tree, const ca_tree *truth,
                                   ca_convention convention, ca_tree_scores *scores);

#endif
