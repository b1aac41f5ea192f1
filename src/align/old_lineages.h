/*
 * What becomes of an atlas's lineages in a graft. The old tree has the same annotations as the new,
 * with no place for the new ones, and the same relations between the others. None is collective.
 */
#ifndef CA_ALIGN_OLD_LINEAGES_H
#define CA_ALIGN_OLD_LINEAGES_H

#include "align/evidence.h"
#include "align/name_features.h"

/* Lineages, each known by a hash of the annotations in it. */
typedef struct {
    int64_t count;
    uint32_t *items;
} ca_lineage_hashes;

/* Of those that were found, so that a later run can tell them from a curator's. */
CA_CHECKED ca_status ca_hash_found_lineages(ca_arena *arena, const ca_tree *tree,
                                            ca_lineage_hashes *found);

/* Marks the lineages of a tree from a file that are still as they were found. */
CA_CHECKED ca_status ca_mark_found_lineages(ca_lineage_hashes found, ca_tree *tree,
                                            ca_error *error);

/*
 * For each new node that cuts across a curator's lineage, adds rules that part it from the members
 * or from the others, whichever it gains less by. It adds none that the given rules contradict.
 */
CA_CHECKED ca_status ca_lineages_defend(ca_arena *arena, const ca_tree *old, const ca_tree *tree,
                                        ca_evidence evidence, const ca_name_evidence *names,
                                        const ca_met_batches *met, ca_rules *rules);

/*
 * Gives a tree the old one's lineages. A new node with just a lineage's members under it becomes
 * that lineage. One that cuts across a lineage keeps its children.
 */
CA_CHECKED ca_status ca_lineages_keep(ca_arena *arena, const ca_tree *old, ca_tree *tree);

#endif
