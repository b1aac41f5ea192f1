/* The cells that a swarm learns from, and the part that each plays. */
#ifndef CA_METHODS_SCSORTERDL_CELLS_H
#define CA_METHODS_SCSORTERDL_CELLS_H

#include "base/coverage.h"
#include "comm/context.h"
#include "device/slabs.h"

typedef struct {
    ca_slabs *values; /* this rank's cells; none is negative */
    ca_share cells;
    const int32_t *type_of; /* for every cell of every rank; -1 takes no part */
    int64_t types;
    const int64_t *sizes;    /* each type's cells, at least 1 */
    const int32_t *batch_of; /* for every cell of every rank; -1 for one without a batch */
    int64_t batches;
    ca_coverage coverage; /* of the values' columns */
} ca_reference;

typedef enum { CA_HEADS_SKIP, CA_HEADS_TRAIN, CA_HEADS_HOLD_OUT } ca_head_role;

typedef enum {
    CA_STRATIFIED_CELLS,
    CA_UNIFORM_CELLS,
    CA_BALANCED_CELLS,
    CA_SPLIT_CELLS
} ca_cell_sampler;

/* For every cell of every rank. */
typedef struct {
    int64_t folds;
    int32_t *fold_of;        /* -1 for a cell that no member sees */
    uint8_t *role_of;        /* a ca_head_role */
    ca_cell_sampler sampler; /* swarm/samples.h */
} ca_roles;

/* Of several folds, each member leaves one out. */
static inline bool ca_member_takes(int64_t member, int64_t fold, int64_t folds) {
    return fold < folds && (folds == 1 || member % folds != fold);
}

/*
 * Not collective. Samples about `head_cells` for the heads, holds a share of those out, and deals
 * all cells but the held-out ones into folds. Each of the three is done type by type.
 */
CA_CHECKED ca_status ca_roles_deal(const ca_context *context, ca_arena *arena,
                                   const ca_reference *reference, int64_t folds, int64_t head_cells,
                                   double held_out, ca_roles *roles);

#endif
