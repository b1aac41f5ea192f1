/*
 * report.html: the files in page/, around one JSON document that its script draws. Nothing here is
 * collective. The caller owns any JSON that it gets, which is NULL if memory ran out.
 */
#ifndef CA_REPORT_PAGE_H
#define CA_REPORT_PAGE_H

#include "comm/comm.h"
#include "comm/context.h"
#include "device/slabs.h"
#include "io/json.h"
#include "output/cells.h"

/*
 * What the page's script needs to lay out a map of cells: a sample, each sampled cell's nearest
 * neighbours, and a place to start from.
 */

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

/* From cmake/page.cmake. */
extern const unsigned char ca_page_before[], ca_page_after[];

/* An array in base64, which the script reads as a typed array of the same byte order. */
json_t *ca_json_packed(const void *items, int64_t count, size_t size);
#define CA_JSON_PACKED(items, count) ca_json_packed(items, count, sizeof *(items))

/* A cell of a sparse matrix. */
typedef struct {
    uint16_t row, column;
    float value;
} ca_page_entry;

/*
 * Sets object[name] to {"packed", "left_out"}: the `most` records of the greatest strength, which
 * keeps a page small whatever the run.
 */
CA_CHECKED ca_status ca_json_set_strongest(json_t *object, const char *name, const void *records,
                                           size_t size, const double *strengths, int64_t count,
                                           int64_t most, ca_error *error);

/* The same for a matrix, whose strongest entries are its greatest. */
CA_CHECKED ca_status ca_json_set_entries(json_t *object, const char *name,
                                         const ca_page_entry *entries, int64_t count,
                                         ca_error *error);

/* Each cell's row or column of a matrix. A cell with a negative one is not counted. */
typedef struct {
    const int32_t *of;
    int64_t count;
} ca_page_axis;

/* The same for a matrix of counts of cells. */
CA_CHECKED ca_status ca_json_set_counts(json_t *object, const char *name, ca_page_axis rows,
                                        ca_page_axis columns, int64_t cells, ca_error *error);

/* The parts that every report has. They are for rank 0. */
json_t *ca_json_term(const char *id, const char *name); /* NULL if the id is "" */

/* Sets document["map"], with its cells' names, unless the map is empty. */
CA_CHECKED ca_status ca_report_set_map(json_t *document, const ca_map *map, ca_names names,
                                       ca_error *error);

/* Gives that map a column, from an array with four bytes for every cell. */
CA_CHECKED ca_status ca_report_set_map_column(json_t *document, const ca_map *map, const char *name,
                                              const void *of_cells, ca_error *error);

/* Adds the facts of the run, and writes the page. */
CA_CHECKED ca_status ca_output_report(const ca_context *context, ca_output *output,
                                      const ca_dataset *dataset, json_t *document);

#endif
