/* Nodes, such as T cell, that no study names. */
#ifndef CA_HARMONIZE_LINEAGES_H
#define CA_HARMONIZE_LINEAGES_H

#include "align/lineages.h"
#include "comm/context.h"

/* Not collective. Adds lineages to a tree, and says how many. */
CA_CHECKED ca_status ca_add_lineages(const ca_context *context, ca_arena *arena,
                                     const ca_lineage_evidence *evidence, bool ignores_names,
                                     ca_tree *tree, int64_t *count);

#endif
