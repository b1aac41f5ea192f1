/* Sets up the transport problems between batches, and between groups of their labels. */
#include "base/order.h"
#include "device/dense.h"
#include "methods/otharmonizer/otharmonizer.h"

#include <string.h>

static ca_status side_of(ca_arena *arena, const ca_labelled *labelled, int64_t batch,
                         ca_side *side) {
    const int64_t groups = labelled->batch_starts[batch + 1] - labelled->batch_starts[batch];
    const int64_t *global = labelled->starts + labelled->batch_starts[batch];
    int64_t *starts;
    CA_NEW(arena, starts, groups + 1);
    for (int64_t group = 0; group <= groups; group++)
        starts[group] = global[group] - global[0];
    *side = (ca_side){CA_ROWS(labelled->points, global[0], starts[groups]), starts, groups};
    return CA_OK;
}

ca_status ca_transport_pairs(const ca_context *context, ca_arena *arena,
                             const ca_transport_settings *settings, const ca_labelled *labelled,
                             ca_pairs *pairs) {
    const int64_t batches = labelled->batches, most = batches * (batches - 1) / 2;
    ca_side *sides;
    CA_NEW(arena, sides, batches);
    for (int64_t batch = 0; batch < batches; batch++)
        CA_TRY(side_of(arena, labelled, batch, &sides[batch]));
    *pairs = (ca_pairs){0};
    CA_NEW(arena, pairs->transports, most);
    CA_NEW(arena, pairs->batches, most);
    for (int64_t from = 0; from < batches; from++)
        for (int64_t to = from + 1; to < batches; to++) {
            if (!sides[from].points.rows || !sides[to].points.rows)
                continue;
            ca_transport *transport = &pairs->transports[pairs->count];
            *transport = (ca_transport){.from = sides[from], .to = sides[to]};
            CA_NEW(arena, transport->plan, sides[from].groups * sides[to].groups);
            pairs->batches[pairs->count][0] = from;
            pairs->batches[pairs->count++][1] = to;
        }
    return ca_transport_solve(context, settings, pairs->transports, pairs->count);
}

/* Appends a group's rows: each annotation gives a prefix of its sample, in step with its size. */
static void sample_group(const ca_labelled *labelled, const int64_t *members, int64_t count,
                         int32_t *rows, int64_t *taken) {
    int64_t cells = 0;
    for (int64_t at = 0; at < count; at++)
        cells += labelled->annotations[members[at]].cells;
    for (int64_t at = 0, before = 0; at < count; at++) {
        const int64_t after = before + labelled->annotations[members[at]].cells;
        const int64_t part = ca_div_up(after * labelled->most_cells, cells) -
                             ca_div_up(before * labelled->most_cells, cells);
        const int64_t sampled = ca_min(ca_max(1, part), ca_sampled_cells(labelled, members[at]));
        for (int64_t cell = 0; cell < sampled; cell++)
            rows[(*taken)++] = (int32_t)(labelled->starts[members[at]] + cell);
        before = after;
    }
}

static ca_status make_side(const ca_comparer *comparer, ca_arena *arena, const int64_t *members,
                           const int64_t *member_starts, int64_t groups, ca_side *side) {
    CA_ARENA(scratch, arena->error);
    ca_device *device = comparer->context->device;
    const ca_matrix points = comparer->labelled->points;
    int32_t *rows;
    int64_t *starts, taken = 0;
    CA_NEW_UNSET(&scratch, rows, points.rows);
    CA_NEW(arena, starts, groups + 1);
    for (int64_t group = 0; group < groups; group++) {
        sample_group(comparer->labelled, members + member_starts[group],
                     member_starts[group + 1] - member_starts[group], rows, &taken);
        starts[group + 1] = taken;
    }
    *side = (ca_side){.starts = starts, .groups = groups};
    ca_ints wanted;
    CA_TRY(ca_ints_new(device, &scratch, taken, rows, &wanted));
    CA_TRY(ca_matrix_new(device, arena, taken, points.cols, NULL, &side->points));
    return ca_gather_rows(device, points, wanted, side->points);
}

/* Every rank runs this with rank 0's request. No sources means that there are no more. */
static ca_status answer(const ca_comparer *comparer, ca_arena *arena, const int32_t *asked,
                        int64_t *groups, ca_transport *transport) {
    CA_ARENA(scratch, arena->error);
    ca_comm *comm = comparer->context->comm;
    const int64_t count = comparer->labelled->count;
    CA_TRY(ca_comm_broadcast(comm, groups, 2 * sizeof *groups, 0));
    if (!groups[0])
        return CA_OK;
    int32_t *group_of;
    int64_t *starts, *members;
    CA_NEW(&scratch, group_of, count);
    CA_NEW(&scratch, starts, groups[0] + groups[1] + 1);
    CA_NEW(&scratch, members, count);
    if (asked)
        memcpy(group_of, asked, (size_t)count * sizeof *asked);
    CA_TRY(ca_comm_broadcast(comm, group_of, count * (int64_t)sizeof *group_of, 0));
    ca_order_by_group(group_of, count, groups[0] + groups[1], starts, members);
    CA_TRY(make_side(comparer, arena, members, starts, groups[0], &transport->from));
    CA_TRY(make_side(comparer, arena, members, starts + groups[0], groups[1], &transport->to));
    CA_NEW(arena, transport->plan, groups[0] * groups[1]);
    return ca_transport_solve(comparer->context, comparer->settings, transport, 1);
}

ca_status ca_compare(const ca_comparer *comparer, ca_arena *arena, const int32_t *group_of,
                     int64_t sources, int64_t targets, ca_transport *transport) {
    CA_REQUIRE(arena->error, sources > 0 && targets > 0);
    return answer(comparer, arena, group_of, (int64_t[]){sources, targets}, transport);
}

ca_status ca_compare_finish(const ca_comparer *comparer) {
    int64_t groups[2] = {0, 0};
    do {
        CA_ARENA(scratch, comparer->context->error);
        ca_transport transport;
        CA_TRY(answer(comparer, &scratch, NULL, groups, &transport));
    } while (groups[0]);
    return CA_OK;
}
