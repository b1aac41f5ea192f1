/* What commands that write share: the options, the checkpoints, and the end of run.json. */
#ifndef CA_COMMANDS_COMMON_OUTPUT_H
#define CA_COMMANDS_COMMON_OUTPUT_H

#include "commands/common/command.h"
#include "model/model.h"
#include "report/report.h"

extern const ca_option_group ca_output_options, ca_report_options;

/* A row of the first, for a command whose output is optional too. */
#define CA_CHECKPOINT_OPTION(settings)                                                             \
    {                                                                                              \
        "checkpoint-seconds", CA_REAL, offsetof(settings, checkpoint_seconds), "X", "300",         \
            "How often a long stage saves its state", .most = 1e9, .is_idle = true,                \
                                                      .is_for_files = true                         \
    }

/* Call it before the work. No output replaces the run's inputs, and checkpoints depend on them. */
CA_CHECKED ca_status ca_run_begin_output(ca_run *run, ca_output_kind kind, ca_output **output);

/* Completes the record, and puts the output in its place. Call it last. */
CA_CHECKED ca_status ca_run_publish(ca_run *run, ca_output *output);

/* Writes a model that was fitted on `tree`, with as much of the record as may be shared.
 */
CA_CHECKED ca_status ca_run_write_model(ca_run *run, const char *path, const ca_tree *tree,
                                        const ca_model *model);

#endif
