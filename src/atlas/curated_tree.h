/* What the tree.tsv of an atlas, which users edit, means for the model beside it. */
#ifndef CA_ATLAS_CURATED_TREE_H
#define CA_ATLAS_CURATED_TREE_H

#include "comm/context.h"
#include "model/model.h"

/*
 * Not collective. If the model at `path` lies in its atlas, gives it that tree's names and terms.
 * Fails if the tree has changed in any other way, since the model was fitted to it.
 */
CA_CHECKED ca_status ca_follow_curated_tree(const ca_context *context, ca_arena *arena,
                                            const char *path, ca_model *model);

#endif
