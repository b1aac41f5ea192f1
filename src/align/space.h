/*
 * The space in which labels are compared. Each batch is moved by one shift, which only its matched
 * subclusters decide, so a type that another batch lacks is not pulled onto a neighbour. Directions
 * in which cells of one subcluster, matched subclusters or whole batches differ then count less.
 */
#ifndef CA_ALIGN_SPACE_H
#define CA_ALIGN_SPACE_H

#include "align/subclusters.h"

typedef struct {
    const ca_labelled *labelled;
    ca_subclusters subclusters;
    ca_points cells; /* sorted by subcluster, and of length 1 */
    ca_points subcluster_means, label_means;
    ca_points guide_means; /* each label's in the guide, in units of the spread within labels */
    double noise; /* the mean square of a cell's distance from the true mean of its subcluster */
} ca_space;

/*
 * Both sets of points are the sample that labelled->starts describes. `guide` is an integrated
 * embedding, which gives the first matches; `plain` may be the same, or one that keeps the batches'
 * effects.
 */
CA_CHECKED ca_status ca_space_new(const ca_context *context, ca_arena *arena,
                                  const ca_labelled *labelled, ca_points plain, ca_points guide,
                                  ca_space *space);

#endif
