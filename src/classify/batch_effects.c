#include "classify/reference.h"

#include "classify/settings.h"

/* Numbers the batches that are large enough, and gives the others -1. */
static ca_status choose_batches(const ca_context *context, const ca_reference *reference,
                                const ca_unit_cells *blocks, int64_t block_count,
                                int32_t *number_of, int64_t *count) {
    for (const ca_unit_cells *block = blocks; block < blocks + block_count; block++)
        for (int64_t row = 0; row < block->x.rows; row++)
            if (reference->batch_of[block->cells[row]] >= 0)
                number_of[reference->batch_of[block->cells[row]]]++;
    CA_TRY(ca_comm_all(context->comm, CA_SUM, number_of, reference->batches));
    for (int64_t batch = 0; batch < reference->batches; batch++)
        number_of[batch] = number_of[batch] < ca_classify_defaults.fitting.smallest_batch
                               ? -1
                               : (int32_t)(*count)++;
    return CA_OK;
}

/* Adds to each batch's sums, and to its cells of each type. */
static ca_status add_block(ca_device *device, const ca_reference *reference,
                           const int32_t *number_of, ca_unit_cells block, ca_matrix64 sums,
                           ca_matrix64 table) {
    CA_ARENA(scratch, device->error);
    int32_t *group_of;
    ca_matrix64 own, squares;
    CA_NEW_UNSET(&scratch, group_of, block.x.rows);
    for (int64_t row = 0; row < block.x.rows; row++) {
        const int32_t batch = reference->batch_of[block.cells[row]];
        group_of[row] = batch < 0 ? -1 : number_of[batch];
        if (group_of[row] >= 0)
            ca_row(table, group_of[row])[reference->type_of[block.cells[row]]]++;
    }
    CA_TRY(ca_cells_moments(device, &scratch, block.x, group_of, sums.rows, false, &own, &squares));
    ca_host_add(sums, 1, own);
    return CA_OK;
}

/* Least squares for the shifts, once the types' means are eliminated. `sums` are destroyed. */
static ca_status solve(ca_device *device, ca_arena *arena, ca_matrix64 table, const double *counts,
                       ca_matrix64 sums, ca_matrix64 means, ca_matrix64 *effects) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 shares, system, explained;
    CA_TRY(ca_host_new(&scratch, table.rows, table.cols, &shares));
    for (int64_t at = 0; at < table.rows * table.cols; at++)
        shares.data[at] = table.data[at] / counts[at % table.cols];
    CA_TRY(ca_host_dots(device, &scratch, shares, table, &system));
    for (int64_t batch = 0; batch < table.rows; batch++) {
        double *own = ca_row(system, batch);
        for (int64_t other = 0; other < table.rows; other++)
            own[other] = -own[other];
        own[batch] += ca_classify_defaults.fitting.unshifted_cells;
        for (int64_t type = 0; type < table.cols; type++)
            own[batch] += ca_row(table, batch)[type];
    }
    CA_TRY(ca_host_product(device, &scratch, table, CA_AS_IS, means, CA_AS_IS, &explained));
    ca_host_add(sums, -1, explained);
    CA_TRY(ca_host_transpose(&scratch, shares, &shares));
    CA_TRY(ca_host_solve(device, &scratch, system, shares, &shares));
    return ca_host_product(device, arena, shares, CA_AS_IS, sums, CA_AS_IS, effects);
}

ca_status ca_batch_effects(const ca_context *context, ca_arena *arena,
                           const ca_reference *reference, const ca_unit_cells *blocks,
                           int64_t block_count, const double *counts, ca_matrix64 means,
                           ca_matrix64 *effects) {
    CA_ARENA(scratch, context->error);
    int32_t *number_of;
    int64_t batches = 0;
    ca_matrix64 sums, table;
    CA_NEW(&scratch, number_of, reference->batches);
    CA_TRY(choose_batches(context, reference, blocks, block_count, number_of, &batches));
    if (batches < 2)
        return ca_host_new(arena, means.rows, means.cols, effects);
    CA_TRY(ca_host_new(&scratch, batches, means.cols, &sums));
    CA_TRY(ca_host_new(&scratch, batches, means.rows, &table));
    for (int64_t at = 0; at < block_count; at++)
        CA_TRY(add_block(context->device, reference, number_of, blocks[at], sums, table));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, sums.data, batches * sums.cols));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, table.data, batches * table.cols));
    return solve(context->device, arena, table, counts, sums, means, effects);
}
