/* Numbers for the studies' cells, batches and labels, which depend on no name and no excluded cell.
 */
#ifndef CA_DATASET_STUDY_NUMBERS_H
#define CA_DATASET_STUDY_NUMBERS_H

#include "dataset/study_order.h"

/* Not collective. Orders the files, and fills in all that the studies have for each cell. */
CA_CHECKED ca_status ca_dataset_number(ca_arena *arena, const ca_study_columns *columns,
                                       ca_dataset *dataset);

#endif
