/* Puts batches into one embedding, and measures how well they mix. */
#ifndef CA_INTEGRATE_INTEGRATE_H
#define CA_INTEGRATE_INTEGRATE_H

#include "base/order.h"
#include "comm/context.h"

/* Harmony (Korsunsky 2019), with the safeguards against over-correction of its version 2. */

typedef struct {
    int64_t clusters; /* at most; one for every 30 cells */
    int64_t rounds;   /* at most */
    double theta;     /* how strongly clusters are made to mix batches */
    double ridge;     /* times a batch's expected size in a cluster */
} ca_harmony_settings;

/*
 * Removes batch effects from this rank's rows of an embedding, in place. The arrays cover the cells
 * of all ranks. A cell that is negative in `fitted` is corrected, but takes no part in the fit; one
 * without a batch is not fitted, and stays where it is.
 */
CA_CHECKED ca_status ca_harmony(const ca_context *context, const ca_harmony_settings *settings,
                                ca_share cells, const int32_t *batch_of, int64_t batches,
                                const int32_t *fitted, ca_matrix embedding, int64_t *rounds);

/* Moves cells from one embedding into another, by way of cells that are in both. */

/*
 * The one is turned and scaled onto the other (orthogonal Procrustes), which keeps a type that only
 * the moved cells have apart. Each cell then shifts by what its nearest bridge cells still miss
 * by.
 *
 * Both matrices have this rank's cells. `bridge_of` is negative but for the cells in both, and
 * `is_moved` marks those whose rows of `to` are replaced; they are for every rank's cells.
 */
CA_CHECKED ca_status ca_bridge_cells(const ca_context *context, ca_share cells,
                                     const int32_t *bridge_of, const bool *is_moved, ca_matrix from,
                                     ca_matrix to);

/* How well an embedding mixes batches and parts labels, as average silhouette widths (ASW). */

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
