/* Carries cells from one embedding into another, by way of cells that are in both. */
#ifndef CA_INTEGRATE_BRIDGE_H
#define CA_INTEGRATE_BRIDGE_H

#include "comm/context.h"

/*
 * The one is turned and scaled onto the other (orthogonal Procrustes), which keeps a type that only
 * the carried cells have apart. Each cell then moves by what its nearest bridge cells still miss
 * by.
 *
 * Both matrices have this rank's cells. `bridge_of` is negative but for the cells in both, and
 * `is_carried` marks those whose rows of `to` are replaced; they are for every rank's cells.
 */
CA_CHECKED ca_status ca_bridge_cells(const ca_context *context, ca_share cells,
                                     const int32_t *bridge_of, const bool *is_carried,
                                     ca_matrix from, ca_matrix to);

#endif
