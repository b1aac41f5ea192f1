#include "annotate/query.h"

/* Logarithms are summed in whole units, so that the order of the ranks does not show. */
enum { LOG_UNIT = 1 << 16 };

static double depth_of(const ca_expression *expression, int64_t row) {
    return expression->least[row] > 0 ? expression->totals[row] / expression->least[row] : 0;
}

ca_status ca_typical_depths(ca_comm *comm, const ca_expression *expression, ca_share cells,
                            const int32_t *group_of, int64_t groups, double *depths) {
    CA_ARENA(scratch, comm->error);
    int64_t *sums;
    CA_NEW(&scratch, sums, 2 * groups);
    for (int64_t row = 0; row < cells.count; row++) {
        const int64_t group = ca_min(group_of[cells.first + row], groups - 1);
        if (group >= 0) {
            sums[2 * group] += llround(LOG_UNIT * log(fmax(depth_of(expression, row), 1)));
            sums[2 * group + 1] += LOG_UNIT;
        }
    }
    CA_TRY(ca_comm_all(comm, CA_SUM, sums, 2 * groups));
    for (int64_t group = 0; group < groups; group++)
        depths[group] = exp((double)sums[2 * group] / (double)ca_max(sums[2 * group + 1], 1));
    return CA_OK;
}

/* Genes that the model lacks tell that a droplet holds a cell, if it has some of the model's too.
 */
static double whole_depth_of(const ca_expression *expression, int64_t row) {
    const double gain = expression->file_totals[row] / expression->totals[row];
    return depth_of(expression, row) * fmin(fmax(gain, 1), ca_classify_defaults.calls.most_gain);
}

ca_status ca_find_empty_droplets(ca_comm *comm, ca_arena *arena, const ca_model *model,
                                 const ca_query *query, double fewest, bool **is_empty) {
    CA_ARENA(scratch, arena->error);
    const ca_expression *expression = &query->expression;
    const ca_share cells = query->dataset->cells;
    const double limit = fmin(fewest, ca_classify_defaults.calls.depth_share * model->depth);
    bool *own;
    ca_received all;
    CA_NEW_UNSET(&scratch, own, cells.count);
    for (int64_t row = 0, cell = cells.first; row < cells.count; row++, cell++)
        own[row] = expression->is_empty[cell] ||
                   whole_depth_of(expression, row) <
                       limit * (query->whole_shares ? query->whole_shares[row] : 1);
    CA_TRY(ca_comm_gather(comm, arena, own, cells.count, CA_ALL_RANKS, &all));
    *is_empty = all.data;
    return CA_OK;
}
