/* An order of the input files that depends on their contents alone. */
#ifndef CA_DATASET_STUDY_ORDER_H
#define CA_DATASET_STUDY_ORDER_H

#include "dataset/dataset.h"

/* A file's columns as text, a value or NULL for each cell. Any list may be empty. */
typedef struct {
    ca_names labels, batches, exclusions;
    int64_t levels; /* that the labels are joined from */
} ca_study_columns;

/* Not collective. Fills studies->ordered and each file's `first` and `included`; `columns` is by
 * argument. */
CA_CHECKED ca_status ca_dataset_order(ca_arena *arena, const ca_study_columns *columns,
                                      ca_dataset *dataset);

#endif
