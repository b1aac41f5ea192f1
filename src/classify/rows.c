#include "classify/rows.h"

#include "base/order.h"
#include "comm/message.h"
#include "device/sparse.h"

static ca_status sort_rows(ca_arena *arena, const int32_t *group_of, ca_rows *rows) {
    CA_ARENA(scratch, arena->error);
    int32_t *own;
    CA_NEW_UNSET(&scratch, own, rows->x.rows);
    for (int64_t row = 0; row < rows->x.rows; row++)
        own[row] = group_of[rows->cells[row]];
    CA_TRY(ca_list_by_group(arena, own, rows->x.rows, rows->groups, &rows->starts, &rows->order));
    return CA_OK;
}

/* Each column's place in a list, or -1. */
static ca_status number_columns(ca_arena *arena, int64_t width, const int32_t *columns,
                                int64_t genes, int32_t **gene_of) {
    CA_NEW_NONE(arena, *gene_of, width);
    for (int32_t gene = 0; gene < genes; gene++)
        if (columns[gene] >= 0)
            (*gene_of)[columns[gene]] = gene;
    return CA_OK;
}

ca_status ca_keep_genes(ca_error *error, ca_slabs *values, const int32_t *columns, int64_t genes) {
    CA_ARENA(scratch, error);
    int32_t *gene_of;
    CA_TRY(number_columns(&scratch, ca_slabs_cols(values), columns, genes, &gene_of));
    return ca_slabs_select(values, gene_of, genes);
}

static ca_status select_genes(ca_device *device, ca_arena *arena, const int32_t *columns,
                              int64_t genes, ca_csr *x) {
    int32_t *gene_of;
    ca_ints map;
    CA_TRY(number_columns(arena, x->cols, columns, genes, &gene_of));
    CA_TRY(ca_ints_new(device, arena, x->cols, gene_of, &map));
    return ca_sparse_select(device, arena, *x, map, genes, x);
}

ca_status ca_rows_next(ca_arena *arena, const ca_cell_source *source, const int32_t *group_of,
                       ca_slab_use use, int64_t *next, ca_unit_cells *whole) {
    while (*next < source->cells.count && group_of[source->cells.first + *next] < 0)
        ++*next;
    ca_slab slab = {0};
    int64_t *cells;
    if (*next < source->cells.count) {
        CA_TRY(ca_slabs_open_rows(source->values, ca_slabs_find(source->values, *next), use,
                                  group_of + source->cells.first, &slab));
        *next = slab.first + slab.x.rows;
    }
    CA_NEW_UNSET(arena, cells, slab.x.rows);
    for (int64_t row = 0; row < slab.x.rows; row++)
        cells[row] = source->cells.first + slab.first + row;
    *whole = (ca_unit_cells){slab.x, cells};
    return CA_OK;
}

/* Cuts a slab to the source's genes; and first to its cells in a group, if that saves work. */
static ca_status cut(ca_device *device, ca_arena *arena, const ca_cell_source *source,
                     const int32_t *group_of, ca_unit_cells *slab) {
    int64_t *rows, count = 0;
    bool has_all = slab->x.cols == source->genes;
    for (int64_t gene = 0; has_all && source->columns && gene < source->genes; gene++)
        has_all = source->columns[gene] >= 0;
    if (!slab->x.rows || has_all)
        return CA_OK;
    CA_NEW_UNSET(arena, rows, slab->x.rows);
    for (int64_t row = 0; row < slab->x.rows; row++)
        if (group_of[slab->cells[row]] >= 0)
            rows[count++] = row;
    if (4 * count < slab->x.rows)
        CA_TRY(ca_cells_take(device, arena, *slab, rows, count, slab));
    return select_genes(device, arena, source->columns, source->genes, &slab->x);
}

/* Adds this rank's cells to their groups' messages. Without `message_of`, each group has its own.
 */
static ca_status collect(ca_device *device, ca_arena *arena, const ca_cell_source *source,
                         const int32_t *group_of, const int32_t *message_of, int64_t count,
                         ca_row_message ***messages) {
    CA_NEW(arena, *messages, count);
    for (int64_t at = 0; at < count; at++)
        CA_TRY(ca_row_message_new(arena, source->genes, *messages + at));
    for (int64_t next = 0; next < source->cells.count;) {
        CA_ARENA(scratch, device->error);
        ca_unit_cells slab;
        CA_TRY(ca_rows_next(&scratch, source, group_of, CA_TO_READ, &next, &slab));
        CA_TRY(cut(device, &scratch, source, group_of, &slab));
        if (slab.x.rows && !device->shares_host_memory)
            CA_TRY(ca_csr_download(device, &scratch, slab.x, &slab.x));
        for (int64_t row = 0; row < slab.x.rows; row++) {
            const int32_t group = group_of[slab.cells[row]];
            if (group >= 0)
                ca_row_message_add((*messages)[message_of ? message_of[group] : group], slab.x, row,
                                   1);
        }
        if (source->is_spent && slab.x.rows)
            ca_slabs_discard(source->values, ca_slabs_find(source->values, next - 1));
    }
    return CA_OK;
}

