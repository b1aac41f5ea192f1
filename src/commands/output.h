/* What commands that write share: the options, the checkpoints, and the end of run.json. */
#ifndef CA_COMMANDS_OUTPUT_H
#define CA_COMMANDS_OUTPUT_H

#include "model/model.h"
#include "output/report.h"
#include "runtime/command.h"

extern const ca_option_group ca_output_options;

/* One of its rows, for a command whose output is optional too. */
#define CA_CHECKPOINT_OPTION(settings)                                                             \
    {                                                                                              \
        "checkpoint-seconds", CA_REAL, offsetof(settings, checkpoint_seconds), "X", "300",         \
            "How often a long stage saves its state", .most = 1e9                                  \
    }

/* Call it before the work. No output replaces the run's inputs, and checkpoints depend on them. */
CA_CHECKED ca_status ca_run_begin_output(ca_run *run, ca_output_kind kind, ca_output **output);

/* Completes the record, and puts the output in its place. Call it last. */
CA_CHECKED ca_status ca_run_publish(ca_run *run, ca_output *output);

/* Writes a model that was fitted on `tree`, as a file of a folder or, with NULL, as the one file.
 */
CA_CHECKED ca_status ca_run_write_model(ca_run *run, ca_output *output, const char *name,
                                        const ca_tree *tree, const ca_model *model);

#endif
