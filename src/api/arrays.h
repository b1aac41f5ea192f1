/* A caller's data set as the studies of a run. */
#ifndef CA_API_ARRAYS_H
#define CA_API_ARRAYS_H

#include "cellarbor.h"
#include "dataset/study_list.h"

/* Not collective. Checks each study in memory, and opens it as a source that reads it in place. */
CA_CHECKED ca_status ca_studies_of_caller(ca_arena *arena, const cellarbor_dataset *dataset,
                                          ca_progress *progress, ca_names *names,
                                          ca_study_list *list);

#endif
