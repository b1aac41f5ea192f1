#include "methods/scsorterdl/voter.h"

#include "device/networks.h"
#include "nn/layers.h"

/* Cells that vote at once, and that settle the norms. */
enum { VOTING_ROWS = 64, SETTLING_ROWS = 512 };

typedef struct {
    ca_layer_place place;
    ca_matrix sums, slopes; /* of the linear part, and the loss's slopes along them */
    ca_norm norm;
} layer;

struct ca_pass {
    const ca_context *context;
    ca_heads heads;
    ca_networks networks;
    ca_matrix scores;
    layer *layers; /* the last one's sums and slopes are the heads' additions and errors */
    ca_network_voter voter;
    ca_matrix pulls;
    ca_matrix norm_gradients; /* in float, and so not used */
};

static void draw_uniform(uint64_t key, double low, double high, int64_t first, int64_t end,
                         float *values) {
    for (int64_t at = first; at < end; at++)
        values[at] = (float)(low + (high - low) * ca_random_uniform(key, (uint64_t)at));
}

/* The layers start by adding nothing, and the voter by rising with the members' mean. */
ca_status ca_networks_start(const ca_context *context, ca_arena *arena, ca_swarm *swarm) {
    const ca_variant variant = swarm->variant;
    const int64_t members = swarm->members, types = swarm->types;
    const uint64_t key = ca_random_key(context->seed, "swarm networks");
    CA_NEW(arena, swarm->networks, ca_networks_size(variant, members, types));
    for (int64_t at = 0; at < variant.hidden_layers; at++) {
        const ca_layer_place place = ca_layer_place_of(variant, members, types, at);
        const double bound = 1 / sqrt((double)place.fan_in);
        const int64_t units = ca_blocked_size(members, place.fan_out);
        draw_uniform(key, -bound, bound, place.weights, place.norm, swarm->networks);
        for (int64_t unit = 0; unit < units; unit++) {
            float *norm = swarm->networks + place.norm + unit;
            norm[CA_NORM_SCALE * units] = norm[(CA_NORM_PARAMETERS + CA_NORM_VARIANCE) * units] = 1;
        }
    }
    const int64_t inputs[] = {members, CA_VOTER_WIDE, CA_VOTER_NARROW},
                  units[] = {CA_VOTER_WIDE, CA_VOTER_NARROW, 1};
    const double gains[] = {1, 2, 5};
    for (int at = 0; variant.voter == CA_NETWORK_VOTES && at < CA_COUNT(gains); at++) {
        const int64_t first =
            ca_voter_place_of(variant, members, types) + ca_voter_layer_at(members, at);
        draw_uniform(key, 0, 2 * gains[at] / (double)inputs[at], first,
                     first + inputs[at] * units[at], swarm->networks);
    }
    return CA_OK;
}

static ca_status add_layers(ca_arena *arena, int64_t rows, ca_pass *pass) {
    ca_device *device = pass->context->device;
    const ca_variant variant = pass->networks.variant;
    CA_NEW(arena, pass->layers, variant.hidden_layers + 1);
    for (int64_t at = 0; variant.hidden_layers && at <= variant.hidden_layers; at++) {
        layer *own = pass->layers + at;
        own->place = ca_layer_place_of(variant, pass->heads.members, pass->heads.types, at);
        const int64_t units = ca_blocked_size(pass->heads.members, own->place.fan_out);
        CA_TRY(ca_matrix_new(device, arena, rows, units, NULL, &own->sums));
        CA_TRY(ca_matrix_new(device, arena, rows, units, NULL, &own->slopes));
        if (at == variant.hidden_layers)
            break;
        float *norm = pass->networks.parameters.data + own->place.norm;
        own->norm.parameters = (ca_matrix){norm, CA_NORM_PARAMETERS, units, units};
        own->norm.running =
            (ca_matrix){norm + CA_NORM_PARAMETERS * units, CA_NORM_STATISTICS, units, units};
        CA_TRY(ca_matrix_new(device, arena, rows, units, NULL, &own->norm.outputs));
        CA_TRY(ca_matrix64_new(device, arena, CA_NORM_SUMS, units, NULL, &own->norm.sums));
        CA_TRY(ca_matrix64_new(device, arena, CA_NORM_SUMS, units, NULL, &own->norm.slope_sums));
    }
    return ca_matrix_new(device, arena, CA_NORM_PARAMETERS, pass->layers->norm.sums.cols, NULL,
                         &pass->norm_gradients);
}

