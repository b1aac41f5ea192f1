/* How a swarm's members voted, for a report. */
#ifndef CA_ANNOTATE_REPORT_MEMBERS_H
#define CA_ANNOTATE_REPORT_MEMBERS_H

#include "annotate/labelling.h"
#include "annotate/report_unknown.h"

/*
 * On rank 0, sets the document's "members": their weights in each type's vote, and the probability
 * that each gives to the best label of the map's cells, before any hidden layers.
 */
CA_CHECKED ca_status ca_report_set_members(const ca_context *context, const ca_model *model,
                                           const ca_query *query, const ca_mapped_cells *mapped,
                                           const ca_map *map, json_t *document);

#endif
