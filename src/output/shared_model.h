/* A model is made to be shared, so it names no file, folder, batch or value of a column. */
#ifndef CA_OUTPUT_SHARED_MODEL_H
#define CA_OUTPUT_SHARED_MODEL_H

#include "io/model.h"
#include "runtime/command.h"

/*
 * Not collective. Gives a copy of a model that was fitted on `tree`, and the text of as much of the
 * run's record as may go with it.
 */
CA_CHECKED ca_status ca_model_for_sharing(const ca_run *run, const ca_tree *tree,
                                          const ca_model *model, ca_model *shared,
                                          const char **record);

/*
 * Nodes that share a label are told apart by a batch, as in "T (donor3)". A model has the node's id
 * there instead. The caller frees the name.
 */
char *ca_name_for_sharing(const ca_tree *tree, const char *name, const char *id);

#endif
