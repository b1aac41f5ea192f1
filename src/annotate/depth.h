/* How many counts cells have, whatever their values were scaled to. */
#ifndef CA_ANNOTATE_DEPTH_H
#define CA_ANNOTATE_DEPTH_H

#include "annotate/query.h"

/* The geometric mean of each group's cells. Later groups count as the last, negative ones as none.
 */
CA_CHECKED ca_status ca_typical_depths(ca_comm *comm, const ca_expression *expression,
                                       ca_share cells, const int32_t *group_of, int64_t groups,
                                       double *depths);

/*
 * For every cell of every rank: whether it has too few counts to tell its type. `fewest` are those
 * of a whole cell; a query or a reference of few genes needs fewer.
 */
CA_CHECKED ca_status ca_find_empty_droplets(ca_comm *comm, ca_arena *arena, const ca_model *model,
                                            const ca_query *query, double fewest, bool **is_empty);

#endif
