/* A report's part on a swarm's members. */
#include "report/report.h"

#include "methods/scsorterdl/voter.h"

/* Probabilities are summed in whole units, so that the order of the ranks does not show. */
enum { CELLS_EACH = 40, BLOCK_SCORES = 1 << 19, UNIT = 250 };

/* A row for each type, and a last one for the unknown cells. */
typedef struct {
    const ca_swarm *swarm;
    int64_t *drawn;            /* each row's cells */
    int64_t *sums;             /* rows by members */
    int64_t *own, count;       /* this rank's cells, counted from its first */
    int32_t *row_of, *type_of; /* for each of those */
} tally;

/* Takes evenly spaced cells of each row. */
static ca_status choose_cells(ca_arena *arena, const ca_annotated *annotated,
                              const int32_t *node_of, const ca_map *map, tally *self) {
    const int32_t types = (int32_t)self->swarm->types;
    const ca_share cells = annotated->query.dataset->cells;
    int64_t *sizes, *seen;
    CA_NEW(arena, sizes, types + 1);
    CA_NEW(arena, seen, types + 1);
    CA_NEW(arena, self->drawn, types + 1);
    CA_NEW_UNSET(arena, self->own, map->count);
    CA_NEW_UNSET(arena, self->row_of, map->count);
    CA_NEW_UNSET(arena, self->type_of, map->count);
    for (int pass = 0; pass < 2; pass++)
        for (const int64_t *cell = map->cells; cell < map->cells + map->count; cell++) {
            const int32_t type = annotated->labelling.best[*cell];
            const int32_t row = node_of[*cell] == CA_ROOT ? types : type;
            sizes[row] += pass == 0;
            if (pass == 0 || seen[row]++ % ca_div_up(sizes[row], CELLS_EACH))
                continue;
            self->drawn[row]++;
            self->own[self->count] = *cell - cells.first;
            self->row_of[self->count] = row;
            self->type_of[self->count] = type;
            self->count += ca_share_holds(cells, *cell);
        }
    return CA_OK;
}

static ca_status add_block(ca_device *device, const ca_voter *voter, ca_slabs *values,
                           int64_t first, int64_t count, const tally *self) {
    CA_ARENA(scratch, device->error);
    const int64_t size = voter->heads.offsets.count, members = self->swarm->members;
    ca_matrix scores, probabilities;
    ca_ints rows;
    int32_t *numbers;
    float *host;
    CA_NEW_UNSET(&scratch, numbers, count);
    CA_NEW_UNSET(&scratch, host, count * size);
    for (int32_t at = 0; at < count; at++)
        numbers[at] = at;
    CA_TRY(ca_ints_new(device, &scratch, count, numbers, &rows));
    CA_TRY(ca_matrix_new(device, &scratch, count, size, NULL, &scores));
    CA_TRY(ca_matrix_new(device, &scratch, count, size, NULL, &probabilities));
    CA_TRY(ca_voter_score(device, voter, values, self->own + first, scores));
    CA_TRY(ca_heads_members(device, voter->heads, scores, rows, probabilities));
    CA_TRY(CA_GET(device, host, probabilities, count * size));
    for (int64_t at = 0; at < count; at++)
        for (int64_t member = 0; member < members; member++)
            self->sums[self->row_of[first + at] * members + member] +=
                lroundf(UNIT * host[at * size + ca_blocked_at(member, self->type_of[first + at],
                                                              self->swarm->types)]);
    return CA_OK;
}

/* The members are solved on the genes that every file has. */
static ca_status sum_probabilities(const ca_context *context, const ca_query *query,
                                   const tally *self) {
    CA_ARENA(scratch, context->error);
    const ca_swarm *swarm = self->swarm;
    bool *measured;
    ca_voter voter;
    CA_NEW_UNSET(&scratch, measured, swarm->genes);
    for (int64_t at = 0; at < query->dataset->file_count * swarm->genes; at++)
        measured[at % swarm->genes] =
            query->measured[at] && (at < swarm->genes || measured[at % swarm->genes]);
    CA_TRY(ca_swarm_voter(context, &scratch, swarm, measured, &voter));
    const int64_t block = ca_div_up(BLOCK_SCORES, voter.heads.offsets.count);
    for (int64_t first = 0; first < self->count; first += block)
        CA_TRY(add_block(context->device, &voter, query->expression.values, first,
                         ca_min(block, self->count - first), self));
    return ca_comm_all(context->comm, CA_SUM, self->sums, (swarm->types + 1) * swarm->members);
}

/* Rows are nodes. Weights are multiples of an even vote. */
static ca_status describe(const ca_model *model, const tally *self, json_t *object,
                          ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t types = self->swarm->types, members = self->swarm->members;
    const uint16_t shown = (uint16_t)ca_min(members, UINT16_MAX);
    double *votes;
    ca_page_entry *weights, *probabilities;
    int64_t count = 0;
    CA_NEW(&scratch, votes, members * types);
    CA_NEW_UNSET(&scratch, weights, types * shown);
    CA_NEW_UNSET(&scratch, probabilities, (types + 1) * shown);
    ca_swarm_weigh_votes(self->swarm, votes);
    for (int64_t row = 0; row <= types; row++)
        for (uint16_t member = 0; member < shown; member++) {
            const uint16_t node = (uint16_t)(row < types ? model->label_nodes[row] : CA_ROOT);
            if (row < types)
                weights[row * shown + member] = (ca_page_entry){
                    node, member, (float)(votes[member * types + row] * (double)members)};
            if (self->drawn[row])
                probabilities[count++] = (ca_page_entry){node, member,
                                                         (float)self->sums[row * members + member] /
                                                             (float)(UNIT * self->drawn[row])};
        }
    CA_TRY(ca_json_set_entries(object, "weights", weights, types * shown, error));
    return ca_json_set_entries(object, "ballots", probabilities, count, error);
}

ca_status ca_report_set_members(const ca_context *context, const ca_annotated *annotated,
                                const int32_t *node_of, const ca_map *map, json_t *document) {
    CA_ARENA(scratch, context->error);
    const ca_model *model = annotated->model;
    tally self = {.swarm = model->swarm};
    CA_NEW(&scratch, self.sums, (model->swarm->types + 1) * model->swarm->members);
    CA_TRY(choose_cells(&scratch, annotated, node_of, map, &self));
    CA_TRY(sum_probabilities(context, &annotated->query, &self));
    if (context->comm->rank != 0)
        return CA_OK;
    json_t *object = json_pack("{sI}", "count", (json_int_t)model->swarm->members);
    CA_TRY(ca_json_set(document, "members", object, context->error));
    return describe(model, &self, object, context->error);
}
