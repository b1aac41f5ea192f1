/* What commands that read studies share: the options, and the part of run.json. */
#ifndef CA_COMMANDS_COMMON_INPUTS_H
#define CA_COMMANDS_COMMON_INPUTS_H

#include "commands/common/command.h"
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

/* As ca_dataset_open, and adds the data set to the run's record. */
CA_CHECKED ca_status ca_run_open_dataset(ca_run *run, const ca_dataset_settings *settings,
                                         ca_dataset *dataset);

/* After its data set, for an expression that was joined or read on a model's genes. */
void ca_record_expression(json_t *record, const ca_dataset *dataset,
                          const ca_expression *expression);

/* Terms that are NULL or all zeros add nothing. */
void ca_record_terms(json_t *record, const ca_label_terms *terms);

/* The caller owns it. */
json_t *ca_values_json(const ca_dataset *dataset, const ca_detected_values *detected);

#endif
