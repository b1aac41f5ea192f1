/* What every report.html has: the facts of the run, and a map of cells. */
#ifndef CA_OUTPUT_REPORT_H
#define CA_OUTPUT_REPORT_H

#include "align/markers.h"
#include "output/cells.h"
#include "report/map.h"
#include "report/page.h"

typedef struct {
    bool no_report;
    int64_t map_cells;
} ca_report_settings;

/* Nothing from here on is collective; it is for rank 0. The caller owns what these give. */
json_t *ca_json_term(const char *id, const char *name); /* NULL if the id is "" */
json_t *ca_json_markers(const ca_node_markers *found, ca_names genes);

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
