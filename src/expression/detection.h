/* Finds out what the values of each batch of each file are. */
#ifndef CA_EXPRESSION_DETECTION_H
#define CA_EXPRESSION_DETECTION_H

#include "dataset/dataset.h"
#include "preprocess/value_kinds.h"

typedef struct {
    ca_values values;
    ca_names lines;              /* what was found, for the user; brief if batches are many */
    const ca_study_file *scaled; /* a file with scaled values, or NULL */
    const char *sign;            /* what it has that shows so */
} ca_detected;

/* Collective. Also adds "values" to the run's record. */
CA_CHECKED ca_status ca_detect_values(ca_run *run, const ca_dataset *dataset, const double *facts,
                                      ca_detected *detected);

#endif
