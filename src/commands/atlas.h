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

/* In these two, `record` is the run.json of the atlas that is grafted on. */

/*
 * In an atlas of one lineage, other types have no counterparts, and would be matched with the
 * nearest that they find. So this fails unless the graft's own --where chooses a lineage, or the
 * user says that it `is_same`. The lineage is handed on from graft to graft.
 */
CA_CHECKED ca_status ca_inherit_lineage(ca_run *run, const json_t *record, bool is_same);

/*
 * Makes the atlas's options the run's defaults; the values of one that repeats add up. A value
 * stays behind if the new files lack its column, or the graft has a condition of its own on that.
 */
CA_CHECKED ca_status ca_inherit_options(ca_run *run, const json_t *record);

#endif
