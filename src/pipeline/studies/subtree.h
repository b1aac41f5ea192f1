/* The cells of one lineage of an earlier tree. Nothing here is collective. */
#ifndef CA_PIPELINE_STUDIES_SUBTREE_H
#define CA_PIPELINE_STUDIES_SUBTREE_H

#include "pipeline/studies/studies.h"

extern const ca_option_group ca_subtree_options;

/* Marks the labelled cells in the lineage that --subtree names. Without it, `inside` is NULL. */
CA_CHECKED ca_status ca_select_subtree(ca_run *run, const ca_studies *studies, bool **inside,
                                       const char **reason);

#endif
