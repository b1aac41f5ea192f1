/* What the public functions call: the frame of every job and call, and the work of the latter. */
#ifndef CA_COMMANDS_COMMON_REQUEST_H
#define CA_COMMANDS_COMMON_REQUEST_H

#include "annotate/annotate.h"
#include "commands/common/command.h"
#include "harmonize/harmonize.h"

/* What every job and every call of the library does around its work. */

typedef struct {
    const char *command;
    const char *const *options; /* names and values in turn, up to a NULL; or NULL */
    ca_names inputs;
    ca_status (*work)(ca_run *run, void *state);
    void *state;
    GString *result;                 /* for a job, which prints its progress */
    const cellarbor_context *caller; /* for a call of the library, which does not */
} ca_request;

/*
 * Collective. Joins the ranks, settles the options, opens the hardware and does the work. All ranks
 * get the same status and message.
 */
cellarbor_status ca_request_run(const ca_request *request, ca_error *error);

/* Three commands without their outputs, for the library. Results are in the run's arena. */

CA_CHECKED ca_status ca_run_harmonize(ca_run *run, ca_harmonized *result);

/* On a tree, unless that is NULL. It writes the model to `path`, as `train` would. */
CA_CHECKED ca_status ca_run_train(ca_run *run, const ca_tree *tree, const char *path);

/* `path` is a model's file or an atlas's folder, and becomes the file's. */
CA_CHECKED ca_status ca_run_read_model(ca_run *run, ca_arena *arena, const char **path,
                                       ca_model *model);

CA_CHECKED ca_status ca_run_annotate(ca_run *run, const ca_model *model, ca_dataset *dataset,
                                     ca_annotated *result);

#endif
