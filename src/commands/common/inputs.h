/* What commands that read studies share: their options. */
#ifndef CA_COMMANDS_COMMON_INPUTS_H
#define CA_COMMANDS_COMMON_INPUTS_H

#include "commands/common/command.h"
#include "commands/common/record.h"
#include "dataset/placement.h"
#include "expression/expression.h"

/* A command with the first needs labels from every file. */
extern const ca_option_group ca_label_options, ca_optional_label_options;
extern const ca_option_group ca_input_options, ca_selection_options, ca_subtree_options,
    ca_carry_options;

/* These fill a ca_expression_settings, a ca_ontology_settings, and a bool for no lineages. */
extern const ca_option_group ca_expression_options, ca_ontology_options, ca_lineage_options;

bool ca_run_is_dry(const ca_run *run);

/* Not collective. For the run's arguments, by those of the groups that its command has. */
CA_CHECKED ca_status ca_dataset_settings_read(const ca_run *run, ca_dataset_settings *settings);

/* The columns of obs that a value names. The caller frees them. */
char **ca_option_columns(const ca_option *option, const char *text);

/* As ca_dataset_open, in a new stage unless that is NULL, and adds the data set to the record. */
CA_CHECKED ca_status ca_run_open_dataset(ca_run *run, const char *stage,
                                         const ca_dataset_settings *settings, ca_dataset *dataset);

#endif
