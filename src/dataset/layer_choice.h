/* Which of a file's matrices is read. */
#ifndef CA_DATASET_LAYER_CHOICE_H
#define CA_DATASET_LAYER_CHOICE_H

#include "dataset/dataset.h"

/*
 * Not collective. Sets the file's `layer` and `layer_reason`, or else `no_layer`: a file without a
 * usable matrix is refused only by a step that needs genes.
 */
CA_CHECKED ca_status ca_choose_layer(ca_run *run, ca_study_file *file);

/* Not collective. Marks the genes that CELLxGENE zeroes in X, and keeps in raw. */
CA_CHECKED ca_status ca_find_filtered_genes(ca_arena *arena, const ca_frame *genes,
                                            bool **is_filtered);

#endif
