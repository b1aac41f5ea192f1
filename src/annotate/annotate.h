/* From a data set and a model to each cell's label, in memory. */
#ifndef CA_ANNOTATE_ANNOTATE_H
#define CA_ANNOTATE_ANNOTATE_H

#include "annotate/query.h"
#include "dataset/dataset.h"
#include "model/model.h"

/* Whether a model fits each batch, by why its cells are unknown. Nothing here is collective. */

typedef struct {
    int64_t labelled, of[CA_REASONS];
    int64_t unchecked; /* of the labelled */
} ca_reason_counts;

/* The cells that are counted. */
int64_t ca_counted_cells(const ca_reason_counts *counts);

/* Of those, for CA_LABELLED or a reason that is counted. */
double ca_reason_share(const ca_reason_counts *counts, int reason);

/* Appends those shares: ": 90% labelled, 10% new, ...". */
void ca_shares_print(const ca_reason_counts *counts, GString *text);

typedef struct {
    const char *name;    /* of the group; "" for the cells without one */
    const char *verdict; /* such as "partly fits" */
    ca_reason_counts counts;
} ca_verdict;

typedef struct {
    const char *kind; /* of group: "batch" or "sample" */
    ca_verdict *items;
    int64_t count;
    ca_reason_counts total;
} ca_verdicts;

/* Prints them too. `reasons` and `is_unchecked` are as a labelling's. */
CA_CHECKED ca_status ca_give_verdicts(ca_progress *progress, ca_arena *arena, const char *kind,
                                      ca_groups groups, const int32_t *reasons,
                                      const int32_t *is_unchecked, int64_t cells,
                                      ca_verdicts *verdicts);

typedef struct {
    ca_predict_settings predict;
    const char *weights_file; /* that predict.weights were read from, or NULL */
    double fewest_counts;     /* of a droplet that is not empty */
    bool no_adapt;
    const char *sample_key; /* the column of samples to adapt to, or NULL */
} ca_annotate_settings;

/* It borrows from the data set and the model. */
typedef struct {
    const ca_model *model;
    ca_query query;
    ca_labelling labelling;
    double *strengths;    /* of adapting to each batch: the greatest of its parts' */
    double *group_depths; /* the typical counts of a cell in each group of new ones */
    int64_t cells_without_counts;

    /* From ca_annotate alone. */
    ca_names names;                              /* of the nodes, as ca_label_names gives them */
    ca_groups samples;                           /* those of the key, or else the batches */
    ca_verdicts batch_verdicts, sample_verdicts; /* the second are all zeros without a key */
} ca_annotated;

/* Reads the query, labels its cells, groups the new ones, and gives the verdicts. */
CA_CHECKED ca_status ca_annotate(const ca_context *context, ca_arena *arena,
                                 const ca_dataset *dataset, const ca_model *model,
                                 const ca_annotate_settings *settings, ca_annotated *annotated);

/* Not collective. Its first step, which reads no matrix: the samples, and the match of the genes.
 */
CA_CHECKED ca_status ca_annotate_prepare(const ca_context *context, ca_arena *arena,
                                         const ca_dataset *dataset, const ca_model *model,
                                         const ca_annotate_settings *settings,
                                         ca_annotated *annotated);

/* Labels the query that `annotated` comes with, by the model that it comes with. */
CA_CHECKED ca_status ca_label_query(const ca_context *context, ca_arena *arena,
                                    const ca_annotate_settings *settings, ca_annotated *annotated);

/* Nothing from here on is collective. The nodes' names, with "unknown" or a variant for the root.
 */
CA_CHECKED ca_status ca_label_names(ca_arena *arena, ca_names nodes, ca_names *names);

/* new1, new2, ... */
CA_CHECKED ca_status ca_group_names(ca_arena *arena, const ca_new_types *groups, ca_names *names);

#endif
