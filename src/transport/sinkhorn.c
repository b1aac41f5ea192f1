/*
 * Block ascent on the dual of entropic partial transport (Benamou 2015), in units of one source's
 * weight. The device's sweep settles the sources. The host then settles the targets' scalings and
 * the price of mass together, which takes far fewer sweeps than taking them in turn.
 */
#include "transport/transport.h"

#include "base/order.h"
#include "device/distance.h"

enum { PROBES = 256 };                /* points a side whose nearest costs set the entropy */
static const double MOST_STEP = 2981; /* e^8: the price moves at most 8 entropies a sweep */
static const double LEAST_SCALING = 1e-300;

typedef struct {
    ca_transport *problem;
    double mass, capacity; /* to move in all, and the most that a target takes */
    double *scalings, *received;
} solver;

/* Appends the costs from evenly spaced points to their nearest on the other side. */
static ca_status probe(ca_device *device, ca_cost cost, ca_matrix points, ca_matrix others,
                       double *costs, int64_t *count) {
    const int64_t step = ca_div_up(points.rows, PROBES);
    const ca_matrix probes = {points.data, ca_div_up(points.rows, step), points.cols,
                              points.stride * step};
    int32_t nearest[PROBES];
    float squares[PROBES];
    CA_TRY(ca_nearest_on_host(device, probes, others, 1, nearest, squares));
    for (int64_t at = 0; at < probes.rows; at++)
        costs[(*count)++] = ca_cost_of(cost, squares[at]);
    return CA_OK;
}

/*
 * Where studies share cells, nearest costs are rounding errors. The entropy is then kept above what
 * float resolves, judged by the cost across the set.
 */
static ca_status least_scale(ca_device *device, ca_cost cost, const ca_transport *problem,
                             double *least) {
    double costs[2 * PROBES];
    int64_t count = 0;
    const ca_matrix from = problem->from.points, to = problem->to.points;
    CA_TRY(probe(device, cost, from, CA_ROWS(to, 0, 1), costs, &count));
    CA_TRY(probe(device, cost, to, CA_ROWS(from, from.rows - 1, 1), costs, &count));
    const double across = ca_quantile(costs, count, 0.5);
    *least = across > 0 ? across * (cost == CA_COST_SQUARED ? 4e-4 : 0.02) : 1;
    return CA_OK;
}

static ca_status start(ca_device *device, ca_arena *arena, const ca_comm *comm,
                       const ca_transport_settings *settings, solver *s, ca_transport_problem *op) {
    const ca_side from = s->problem->from, to = s->problem->to;
    const double sources = (double)from.points.rows, targets = (double)to.points.rows;
    const double share = ca_mass_to_move(settings, s->problem);
    s->mass = share * sources;
    s->capacity = sources / targets;
    CA_NEW(arena, s->scalings, to.points.rows);
    CA_NEW(arena, s->received, from.groups * to.points.rows);
    for (int64_t at = 0; at < to.points.rows; at++)
        s->scalings[at] = 1;

    double costs[2 * PROBES], least;
    int64_t count = 0;
    CA_TRY(probe(device, settings->cost, from.points, to.points, costs, &count));
    CA_TRY(probe(device, settings->cost, to.points, from.points, costs, &count));
    CA_TRY(least_scale(device, settings->cost, s->problem, &least));
    s->problem->entropy = settings->entropy * fmax(least, ca_quantile(costs, count, 0.5));

    const ca_share rows = ca_share_of(from.points.rows, 1, comm->rank, comm->ranks);
    int64_t *starts;
    CA_NEW(arena, starts, from.groups + 1);
    for (int64_t group = 0; group <= from.groups; group++)
        starts[group] = ca_max(0, ca_min(rows.count, from.starts[group] - rows.first));
    *op = (ca_transport_problem){CA_ROWS(from.points, rows.first, rows.count),
                                 to.points,
                                 settings->cost,
                                 s->problem->entropy,
                                 starts,
                                 from.groups,
                                 .price = ca_quantile(costs, count, share),
                                 .scalings = s->scalings,
                                 .received = s->received};
    return CA_OK;
}

