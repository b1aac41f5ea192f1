#include "methods/scsorterdl/voter.h"

#include "device/quadratic.h"

/* A query is scored in blocks of about this many numbers. */
enum { BLOCK_SCORES = 1 << 21 };

/* The parts of a matrix that has a whole solution in each row. */
static ca_discriminants split(ca_matrix whole, const ca_swarm *swarm) {
    const int64_t types = swarm->types, maps = types * ca_swarm_maps(swarm),
                  coefficients = maps * swarm->width;
    return (ca_discriminants){CA_COLUMNS(whole, 0, coefficients),
                              CA_COLUMNS(whole, coefficients, maps),
                              CA_COLUMNS(whole, coefficients + maps, types),
                              CA_COLUMNS(whole, coefficients + maps + types, types)};
}

static ca_status upload_moments(ca_device *device, ca_arena *arena, const ca_swarm *swarm,
                                const bool *measured, ca_member_moments *moments) {
    const ca_share held = swarm->held;
    const int32_t *genes = swarm->member_genes + held.first * swarm->width;
    int32_t *flags;
    CA_NEW_UNSET(arena, flags, held.count * swarm->width);
    for (int64_t at = 0; at < held.count * swarm->width; at++)
        flags[at] = !measured || measured[genes[at]];
    CA_TRY(ca_ints_new(device, arena, held.count * swarm->width, flags, &moments->measured));
    CA_TRY(ca_matrix_new(device, arena, held.count, swarm->types,
                         swarm->counts + held.first * swarm->types, &moments->counts));
    CA_TRY(ca_matrix_new(device, arena, held.count, swarm->types * swarm->width, swarm->means,
                         &moments->means));
    const int64_t packed = ca_swarm_covariance_size(swarm);
    moments->covariances = (ca_matrix){swarm->covariances, held.count, packed, packed};
    if (device->shares_host_memory)
        return CA_OK;
    return ca_matrix_new(device, arena, held.count, packed, swarm->covariances,
                         &moments->covariances);
}

ca_status ca_swarm_solve(const ca_context *context, ca_arena *arena, const ca_swarm *swarm,
                         const bool *measured, ca_discriminants *solved) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const int64_t size = swarm->types * (ca_swarm_maps(swarm) * (swarm->width + 1) + 2);
    const int64_t count = swarm->held.count * size;
    const ca_penalty penalty = {swarm->variant.penalty, swarm->shrinkage};
    ca_member_moments moments;
    ca_matrix own;
    float *host;
    CA_TRY(upload_moments(device, &scratch, swarm, measured, &moments));
    CA_TRY(ca_matrix_new(device, &scratch, swarm->held.count, size, NULL, &own));
    CA_TRY((swarm->variant.discriminant == CA_QDA ? ca_quadratic_solve : ca_members_solve)(
        device, moments, penalty, split(own, swarm)));
    CA_FETCH(device, &scratch, host, own, count);
    ca_received all;
    CA_TRY(ca_comm_gather(context->comm, arena, host, count * (int64_t)sizeof *host, CA_ALL_RANKS,
                          &all));
    *solved = split((ca_matrix){all.data, swarm->members, size, size}, swarm);
    return CA_OK;
}

/* Uploads a host matrix whose rows have equal parts for each type, each divided by its spread if
 * the scores are linear. */
static ca_status upload_scaled(ca_device *device, ca_arena *arena, const ca_swarm *swarm,
                               ca_matrix from, ca_matrix *to) {
    CA_ARENA(scratch, device->error);
    const int64_t part = from.cols / swarm->types;
    float *scaled;
    CA_NEW_UNSET(&scratch, scaled, from.rows * from.cols);
    for (int64_t member = 0; member < from.rows; member++)
        for (int64_t type = 0; type < swarm->types; type++) {
            const float spread = swarm->variant.discriminant == CA_QDA
                                     ? 1
                                     : swarm->spreads[member * swarm->types + type];
            for (int64_t at = type * part; at < (type + 1) * part; at++)
                scaled[member * from.cols + at] = from.data[member * from.stride + at] / spread;
        }
    return ca_matrix_new(device, arena, from.rows, from.cols, scaled, to);
}

