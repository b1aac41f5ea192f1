/* The report.html of labelled cells. Each function does nothing with a report that is NULL. */
#ifndef CA_ANNOTATE_REPORT_LABELS_H
#define CA_ANNOTATE_REPORT_LABELS_H

#include "annotate/labelling.h"
#include "comm/checkpoint.h"
#include "output/report.h"

/* --truth-key, for a command that is not given the true labels otherwise. */
extern const ca_option_group ca_truth_options;

typedef struct ca_label_report ca_label_report;

/* Not collective. Gives NULL with --no-report. What it is given must last for the run. */
CA_CHECKED ca_status ca_label_report_new(ca_run *run, const ca_dataset *dataset, ca_groups samples,
                                         const ca_taxonomy *taxonomy, ca_label_report **report);

/*
 * Takes in the results of a query. If that leaves no cell out, it and its model must last for the
 * run; otherwise it is one of several folds, and the report reads the matrix again.
 */
CA_CHECKED ca_status ca_label_report_add(ca_label_report *report, const ca_model *model,
                                         const ca_query *query, const ca_labelling *labelling);

/* Names what the folds so far have added, for a checkpoint. */
CA_CHECKED ca_status ca_label_report_keep(ca_label_report *report, ca_checkpoint *checkpoint);

/* The outcome of a test. Its labels start with the taxonomy's nodes. */
typedef struct {
    ca_names labels;
    const int32_t *truth, *predicted; /* each cell's; one that was not scored has no prediction */
    json_t *scores;                   /* as ca_confusion_json gives them */
} ca_tested;

/* `tested` may be NULL. Call it after all else that reads the matrix. */
CA_CHECKED ca_status ca_output_label_report(ca_output *output, ca_label_report *report,
                                            const ca_tested *tested);

#endif
