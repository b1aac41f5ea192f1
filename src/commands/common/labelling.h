/* What commands that train or label share: their options. */
#ifndef CA_COMMANDS_COMMON_LABELLING_H
#define CA_COMMANDS_COMMON_LABELLING_H

#include "annotate/evaluate.h"
#include "commands/common/inputs.h"

/* A command that trains has the first two, and those of lineages and of expression. */
extern const ca_option_group ca_fitting_options, ca_swarm_options, ca_labelling_options;

/* Nothing here is collective. `values` are as for ca_options_fill, and the settings borrow them. */
void ca_train_settings_read(GHashTable *values, ca_train_settings *settings);

/* The caller sets what only `annotate` has options for. */
CA_CHECKED ca_status ca_annotate_settings_read(ca_arena *arena, GHashTable *values,
                                               ca_annotate_settings *settings);

/* Rank 0 describes a model, as the run's result. */
CA_CHECKED ca_status ca_inspect_model(ca_run *run, const char *path, bool as_json);

#endif
