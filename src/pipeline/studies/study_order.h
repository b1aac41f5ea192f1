/* An order of the input files that depends on their contents alone. */
#ifndef CA_PIPELINE_STUDIES_STUDY_ORDER_H
#define CA_PIPELINE_STUDIES_STUDY_ORDER_H

#include "pipeline/studies/studies.h"

/* A file's columns as text, a value or NULL for each cell. Any list may be empty. */
typedef struct {
    ca_names labels, batches, exclusions;
    int64_t levels; /* that the labels are joined from */
} ca_study_columns;

/* Not collective. Fills studies->ordered and each file's `first` and `included`; `columns` is by
 * argument. */
CA_CHECKED ca_status ca_studies_order(ca_arena *arena, const ca_study_columns *columns,
                                      ca_studies *studies);

#endif
