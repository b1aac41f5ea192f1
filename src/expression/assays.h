/*
 * An assay is cells that were measured on about the same genes. Assay b is batch b or, if that was
 * measured in several ways, its widest part. Further assays take the cells that are left over, one
 * for each set of genes. Nothing here is collective.
 */
#ifndef CA_EXPRESSION_ASSAYS_H
#define CA_EXPRESSION_ASSAYS_H

#include "base/coverage.h"
#include "dataset/dataset.h"

/* Some assays, and the genes that all of them measured. */
typedef struct {
    bool *has_assay, *has_gene;
    int64_t genes;
} ca_overlap;

typedef struct {
    int64_t count, batches, genes;
    const bool **genes_of; /* each assay's; equal sets mostly have one address */
    int32_t *assay_of;     /* for every cell */
    ca_overlap core;       /* of the widest batches */
} ca_assays;

/* Refuses a batch with cells that have too few of the core's genes to be placed. */
CA_CHECKED ca_status ca_assays_find(ca_arena *arena, const ca_dataset *dataset,
                                    const ca_coverage *coverage, ca_assays *assays);

/* For each batch, the genes of some other coverage that all cells of its own assay measured. */
CA_CHECKED ca_status ca_genes_of_batches(ca_arena *arena, const ca_assays *assays,
                                         const ca_coverage *coverage, int64_t cells,
                                         const bool ***genes_of);

/* `groups`, less the cells of assays from number `count` on, and of any that are not marked. */
CA_CHECKED ca_status ca_groups_within(ca_arena *arena, const ca_assays *assays, int64_t count,
                                      const bool *has_assay, const int32_t *groups, int64_t cells,
                                      int32_t **within);

/* How many genes two assays of these sizes must share to be compared. */
int64_t ca_fewest_shared(int64_t one, int64_t other);

/* How many of the genes that some assays share must be left when others join them. */
int64_t ca_fewest_kept(int64_t shared);

/* The assays, widest first. */
CA_CHECKED ca_status ca_assays_by_genes(ca_arena *arena, const ca_assays *assays, int64_t **order);

CA_CHECKED ca_status ca_overlap_new(ca_arena *arena, const ca_assays *assays, int64_t first,
                                    ca_overlap *overlap);

/* Adds an assay, unless that leaves too few genes. */
void ca_overlap_offer(ca_overlap *overlap, const ca_assays *assays, int64_t assay, int64_t fewest);

/*
 * Which assays are compared on which genes. Every two batches should be compared on about all the
 * genes that they share, and those with much the same genes can do so together.
 */
typedef struct {
    ca_overlap *items; /* the core first; each later one has an assay of an earlier one */
    int64_t count;
    int32_t *of_pair; /* assays by assays: the one they are compared on, or -1 */
} ca_overlaps;

CA_CHECKED ca_status ca_overlaps_plan(ca_arena *arena, const ca_assays *assays,
                                      ca_overlaps *overlaps);

#endif
