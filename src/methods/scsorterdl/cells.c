#include "methods/scsorterdl/cells.h"

#include "base/order.h"
#include "base/random.h"

/* A quarter of the sample is shared evenly, so that rare types stay in it. */
static int64_t sampled_of(int64_t size, int64_t cells, int64_t types, int64_t wanted) {
    if (wanted >= cells || wanted == 0)
        return wanted ? size : 0;
    const double even = 0.25 / (double)types, proportional = 0.75 * (double)size / (double)cells;
    return ca_min(size, ca_max(1, llround((double)wanted * (even + proportional))));
}

ca_status ca_roles_deal(const ca_context *context, ca_arena *arena, const ca_reference *reference,
                        int64_t folds, int64_t head_cells, double held_out, ca_roles *roles) {
    CA_ARENA(scratch, context->error);
    const int64_t cells = reference->cells.total, types = reference->types;
    int64_t *starts, *order;
    CA_NEW(&scratch, starts, types + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    ca_order_by_group(reference->type_of, cells, types, starts, order);
    *roles = (ca_roles){.folds = folds};
    CA_NEW(arena, roles->role_of, cells);
    CA_NEW_UNSET(arena, roles->fold_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        roles->fold_of[cell] = -1;
    const uint64_t key = ca_random_key(context->seed, "swarm cells");
    for (int64_t type = 0, dealt = 0; type < types; type++) {
        int64_t *own = order + starts[type];
        const int64_t size = starts[type + 1] - starts[type];
        const int64_t sampled = sampled_of(size, starts[types], types, head_cells);
        const int64_t held = ca_min(size - 1, llround(held_out * (double)sampled));
        ca_random_shuffle(ca_random(key, (uint64_t)type), own, size, size);
        for (int64_t at = 0; at < sampled; at++)
            roles->role_of[own[at]] = at < held ? CA_HEADS_HOLD_OUT : CA_HEADS_TRAIN;
        for (int64_t at = held; at < size; at++)
            roles->fold_of[own[at]] = (int32_t)(dealt++ % folds);
    }
    return CA_OK;
}
