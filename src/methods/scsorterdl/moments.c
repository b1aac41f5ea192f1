#include "methods/scsorterdl/fit.h"

#include "comm/checkpoint.h"
#include "device/members.h"
#include "preprocess/preprocess.h"

typedef struct {
    const ca_context *context;
    const ca_reference *reference;
    const ca_roles *roles;
    ca_swarm *swarm;
} summing;

static ca_status count_cells(const summing *self) {
    CA_ARENA(scratch, self->context->error);
    ca_swarm *swarm = self->swarm;
    const int64_t types = swarm->types, folds = self->roles->folds;
    int64_t *in_fold;
    CA_NEW(&scratch, in_fold, folds * types);
    for (int64_t cell = 0; cell < self->reference->cells.total; cell++)
        if (self->roles->fold_of[cell] >= 0)
            in_fold[self->roles->fold_of[cell] * types + self->reference->type_of[cell]]++;
    for (int64_t member = 0; member < swarm->members; member++)
        for (int64_t type = 0; type < types; type++) {
            int64_t count = 0;
            for (int64_t fold = 0; fold < folds; fold++)
                count += ca_member_takes(member, fold, folds) * in_fold[fold * types + type];
            swarm->counts[member * types + type] = (float)count;
        }
    return CA_OK;
}

/* The sums of all ranks' cells, as folds by types by genes. */
static ca_status sum_types(ca_arena *arena, const summing *self, ca_matrix64 *sums) {
    CA_ARENA(scratch, self->context->error);
    const ca_reference *reference = self->reference;
    int32_t *host;
    CA_NEW_UNSET(&scratch, host, reference->cells.count);
    for (int64_t row = 0; row < reference->cells.count; row++) {
        const int64_t cell = reference->cells.first + row, fold = self->roles->fold_of[cell];
        host[row] = fold < 0 ? -1 : (int32_t)(fold * reference->types + reference->type_of[cell]);
    }
    const ca_grouped_cells cells = {reference->values, host,
                                    .groups = self->roles->folds * reference->types};
    return ca_gene_sums(self->context, arena, cells, sums);
}

static void average_member(const summing *self, const double *sums, int64_t member, double *means) {
    const ca_swarm *swarm = self->swarm;
    const int32_t *genes = swarm->member_genes + member * swarm->width;
    for (int64_t type = 0; type < swarm->types; type++) {
        const double count = swarm->counts[member * swarm->types + type];
        for (int64_t fold = 0; count > 0 && fold < self->roles->folds; fold++) {
            const double *sum = sums + (fold * swarm->types + type) * swarm->genes;
            const double weight = ca_member_takes(member, fold, self->roles->folds) / count;
            for (int64_t at = 0; at < swarm->width; at++)
                means[type * swarm->width + at] += weight * sum[genes[at]];
        }
    }
}

/* Fills in swarm->means, and gives the same in double. */
static ca_status find_means(ca_arena *arena, const summing *self, ca_matrix64 *means) {
    CA_ARENA(scratch, arena->error);
    const ca_swarm *swarm = self->swarm;
    const int64_t size = swarm->types * swarm->width;
    ca_matrix64 sums;
    double *host;
    CA_TRY(sum_types(&scratch, self, &sums));
    CA_NEW(&scratch, host, swarm->held.count * size);
    for (int64_t at = 0; at < swarm->held.count; at++)
        average_member(self, sums.data, swarm->held.first + at, host + at * size);
    for (int64_t at = 0; at < swarm->held.count * size; at++)
        swarm->means[at] = (float)host[at];
    return ca_matrix64_new(self->context->device, arena, swarm->held.count, size, host, means);
}

/* Pools in the swarm's own memory where the device can reach it. QDA pools each type alone. */
static ca_status pool(const summing *self, ca_matrix64 products, ca_matrix64 means) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const ca_swarm *swarm = self->swarm;
    const int64_t packed = ca_triangle(swarm->width), types = swarm->types * packed / products.cols;
    ca_matrix counts,
        covariances = {swarm->covariances, products.rows, products.cols, products.cols};
    CA_TRY(ca_matrix_new(device, &scratch, swarm->held.count, swarm->types,
                         swarm->counts + swarm->held.first * swarm->types, &counts));
    if (!device->shares_host_memory)
        CA_TRY(ca_matrix_new(device, &scratch, products.rows, products.cols, NULL, &covariances));
    for (int64_t type = 0; type < swarm->types; type += types)
        CA_TRY(ca_members_pool(device, CA_COLUMNS(products, type * packed, packed),
                               CA_COLUMNS(means, type * swarm->width, types * swarm->width),
                               CA_COLUMNS(counts, type, types),
                               CA_COLUMNS(covariances, type * packed, packed)));
    if (device->shares_host_memory)
        return CA_OK;
    return CA_GET(device, swarm->covariances, covariances, products.rows * products.cols);
}

