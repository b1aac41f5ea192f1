#include "preprocess/preprocess.h"

#include "comm/checkpoint.h"
#include "comm/message.h"
#include "device/dense.h"
#include "device/sparse.h"
#include "linalg/eigen.h"

#include <math.h>

static ca_status deal(const ca_context *context, ca_arena *arena, ca_slabs *values,
                      const int32_t *needed, ca_csr *dealt) {
    CA_ARENA(scratch, context->error);
    ca_row_message *message;
    CA_TRY(ca_row_message_new(&scratch, ca_slabs_cols(values), &message));
    for (int64_t index = 0; index < ca_slabs_count(values); index++) {
        CA_ARENA(memory, context->error);
        ca_slab slab;
        CA_TRY(ca_slabs_open_some(values, index, needed, &slab));
        ca_csr x = slab.x;
        if (!context->device->shares_host_memory)
            CA_TRY(ca_csr_download(context->device, &memory, slab.x, &x));
        for (int64_t row = 0; row < x.rows; row++)
            if (needed[slab.first + row] >= 0)
                ca_row_message_add(message, x, row, 1);
    }
    return ca_row_message_deal(context->comm, arena, message, dealt);
}

/*
 * Takes this rank's rows whose `needed` is not negative. They keep their order, and are dealt to
 * the ranks anew, as ca_my_cells deals them, so that tiles are full and the same on any number.
 */
static ca_status pack_rows(const ca_context *context, ca_arena *arena, ca_slabs *values,
                           const int32_t *needed, ca_slabs **packed) {
    CA_ARENA(memory, context->error);
    ca_csr x;
    CA_TRY(deal(context, &memory, values, needed, &x));
    CA_TRY(ca_slabs_new(context->device, arena, x.cols, packed));
    return x.rows ? ca_slabs_append(*packed, x, &memory) : CA_OK;
}

enum { MOST_DEVIATIONS = 10, MOST_JOINED = 3 << 20, FEW_CELLS = 1 << 17 };

/* The rows to fit on: those of `values` that have a group of 0. */
typedef struct {
    ca_slabs *values;
    int32_t *group_of;
} fit_rows;

/*
 * Packed, the rows make the same tiles and so round alike, whichever cells lay between them. Many
 * rows are worth the copy only if much of each tile would be empty.
 */
static ca_status choose_rows(const ca_context *context, ca_arena *arena, ca_slabs *values,
                             const int32_t *group_of, fit_rows *fit) {
    const int64_t cells = ca_slabs_rows(values);
    int64_t counts[] = {0, cells};
    fit->values = values;
    CA_NEW_UNSET(arena, fit->group_of, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        fit->group_of[cell] = group_of[cell] < 0 ? -1 : 0;
        counts[0] += group_of[cell] >= 0;
    }
    CA_TRY(ca_comm_all(context->comm, CA_SUM, counts, CA_COUNT(counts)));
    if (counts[0] == counts[1] || (counts[0] > FEW_CELLS && 3 * counts[0] > 2 * counts[1]))
        return CA_OK;
    CA_TRY(pack_rows(context, arena, values, group_of, &fit->values));
    CA_NEW(arena, fit->group_of, ca_slabs_rows(fit->values));
    return CA_OK;
}

static ca_status standardize(const ca_context *context, ca_slabs *values, fit_rows fit) {
    CA_ARENA(scratch, context->error);
    const int64_t genes = ca_slabs_cols(values);
    ca_moments moments;
    CA_TRY(ca_gene_moments(context, &scratch, fit.values, fit.group_of, 1, false, &moments));
    float *host;
    CA_NEW(&scratch, host, 2 * genes);
    for (int64_t gene = 0; gene < genes; gene++) {
        const double scale = moments.variances[gene] > 0 ? 1 / sqrt(moments.variances[gene]) : 0;
        host[gene] = (float)scale;
        host[genes + gene] = (float)(moments.means[gene] * scale + MOST_DEVIATIONS);
    }
    if (fit.values != values)
        CA_TRY(ca_slabs_scale_columns(fit.values, host, host + genes));
    return ca_slabs_scale_columns(values, host, host + genes);
}

/* Cells that take no part are zeroed in a copy of the values. */
static ca_status add_gram(ca_device *device, ca_csr x, const int32_t *fitted, ca_matrix64 gram) {
    CA_ARENA(scratch, device->error);
    float *weights;
    bool all = true;
    CA_NEW_UNSET(&scratch, weights, x.rows);
    for (int64_t row = 0; row < x.rows; row++) {
        weights[row] = fitted[row] >= 0 ? 1 : 0;
        all &= fitted[row] >= 0;
    }
    if (!all) {
        const float *given = x.values;
        ca_floats factors;
        CA_TRY(ca_floats_new(device, &scratch, x.rows, weights, &factors));
        CA_DEVICE_NEW_UNSET(device, &scratch, x.values, x.nonzeros);
        CA_TRY(ca_device_copy(device, x.values, given, (size_t)x.nonzeros * sizeof *given));
        CA_TRY(ca_sparse_map(device, x, CA_MAP_SCALE, factors));
    }
    return ca_sparse_gram(device, x, gram);
}

