#include "cpu/ops/heads.h"
#include "cpu/ops/lanes.h"

enum { BLOCK = CA_MEMBER_BLOCK };

void CA_ISA(ca_cpu_heads_weigh)(ca_heads heads, float *weights) {
    const int64_t row = heads.types * BLOCK, items = CA_HEAD_WEIGHTS + heads.inputs;
    for (int64_t type = 0; type < heads.types; type++) {
        float largest = CA_LEAST_LOGIT, total = CA_LEAST_PROBABILITY;
        for (int64_t at = type * BLOCK; at < heads.offsets.count; at += row) {
            const int64_t from = heads.common_votes ? at - type * BLOCK : at;
            const float *votes = heads.parameters.data + from * items + CA_HEAD_VOTE * BLOCK;
#pragma omp simd reduction(max : largest)
            for (int64_t lane = 0; lane < BLOCK; lane++) {
                const bool takes_part = heads.offsets.data[at + lane] > CA_LEAST_LOGIT;
                weights[at + lane] = takes_part ? votes[lane] : CA_ABSTAINS;
                largest = ca_maxf(largest, weights[at + lane]);
            }
        }
        for (int64_t at = type * BLOCK; at < heads.offsets.count; at += row) {
#pragma omp simd reduction(+ : total)
            for (int64_t lane = 0; lane < BLOCK; lane++) {
                weights[at + lane] = ca_exp(weights[at + lane] - largest);
                total += weights[at + lane];
            }
        }
        for (int64_t at = type * BLOCK; at < heads.offsets.count; at += row)
            CA_EACH_MEMBER(lane) {
                weights[at + lane] /= total;
            }
    }
}

/* Weights times scores, for a tile of cells by types. At the edges it repeats the last of each. */
CA_SHARED void multiply_tile(const float *parameters, int64_t types, const float *const *scores,
                             int64_t start, int64_t cells, int64_t first, float *logits) {
    ca_vector sum[CA_HEAD_ROWS][CA_HEAD_COLUMNS] = {0};
    for (int64_t input = 0; input < types; input++) {
        CA_UNROLL
        for (int64_t cell = 0; cell < CA_HEAD_ROWS; cell++) {
            const ca_vector score =
                ca_load(scores[ca_min(cell, cells - 1)] + start + input * BLOCK);
            CA_UNROLL
            for (int64_t column = 0; column < CA_HEAD_COLUMNS; column++) {
                const int64_t item = ca_min(first + column, types - 1) * (CA_HEAD_WEIGHTS + types);
                sum[cell][column] +=
                    score * ca_load(parameters + (item + CA_HEAD_WEIGHTS + input) * BLOCK);
            }
        }
    }
    CA_UNROLL
    for (int64_t cell = 0; cell < CA_HEAD_ROWS; cell++) {
        CA_UNROLL
        for (int64_t column = 0; column < CA_HEAD_COLUMNS; column++)
            if (cell < cells && first + column < types)
                ca_store(logits + (cell * types + first + column) * BLOCK, sum[cell][column]);
    }
}

/* Turns a cell's products into P. */
CA_SHARED void finish_cell(ca_heads heads, const float *parameters, const float *offsets,
                           const float *scores, const float *additions, float *logits) {
    float largest[BLOCK], total[BLOCK];
    CA_EACH_MEMBER(lane) {
        largest[lane] = CA_LEAST_LOGIT;
        total[lane] = CA_LEAST_PROBABILITY;
    }
    for (int64_t at = 0; at < heads.types * BLOCK; at += BLOCK) {
        const float *own = parameters + at * (CA_HEAD_WEIGHTS + heads.inputs);
        if (heads.inputs == 0)
            memcpy(logits + at, scores + at, BLOCK * sizeof *logits);
        if (heads.inputs == 1)
            CA_EACH_MEMBER(lane) {
                logits[at + lane] = own[CA_HEAD_WEIGHTS * BLOCK + lane] * scores[at + lane];
            }
        if (additions)
            CA_EACH_MEMBER(lane) {
                logits[at + lane] += additions[at + lane];
            }
        CA_EACH_MEMBER(lane) {
            logits[at + lane] += own[CA_HEAD_BIAS * BLOCK + lane] + offsets[at + lane];
            largest[lane] = ca_maxf(largest[lane], logits[at + lane]);
        }
    }
    for (int64_t at = 0; at < heads.types * BLOCK; at += BLOCK)
        CA_EACH_MEMBER(lane) {
            logits[at + lane] = ca_head_exp(logits[at + lane], largest[lane]);
            total[lane] += logits[at + lane];
        }
    CA_EACH_MEMBER(lane) {
        total[lane] = 1 / total[lane];
    }
    for (int64_t at = 0; at < heads.types * BLOCK; at += BLOCK)
        CA_EACH_MEMBER(lane) {
            logits[at + lane] *= total[lane];
        }
}

