/* What `inspect` says of a model. */
#ifndef CA_COMMANDS_INSPECT_MODEL_H
#define CA_COMMANDS_INSPECT_MODEL_H

#include "runtime/command.h"

/* Whether the file claims to be a model. */
bool ca_is_model(const char *path);

/* Rank 0 describes the model, as the run's result. */
CA_CHECKED ca_status ca_inspect_model(ca_run *run, const char *path, bool as_json);

#endif