/* Slabs that wait on the device, as one, with their offsets on the host. */
typedef struct {
    ca_csr x;
    int64_t *offsets;
    int64_t first, room;
} joined_slabs;

static ca_status join_slab(ca_device *device, ca_slab slab, joined_slabs *joined) {
    ca_csr *x = &joined->x;
    const size_t count = (size_t)slab.x.nonzeros;
    int64_t *offsets = joined->offsets + x->rows;
    joined->first = slab.first - x->rows;
    CA_TRY(
        ca_download(device, offsets, slab.x.offsets, (size_t)(slab.x.rows + 1) * sizeof *offsets));
    for (int64_t row = 0; row <= slab.x.rows; row++)
        offsets[row] += x->nonzeros;
    CA_TRY(ca_device_copy(device, x->columns + x->nonzeros, slab.x.columns,
                          count * sizeof *x->columns));
    CA_TRY(
        ca_device_copy(device, x->values + x->nonzeros, slab.x.values, count * sizeof *x->values));
    x->rows += slab.x.rows;
    x->nonzeros += slab.x.nonzeros;
    return CA_OK;
}

static ca_status add_joined(ca_device *device, joined_slabs *joined, const int32_t *fitted,
                            ca_matrix64 gram) {
    const ca_csr x = joined->x;
    joined->x.rows = joined->x.nonzeros = 0;
    CA_TRY(ca_upload(device, x.offsets, joined->offsets, (size_t)(x.rows + 1) * sizeof *x.offsets));
    return add_gram(device, x, fitted + joined->first, gram);
}

/* Cut to the variable genes, a slab may cost less than its pass over the result. So they join. */
static ca_status sum_gram(ca_device *device, ca_slabs *values, const int32_t *fitted,
                          ca_matrix64 gram) {
    CA_ARENA(scratch, device->error);
    const int64_t slabs = ca_slabs_count(values), rows = ca_slabs_rows(values);
    joined_slabs joined = {{.cols = gram.cols},
                           .room = slabs > 1 ? ca_min(ca_slabs_nonzeros(values), MOST_JOINED) : 0};
    CA_NEW(&scratch, joined.offsets, rows + 1);
    CA_DEVICE_NEW_UNSET(device, &scratch, joined.x.offsets, rows + 1);
    CA_DEVICE_NEW_UNSET(device, &scratch, joined.x.columns, joined.room);
    CA_DEVICE_NEW_UNSET(device, &scratch, joined.x.values, joined.room);
    for (int64_t index = 0; index < slabs; index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open_some(values, index, fitted, &slab));
        if (joined.x.nonzeros + slab.x.nonzeros > joined.room)
            CA_TRY(add_joined(device, &joined, fitted, gram));
        CA_TRY(slab.x.nonzeros > joined.room ? add_gram(device, slab.x, fitted + slab.first, gram)
                                             : join_slab(device, slab, &joined));
    }
    return add_joined(device, &joined, fitted, gram);
}

/* Takes each group's mean off its cells' part of a Gram matrix. */
static ca_status centre_scatter(const ca_context *context, const ca_moments *moments,
                                int64_t groups, ca_matrix64 scatter) {
    CA_ARENA(scratch, context->error);
    double *weighted;
    ca_matrix64 means;
    CA_NEW_UNSET(&scratch, weighted, groups * scatter.cols);
    for (int64_t at = 0; at < groups * scatter.cols; at++) {
        const int64_t cells = moments->cells[at / scatter.cols];
        weighted[at] = moments->means[at] * sqrt((double)cells);
    }
    CA_TRY(ca_matrix64_new(context->device, &scratch, groups, scatter.cols, weighted, &means));
    return ca_gemm64(context->device, -1, means, CA_TRANSPOSED, means, CA_AS_IS, 1, scatter);
}