/*
 * The factor w at which targets, taking min(capacity, w demand) each, take the mass. That sum is
 * concave and piecewise linear in w, so Newton's method from below ends in a few steps.
 */
static double clearing_factor(const solver *s, const double *demands, int64_t targets) {
    double factor = 0;
    for (int step = 0; step < 100; step++) {
        double taken = 0, slope = 0;
#pragma omp simd reduction(+ : taken, slope)
        for (int64_t at = 0; at < targets; at++) {
            const bool full = factor * demands[at] >= s->capacity;
            taken += full ? s->capacity : 0;
            slope += full ? 0 : demands[at];
        }
        if (s->mass - taken >= MOST_STEP * slope)
            return s->mass - taken > 1e-12 * s->mass ? MOST_STEP : factor;
        const double next = (s->mass - taken) / slope;
        if (next <= factor * (1 + 1e-12))
            break;
        factor = next;
    }
    return factor;
}

/* Settles the targets and the price, and returns by what share of the mass that changed the plan.
 */
static double settle_targets(solver *s, ca_transport_problem *op) {
    const int64_t targets = op->targets.rows;
    double *demands = s->received, change = 0;
#pragma omp simd
    for (int64_t at = 0; at < targets; at++)
        demands[at] /= s->scalings[at];
    const double factor = fmax(1 / MOST_STEP, clearing_factor(s, demands, targets));
#pragma omp simd reduction(+ : change)
    for (int64_t at = 0; at < targets; at++) {
        const double wanted = factor * demands[at];
        const double scaling = s->capacity / (wanted > s->capacity ? wanted : s->capacity);
        change += fabs(wanted * scaling - demands[at] * s->scalings[at]);
        s->scalings[at] = scaling > LEAST_SCALING ? scaling : LEAST_SCALING;
    }
    op->price += op->entropy * log(factor);
    return factor < MOST_STEP ? change / s->mass : 1;
}

static ca_status sum_plan(ca_comm *comm, const solver *s) {
    const ca_side from = s->problem->from, to = s->problem->to;
    for (int64_t source = 0; source < from.groups; source++)
        for (int64_t target = 0; target < to.groups; target++) {
            double sum = 0;
            for (int64_t at = to.starts[target]; at < to.starts[target + 1]; at++)
                sum += s->received[source * to.points.rows + at];
            s->problem->plan[source * to.groups + target] = sum / (double)from.points.rows;
        }
    return ca_comm_all(comm, CA_SUM, s->problem->plan, from.groups * to.groups);
}

ca_status ca_sinkhorn(ca_device *device, ca_comm *comm, const ca_transport_settings *settings,
                      ca_transport *const *problems, int64_t count) {
    CA_ARENA(scratch, device->error);
    solver *solvers;
    ca_transport_problem *ops;
    ca_transport_state *state;
    CA_NEW(&scratch, solvers, count);
    CA_NEW(&scratch, ops, count);
    for (int64_t at = 0; at < count; at++) {
        solvers[at].problem = problems[at];
        CA_TRY(start(device, &scratch, comm, settings, &solvers[at], &ops[at]));
    }
    CA_TRY(ca_transport_open(device, &scratch, ops, count, &state));
    /* Once a problem has converged, one more sweep gives its plan by group. */
    for (int64_t left = count; left > 0;) {
        CA_TRY(ca_transport_sweep(device, state));
        for (int64_t at = 0; at < count; at++) {
            ca_transport_problem *op = &ops[at];
            if (op->received && op->by_group) {
                CA_TRY(sum_plan(comm, &solvers[at]));
                op->received = NULL;
                left--;
            } else if (op->received) {
                CA_TRY(ca_comm_all(comm, CA_SUM, op->received, op->targets.rows));
                const double change = settle_targets(&solvers[at], op);
                op->by_group =
                    ++problems[at]->sweeps >= settings->sweeps || change <= settings->tolerance;
            }
        }
    }
    return CA_OK;
}
