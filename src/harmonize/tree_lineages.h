/* The stage that gives the studies' tree its lineages. */
#ifndef CA_HARMONIZE_TREE_LINEAGES_H
#define CA_HARMONIZE_TREE_LINEAGES_H

#include "harmonize/harmonizing.h"

/*
 * Collective, but changes only rank 0's tree. It gets those of the frozen tree, which may be NULL,
 * and those that the genes support or, without genes, the embedding. A curated tree stays as it is.
 */
CA_CHECKED ca_status ca_harmonize_lineages(ca_run *run, const ca_tree *frozen,
                                           ca_harmonized *result);

#endif