static ca_status find_axes(const ca_context *context, ca_slabs *values, const int32_t *fitted,
                           const ca_moments *moments, int64_t groups, int64_t count, double *axes) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const int64_t genes = ca_slabs_cols(values);
    ca_matrix64 scatter;
    CA_TRY(ca_matrix64_new(device, &scratch, genes, genes, NULL, &scatter));
    CA_TRY(sum_gram(device, values, fitted, scatter));
    CA_TRY(ca_comm_sum_device(context->comm, device, scatter.data, genes * genes));
    CA_TRY(centre_scatter(context, moments, groups, scatter));
    double *spreads;
    CA_NEW(&scratch, spreads, count);
    CA_TRY(ca_lanczos_eigen(context, scatter, count, spreads, axes));
    /* Where the cells span fewer dimensions, the further axes are arbitrary. */
    for (int64_t at = 0; at < count * genes; at++)
        if (spreads[at / genes] <= 1e-6 * spreads[0])
            axes[at] = 0;
    return CA_OK;
}

/*
 * Fixes an axis's sign, and rounds it to multiples of 2^-20, which hides the last bits in which
 * LAPACK and ScaLAPACK differ. Stores it as a column, and returns the score of a cell of zeros.
 */
static float settle_axis(const double *axis, const double *means, int64_t genes, float *column,
                         int64_t stride) {
    double largest = 0, shift = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        if (fabs(axis[gene]) > fabs(largest) + 1e-9)
            largest = axis[gene];
    const double scale = largest < 0 ? -0x1p20 : 0x1p20;
    for (int64_t gene = 0; gene < genes; gene++) {
        column[gene * stride] = (float)(round(axis[gene] * scale) * 0x1p-20);
        shift -= means[gene] * column[gene * stride];
    }
    return (float)shift;
}

static ca_status find_scores(const ca_context *context, ca_arena *arena, ca_slabs *values,
                             const int32_t *group_of, int64_t groups, int64_t wanted,
                             ca_matrix *scores) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const int64_t cells = ca_slabs_rows(values), genes = ca_slabs_cols(values);
    fit_rows fit;
    ca_moments moments;
    CA_TRY(choose_rows(context, &scratch, values, group_of, &fit));
    CA_TRY(standardize(context, values, fit));
    CA_TRY(ca_gene_moments(context, &scratch, fit.values, fit.group_of, 1, false, &moments));

    const int64_t count = ca_min(wanted, ca_min(genes, moments.cells[0] - 1));
    CA_REQUIRE(context->error, count >= 1);
    double *axes;
    float *loadings, *shifts;
    CA_NEW(&scratch, axes, count * genes);
    CA_NEW(&scratch, loadings, genes * count);
    CA_NEW(&scratch, shifts, count);
    ca_moments within = moments;
    if (groups > 1)
        CA_TRY(ca_gene_moments(context, &scratch, values, group_of, groups, false, &within));
    CA_TRY(find_axes(context, fit.values, fit.group_of, &within, groups, count, axes));
    for (int64_t at = 0; at < count; at++)
        shifts[at] = settle_axis(axes + at * genes, moments.means, genes, loadings + at, count);

    ca_matrix projection;
    ca_floats shift;
    CA_TRY(ca_matrix_new(device, &scratch, genes, count, loadings, &projection));
    CA_TRY(ca_floats_new(device, &scratch, count, shifts, &shift));
    CA_TRY(ca_matrix_new(device, arena, cells, count, NULL, scores));
    for (int64_t index = 0; index < ca_slabs_count(values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ_ONCE, &slab));
        CA_TRY(ca_sparse_product(device, slab.x, projection, shift,
                                 CA_ROWS(*scores, slab.first, slab.x.rows)));
        ca_progress_advance(context->progress, slab.first + slab.x.rows, cells);
    }
    return CA_OK;
}

typedef struct {
    ca_device *device;
    ca_arena *arena;
    int64_t cells;
    ca_matrix *scores;
} result;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    const result *self = state;
    ca_matrix *scores = self->scores;
    CA_TRY(CA_KEEP(checkpoint, &scores->cols, 1));
    if (ca_checkpoint_is_restoring(checkpoint))
        CA_TRY(ca_matrix_new(self->device, self->arena, self->cells, scores->cols, NULL, scores));
    return CA_KEEP_AS(checkpoint, scores->data, self->cells * scores->cols,
                      CA_ON_DEVICE | CA_SPLIT);
}

ca_status ca_pca(const ca_context *context, ca_arena *arena, ca_slabs *values,
                 const int32_t *group_of, int64_t groups, int64_t wanted, ca_matrix *scores) {
    CA_ARENA(scratch, context->error);
    result state = {context->device, arena, ca_slabs_rows(values), scores};
    ca_checkpoint *checkpoint;
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_EMBED, "components", keep, &state,
                              &checkpoint));
    if (!ca_checkpoint_was_restored(checkpoint))
        CA_TRY(find_scores(context, arena, values, group_of, groups, wanted, scores));
    return ca_checkpoint_finish(checkpoint);
}
