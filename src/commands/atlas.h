/* What `atlas` and `graft` share. */
#ifndef CA_COMMANDS_ATLAS_H
#define CA_COMMANDS_ATLAS_H

#include "atlas/atlas.h"
#include "commands/common/harmonizing.h"
#include "commands/common/labelling.h"

extern const ca_option_group ca_atlas_options;

/* For a command's list of groups. */
#define CA_ATLAS_OPTIONS                                                                           \
    CA_HARMONIZING_OPTIONS, &ca_atlas_options, &ca_fitting_options, &ca_swarm_options

#define CA_ATLAS_FILES CA_HARMONIZED_FILES " model.h5 " CA_KEPT_FILE

/* Harmonizes a data set, trains on its tree, and publishes the atlas. */
CA_CHECKED ca_status ca_run_build_atlas(ca_run *run, const ca_harmonize_settings *harmonizing,
                                        const ca_dataset *dataset, ca_output *output);

#endif
