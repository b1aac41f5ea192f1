/*
 * Each batch's classifier labels the other's labels, on the genes that both measured. It is linear,
 * so it needs no cells: a label's mean is explained as a mixture of the other batch's means. An
 * embedding keeps the genes that vary most, so it can lose the few that set a rare type apart, and
 * it cannot tell that a type is absent. Nothing here is collective.
 */
#ifndef CA_ALIGN_GENE_FEATURES_H
#define CA_ALIGN_GENE_FEATURES_H

#include "align/labelled_cells.h"
#include "align/pair_features.h"
#include "linalg/points.h"

typedef struct ca_gene_transfer ca_gene_transfer;

/* Of one batch, counting from its first annotation. */
typedef struct {
    int64_t first;
    const int32_t *items;
    int64_t count;
} ca_some_labels;

/* Below, labels are numbered by their places in these lists. */
CA_CHECKED ca_status ca_gene_transfer_new(ca_device *device, ca_arena *arena,
                                          const ca_profiles *profiles,
                                          const ca_some_labels labels[2],
                                          ca_gene_transfer **transfer);

/* The greater of two labels' weights in each other's sharp mixtures. */
double ca_gene_transfer_weight(const ca_gene_transfer *transfer, int64_t row, int64_t col);

/* Fills in the features from genes. */
void ca_gene_features(const ca_gene_transfer *transfer, int64_t row, int64_t col,
                      ca_label_pair *pair);

#endif
