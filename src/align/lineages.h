/* Lineages: the nodes of a tree that no study names. See docs/lineages.md. None is collective. */
#ifndef CA_ALIGN_LINEAGES_H
#define CA_ALIGN_LINEAGES_H

#include "tree/tree.h"

/*
 * Gives a tree the lineages of an older one. That has the same annotations, with no place for the
 * new ones, and the same relations between the others. A new node with just a lineage's members
 * under it becomes that lineage. One that cuts across a lineage keeps its children.
 */
CA_CHECKED ca_status ca_lineages_keep(ca_arena *arena, const ca_tree *old, ca_tree *tree);

#endif
