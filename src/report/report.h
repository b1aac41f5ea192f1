/* The report.html of a tree, and that of labelled cells. */
#ifndef CA_REPORT_REPORT_H
#define CA_REPORT_REPORT_H

#include "annotate/evaluate.h"
#include "harmonize/outputs.h"
#include "report/page.h"

#include <jansson.h>

typedef struct {
    bool no_report;
    int64_t map_cells;
} ca_report_settings;

/* Only rank 0 needs the markers, which are NULL without genes. */
CA_CHECKED ca_status ca_output_tree_report(const ca_context *context, ca_output *output,
                                           const ca_report_settings *settings,
                                           const ca_harmonized *result, const ca_leaves *leaves,
                                           const ca_node_markers *markers);

/* Each function does nothing with one that is NULL. */
typedef struct ca_label_report ca_label_report;

/*
 * Not collective. Gives NULL if the settings want none. `truth_key` is a column to compare the
 * labels with, or NULL. What it is given must last as long as the report.
 */
CA_CHECKED ca_status ca_label_report_new(const ca_context *context, ca_arena *arena,
                                         const ca_dataset *dataset, const ca_taxonomy *taxonomy,
                                         const ca_report_settings *settings, const char *truth_key,
                                         ca_label_report **report);

/*
 * Takes in labelled cells. Unless their query leaves some out, as a fold's does, they must last as
 * long as the report, which cuts their matrix down.
 */
CA_CHECKED ca_status ca_label_report_add(ca_label_report *report, ca_annotated *annotated);

/* Names what the folds so far have added, for a checkpoint. */
CA_CHECKED ca_status ca_label_report_keep(ca_label_report *report, ca_checkpoint *checkpoint);

/* `tested` may be NULL. After folds, the matrix is read again, by `reading`. */
CA_CHECKED ca_status ca_output_label_report(ca_output *output, ca_label_report *report,
                                            const ca_evaluation *tested,
                                            const ca_expression_settings *reading);

/* Its parts. For rank 0: sets "model", with its types and the query's share of its genes. */
CA_CHECKED ca_status ca_report_set_model(json_t *document, const ca_model *model,
                                         const ca_query *query, ca_error *error);

/*
 * On rank 0, sets a swarm's "members": their weights in each type's vote, and the probability that
 * each gives to the best label of the map's cells, before any hidden layers.
 */
CA_CHECKED ca_status ca_report_set_members(const ca_context *context, const ca_annotated *annotated,
                                           const int32_t *node_of, const ca_map *map,
                                           json_t *document);

/* The findings that run.json and report.html share, as JSON. Nothing here is collective. */

/* Sets "shifts": the types that had moved most from the reference, with their genes. */
CA_CHECKED ca_status ca_json_set_shifts(json_t *object, const ca_annotated *annotated,
                                        ca_error *error);

/* Sets nothing for verdicts that are all zeros. */
CA_CHECKED ca_status ca_json_set_verdicts(json_t *object, const char *key,
                                          const ca_verdicts *verdicts, ca_error *error);

/* The metrics, each label's scores, the shares of the reasons and the verdicts. */
CA_CHECKED ca_status ca_json_set_scores(json_t *object, const char *key,
                                        const ca_evaluation *evaluation, bool with_matrix,
                                        ca_error *error);

#endif
