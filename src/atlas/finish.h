/* What makes an atlas of harmonized studies: a model on their tree, and a sample of their cells. */
#ifndef CA_ATLAS_FINISH_H
#define CA_ATLAS_FINISH_H

#include "annotate/fitting.h"
#include "annotate/swarm_options.h"
#include "atlas/leaves.h"

extern const ca_option_group ca_atlas_options;

/* For a command's list of groups. */
#define CA_ATLAS_OPTIONS                                                                           \
    CA_HARMONIZING_OPTIONS, &ca_atlas_options, &ca_leaf_options, &ca_fitting_options,              \
        &ca_swarm_options

/* Trains on the tree, and writes all of the atlas's files. A graft has one old file first. */
CA_CHECKED ca_status ca_atlas_finish(ca_run *run, ca_output *output, int64_t old_files,
                                     ca_harmonized *atlas);

#endif
