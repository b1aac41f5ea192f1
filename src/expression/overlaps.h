/*
 * Which assays are compared on which genes. Every two batches should meet on about all the genes
 * that they share, and those with much the same genes can do so together. Not collective.
 */
#ifndef CA_EXPRESSION_OVERLAPS_H
#define CA_EXPRESSION_OVERLAPS_H

#include "expression/assays.h"

typedef struct {
    ca_overlap *items; /* the core first; each later one has an assay of an earlier one */
    int64_t count;
    int32_t *of_pair; /* assays by assays: where they meet, or -1 if they do not */
} ca_overlaps;

CA_CHECKED ca_status ca_overlaps_plan(ca_arena *arena, const ca_assays *assays,
                                      ca_overlaps *overlaps);

#endif
