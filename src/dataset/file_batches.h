/* The cells of one batch in one file came from one source, and so were processed alike. */
#ifndef CA_DATASET_FILE_BATCHES_H
#define CA_DATASET_FILE_BATCHES_H

#include "dataset/dataset.h"

typedef struct {
    const ca_study_file *file;
    int32_t batch;         /* or -1 */
    int32_t first_of_file; /* a file's follow each other, from this one on */
    int64_t cells, included, first_cell;
} ca_file_batch;

typedef struct {
    ca_file_batch *items; /* in the order of the arguments */
    int64_t count;
    int32_t *number_of; /* for every cell */
} ca_file_batches;

/* Not collective. */
CA_CHECKED ca_status ca_file_batches_find(ca_arena *arena, const ca_dataset *dataset,
                                          ca_file_batches *found);

#endif
