#include "preprocess/preprocess.h"

#include "device/sparse.h"

ca_status ca_gene_sums(const ca_context *context, ca_arena *arena, ca_grouped_cells cells,
                       ca_matrix64 *sums) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const int64_t groups = cells.groups, genes = ca_slabs_cols(cells.values);
    ca_ints group_of;
    ca_matrix64 both;
    CA_TRY(ca_ints_new(device, &scratch, ca_slabs_rows(cells.values), cells.group_of, &group_of));
    CA_TRY(ca_matrix64_new(device, device->shares_host_memory ? arena : &scratch, 2 * groups, genes,
                           NULL, &both));
    for (int64_t index = 0; index < ca_slabs_count(cells.values); index++) {
        ca_slab slab;
        CA_TRY(cells.are_sample
                   ? ca_slabs_open_some(cells.values, index, cells.group_of, &slab)
                   : ca_slabs_open_rows(cells.values, index, CA_TO_READ, cells.group_of, &slab));
        CA_TRY(ca_sparse_moments(device, slab.x, CA_SLICE(group_of, slab.first, slab.x.rows),
                                 cells.unlog, CA_ROWS(both, 0, groups),
                                 CA_ROWS(both, groups, groups)));
    }
    CA_TRY(ca_comm_sum_device(context->comm, device, both.data, both.rows * genes));
    *sums = both;
    if (device->shares_host_memory)
        return CA_OK;
    CA_NEW_UNSET(arena, sums->data, both.rows * genes);
    return CA_GET(device, sums->data, both, both.rows * genes);
}

/* Turns sums into means, and sums of squares into variances. */
CA_VECTORIZED static void centre_sums(double cells, int64_t genes, double *restrict sums,
                                      double *restrict squares) {
    for (int64_t gene = 0; gene < genes; gene++) {
        const double mean = cells > 0 ? sums[gene] / cells : 0;
        const double scatter = squares[gene] - cells * mean * mean;
        sums[gene] = mean;
        squares[gene] = cells > 1 && scatter > 1e-10 * squares[gene] ? scatter / (cells - 1) : 0;
    }
}

ca_status ca_gene_moments(const ca_context *context, ca_arena *arena, ca_slabs *values,
                          const int32_t *group_of, int64_t groups, bool unlog,
                          ca_moments *moments) {
    const int64_t rows = ca_slabs_rows(values), genes = ca_slabs_cols(values),
                  size = groups * genes;
    const ca_grouped_cells sample = {values, group_of, groups, unlog, .are_sample = true};
    ca_matrix64 sums;
    CA_TRY(ca_gene_sums(context, arena, sample, &sums));
    moments->means = sums.data;
    moments->variances = sums.data + size;
    CA_NEW(arena, moments->cells, groups);
    for (int64_t cell = 0; cell < rows; cell++)
        if (group_of[cell] >= 0)
            moments->cells[group_of[cell]]++;
    CA_TRY(ca_comm_all(context->comm, CA_SUM, moments->cells, groups));
    for (int64_t group = 0; group < groups; group++)
        centre_sums((double)moments->cells[group], genes, moments->means + group * genes,
                    moments->variances + group * genes);
    return CA_OK;
}
