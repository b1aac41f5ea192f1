/* Tells the types of a reference from its batches. */
#ifndef CA_CLASSIFY_BATCHES_H
#define CA_CLASSIFY_BATCHES_H

#include "classify/rows.h"
#include "methods/scsorterdl/cells.h"

/*
 * Takes a cell to be its type's mean plus its batch's shift, and gives each type the mean shift of
 * its cells. Without that, a type that one study alone has would draw all cells of its platform.
 * `blocks` are this rank's cells, and the types' counts and plain means are over every rank's.
 */
CA_CHECKED ca_status ca_batch_effects(const ca_context *context, ca_arena *arena,
                                      const ca_reference *reference, const ca_unit_cells *blocks,
                                      int64_t block_count, const double *counts, ca_matrix64 means,
                                      ca_matrix64 *effects);

#endif
