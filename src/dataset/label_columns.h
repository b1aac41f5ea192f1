/* A file's labels, from one column or from one for each level. Nothing here is collective. */
#ifndef CA_DATASET_LABEL_COLUMNS_H
#define CA_DATASET_LABEL_COLUMNS_H

#include "dataset/selection.h"
#include "dataset/study_order.h"

/* Parts the labels of one cell, which run from coarse to fine. No UTF-8 text has this byte. */
#define CA_LEVEL_MARK "\xff"

/*
 * Fills columns->labels, and excludes the cells with labels to ignore. The file's batches must be
 * read. Without a selection, the file is one of ours, and its levels are taken as they stand.
 */
CA_CHECKED ca_status ca_label_columns_read(ca_run *run, ca_arena *arena, const ca_study_file *file,
                                           ca_selection *selection, ca_study_columns *columns);

/* A file need not have every level, but a level that no file has is likely to be a slip. */
CA_CHECKED ca_status ca_label_columns_check(const ca_dataset *dataset);

#endif