ca_status ca_rows_gather(const ca_context *context, ca_arena *arena, const ca_cell_source *source,
                         const int32_t *group_of, int64_t groups, const int32_t *rank_of,
                         ca_rows *rows) {
    CA_ARENA(scratch, context->error);
    ca_row_message **messages;
    *rows = (ca_rows){.groups = groups};
    ca_comm *comm = context->comm;
    CA_TRY(collect(context->device, &scratch, source, group_of, rank_of, comm->ranks, &messages));
    for (int rank = 0; rank < comm->ranks; rank++) {
        ca_csr none;
        CA_TRY(ca_row_message_gather(comm, arena, messages[rank], rank,
                                     rank == comm->rank ? &rows->x : &none));
    }
    if (!context->device->shares_host_memory)
        CA_TRY(ca_csr_upload(context->device, arena, rows->x, &rows->x));
    int64_t *cells;
    CA_NEW_UNSET(arena, cells, rows->x.rows);
    rows->cells = cells;
    for (int64_t cell = 0, row = 0; row < rows->x.rows; cell++)
        if (group_of[cell] >= 0 && rank_of[group_of[cell]] == comm->rank)
            cells[row++] = cell;
    return sort_rows(arena, group_of, rows);
}

ca_status ca_rows_share(const ca_context *context, ca_arena *arena, const ca_cell_source *source,
                        const int32_t *group_of, ca_csr *host) {
    CA_ARENA(scratch, context->error);
    ca_row_message **messages;
    CA_TRY(collect(context->device, &scratch, source, group_of, NULL, 1, &messages));
    return ca_row_message_gather(context->comm, arena, messages[0], CA_ALL_RANKS, host);
}

static ca_status make_unit(ca_device *device, ca_csr x) {
    CA_ARENA(scratch, device->error);
    ca_csr squared = x;
    ca_doubles sums;
    ca_floats factors;
    double *found;
    float *host;
    CA_NEW_UNSET(&scratch, found, x.rows);
    CA_NEW_UNSET(&scratch, host, x.rows);
    for (int64_t row = 0; row < x.rows; row++)
        host[row] = 1;
    CA_TRY(ca_floats_new(device, &scratch, x.rows, host, &factors));
    CA_TRY(ca_doubles_new(device, &scratch, x.rows, NULL, &sums));
    CA_DEVICE_NEW_UNSET(device, &scratch, squared.values, x.nonzeros);
    CA_TRY(ca_device_copy(device, squared.values, x.values, (size_t)x.nonzeros * sizeof *x.values));
    CA_TRY(ca_sparse_map(device, squared, CA_MAP_SQUARE, factors));
    CA_TRY(ca_sparse_row_sums(device, squared, sums));
    CA_TRY(CA_GET(device, found, sums, x.rows));
    for (int64_t row = 0; row < x.rows; row++)
        host[row] = found[row] > 0 ? (float)(1 / sqrt(found[row])) : 0;
    CA_TRY(CA_PUT(device, factors, host, x.rows));
    return ca_sparse_map(device, x, CA_MAP_SCALE, factors);
}

/* The numbers of the cells that ca_row_message_deal gives this rank, of one group. */
static ca_status list_share(const ca_comm *comm, ca_arena *arena, const int32_t *group_of,
                            int64_t cells, int64_t group, const int64_t **listed) {
    int64_t total = 0, *numbers;
    for (int64_t cell = 0; cell < cells; cell++)
        total += group_of[cell] == group;
    const ca_share own = ca_share_of(total, CA_TILE, comm->rank, comm->ranks);
    CA_NEW_UNSET(arena, numbers, own.count);
    for (int64_t cell = 0, at = -own.first; at < own.count; cell++)
        if (group_of[cell] == group && at++ >= 0)
            numbers[at - 1] = cell;
    *listed = numbers;
    return CA_OK;
}

ca_status ca_rows_deal(const ca_context *context, ca_arena *arena, const ca_cell_source *source,
                       const int32_t *group_of, int64_t groups, ca_unit_cells *blocks) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    ca_row_message **messages;
    CA_TRY(collect(device, &scratch, source, group_of, NULL, groups, &messages));
    for (int64_t group = 0; group < groups; group++) {
        CA_ARENA(memory, context->error);
        ca_unit_cells *block = &blocks[group];
        CA_TRY(ca_row_message_deal(context->comm, &memory, messages[group], &block->x));
        CA_TRY(ca_csr_to_device(device, &memory, &block->x));
        ca_arena_move(arena, &memory);
        CA_TRY(
            list_share(context->comm, arena, group_of, source->cells.total, group, &block->cells));
        CA_TRY(make_unit(device, block->x));
    }
    return CA_OK;
}

