/* Gives files' cells the columns of tables that are keyed by cell name. Not collective. */
#ifndef CA_DATASET_STUDY_OBS_H
#define CA_DATASET_STUDY_OBS_H

#include "dataset/dataset.h"

/* Sets each file's `obs`. Files that name one path share one table. */
CA_CHECKED ca_status ca_dataset_read_obs(ca_run *run, ca_dataset *dataset);

/* Finds each cell's row, and adds the columns to the sources, which must have their cells. */
CA_CHECKED ca_status ca_dataset_attach_obs(ca_run *run, ca_dataset *dataset);

#endif
