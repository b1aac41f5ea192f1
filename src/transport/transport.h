/* Partial optimal transport between two sets of points, summed by group. */
#ifndef CA_TRANSPORT_TRANSPORT_H
#define CA_TRANSPORT_TRANSPORT_H

#include "comm/context.h"
#include "device/transport.h"
#include "kernels/transport.h"
#include "transport/shares.h"

typedef enum { CA_SOLVER_ENTROPIC, CA_SOLVER_EXACT } ca_solver;

typedef struct {
    double mass;    /* to move, times the smaller side's points over the larger's */
    double entropy; /* times the median cost to the nearest point of the other side */
    ca_cost cost;
    double tolerance; /* on the marginals, as a share of the mass */
    int64_t sweeps;   /* at most */
    ca_solver solver; /* the exact one needs only the mass and the cost */
} ca_transport_settings;

/* Centred points on the device, of equal weights that sum to 1. Group g starts at starts[g]. */
typedef struct {
    ca_matrix points;
    const int64_t *starts;
    int64_t groups;
} ca_side;

typedef struct {
    ca_side from, to;
    double *plan; /* the caller's: the mass from each group to each, by rows */
    double entropy;
    int64_t sweeps;
} ca_transport;

static inline double ca_mass_to_move(const ca_transport_settings *settings,
                                     const ca_transport *problem) {
    const int64_t sources = problem->from.points.rows, targets = problem->to.points.rows;
    return settings->mass * (double)ca_min(sources, targets) / (double)ca_max(sources, targets);
}

/*
 * Independent problems, which every rank holds. They are dealt to the ranks, largest first, and all
 * get every plan. Entropic ones that are fewer than the ranks are split by rows instead.
 */
CA_CHECKED ca_status ca_transport_solve(const ca_context *context,
                                        const ca_transport_settings *settings,
                                        ca_transport *problems, int64_t count);

/*
 * Entropic partial transport in which mass has a price instead of a fixed total: a cell moves if
 * that costs less. Costs are squared distances over the two cells' local scales (Zelnik-Manor and
 * Perona 2004), so that tight and loose types are judged alike. Nothing here is collective.
 */

typedef struct {
    ca_side side;
    float *scales; /* on the host: each point's distance to a near neighbour on its own side */
} ca_scaled_side;

CA_CHECKED ca_status ca_scale_side(ca_device *device, ca_arena *arena, ca_side side,
                                   ca_scaled_side *scaled);

/*
 * Solves both ways. plans[0] has a row for each group of sides[0]: the shares of it that moved to
 * each group of the other side. plans[1] is the reverse.
 */
CA_CHECKED ca_status ca_transport_priced(ca_device *device, ca_arena *arena,
                                         const ca_scaled_side *sides[2], ca_shares *plans[2]);

/* The solvers behind ca_transport_solve: with entropy, and without. */

/* Solves problems in step, each with its sources split between the ranks of `comm`. */
CA_CHECKED ca_status ca_sinkhorn(ca_device *device, ca_comm *comm,
                                 const ca_transport_settings *settings,
                                 ca_transport *const *problems, int64_t count);

/* Not collective. Adds to a plan of zeros; `sweeps` counts its passes over all pairs. */
CA_CHECKED ca_status ca_transport_exactly(ca_device *device, const ca_transport_settings *settings,
                                          ca_transport *problem);

#endif
