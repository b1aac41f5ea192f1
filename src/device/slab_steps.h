/* What has been done to a matrix, kept so that it can be done to a slab whenever that is read. */
#ifndef CA_DEVICE_SLAB_STEPS_H
#define CA_DEVICE_SLAB_STEPS_H

#include "device/csr.h"
#include "device/slabs.h"

/* Either a selection of columns or a change of values. */
typedef struct {
    const int32_t *new_column; /* on the host */
    int64_t cols;
    ca_slab_visitor change;
    void *state;
    bool is_by_row; /* the change ignores columns, so a later selection may go first */
} ca_slab_step;

/* `memory` owns the slab's arrays on the device, and no more, before and after. */
CA_CHECKED ca_status ca_slab_steps_apply(ca_device *device, const ca_slab_step *steps,
                                         int64_t count, ca_arena *memory, ca_slab *slab);

/* The same for a slab that is packed, as ca_csr_unpack gives it. `memory` starts empty. */
CA_CHECKED ca_status ca_slab_steps_unpack(ca_device *device, const ca_slab_step *steps,
                                          int64_t count, const ca_packed_csr *packed,
                                          const int32_t *needed, ca_arena *memory, ca_slab *slab);

/* Appends a step. What it refers to is in ca_slabs_arena. */
void ca_slabs_record(ca_slabs *slabs, ca_slab_step step);

/* Applies every step to the slabs that are in memory, without waiting for a visit. */
CA_CHECKED ca_status ca_slabs_catch_up(ca_slabs *slabs);

/* Lasts until the slabs are cleared. */
ca_arena *ca_slabs_arena(ca_slabs *slabs);

ca_device *ca_slabs_device(const ca_slabs *slabs);

#endif