/* Uploads a host matrix with a row for each member, in blocks of members. */
static ca_status upload_blocked(ca_device *device, ca_arena *arena, ca_matrix from, float padding,
                                ca_floats *to) {
    CA_ARENA(scratch, device->error);
    const int64_t size = ca_blocked_size(from.rows, from.cols);
    float *blocked;
    CA_NEW_UNSET(&scratch, blocked, size);
    for (int64_t member = 0; member * from.cols < size; member++)
        for (int64_t item = 0; item < from.cols; item++)
            blocked[ca_blocked_at(member, item, from.cols)] =
                member < from.rows ? from.data[member * from.stride + item] : padding;
    return ca_floats_new(device, arena, size, blocked, to);
}

/* QDA's scores include their offsets, so the heads keep only the abstentions. */
static ca_status upload_offsets(ca_device *device, ca_arena *arena, const ca_swarm *swarm,
                                ca_matrix offsets, ca_voter *voter) {
    CA_ARENA(scratch, device->error);
    voter->quadratic = (ca_quadratic_terms){0};
    if (swarm->variant.discriminant == CA_QDA) {
        const int64_t types = swarm->types;
        voter->quadratic = (ca_quadratic_terms){.types = types, .spread = swarm->spreads[0]};
        CA_TRY(upload_blocked(device, arena, offsets, CA_ABSTAINS, &voter->quadratic.offsets));
        float *left;
        CA_NEW_UNSET(&scratch, left, offsets.rows * types);
        for (int64_t at = 0; at < offsets.rows * types; at++)
            left[at] = offsets.data[at / types * offsets.stride + at % types] > CA_LEAST_LOGIT
                           ? 0
                           : CA_ABSTAINS;
        offsets = (ca_matrix){left, offsets.rows, types, types};
    }
    return upload_blocked(device, arena, offsets, CA_ABSTAINS, &voter->heads.offsets);
}

ca_status ca_voter_new(ca_device *device, ca_arena *arena, const ca_swarm *swarm,
                       ca_discriminants solved, ca_voter *voter) {
    const int64_t members = swarm->members, size = ca_swarm_head_size(swarm);
    voter->genes = (ca_member_genes){.members = members, .width = swarm->width};
    voter->heads = (ca_heads){.members = members,
                              .types = swarm->types,
                              .inputs = swarm->inputs,
                              .common_votes = swarm->variant.voter == CA_COMMON_VOTES};
    CA_TRY(ca_ints_new(device, arena, members * swarm->width, swarm->member_genes,
                       &voter->genes.columns));
    CA_TRY(upload_scaled(device, arena, swarm, solved.coefficients, &voter->coefficients));
    CA_TRY(upload_scaled(device, arena, swarm, solved.shifts, &voter->shifts));
    CA_TRY(upload_offsets(device, arena, swarm, solved.offsets, voter));
    voter->networks.variant = swarm->variant;
    CA_TRY(ca_floats_new(device, arena, ca_networks_size(swarm->variant, members, swarm->types),
                         swarm->networks, &voter->networks.parameters));
    return upload_blocked(device, arena, (ca_matrix){swarm->heads, members, size, size}, 0,
                          &voter->heads.parameters);
}

ca_status ca_swarm_voter(const ca_context *context, ca_arena *arena, const ca_swarm *swarm,
                         const bool *measured, ca_voter *voter) {
    ca_discriminants solved;
    CA_TRY(ca_swarm_solve(context, arena, swarm, measured, &solved));
    return ca_voter_new(context->device, arena, swarm, solved, voter);
}

ca_status ca_voter_save_heads(ca_device *device, const ca_voter *voter, ca_swarm *swarm) {
    CA_ARENA(scratch, device->error);
    const ca_floats parameters = voter->heads.parameters;
    const int64_t size = ca_swarm_head_size(swarm);
    float *blocked;
    CA_FETCH(device, &scratch, blocked, parameters, parameters.count);
    for (int64_t member = 0; member < swarm->members; member++)
        for (int64_t item = 0; item < size; item++)
            swarm->heads[member * size + item] = blocked[ca_blocked_at(member, item, size)];
    return CA_GET(device, swarm->networks, voter->networks.parameters,
                  voter->networks.parameters.count);
}

