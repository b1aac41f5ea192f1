/* What every job and every call of the library does around its work. */
#ifndef CA_COMMANDS_COMMON_REQUEST_H
#define CA_COMMANDS_COMMON_REQUEST_H

#include "commands/common/command.h"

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

#endif
