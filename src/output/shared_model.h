/* A model is made to be shared, so it names no file, folder, batch or value of a column. */
#ifndef CA_OUTPUT_SHARED_MODEL_H
#define CA_OUTPUT_SHARED_MODEL_H

#include "model/model.h"
#include "tree/tree.h"

/* Not collective. Renames the nodes and labels of a model that was fitted on `tree`, as below. */
CA_CHECKED ca_status ca_model_rename_for_sharing(ca_arena *arena, const ca_tree *tree,
                                                 ca_model *model);

/*
 * Nodes that share a label are told apart by a batch, as in "T (donor3)". A model has the node's id
 * there instead. The caller frees the name.
 */
char *ca_name_for_sharing(const ca_tree *tree, const char *name, const char *id);

#endif
