/* Finds out what the values of each batch of each file are. */
#ifndef CA_EXPRESSION_DETECTION_H
#define CA_EXPRESSION_DETECTION_H

#include "dataset/dataset.h"
#include "preprocess/value_kinds.h"

typedef struct {
    ca_file_batch *batches;
    int64_t count;
    ca_values values;            /* with a kind for each of those */
    ca_names lines;              /* what was found, for the user; brief if batches are many */
    const ca_study_file *scaled; /* a file with scaled values, or NULL */
    const char *sign;            /* what it has that shows so */
} ca_detected_values;

/* Collective.  */
CA_CHECKED ca_status ca_detect_values(const ca_context *context, ca_arena *arena,
                                      const ca_dataset *dataset, const double *facts,
                                      ca_detected_values *detected);

#endif
