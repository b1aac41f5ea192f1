/*
 * A team of members shares its work: one Gram matrix of its genes is summed fold after fold, a band
 * of rows at a time, and each member picks its pairs of genes out of it.
 */
#include "methods/scsorterdl/fit.h"

#include "device/members.h"
#include "device/sparse.h"

/* A band's numbers. Each band reads the matrix, so a large matrix gets large bands. */
enum { SMALLEST_BAND = 1 << 20, LARGEST_BAND = 1 << 24 };

typedef struct {
    const ca_context *context;
    ca_slabs *values;
    ca_ints fold_of; /* with several parts, each has folds of its own */
    int64_t folds, parts;
    int64_t number, teams;
    ca_share members;
    int64_t cols;
    ca_slab *selected;     /* the slabs on its genes alone; NULL where it takes all */
    ca_member_genes genes; /* as columns of those */
} team;

static ca_status select_slabs(ca_arena *arena, const int32_t *column_of, team *self) {
    ca_device *device = self->context->device;
    ca_ints map;
    CA_TRY(ca_ints_new(device, arena, ca_slabs_cols(self->values), column_of, &map));
    CA_NEW(arena, self->selected, ca_slabs_count(self->values));
    for (int64_t index = 0; index < ca_slabs_count(self->values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(self->values, index, CA_TO_READ, &slab));
        self->selected[index].first = slab.first;
        CA_TRY(ca_sparse_select(device, arena, slab.x, map, self->cols, &self->selected[index].x));
    }
    return CA_OK;
}

static ca_status select_genes(ca_arena *arena, const ca_swarm *swarm, team *self) {
    const int32_t *genes = swarm->member_genes + self->members.first * swarm->width;
    const int64_t count = self->members.count * swarm->width;
    const bool takes_all = self->teams == 1 && swarm->members > 1;
    int32_t *column_of, *columns;
    CA_NEW(arena, column_of, swarm->genes);
    CA_NEW_UNSET(arena, columns, count);
    for (int64_t at = 0; at < count; at++)
        column_of[genes[at]] = 1;
    for (int64_t gene = 0; gene < swarm->genes; gene++)
        column_of[gene] = column_of[gene] || takes_all ? (int32_t)self->cols++ : -1;
    for (int64_t at = 0; at < count; at++)
        columns[at] = column_of[genes[at]];
    self->genes = (ca_member_genes){.members = self->members.count, .width = swarm->width};
    CA_TRY(ca_ints_new(self->context->device, arena, count, columns, &self->genes.columns));
    return takes_all ? CA_OK : select_slabs(arena, column_of, self);
}

/*
 * Folds by members. The band keeps growing from fold to fold, so a member needs it only where a
 * run of its folds ends, less what it was before the run began.
 */
static ca_status upload_weights(ca_arena *arena, const team *self, ca_doubles *weights) {
    const int64_t members = self->members.count, folds = self->folds;
    double *host;
    CA_NEW(arena, host, folds * members);
    for (int64_t fold = 0; fold < folds; fold++)
        for (int64_t at = 0, member = self->members.first; at < members; at++, member++)
            host[fold * members + at] =
                ca_member_takes(member, fold, folds) - ca_member_takes(member, fold + 1, folds);
    return ca_doubles_new(self->context->device, arena, folds * members, host, weights);
}

static ca_status add_fold(const team *self, int32_t fold, ca_matrix64 band) {
    for (int64_t index = 0; index < ca_slabs_count(self->values); index++) {
        ca_slab slab;
        if (self->selected)
            slab = self->selected[index];
        else
            CA_TRY(ca_slabs_open(self->values, index, CA_TO_READ, &slab));
        CA_TRY(ca_members_gram(self->context->device, slab.x,
                               CA_SLICE(self->fold_of, slab.first, slab.x.rows), fold,
                               band.cols - band.rows, band));
    }
    return CA_OK;
}

static ca_status sum_team(team self, const ca_swarm *swarm, ca_matrix64 products) {
    CA_ARENA(scratch, self.context->error);
    ca_device *device = self.context->device;
    ca_doubles weights;
    CA_TRY(select_genes(&scratch, swarm, &self));
    CA_TRY(upload_weights(&scratch, &self, &weights));
    const int64_t members = self.members.count, square = self.cols * self.cols;
    const int64_t wanted = ca_min(ca_slabs_nonzeros(self.values), LARGEST_BAND);
    const int64_t room = ca_min(square, ca_max(ca_max(wanted, SMALLEST_BAND), self.cols));
    const int64_t groups = self.parts * self.folds, packed = ca_triangle(swarm->width);
    double *space;
    CA_DEVICE_NEW_UNSET(device, &scratch, space, room);
    for (int64_t first = 0, end = 0; first < self.cols; first = end) {
        while (end < self.cols && (end + 1 - first) * (end + 1) <= room)
            end++;
        const ca_matrix64 band = {space, end - first, end, end};
        for (int32_t group = 0; group < groups; group++) {
            const int64_t fold = group % self.folds;
            if (fold == 0)
                CA_TRY(CA_ZERO(device, band, band.rows * band.cols));
            CA_TRY(add_fold(&self, group, band));
            CA_TRY(ca_members_collect(device, band, first, self.genes,
                                      CA_SLICE(weights, fold * members, members),
                                      CA_COLUMNS(products, group / self.folds * packed, packed)));
            const int64_t done = first * first + (end * end - first * first) * (group + 1) / groups;
            ca_progress_advance(self.context->progress, self.number * square + done,
                                self.teams * square);
        }
    }
    return CA_OK;
}

ca_status ca_swarm_sum_products(const ca_context *context, const ca_reference *reference,
                                const ca_roles *roles, const ca_swarm *swarm, int64_t teams,
                                ca_matrix64 products) {
    CA_ARENA(scratch, context->error);
    team each = {context, reference->values, .folds = roles->folds, .teams = teams};
    each.parts = products.cols / ca_triangle(swarm->width);
    int32_t *host;
    CA_NEW_UNSET(&scratch, host, reference->cells.count);
    for (int64_t row = 0, cell = reference->cells.first; row < reference->cells.count;
         row++, cell++) {
        const int64_t fold = roles->fold_of[cell],
                      part = each.parts > 1 ? reference->type_of[cell] : 0;
        host[row] = fold < 0 ? -1 : (int32_t)(part * each.folds + fold);
    }
    CA_TRY(ca_ints_new(context->device, &scratch, reference->cells.count, host, &each.fold_of));
    for (; each.number < teams; each.number++) {
        each.members = ca_share_of(swarm->members, 1, (int)each.number, (int)teams);
        CA_TRY(sum_team(each, swarm, CA_ROWS(products, each.members.first, each.members.count)));
    }
    return CA_OK;
}
