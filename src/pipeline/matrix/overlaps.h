/*
 * Which batches are compared on which genes. Every two should meet on about all the genes that they
 * share, and batches with much the same genes can do so together. Nothing here is collective.
 */
#ifndef CA_PIPELINE_MATRIX_OVERLAPS_H
#define CA_PIPELINE_MATRIX_OVERLAPS_H

#include "base/coverage.h"
#include "pipeline/studies/studies.h"

/* Some batches, and the genes that all of them measured. */
typedef struct {
    bool *has_batch, *has_gene;
    int64_t genes;
} ca_overlap;

/* For each batch, the genes that all of its cells measured. Equal sets mostly have one address. */
CA_CHECKED ca_status ca_genes_of_batches(ca_arena *arena, const ca_studies *studies,
                                         const ca_coverage *coverage, const bool ***genes_of);

typedef struct {
    int64_t batches, genes;
    const bool **genes_of; /* each batch's */
    ca_overlap core;       /* of the widest batches */
} ca_batch_genes;

/* Refuses a batch that has too few of the core's genes to be placed. */
CA_CHECKED ca_status ca_batch_genes_find(ca_arena *arena, const ca_studies *studies,
                                         const ca_coverage *coverage, ca_batch_genes *found);

typedef struct {
    ca_overlap *items; /* the core first; each later one has a batch of an earlier one */
    int64_t count;
    int32_t *of_pair; /* batches by batches: where they meet, or -1 if they share too little */
} ca_overlaps;

CA_CHECKED ca_status ca_overlaps_plan(ca_arena *arena, const ca_batch_genes *batches,
                                      ca_overlaps *overlaps);

#endif
