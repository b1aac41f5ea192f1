#include "transport/transport.h"

#include "base/order.h"
#include "comm/checkpoint.h"

#include <string.h>

/* A problem's results are zero on every rank but one, so a sum shares them exactly. */
typedef struct {
    const ca_context *context;
    const ca_transport_settings *settings;
    ca_transport *problems;
    int64_t count;
    int32_t *solved; /* here, or before the checkpoint */
} workload;

/* Gives each open problem to the rank with least work so far, and lists this rank's. */
static ca_status deal(const workload *work, ca_arena *arena, ca_transport ***own,
                      int64_t *own_count) {
    const ca_comm *comm = work->context->comm;
    ca_transport *problems = work->problems;
    double *sizes, *loads;
    int64_t *order;
    CA_NEW(arena, sizes, work->count);
    CA_NEW(arena, order, work->count);
    CA_NEW(arena, loads, comm->ranks);
    CA_NEW(arena, *own, work->count);
    for (int64_t at = 0; at < work->count; at++)
        sizes[at] = -(double)(problems[at].from.points.rows * problems[at].to.points.rows);
    ca_order_rising(sizes, work->count, order);
    *own_count = 0;
    for (int64_t at = 0; at < work->count; at++) {
        if (work->solved[order[at]])
            continue;
        int idlest = 0;
        for (int rank = 1; rank < comm->ranks; rank++)
            if (loads[rank] < loads[idlest])
                idlest = rank;
        loads[idlest] -= sizes[order[at]];
        if (idlest == comm->rank)
            (*own)[(*own_count)++] = &problems[order[at]];
    }
    return CA_OK;
}

static int64_t plan_size(const ca_transport *problem) {
    return problem->from.groups * problem->to.groups;
}

static void clear_results(ca_transport *problem) {
    memset(problem->plan, 0, (size_t)plan_size(problem) * sizeof *problem->plan);
    problem->entropy = 0;
    problem->sweeps = 0;
}

/* Packs the results of all ranks into one array. */
static ca_status sum_results(const workload *work, ca_arena *arena, double **packed,
                             int64_t *size) {
    const ca_transport *end = work->problems + work->count;
    *size = 0;
    for (const ca_transport *p = work->problems; p < end; p++)
        *size += 2 + plan_size(p);
    CA_NEW_UNSET(arena, *packed, *size);
    double *next = *packed;
    for (const ca_transport *p = work->problems; p < end; next += 2 + plan_size(p++)) {
        next[0] = p->entropy;
        next[1] = (double)p->sweeps;
        memcpy(next + 2, p->plan, (size_t)plan_size(p) * sizeof *next);
    }
    return ca_comm_all(work->context->comm, CA_SUM, *packed, *size);
}

static void unpack_results(const workload *work, const double *next) {
    const ca_transport *end = work->problems + work->count;
    for (ca_transport *p = work->problems; p < end; next += 2 + plan_size(p++)) {
        p->entropy = next[0];
        p->sweeps = (int64_t)next[1];
        memcpy(p->plan, next + 2, (size_t)plan_size(p) * sizeof *next);
    }
}

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    const workload *work = state;
    CA_ARENA(scratch, work->context->error);
    double *results;
    int64_t size;
    CA_TRY(ca_comm_all(work->context->comm, CA_MAX, work->solved, work->count));
    CA_TRY(sum_results(work, &scratch, &results, &size));
    CA_TRY(CA_KEEP(checkpoint, work->solved, work->count));
    CA_TRY(CA_KEEP(checkpoint, results, size));
    if (ca_checkpoint_is_restoring(checkpoint) && work->context->comm->rank == 0)
        unpack_results(work, results);
    return CA_OK;
}

static ca_status solve_together(const workload *work, ca_checkpoint *checkpoint) {
    const ca_context *context = work->context;
    for (int64_t at = 0; at < work->count; at++) {
        ca_transport *problem = &work->problems[at];
        if (work->solved[at])
            continue;
        CA_TRY(ca_checkpoint_pass(checkpoint));
        CA_TRY(ca_sinkhorn(context->device, context->comm, work->settings, &problem, 1));
        work->solved[at] = true;
        if (context->comm->rank != 0)
            clear_results(problem);
    }
    return CA_OK;
}

static ca_status solve_apart(const workload *work, ca_checkpoint *checkpoint) {
    const ca_context *context = work->context;
    CA_ARENA(scratch, context->error);
    ca_transport **own;
    int64_t own_count, done = 0;
    CA_TRY(deal(work, &scratch, &own, &own_count));
    ca_comm alone = ca_comm_alone(context->error);
    const bool exact = work->settings->solver == CA_SOLVER_EXACT;
    const int64_t width = exact ? 1 : ca_transport_width(context->device);
    CA_TRY(ca_checkpoint_pass(checkpoint));
    while (done < own_count) {
        const int64_t taken = ca_min(width, own_count - done);
        CA_TRY(exact ? ca_transport_exactly(context->device, work->settings, own[done])
                     : ca_sinkhorn(context->device, &alone, work->settings, own + done, taken));
        for (const int64_t end = done + taken; done < end; done++)
            work->solved[own[done] - work->problems] = true;
        ca_progress_advance(context->progress, done, own_count);
        CA_TRY(ca_checkpoint_pause(checkpoint));
    }
    return ca_checkpoint_join(checkpoint);
}

ca_status ca_transport_solve(const ca_context *context, const ca_transport_settings *settings,
                             ca_transport *problems, int64_t count) {
    CA_ARENA(scratch, context->error);
    workload work = {context, settings, problems, count, NULL};
    CA_NEW(&scratch, work.solved, count);
    for (ca_transport *p = problems; p < problems + count; p++) {
        CA_REQUIRE(context->error, p->from.points.rows > 0 && p->to.points.rows > 0);
        clear_results(p);
    }
    ca_checkpoint *checkpoint;
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_TREE, "transport", keep, &work,
                              &checkpoint));
    CA_TRY(settings->solver != CA_SOLVER_EXACT && count < context->comm->ranks
               ? solve_together(&work, checkpoint)
               : solve_apart(&work, checkpoint));
    CA_TRY(ca_checkpoint_finish(checkpoint));
    double *results;
    int64_t size;
    CA_TRY(sum_results(&work, &scratch, &results, &size));
    unpack_results(&work, results);
    return CA_OK;
}
