/* The users' columns of an atlas's cells, which a graft carries on. */
#ifndef CA_ATLAS_OLD_COLUMNS_H
#define CA_ATLAS_OLD_COLUMNS_H

#include "dataset/dataset.h"

/*
 * Not collective. Gives them under their first names, for the rows of the atlas's kept file, and
 * adds its files to the run's record. `record` is the folder's, and must last for the run.
 */
CA_CHECKED ca_status ca_old_columns_open(ca_run *run, const char *folder, json_t *record,
                                         const ca_frame **columns);

#endif
