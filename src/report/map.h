/*
 * What the page's script needs to lay out a map of cells: a sample, each sampled cell's nearest
 * neighbours, and a place to start from.
 */
#ifndef CA_REPORT_MAP_H
#define CA_REPORT_MAP_H

#include "comm/comm.h"
#include "comm/context.h"
#include "device/slabs.h"

/* Neighbours are numbered in 16 bits. */
enum { CA_MOST_MAP_CELLS = UINT16_MAX };

typedef struct {
    int64_t count;  /* 0 for no map */
    int64_t *cells; /* rising */
    float *weights; /* how many cells each stands for */
    int64_t degree;
    uint16_t *neighbours; /* `degree` for each of the cells, rising */
    int8_t *start;        /* two for each: its first principal components */
} ca_map;

/*
 * Draws about `wanted` cells, with more of the small groups and none of a negative one. With 0, it
 * draws as many as keep the search for neighbours a fixed share of the run.
 */
CA_CHECKED ca_status ca_map_draw(ca_arena *arena, int64_t seed, const int32_t *group_of,
                                 int64_t cells, int64_t groups, int64_t wanted, ca_map *map);

/*
 * Collective. Fills in, on rank 0, the rest of a map that has its cells, given their points on
 * every host. Centres those.
 */
CA_CHECKED ca_status ca_map_connect(ca_comm *comm, ca_device *device, ca_arena *arena,
                                    float *points, int64_t axes, ca_map *map);

/*
 * Where a run has no embedding, this maps cells by the components of their variable genes.
 * As ca_map_connect, on rank 0. `values` has this rank's share of all cells, of which only the
 * map's are read. Only genes that are `usable` count.
 */
CA_CHECKED ca_status ca_map_connect_by_genes(const ca_context *context, ca_arena *arena,
                                             ca_slabs *values, ca_share cells, const bool *usable,
                                             ca_map *map);

#endif
