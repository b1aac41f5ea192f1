#include "annotate/evaluate.h"

#include "base/order.h"
#include "base/random.h"

static ca_status deal_cells(const ca_context *context, int64_t cells, const ca_placement *placement,
                            int64_t wanted, ca_groups *folds) {
    CA_ARENA(scratch, context->error);
    const int64_t nodes = placement->taxonomy.ids.count;
    const uint64_t key = ca_random_key(context->seed, "evaluation folds");
    int64_t *starts, *order;
    CA_TRY(ca_list_by_group(&scratch, placement->node_of, cells, nodes, &starts, &order));
    for (int64_t node = 0; node < nodes; node++) {
        const int64_t size = starts[node + 1] - starts[node];
        ca_random_shuffle(ca_random(key, (uint64_t)node), order + starts[node], size, size);
    }
    for (int64_t at = 0; at < starts[nodes]; at++)
        folds->group_of[order[at]] = (int32_t)(at % wanted);
    folds->names.count = ca_min(wanted, starts[nodes]);
    return CA_OK;
}

/*
 * The largest group goes first, and each goes to the fold that has the fewest cells. Equal groups
 * go by their first cells that take part, as their numbers count excluded cells too.
 */
static ca_status deal_groups(const ca_context *context, const ca_dataset *dataset,
                             const int32_t *node_of, const char *key, int64_t wanted,
                             ca_groups *folds) {
    CA_ARENA(scratch, context->error);
    ca_groups groups;
    CA_TRY(ca_groups_read(context, &scratch, dataset, key, CA_ACROSS_FILES, &groups));
    double *keys, *filled;
    int64_t *order, count = 0;
    int32_t *place_of, *fold_of; /* a group's place counts from 1 */
    CA_NEW(&scratch, keys, groups.names.count);
    CA_NEW(&scratch, order, groups.names.count);
    CA_NEW(&scratch, place_of, groups.names.count);
    CA_NEW(&scratch, fold_of, groups.names.count);
    CA_NEW(&scratch, filled, wanted);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (node_of[cell] >= 0 && groups.group_of[cell] >= 0) {
            int32_t *place = &place_of[groups.group_of[cell]];
            *place = *place ? *place : (int32_t)++count;
            keys[*place - 1]--;
        }
    ca_order_rising(keys, count, order);
    folds->names.count = ca_min(wanted, count);
    for (int64_t at = 0; at < count; at++) {
        int32_t emptiest = 0;
        for (int32_t fold = 1; fold < wanted; fold++)
            emptiest = filled[fold] < filled[emptiest] ? fold : emptiest;
        fold_of[order[at]] = emptiest;
        filled[emptiest] -= keys[order[at]];
    }
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (node_of[cell] >= 0 && groups.group_of[cell] >= 0)
            folds->group_of[cell] = fold_of[place_of[groups.group_of[cell]] - 1];
    return CA_OK;
}

ca_status ca_folds_deal(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                        const ca_placement *placement, const char *group_key, int64_t wanted,
                        ca_groups *folds) {
    *folds = (ca_groups){0};
    CA_NEW_NONE(arena, folds->group_of, dataset->cells.total);
    CA_TRY(group_key ? deal_groups(context, dataset, placement->node_of, group_key, wanted, folds)
                     : deal_cells(context, dataset->cells.total, placement, wanted, folds));
    if (folds->names.count < 2)
        return ca_fail(
            context->error, "%s: cross-validation needs two or more %s", dataset->files->path,
            group_key ? "groups of --group-key that have labelled cells" : "labelled cells");
    CA_NEW(arena, folds->names.items, folds->names.count);
    for (int fold = 0; fold < folds->names.count; fold++)
        CA_FORMAT(arena, folds->names.items[fold], "%d", fold + 1);
    return CA_OK;
}