void CA_ISA(ca_cpu_heads_forward)(ca_heads heads, int64_t block, const float *const *scores,
                                  const int64_t *slots, int64_t count, float *probabilities) {
    const ca_matrix additions = heads.taps.additions;
    const int64_t row = heads.types * BLOCK, start = block * row;
    const float *parameters = heads.parameters.data + start * (CA_HEAD_WEIGHTS + heads.inputs);
    for (int64_t top = 0; top < count; top += CA_HEAD_ROWS) {
        const int64_t cells = ca_min(CA_HEAD_ROWS, count - top);
        for (int64_t cell = top + cells; cell < ca_min(top + 2 * cells, count); cell++)
            for (int64_t at = 0; at < row; at += BLOCK)
                __builtin_prefetch(scores[cell] + start + at);
        for (int64_t lane = 0; heads.inputs > 1 && lane < BLOCK; lane += CA_LANES)
            for (int64_t type = 0; type < heads.types; type += CA_HEAD_COLUMNS)
                multiply_tile(parameters + lane, heads.types, scores + top, start + lane, cells,
                              type, probabilities + top * row + lane);
        for (int64_t cell = top; cell < top + cells; cell++)
            finish_cell(heads, parameters, heads.offsets.data + start, scores[cell] + start,
                        additions.cols ? additions.data + slots[cell] * additions.stride + start
                                       : NULL,
                        probabilities + cell * row);
    }
}

float CA_ISA(ca_cpu_heads_tally)(ca_heads heads, const float *weights, const float *probabilities,
                                 int64_t apart, float *votes) {
    const int64_t row = heads.types * BLOCK, blocks = ca_div_up(heads.members, BLOCK);
    float total = 0;
    for (int64_t type = 0; type < heads.types; type++) {
        ca_vector sum = {0};
        for (int64_t block = 0; block < blocks; block++)
            for (int64_t at = type * BLOCK; at < (type + 1) * BLOCK; at += CA_LANES)
                sum += ca_load(weights + block * row + at) *
                       ca_load(probabilities + block * apart + at);
        votes[type] = ca_lanes_sum(sum);
        total += votes[type];
    }
    return total;
}

static ca_status vote(ca_device *device, ca_heads heads, ca_matrix scores,
                      ca_matrix probabilities) {
    enum { CELLS = 16 };
    CA_ARENA(scratch, device->error);
    const int64_t row = heads.types * BLOCK;
    int64_t stride;
    float *weights;
    char *space;
    CA_NEW_UNSET(&scratch, weights, scores.cols);
    CA_ASSIGN(space, ca_cpu_workspace(device, CELLS * scores.cols * 4, &stride));
    CA_ISA(ca_cpu_heads_weigh)(heads, weights);
#pragma omp parallel for schedule(dynamic)
    for (int64_t top = 0; top < scores.rows; top += CELLS) {
        float *members = (float *)(space + omp_get_thread_num() * stride);
        const int64_t count = ca_min(CELLS, scores.rows - top);
        const float *rows[CELLS];
        int64_t slots[CELLS];
        for (int64_t cell = 0; cell < count; cell++) {
            slots[cell] = top + cell;
            rows[cell] = scores.data + slots[cell] * scores.stride;
        }
        for (int64_t block = 0; block * BLOCK < heads.members; block++)
            CA_ISA(ca_cpu_heads_forward)
        (heads, block, rows, slots, count, members + block * CELLS * row);
        for (int64_t cell = 0; cell < count; cell++) {
            float *votes = probabilities.data + (top + cell) * probabilities.stride;
            const float total = CA_ISA(ca_cpu_heads_tally)(heads, weights, members + cell * row,
                                                           CELLS * row, votes);
            for (int64_t type = 0; type < heads.types; type++)
                votes[type] /= total + CA_LEAST_PROBABILITY;
        }
    }
    return CA_OK;
}

static ca_status find_members(ca_device *device, ca_heads heads, ca_matrix scores, ca_ints rows,
                              ca_matrix members) {
    (void)device;
#pragma omp parallel for schedule(static)
    for (int64_t block = 0; block < ca_div_up(heads.members, BLOCK); block++)
        for (int64_t slot = 0; slot < rows.count; slot++)
            if (rows.data[slot] >= 0) {
                const float *own = scores.data + rows.data[slot] * scores.stride;
                float *to = members.data + slot * members.stride + block * heads.types * BLOCK;
                CA_ISA(ca_cpu_heads_forward)(heads, block, &own, &slot, 1, to);
            }
    return CA_OK;
}

CA_CPU_OPS(heads) = {vote, CA_ISA(ca_cpu_heads_learn), find_members};