/* As ca_members_score, followed for QDA by the operations of device/quadratic.h. */
static ca_status score_members(ca_device *device, ca_csr x, ca_ints rows, ca_member_genes genes,
                               ca_matrix coefficients, ca_matrix shifts, ca_quadratic_terms terms,
                               ca_matrix scores) {
    if (!terms.types)
        return ca_members_score(device, x, rows, genes, coefficients, shifts, scores);
    CA_ARENA(scratch, device->error);
    const int64_t width = genes.width, size = ca_blocked_size(genes.members, width);
    ca_matrix whitened = {NULL, 0, size, size};
    CA_DEVICE_NEW_UNSET(device, &scratch, whitened.data, ca_min(CA_TILE, rows.count) * size);
    for (int64_t first = 0; first < rows.count; first += CA_TILE) {
        whitened.rows = ca_min(CA_TILE, rows.count - first);
        for (int64_t type = 0; type < terms.types; type++) {
            CA_TRY(ca_members_score(device, x, CA_SLICE(rows, first, whitened.rows), genes,
                                    CA_COLUMNS(coefficients, type * width * width, width * width),
                                    CA_COLUMNS(shifts, type * width, width), whitened));
            CA_TRY(ca_quadratic_sum(device, whitened, width, type,
                                    CA_ROWS(scores, first, whitened.rows)));
        }
    }
    return ca_quadratic_finish(device, terms.offsets, terms.types, width, terms.spread, scores);
}

ca_status ca_voter_score(ca_device *device, const ca_voter *voter, ca_slabs *values,
                         const int64_t *rows, ca_matrix scores) {
    CA_ARENA(scratch, device->error);
    int32_t *within;
    ca_ints uploaded;
    CA_NEW_UNSET(&scratch, within, scores.rows);
    CA_TRY(ca_ints_new(device, &scratch, scores.rows, NULL, &uploaded));
    for (int64_t index = 0, done = 0; done < scores.rows; index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ, &slab));
        int64_t count = 0;
        for (; done + count < scores.rows && rows[done + count] < slab.first + slab.x.rows; count++)
            within[count] = (int32_t)(rows[done + count] - slab.first);
        CA_TRY(CA_PUT(device, CA_SLICE(uploaded, done, count), within, count));
        CA_TRY(score_members(device, slab.x, CA_SLICE(uploaded, done, count), voter->genes,
                             voter->coefficients, voter->shifts, voter->quadratic,
                             CA_ROWS(scores, done, count)));
        done += count;
    }
    return CA_OK;
}

ca_status ca_voter_predict(const ca_context *context, const ca_voter *voter, ca_slabs *values,
                           int64_t first, int64_t count, float *probabilities) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const int64_t size = voter->heads.offsets.count, types = voter->heads.types;
    const int64_t block = ca_min(count, ca_round_up(ca_div_up(BLOCK_SCORES, size), CA_TILE));
    ca_matrix scores = {NULL, block, size, size}, votes;
    ca_ints rows;
    int32_t *host;
    CA_DEVICE_NEW_UNSET(device, &scratch, scores.data, block * size);
    CA_TRY(ca_matrix_new(device, &scratch, block, types, NULL, &votes));
    CA_TRY(ca_ints_new(device, &scratch, block, NULL, &rows));
    CA_NEW_UNSET(&scratch, host, block);
    for (int64_t index = ca_slabs_find(values, first), done = 0; done < count; index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ, &slab));
        const int64_t end = ca_min(count, slab.first + slab.x.rows - first);
        for (; done < end; done += rows.count) {
            rows.count = scores.rows = votes.rows = ca_min(block, end - done);
            for (int64_t at = 0; at < rows.count; at++)
                host[at] = (int32_t)(first + done + at - slab.first);
            CA_TRY(CA_PUT(device, rows, host, rows.count));
            CA_TRY(score_members(device, slab.x, rows, voter->genes, voter->coefficients,
                                 voter->shifts, voter->quadratic, scores));
            CA_TRY(ca_networks_vote(context, voter->heads, voter->networks, scores, votes));
            CA_TRY(CA_GET(device, probabilities + done * types, votes, rows.count * types));
            ca_progress_advance(context->progress, first + done, ca_slabs_rows(values));
        }
    }
    return CA_OK;
}