ca_status ca_cells_take(ca_device *device, ca_arena *arena, ca_unit_cells from, const int64_t *rows,
                        int64_t count, ca_unit_cells *taken) {
    CA_ARENA(scratch, device->error);
    int64_t *cells;
    int32_t *chosen;
    ca_ints uploaded;
    CA_NEW_UNSET(arena, cells, count);
    CA_NEW_UNSET(&scratch, chosen, count);
    for (int64_t row = 0; row < count; row++)
        cells[row] = from.cells[chosen[row] = (int32_t)rows[row]];
    taken->cells = cells;
    CA_TRY(ca_ints_new(device, &scratch, count, chosen, &uploaded));
    return ca_sparse_take(device, arena, from.x, uploaded, &taken->x);
}

ca_status ca_rows_whole(ca_device *device, ca_arena *arena, const ca_rows *rows, int64_t group,
                        ca_unit_cells *block) {
    return ca_cells_take(device, arena, (ca_unit_cells){rows->x, rows->cells},
                         rows->order + rows->starts[group], ca_rows_in(rows, group), block);
}

ca_status ca_rows_block(ca_device *device, ca_arena *arena, const ca_rows *rows, int64_t group,
                        ca_unit_cells *block) {
    CA_TRY(ca_rows_whole(device, arena, rows, group, block));
    return make_unit(device, block->x);
}

ca_status ca_cells_on_genes(ca_device *device, ca_arena *arena, ca_unit_cells whole,
                            const int32_t *columns, int64_t genes, ca_unit_cells *block) {
    *block = whole;
    CA_TRY(select_genes(device, arena, columns, genes, &block->x));
    return make_unit(device, block->x);
}

ca_status ca_cells_marked(ca_device *device, ca_arena *arena, ca_unit_cells block,
                          const bool *is_marked, ca_unit_cells *marked) {
    CA_ARENA(scratch, device->error);
    int64_t *rows, count = 0;
    CA_NEW_UNSET(&scratch, rows, block.x.rows);
    for (int64_t row = 0; row < block.x.rows; row++)
        if (is_marked[block.cells[row]])
            rows[count++] = row;
    return ca_cells_take(device, arena, block, rows, count, marked);
}

ca_status ca_rows_visit_slab(ca_device *device, const ca_cell_source *source, ca_unit_cells slab,
                             const int32_t *group_of, int64_t groups, ca_cells_visitor visit,
                             void *state) {
    CA_ARENA(scratch, device->error);
    CA_TRY(cut(device, &scratch, source, group_of, &slab));
    ca_rows rows = {slab.x, slab.cells, .groups = groups};
    CA_TRY(sort_rows(&scratch, group_of, &rows));
    for (int64_t group = 0; group < groups; group++) {
        CA_ARENA(memory, device->error);
        ca_unit_cells block;
        if (!ca_rows_in(&rows, group))
            continue;
        CA_TRY(ca_rows_block(device, &memory, &rows, group, &block));
        CA_TRY(visit(state, group, block));
    }
    return CA_OK;
}

ca_status ca_rows_visit(const ca_context *context, const ca_cell_source *source,
                        const int32_t *group_of, int64_t groups, ca_cells_visitor visit,
                        void *state) {
    for (int64_t next = 0; next < source->cells.count;) {
        CA_ARENA(scratch, context->error);
        ca_unit_cells slab;
        CA_TRY(ca_rows_next(&scratch, source, group_of, CA_TO_READ_ONCE, &next, &slab));
        CA_TRY(ca_rows_visit_slab(context->device, source, slab, group_of, groups, visit, state));
        ca_progress_advance(context->progress, next, source->cells.count);
    }
    return CA_OK;
}

void ca_vectors_by_gene(ca_matrix64 vectors, ca_matrix by_gene) {
    enum { BAND = 32 };
    for (int64_t first = 0; first < vectors.cols; first += BAND)
        for (int64_t at = 0; at < vectors.rows; at++)
            for (int64_t gene = first; gene < ca_min(first + BAND, vectors.cols); gene++)
                by_gene.data[gene * by_gene.stride + at] = (float)ca_row(vectors, at)[gene];
}

ca_status ca_vectors_upload(ca_device *device, ca_arena *arena, ca_matrix64 vectors,
                            ca_matrix *by_gene) {
    CA_ARENA(scratch, device->error);
    *by_gene = (ca_matrix){NULL, vectors.cols, vectors.rows, vectors.rows};
    CA_NEW_UNSET(device->shares_host_memory ? arena : &scratch, by_gene->data,
                 vectors.cols * vectors.rows);
    ca_vectors_by_gene(vectors, *by_gene);
    return device->shares_host_memory
               ? CA_OK
               : ca_matrix_new(device, arena, vectors.cols, vectors.rows, by_gene->data, by_gene);
}

