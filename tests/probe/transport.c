#include "transport/transport.h"
#include "probe/probe.h"

/* `settings` holds the mass, the entropy (0 for exact) and the tolerance; `found`, the entropy and
 * the sweeps. */
PROBE(transport, float *from, const int64_t *from_starts, int64_t from_groups, float *to,
      const int64_t *to_starts, int64_t to_groups, int64_t depth, int64_t cost,
      const double *settings, double *plan, double *found) {
    PROBE_BEGIN;
    const ca_transport_settings given = {
        settings[0], settings[1], (ca_cost)cost,
        settings[2], 20000,       settings[1] > 0 ? CA_SOLVER_ENTROPIC : CA_SOLVER_EXACT};
    ca_transport problem = {
        {{from, from_starts[from_groups], depth, depth}, from_starts, from_groups},
        {{to, to_starts[to_groups], depth, depth}, to_starts, to_groups},
        .plan = plan};
    CA_TRY(ca_transport_solve(&context, &given, &problem, 1));
    found[0] = problem.entropy;
    found[1] = (double)problem.sweeps;
    return CA_OK;
}
