/* What `integrate`, `harmonize`, `atlas` and `graft` share: their options. */
#ifndef CA_COMMANDS_COMMON_HARMONIZING_H
#define CA_COMMANDS_COMMON_HARMONIZING_H

#include "atlas/atlas.h"
#include "commands/common/dry_run.h"
#include "commands/common/inputs.h"
#include "commands/common/labelling.h"
#include "commands/common/output.h"
#include "harmonize/outputs.h"

extern const ca_option_group ca_embed_options, ca_scvi_options, ca_tree_options;

/* For a command's list of groups. */
#define CA_HARMONIZING_OPTIONS                                                                     \
    &ca_label_options, &ca_input_options, &ca_selection_options, &ca_ontology_options,             \
        &ca_expression_options, &ca_output_options, &ca_embed_options, &ca_scvi_options,           \
        &ca_tree_options, &ca_lineage_options, &ca_carry_options, &ca_report_options

#define CA_HARMONIZED_FILES "labels.tsv tree.tsv tree.txt tree.nwk relations.tsv markers.tsv"

/* Neither is collective. Both also read the settings of the data set. */
CA_CHECKED ca_status ca_embed_settings_read(const ca_run *run, ca_dataset_settings *input,
                                            ca_embed_settings *settings);
CA_CHECKED ca_status ca_harmonize_settings_read(const ca_run *run, ca_dataset_settings *input,
                                                ca_harmonize_settings *settings);

/* As ca_harmonize_prepare, and says which options will have no effect. */
CA_CHECKED ca_status ca_run_prepare_tree(ca_run *run, const ca_harmonize_settings *settings,
                                         const ca_dataset *dataset, ca_harmonized *result);

/* The dry run of studies that are prepared, with what `later` says of a fit to their tree. */
CA_CHECKED ca_status ca_run_estimate_tree(ca_run *run, const ca_harmonized *prepared,
                                          ca_planned_stages later);

/* Writes the files of a tree and its cells, and then its report. `leaves` may be all zeros. */
CA_CHECKED ca_status ca_run_write_tree(ca_run *run, ca_output *output, const ca_harmonized *result,
                                       const ca_leaves *leaves);

/* What `atlas` and `graft` share. */

extern const ca_option_group ca_atlas_options;

/* For a command's list of groups. */
#define CA_ATLAS_OPTIONS                                                                           \
    CA_HARMONIZING_OPTIONS, &ca_atlas_options, &ca_fitting_options, &ca_swarm_options

#define CA_ATLAS_FILES CA_HARMONIZED_FILES " model.h5 " CA_KEPT_FILE

/* Harmonizes a data set, trains on its tree, and publishes the atlas. */
CA_CHECKED ca_status ca_run_build_atlas(ca_run *run, const ca_harmonize_settings *harmonizing,
                                        const ca_dataset *dataset, ca_output *output);

#endif
