/* How well an embedding mixes batches and parts labels, as average silhouette widths (ASW). */
#ifndef CA_INTEGRATE_MIXING_H
#define CA_INTEGRATE_MIXING_H

#include "base/order.h"
#include "comm/context.h"

/* A width is NaN where it has no meaning, as with one batch or without labels. */
typedef struct {
    double batch;      /* with batches as the groups; lower is better mixed */
    double label;      /* with labels as the groups; higher is better */
    double batch_scib; /* 1 - |width| by batch within a label, averaged by label; 1 is best */
} ca_mixing;

/* Measures samples of the cells that are not negative in `fitted`. */
CA_CHECKED ca_status ca_measure_mixing(const ca_context *context, ca_matrix embedding,
                                       ca_share cells, const int32_t *fitted, ca_grouping batches,
                                       ca_grouping labels, ca_mixing *mixing);

#endif
