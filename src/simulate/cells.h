/* The simulated cells' batches, types and labels, and the true tree of those labels. */
#ifndef CA_SIMULATE_CELLS_H
#define CA_SIMULATE_CELLS_H

#include "base/names.h"
#include "simulate/scenario.h"
#include "tree/tree.h"

/* Cells go by batch, then by donor. The query is one more batch, of every type and with no labels.
 */
typedef struct {
    int64_t studied, queried; /* cells */
    ca_names cells, batches, donors, types, labels;
    int32_t *batch_of, *donor_of, *type_of, *label_of;
    ca_tree truth;
} ca_simulated_cells;

CA_CHECKED ca_status ca_simulate_cells(ca_arena *arena, const ca_scenario *scenario,
                                       int64_t query_cells, ca_simulated_cells *simulated);

/* The names prefix1, prefix2 and so on, in one allocation. */
CA_CHECKED ca_status ca_numbered_names(ca_arena *arena, const char *prefix, int64_t count,
                                       ca_names *names);

#endif
