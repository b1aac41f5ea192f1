/* The ways of giving members their cells, other than folds that were dealt type by type. */
#ifndef CA_METHODS_SCSORTERDL_SAMPLES_H
#define CA_METHODS_SCSORTERDL_SAMPLES_H

#include "methods/scsorterdl/cells.h"

/* Not collective. Makes freshly dealt roles those of the sampler. */
CA_CHECKED ca_status ca_samples_choose(const ca_context *context, const ca_reference *reference,
                                       ca_cell_sampler sampler, ca_roles *roles);

/* Whether each member draws its own cells, where otherwise it takes some of the folds. */
static inline bool ca_samples_are_own(const ca_roles *roles) {
    return roles->sampler == CA_BALANCED_CELLS || roles->sampler == CA_SPLIT_CELLS;
}

/* Not collective. Such a member's cells, as roles of one fold. */
CA_CHECKED ca_status ca_samples_draw(const ca_context *context, ca_arena *arena,
                                     const ca_reference *reference, const ca_roles *roles,
                                     int64_t member, ca_roles *own);

#endif
