/* A space to map cells in where a run has no embedding: components of their variable genes. */
#ifndef CA_REPORT_SPACE_H
#define CA_REPORT_SPACE_H

#include "comm/context.h"
#include "device/slabs.h"
#include "report/map.h"

/*
 * As ca_map_connect, on rank 0. `values` has this rank's share of all cells, of which only the
 * map's are read. Only genes that are `usable` count.
 */
CA_CHECKED ca_status ca_map_connect_by_genes(const ca_context *context, ca_arena *arena,
                                             ca_slabs *values, ca_share cells, const bool *usable,
                                             ca_map *map);

#endif
