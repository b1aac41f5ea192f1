/* Whether a model fits each batch, by why its cells are unknown. Nothing here is collective. */
#ifndef CA_ANNOTATE_VERDICTS_H
#define CA_ANNOTATE_VERDICTS_H

#include "dataset/dataset.h"
#include "model/model.h"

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

#endif
