/* Only a cell's nearest targets get any mass, so the plan is solved on those alone. */
#include "transport/transport.h"

#include "base/order.h"
#include "kernels/math.h"
#include "transport/near_points.h"

#include <string.h>

enum { TARGETS = 16, SCALE_RANK = 10, SWEEPS = 8 };

/* The unit of cost is this quantile, over both sides, of the cost to the SCALE_RANK-th target. */
static const double UNIT_QUANTILE = 0.3;
static const double PRICE = 1.15;
static const double ENTROPY = 0.1;

/* Batches differ in composition, so a target may take this many times its even share. */
static const double CAPACITY = 5;

ca_status ca_scale_side(ca_device *device, ca_arena *arena, ca_side side, ca_scaled_side *scaled) {
    CA_ARENA(scratch, device->error);
    const int64_t rows = side.points.rows, k = ca_min(SCALE_RANK + 1, rows);
    int32_t *nearest;
    float *squares;
    CA_NEW_UNSET(&scratch, nearest, rows * k);
    CA_NEW_UNSET(&scratch, squares, rows * k);
    CA_TRY(ca_find_near(device, side.points, side.points, side.groups, k, nearest, squares));
    scaled->side = side;
    CA_NEW_UNSET(arena, scaled->scales, rows);
    for (int64_t row = 0; row < rows; row++)
        scaled->scales[row] = sqrtf(squares[row * k + k - 1] + 1e-4F);
    return CA_OK;
}

/* Each source's `k` targets; `offers` holds their costs at first. */
typedef struct {
    ca_side from, to;
    int64_t k;
    int32_t *targets;
    float *offers;
} routes;

static ca_status find_routes(ca_device *device, ca_arena *arena, const ca_scaled_side *from,
                             const ca_scaled_side *to, routes *r) {
    const int64_t sources = from->side.points.rows;
    *r = (routes){from->side, to->side, .k = ca_min(TARGETS, to->side.points.rows)};
    CA_NEW_UNSET(arena, r->targets, sources * r->k);
    CA_NEW_UNSET(arena, r->offers, sources * r->k);
    CA_TRY(ca_find_near(device, r->from.points, r->to.points, r->to.groups, r->k, r->targets,
                        r->offers));
    for (int64_t source = 0; source < sources; source++)
        for (int64_t at = source * r->k; at < (source + 1) * r->k; at++)
            r->offers[at] /= from->scales[source] * to->scales[r->targets[at]];
    return CA_OK;
}

static ca_status find_unit(const routes *both, double *unit, ca_error *error) {
    CA_ARENA(scratch, error);
    double *costs;
    int64_t count = 0;
    CA_NEW_UNSET(&scratch, costs, both->from.points.rows + both->to.points.rows);
    for (const routes *r = both; r < both + 2; r++)
        for (int64_t source = 0; source < r->from.points.rows; source++)
            costs[count++] = r->offers[source * r->k + ca_min(SCALE_RANK, r->k) - 1];
    *unit = ca_quantile(costs, count, UNIT_QUANTILE) + 1e-6;
    return CA_OK;
}

/* What a source's offers are scaled by, so that it sends no more than it has. */
static float source_scaling(const routes *r, const float *scalings, int64_t source) {
    float offered = 0;
    for (int64_t at = source * r->k; at < (source + 1) * r->k; at++)
        offered += r->offers[at] * scalings[r->targets[at]];
    return 1 / ca_maxf(1, offered);
}

static void sweep(const routes *r, float *scalings, float *demands) {
    const int64_t sources = r->from.points.rows, targets = r->to.points.rows;
    const float capacity = (float)(CAPACITY * (double)sources / (double)targets);
    memset(demands, 0, (size_t)targets * sizeof *demands);
    for (int64_t source = 0; source < sources; source++) {
        const float scaling = source_scaling(r, scalings, source);
        for (int64_t at = source * r->k; at < (source + 1) * r->k; at++)
            demands[r->targets[at]] += scaling * r->offers[at];
    }
    for (int64_t target = 0; target < targets; target++)
        scalings[target] = capacity / ca_maxf(capacity, demands[target]);
}

static ca_status solve(ca_arena *arena, const routes *r, double unit, ca_shares *plan) {
    CA_ARENA(scratch, arena->error);
    const int64_t targets = r->to.points.rows;
    float *scalings, *demands;
    int64_t *group_of;
    CA_NEW_UNSET(&scratch, scalings, targets);
    CA_NEW_UNSET(&scratch, demands, targets);
    CA_NEW_UNSET(&scratch, group_of, targets);
    for (int64_t group = 0; group < r->to.groups; group++)
        for (int64_t target = r->to.starts[group]; target < r->to.starts[group + 1]; target++) {
            scalings[target] = 1;
            group_of[target] = group;
        }
    const float price = (float)(PRICE / ENTROPY), steepness = (float)(1 / (unit * ENTROPY));
#pragma omp simd
    for (int64_t at = 0; at < r->from.points.rows * r->k; at++)
        r->offers[at] = ca_exp(ca_maxf(-30, price - steepness * r->offers[at]));
    for (int round = 0; round < SWEEPS; round++)
        sweep(r, scalings, demands);
    ca_share_tally tally;
    CA_TRY(ca_share_tally_new(&scratch, r->from.groups, r->to.groups, r->from.points.rows * r->k,
                              &tally));
    for (int64_t group = 0; group < r->from.groups; group++) {
        const int64_t first = r->from.starts[group], end = r->from.starts[group + 1];
        for (int64_t source = first; source < end; source++) {
            const double scaling = source_scaling(r, scalings, source) / (double)(end - first);
            for (int64_t at = source * r->k; at < (source + 1) * r->k; at++)
                ca_share_add(&tally, group_of[r->targets[at]],
                             scaling * r->offers[at] * scalings[r->targets[at]]);
        }
        ca_share_next_row(&tally);
    }
    return ca_shares_copy(arena, &tally.shares, plan);
}

ca_status ca_transport_priced(ca_device *device, ca_arena *arena, const ca_scaled_side *sides[2],
                              ca_shares *plans[2]) {
    CA_ARENA(scratch, device->error);
    routes both[2];
    double unit;
    for (int way = 0; way < 2; way++)
        CA_TRY(find_routes(device, &scratch, sides[way], sides[1 - way], &both[way]));
    CA_TRY(find_unit(both, &unit, device->error));
    for (int way = 0; way < 2; way++)
        CA_TRY(solve(arena, &both[way], unit, plans[way]));
    return CA_OK;
}