ca_status ca_cells_times(ca_device *device, ca_arena *arena, ca_csr x, ca_matrix by_gene,
                         ca_matrix64 *projected) {
    CA_ARENA(scratch, device->error);
    const int64_t width = by_gene.cols;
    ca_matrix found = {NULL, x.rows, width, width};
    ca_floats zeros;
    CA_TRY(ca_floats_new(device, &scratch, width, NULL, &zeros));
    CA_DEVICE_NEW_UNSET(device, &scratch, found.data, x.rows * width);
    CA_TRY(ca_sparse_product(device, x, by_gene, zeros, found));
    float *host = found.data;
    if (!device->shares_host_memory) {
        CA_NEW_UNSET(&scratch, host, x.rows * width);
        CA_TRY(CA_GET(device, host, found, x.rows * width));
    }
    return ca_host_widen(arena, host, x.rows, width, projected);
}

ca_status ca_cells_project(ca_device *device, ca_arena *arena, ca_csr x, ca_matrix64 vectors,
                           ca_matrix64 *projected) {
    CA_ARENA(scratch, device->error);
    ca_matrix by_gene;
    CA_TRY(ca_vectors_upload(device, &scratch, vectors, &by_gene));
    return ca_cells_times(device, arena, x, by_gene, projected);
}

static ca_status fetch(ca_device *device, ca_arena *arena, ca_matrix64 from, ca_matrix64 *to) {
    *to = from;
    CA_NEW_UNSET(arena, to->data, from.rows * from.cols);
    return CA_GET(device, to->data, from, from.rows * from.cols);
}

ca_status ca_cells_moments(ca_device *device, ca_arena *arena, ca_csr x, const int32_t *group_of,
                           int64_t groups, bool unlog, ca_matrix64 *sums, ca_matrix64 *squares) {
    CA_ARENA(scratch, device->error);
    ca_ints uploaded;
    CA_TRY(ca_ints_new(device, &scratch, x.rows, group_of, &uploaded));
    ca_arena *home = device->shares_host_memory ? arena : &scratch;
    CA_TRY(ca_matrix64_new(device, home, groups, x.cols, NULL, sums));
    CA_TRY(ca_matrix64_new(device, home, groups, x.cols, NULL, squares));
    CA_TRY(ca_sparse_moments(device, x, uploaded, unlog, *sums, *squares));
    if (device->shares_host_memory)
        return CA_OK;
    CA_TRY(fetch(device, arena, *sums, sums));
    return fetch(device, arena, *squares, squares);
}

ca_status ca_rows_sums(const ca_context *context, ca_arena *arena, const ca_cell_source *source,
                       const int32_t *group_of, int64_t groups, ca_matrix64 *sums) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    CA_TRY(ca_matrix64_new(device, device->shares_host_memory ? arena : &scratch, 2 * groups,
                           source->genes, NULL, sums));
    for (int64_t next = 0; next < source->cells.count;) {
        CA_ARENA(memory, context->error);
        ca_unit_cells slab;
        ca_ints uploaded;
        int32_t *own;
        CA_TRY(ca_rows_next(&memory, source, group_of, CA_TO_READ, &next, &slab));
        CA_TRY(cut(device, &memory, source, group_of, &slab));
        CA_NEW_UNSET(&memory, own, slab.x.rows);
        for (int64_t row = 0; row < slab.x.rows; row++)
            own[row] = group_of[slab.cells[row]];
        CA_TRY(ca_ints_new(device, &memory, slab.x.rows, own, &uploaded));
        if (slab.x.rows)
            CA_TRY(ca_sparse_moments(device, slab.x, uploaded, true, CA_ROWS(*sums, 0, groups),
                                     CA_ROWS(*sums, groups, groups)));
    }
    CA_TRY(ca_comm_sum_device(context->comm, device, sums->data, sums->rows * sums->cols));
    return device->shares_host_memory ? CA_OK : fetch(device, arena, *sums, sums);
}

ca_status ca_cells_products(ca_device *device, ca_arena *arena, ca_csr x, ca_matrix64 *products) {
    CA_ARENA(scratch, device->error);
    CA_TRY(ca_matrix64_new(device, device->shares_host_memory ? arena : &scratch, x.cols, x.cols,
                           NULL, products));
    CA_TRY(ca_sparse_gram(device, x, *products));
    CA_TRY(ca_mirror(device, *products));
    return device->shares_host_memory ? CA_OK : fetch(device, arena, *products, products);
}