ca_status ca_pass_new(const ca_context *context, ca_arena *arena, ca_heads heads,
                      ca_networks networks, ca_matrix scores, int64_t rows, ca_pass **pass) {
    ca_device *device = context->device;
    CA_NEW(arena, *pass, 1);
    **pass = (ca_pass){context, heads, networks, .scores = scores};
    CA_TRY(add_layers(arena, rows, *pass));
    if (networks.variant.voter != CA_NETWORK_VOTES)
        return CA_OK;
    const int64_t first = ca_voter_place_of(networks.variant, heads.members, heads.types);
    ca_network_voter *voter = &(*pass)->voter;
    *voter = (ca_network_voter){
        heads.members, heads.types,
        .parameters = CA_SLICE(networks.parameters, first, networks.parameters.count - first)};
    CA_TRY(ca_matrix_new(device, arena, rows, scores.cols, NULL, &voter->ballots));
    CA_TRY(ca_matrix_new(device, arena, rows * heads.types, CA_VOTER_ACTIVATIONS, NULL,
                         &voter->activations));
    CA_TRY(ca_matrix_new(device, arena, rows, heads.types, NULL, &voter->probabilities));
    return ca_matrix_new(device, arena, rows, scores.cols, NULL, &(*pass)->pulls);
}

static ca_matrix cut(ca_matrix matrix, ca_ints rows) {
    matrix.rows = rows.count;
    return matrix;
}

static ca_member_linear linear_of(const ca_pass *pass, int64_t at, ca_ints rows,
                                  ca_matrix outputs) {
    const ca_layer_place place = pass->layers[at].place;
    return (ca_member_linear){
        ca_div_up(pass->heads.members, CA_MEMBER_BLOCK),
        place.fan_in,
        place.fan_out,
        CA_SLICE(pass->networks.parameters, place.weights, place.norm - place.weights),
        rows,
        at == 0,
        at == 0 ? pass->scores : cut(pass->layers[at - 1].norm.outputs, rows),
        cut(outputs, rows)};
}

static ca_norm norm_of(const layer *own, ca_ints rows) {
    ca_norm norm = own->norm;
    norm.inputs = cut(own->sums, rows);
    norm.outputs.rows = rows.count;
    return norm;
}

/* Runs the hidden layers, and gives the heads with their additions. */
static ca_status run_layers(const ca_pass *pass, ca_ints rows, ca_network_use use,
                            ca_heads *heads) {
    ca_device *device = pass->context->device;
    const int64_t depth = pass->networks.variant.hidden_layers;
    const ca_minibatch cells = {.rows = rows};
    *heads = pass->heads;
    heads->taps.additions = cut(pass->layers[depth].sums, rows);
    for (int64_t at = 0; depth && at <= depth; at++) {
        CA_TRY(ca_member_linear_forward(device, linear_of(pass, at, rows, pass->layers[at].sums)));
        if (at == depth)
            break;
        CA_TRY(ca_normalize(pass->context, cells, norm_of(pass->layers + at, rows), use));
    }
    return CA_OK;
}

static ca_status run_voter(const ca_pass *pass, ca_heads heads, ca_ints rows,
                           ca_matrix probabilities, ca_network_voter *voter) {
    *voter = pass->voter;
    voter->rows = rows;
    voter->ballots.rows = rows.count;
    voter->activations.rows = rows.count * heads.types;
    voter->probabilities = cut(probabilities, rows);
    CA_TRY(ca_heads_members(pass->context->device, heads, pass->scores, rows, voter->ballots));
    return ca_network_voter_forward(pass->context->device, *voter);
}

ca_status ca_networks_vote(const ca_context *context, ca_heads heads, ca_networks networks,
                           ca_matrix scores, ca_matrix probabilities) {
    if (!networks.parameters.count)
        return ca_heads_vote(context->device, heads, scores, probabilities);
    CA_ARENA(scratch, context->error);
    int32_t in_order[VOTING_ROWS];
    for (int32_t row = 0; row < VOTING_ROWS; row++)
        in_order[row] = row;
    ca_ints rows;
    ca_pass *pass;
    CA_TRY(ca_ints_new(context->device, &scratch, VOTING_ROWS, in_order, &rows));
    CA_TRY(ca_pass_new(context, &scratch, heads, networks, scores, VOTING_ROWS, &pass));
    for (int64_t first = 0; first < scores.rows; first += VOTING_ROWS) {
        rows.count = ca_min(VOTING_ROWS, scores.rows - first);
        pass->scores = CA_ROWS(scores, first, rows.count);
        const ca_matrix own = CA_ROWS(probabilities, first, rows.count);
        ca_network_voter voter;
        CA_TRY(run_layers(pass, rows, CA_TO_EVALUATE, &heads));
        CA_TRY(pass->voter.members ? run_voter(pass, heads, rows, own, &voter)
                                   : ca_heads_vote(context->device, heads, pass->scores, own));
    }
    return CA_OK;
}

