/* The map of labelled cells in a report, and the groups of new cells on it. */
#ifndef CA_ANNOTATE_REPORT_UNKNOWN_H
#define CA_ANNOTATE_REPORT_UNKNOWN_H

#include "annotate/labelling.h"
#include "report/map.h"

typedef struct {
    const ca_dataset *dataset;
    const ca_expression *expression;
    const int32_t *node_of; /* each cell's label; the root for unknown, and -1 for none */
    const int32_t *best_of; /* the node of its best label */
    int64_t nodes;
    const ca_new_types *groups; /* of new cells; there may be none */
    const ca_model *model;      /* whose genes their markers are */
} ca_mapped_cells;

/* Makes the map from the matrix's sample, and on rank 0 sets the document's "map" and "unknown". */
CA_CHECKED ca_status ca_report_map_labels(ca_run *run, ca_arena *arena,
                                          const ca_mapped_cells *mapped, json_t *document,
                                          ca_map *map);

#endif
