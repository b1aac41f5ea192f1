/* Gives files' cells the columns of tables that are keyed by cell name. Not collective. */
#ifndef CA_PIPELINE_STUDIES_STUDY_OBS_H
#define CA_PIPELINE_STUDIES_STUDY_OBS_H

#include "pipeline/studies/studies.h"

/* Sets each file's `obs`. Files that name one path share one table. */
CA_CHECKED ca_status ca_studies_read_obs(ca_run *run, ca_studies *studies);

/* Finds each cell's row, and adds the columns to the sources, which must have their cells. */
CA_CHECKED ca_status ca_studies_attach_obs(ca_run *run, ca_studies *studies);

#endif