/* A rank's own sums of slopes are the norm's gradients, and are in double. */
static ca_status back_through_norm(const ca_pass *pass, const layer *own, ca_ints rows,
                                   double *gradients) {
    ca_device *device = pass->context->device;
    const ca_minibatch cells = {.rows = rows};
    const ca_norm norm = norm_of(own, rows);
    const int64_t units = norm.sums.cols;
    const size_t bytes = (size_t)units * sizeof *gradients;
    CA_TRY(ca_norm_sum_slopes(device, cells, norm, cut(own->slopes, rows), pass->norm_gradients));
    CA_TRY(ca_device_copy(device, gradients + CA_NORM_SCALE * units,
                          norm.slope_sums.data + CA_SUM_OF_PRODUCTS * units, bytes));
    CA_TRY(ca_device_copy(device, gradients + CA_NORM_SHIFT * units,
                          norm.slope_sums.data + CA_SUM_OF_VALUES * units, bytes));
    return ca_normalize_back(pass->context, cells, norm, cut(own->slopes, rows));
}

ca_status ca_pass_learn(const ca_pass *pass, ca_ints labels, float alpha, ca_step step) {
    ca_device *device = pass->context->device;
    const int64_t depth = pass->networks.variant.hidden_layers,
                  shallow = pass->heads.parameters.count;
    const ca_ints rows = step.rows;
    ca_heads heads;
    CA_TRY(run_layers(pass, rows, CA_TO_LEARN, &heads));
    if (pass->voter.members) {
        ca_network_voter voter;
        CA_TRY(run_voter(pass, heads, rows, pass->voter.probabilities, &voter));
        const int64_t count = voter.parameters.count;
        heads.taps.pulls = cut(pass->pulls, rows);
        CA_TRY(ca_network_voter_backward(
            device, voter, labels, heads.taps.pulls,
            CA_SLICE(step.gradients, step.gradients.count - count, count), step.loss));
    }
    heads.taps.errors = cut(pass->layers[depth].slopes, rows);
    CA_TRY(ca_heads_learn(device, heads, pass->scores, labels, rows, alpha,
                          CA_SLICE(step.gradients, 0, shallow), step.loss));
    for (int64_t at = depth; depth && at >= 0; at--) {
        const layer *own = pass->layers + at;
        const ca_member_linear linear = linear_of(pass, at, rows, own->slopes);
        if (at < depth)
            CA_TRY(back_through_norm(pass, own, rows,
                                     step.gradients.data + shallow + own->place.norm));
        CA_TRY(ca_member_linear_backward(
            device, linear,
            CA_SLICE(step.gradients, shallow + own->place.weights, linear.weights.count),
            at ? cut(own[-1].slopes, rows) : (ca_matrix){0}));
    }
    return CA_OK;
}

static ca_status keep_statistics(ca_device *device, ca_norm norm) {
    CA_ARENA(scratch, device->error);
    const int64_t units = norm.sums.cols;
    double *sums;
    float *statistics;
    CA_NEW_UNSET(&scratch, statistics, CA_NORM_STATISTICS * units);
    CA_FETCH(device, &scratch, sums, norm.sums, CA_NORM_SUMS * units);
    for (int64_t unit = 0; unit < units; unit++) {
        const double count = sums[CA_SUM_OF_ONES * units + unit],
                     sum = sums[CA_SUM_OF_VALUES * units + unit];
        statistics[CA_NORM_MEAN * units + unit] = (float)(sum / count);
        statistics[CA_NORM_VARIANCE * units + unit] =
            (float)ca_norm_variance(count, sum, sums[CA_SUM_OF_PRODUCTS * units + unit]);
    }
    return CA_PUT(device, norm.running, statistics, CA_NORM_STATISTICS * units);
}

ca_status ca_networks_settle(const ca_context *context, ca_heads heads, ca_networks networks,
                             ca_matrix scores, ca_share cells) {
    if (!networks.variant.hidden_layers || !cells.total)
        return CA_OK;
    CA_ARENA(scratch, context->error);
    const int64_t sampled = ca_min(SETTLING_ROWS, cells.total);
    int32_t host[SETTLING_ROWS];
    int64_t count = 0;
    for (int64_t at = 0; at < sampled; at++)
        if (ca_share_holds(cells, at * cells.total / sampled))
            host[count++] = (int32_t)(at * cells.total / sampled - cells.first);
    while (count < sampled)
        host[count++] = -1;
    ca_ints rows;
    ca_pass *pass;
    networks.variant.voter = CA_VOTES_BY_TYPE; /* needs no room */
    CA_TRY(ca_ints_new(context->device, &scratch, sampled, host, &rows));
    CA_TRY(ca_pass_new(context, &scratch, heads, networks, scores, sampled, &pass));
    CA_TRY(run_layers(pass, rows, CA_TO_LEARN, &heads));
    for (int64_t at = 0; at < networks.variant.hidden_layers; at++)
        CA_TRY(keep_statistics(context->device, pass->layers[at].norm));
    return CA_OK;
}
