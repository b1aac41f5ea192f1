#include "methods/scsorterdl/fit.h"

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
    CA_TRY(ca_list_by_group(&scratch, reference->type_of, cells, types, &starts, &order));
    *roles = (ca_roles){.folds = folds};
    CA_NEW(arena, roles->role_of, cells);
    CA_NEW_NONE(arena, roles->fold_of, cells);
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

/* The cells that members may see. */
static ca_status list_cells(ca_arena *arena, const ca_reference *reference, const ca_roles *roles,
                            int64_t **cells, int64_t *count) {
    CA_NEW_UNSET(arena, *cells, reference->cells.total);
    *count = 0;
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        if (roles->fold_of[cell] >= 0)
            (*cells)[(*count)++] = cell;
    return CA_OK;
}

ca_status ca_samples_choose(const ca_context *context, const ca_reference *reference,
                            ca_cell_sampler sampler, ca_roles *roles) {
    CA_ARENA(scratch, context->error);
    roles->sampler = sampler;
    if (sampler != CA_UNIFORM_CELLS)
        return CA_OK;
    int64_t *cells, count;
    CA_TRY(list_cells(&scratch, reference, roles, &cells, &count));
    ca_random_shuffle(ca_random_key(context->seed, "uniform cells"), cells, count, count);
    for (int64_t at = 0; at < count; at++)
        roles->fold_of[cells[at]] = (int32_t)(at % roles->folds);
    return CA_OK;
}

/* Weighted draws without replacement are the first arrivals of exponential clocks. */
static ca_status draw_balanced(const ca_context *context, const ca_reference *reference,
                               const ca_roles *roles, int64_t member, int32_t *fold_of) {
    CA_ARENA(scratch, context->error);
    const uint64_t key =
        ca_random(ca_random_key(context->seed, "balanced cells"), (uint64_t)member);
    int64_t *cells, *order, count;
    double *arrivals;
    CA_TRY(list_cells(&scratch, reference, roles, &cells, &count));
    CA_NEW_UNSET(&scratch, order, count);
    CA_NEW_UNSET(&scratch, arrivals, count);
    for (int64_t at = 0; at < count; at++)
        arrivals[at] = -log(ca_random_uniform(key, (uint64_t)at)) *
                       log1p((double)reference->sizes[reference->type_of[cells[at]]]);
    ca_order_rising(arrivals, count, order);
    for (int64_t at = 0; at < count - (roles->folds > 1 ? count / roles->folds : 0); at++)
        fold_of[cells[order[at]]] = 0;
    return CA_OK;
}

/* Two members in a row take the two halves of one shuffle of the types. */
static ca_status draw_split(const ca_context *context, const ca_reference *reference,
                            const ca_roles *roles, int64_t member, int32_t *fold_of) {
    CA_ARENA(scratch, context->error);
    const int64_t types = reference->types;
    int64_t *half_of;
    CA_NEW_UNSET(&scratch, half_of, types);
    for (int64_t type = 0; type < types; type++)
        half_of[type] = type % 2;
    ca_random_shuffle(ca_random(ca_random_key(context->seed, "split cells"), (uint64_t)member / 2),
                      half_of, types, types);
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        if (roles->fold_of[cell] >= 0 && half_of[reference->type_of[cell]] == member % 2)
            fold_of[cell] = 0;
    return CA_OK;
}

ca_status ca_samples_draw(const ca_context *context, ca_arena *arena, const ca_reference *reference,
                          const ca_roles *roles, int64_t member, ca_roles *own) {
    *own = (ca_roles){.folds = 1, .role_of = roles->role_of};
    CA_NEW_NONE(arena, own->fold_of, reference->cells.total);
    return (roles->sampler == CA_BALANCED_CELLS ? draw_balanced : draw_split)(
        context, reference, roles, member, own->fold_of);
}