/* The part of a run of members that a rank holds, counted from the first of the run. */
static ca_share held_of(ca_share run, int rank, int ranks) {
    const ca_share held = ca_share_of(run.total, 1, rank, ranks);
    const int64_t first = ca_min(ca_max(held.first - run.first, 0), run.count);
    const int64_t end = ca_min(ca_max(held.first + held.count - run.first, 0), run.count);
    return (ca_share){first, end - first, run.count};
}

/* Sums a run of members that have the same roles, as if they were the whole swarm. */
static ca_status sum_run(const ca_context *context, const ca_reference *reference,
                         const ca_roles *roles, int64_t teams, ca_swarm swarm, ca_share run) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    ca_comm *comm = context->comm;
    const summing self = {context, reference, roles, &swarm};
    const int64_t size = ca_swarm_covariance_size(&swarm);
    const int64_t earlier = ca_min(ca_max(run.first - swarm.held.first, 0), swarm.held.count);
    swarm.members = run.count;
    swarm.member_genes += run.first * swarm.width;
    swarm.counts += run.first * swarm.types;
    swarm.held = held_of(run, comm->rank, comm->ranks);
    swarm.means += earlier * swarm.types * swarm.width;
    swarm.covariances += earlier * size;
    CA_TRY(count_cells(&self));
    ca_matrix64 means, products;
    CA_TRY(find_means(&scratch, &self, &means));
    CA_TRY(ca_matrix64_new(device, &scratch, run.count, size, NULL, &products));
    CA_TRY(ca_swarm_sum_products(context, reference, roles, &swarm, teams, products));
    for (int rank = 0; rank < comm->ranks; rank++) {
        const ca_share theirs = held_of(run, rank, comm->ranks);
        if (theirs.count)
            CA_TRY(ca_comm_reduce_device(comm, device, products.data + theirs.first * size,
                                         theirs.count * size, CA_DOUBLE, rank));
    }
    return pool(&self, CA_ROWS(products, swarm.held.first, swarm.held.count), means);
}

typedef struct {
    ca_swarm *swarm;
    int64_t members; /* whose moments are summed */
} tally;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    tally *done = state;
    const ca_swarm *swarm = done->swarm;
    const int64_t held = swarm->held.count;
    CA_TRY(CA_KEEP(checkpoint, &done->members, 1));
    CA_TRY(CA_KEEP(checkpoint, swarm->counts, swarm->members * swarm->types));
    CA_TRY(CA_KEEP_AS(checkpoint, swarm->means, held * swarm->types * swarm->width, CA_SPLIT));
    return CA_KEEP_AS(checkpoint, swarm->covariances, held * ca_swarm_covariance_size(swarm),
                      CA_SPLIT);
}

ca_status ca_swarm_sum_moments(const ca_context *context, ca_arena *arena,
                               const ca_reference *reference, const ca_roles *roles, int64_t teams,
                               ca_swarm *swarm) {
    const int64_t members = swarm->members, width = swarm->width;
    swarm->held = ca_share_of(members, 1, context->comm->rank, context->comm->ranks);
    CA_NEW(arena, swarm->counts, members * swarm->types);
    CA_NEW(arena, swarm->means, swarm->held.count * swarm->types * width);
    CA_NEW(arena, swarm->covariances, swarm->held.count * ca_swarm_covariance_size(swarm));
    CA_ARENA(stage, context->error);
    tally done = {swarm, 0};
    ca_checkpoint *checkpoint;
    CA_TRY(ca_checkpoint_open(context, &stage, CA_PHASE_FIT, "members", keep, &done, &checkpoint));
    if (!done.members && !ca_samples_are_own(roles)) {
        CA_TRY(sum_run(context, reference, roles, teams, *swarm, (ca_share){0, members, members}));
        done.members = members;
    }
    ca_context silent = *context;
    silent.progress = &(ca_progress){0};
    for (; done.members < members; done.members++) {
        CA_ARENA(scratch, context->error);
        ca_roles own;
        CA_TRY(ca_checkpoint_pass(checkpoint));
        CA_TRY(ca_samples_draw(context, &scratch, reference, roles, done.members, &own));
        CA_TRY(sum_run(&silent, reference, &own, 1, *swarm, (ca_share){done.members, 1, members}));
        ca_progress_advance(context->progress, done.members + 1, members);
    }
    return ca_checkpoint_finish(checkpoint);
}
