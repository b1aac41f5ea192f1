/* What a curator would call a lineage. */
#ifndef CA_ALIGN_LINEAGE_NAMES_H
#define CA_ALIGN_LINEAGE_NAMES_H

#include "align/node_profiles.h"

/*
 * Gives each node after those of the profiles a name that no other has, and maybe a term. The name
 * is the first to tell it from other nodes of these: its members' term; their common words; two
 * names or kinds, as in "T cell / NK cell"; and its markers.
 */
CA_CHECKED ca_status ca_lineages_name(ca_arena *arena, const ca_lineage_settings *settings,
                                      const ca_lineage_evidence *evidence,
                                      const ca_node_profiles *profiles, ca_tree *tree);

#endif
