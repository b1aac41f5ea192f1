/* Three commands without their outputs, for the library. Results are in the run's arena. */
#ifndef CA_COMMANDS_IN_MEMORY_H
#define CA_COMMANDS_IN_MEMORY_H

#include "annotate/annotate.h"
#include "commands/common/command.h"
#include "harmonize/harmonize.h"

CA_CHECKED ca_status ca_run_harmonize(ca_run *run, ca_harmonized *result);

/* On a tree, unless that is NULL. It writes the model to `path`, as `train` would. */
CA_CHECKED ca_status ca_run_train(ca_run *run, const ca_tree *tree, const char *path);

/* `path` is a model's file or an atlas's folder, and becomes the file's. */
CA_CHECKED ca_status ca_run_read_model(ca_run *run, ca_arena *arena, const char **path,
                                       ca_model *model);

CA_CHECKED ca_status ca_run_annotate(ca_run *run, const ca_model *model, ca_dataset *dataset,
                                     ca_annotated *result);

#endif
