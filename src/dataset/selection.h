/* The cells that the user keeps out of fitting. Nothing here is collective. */
#ifndef CA_DATASET_SELECTION_H
#define CA_DATASET_SELECTION_H

#include "dataset/dataset.h"

extern const ca_option_group ca_selection_options;

/* The column of outputs that says why a cell was excluded. */
#define CA_EXCLUDED_COLUMN "excluded"

typedef struct ca_selection ca_selection;

/* Reads --where and --ignore-label. */
CA_CHECKED ca_status ca_selection_new(const ca_run *run, ca_arena *arena, ca_selection **selection);

bool ca_selection_is_empty(const ca_selection *selection);

/* These two give a reason to each cell of a file that they exclude, unless it has one already. */
CA_CHECKED ca_status ca_select_by_columns(ca_selection *selection, const ca_study_file *file,
                                          ca_names reasons);
CA_CHECKED ca_status ca_select_by_labels(ca_selection *selection, ca_names labels,
                                         ca_names reasons);

/* After the last file: a value that no cell has is likely to be a slip. */
CA_CHECKED ca_status ca_selection_check(const ca_run *run, const ca_selection *selection);

#endif
