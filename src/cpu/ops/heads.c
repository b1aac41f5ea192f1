#include "device/heads.h"
#include "cpu/ops/lanes.h"
#include "cpu/ops/simd.h"

/* The heads: a forward pass, which voting and learning share. Members lie in the lanes. */

/* Products are taken in register tiles of this many by this many. */
enum { TILE_ROWS = 4, TILE_COLUMNS = CA_REGISTERS / 8 };

enum { BLOCK = CA_MEMBER_BLOCK };

/* The votes' weights w, laid out like the offsets. */
static void weigh_votes(ca_heads heads, float *weights) {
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
    ca_vector sum[TILE_ROWS][TILE_COLUMNS] = {0};
    for (int64_t input = 0; input < types; input++) {
        CA_UNROLL
        for (int64_t cell = 0; cell < TILE_ROWS; cell++) {
            const ca_vector score =
                ca_load(scores[ca_min(cell, cells - 1)] + start + input * BLOCK);
            CA_UNROLL
            for (int64_t column = 0; column < TILE_COLUMNS; column++) {
                const int64_t item = ca_min(first + column, types - 1) * (CA_HEAD_WEIGHTS + types);
                sum[cell][column] +=
                    score * ca_load(parameters + (item + CA_HEAD_WEIGHTS + input) * BLOCK);
            }
        }
    }
    CA_UNROLL
    for (int64_t cell = 0; cell < TILE_ROWS; cell++) {
        CA_UNROLL
        for (int64_t column = 0; column < TILE_COLUMNS; column++)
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

/* One block's P, as cells by types by members, for cells with these scores and rows of taps. */
static void forward(ca_heads heads, int64_t block, const float *const *scores, const int64_t *slots,
                    int64_t count, float *probabilities) {
    const ca_matrix additions = heads.taps.additions;
    const int64_t row = heads.types * BLOCK, start = block * row;
    const float *parameters = heads.parameters.data + start * (CA_HEAD_WEIGHTS + heads.inputs);
    for (int64_t top = 0; top < count; top += TILE_ROWS) {
        const int64_t cells = ca_min(TILE_ROWS, count - top);
        for (int64_t cell = top + cells; cell < ca_min(top + 2 * cells, count); cell++)
            for (int64_t at = 0; at < row; at += BLOCK)
                __builtin_prefetch(scores[cell] + start + at);
        for (int64_t lane = 0; heads.inputs > 1 && lane < BLOCK; lane += CA_LANES)
            for (int64_t type = 0; type < heads.types; type += TILE_COLUMNS)
                multiply_tile(parameters + lane, heads.types, scores + top, start + lane, cells,
                              type, probabilities + top * row + lane);
        for (int64_t cell = top; cell < top + cells; cell++)
            finish_cell(heads, parameters, heads.offsets.data + start, scores[cell] + start,
                        additions.cols ? additions.data + slots[cell] * additions.stride + start
                                       : NULL,
                        probabilities + cell * row);
    }
}

/* One cell's V, from P of blocks that lie `apart`. Returns the sum of V. */
static float tally(ca_heads heads, const float *weights, const float *probabilities, int64_t apart,
                   float *votes) {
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
    weigh_votes(heads, weights);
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
            forward(heads, block, rows, slots, count, members + block * CELLS * row);
        for (int64_t cell = 0; cell < count; cell++) {
            float *votes = probabilities.data + (top + cell) * probabilities.stride;
            const float total = tally(heads, weights, members + cell * row, CELLS * row, votes);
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
                forward(heads, block, &own, &slot, 1, to);
            }
    return CA_OK;
}

/* Learning: threads share out blocks of members, so one sums each gradient, in row order. */

/* The forward pass takes a batch of rows; the backward pass widens a run of them to double. */
enum { BATCH = 256, RUN = 32 };

typedef struct {
    ca_heads heads;
    float alpha;
    int64_t count, row; /* cells, and the numbers that one has in a block */
    const float *scores[BATCH];
    int64_t slots[BATCH]; /* among the given rows */
    int32_t labels[BATCH];
    double losses[BATCH];
    float *weights, *probabilities; /* w; P as blocks by cells by types by members */
    float *votes, *slopes;          /* V and the loss's slopes along it, as cells by types */
} batch;

static void score_cell(batch *work, int64_t cell) {
    const ca_heads heads = work->heads;
    const int64_t label = work->labels[cell], apart = work->count * work->row;
    const float *probabilities = work->probabilities + cell * work->row;
    float *votes = work->votes + cell * heads.types, members[BLOCK] = {0};
    const float total = tally(heads, work->weights, probabilities, apart, votes);
    const bool is_voter = !heads.taps.pulls.cols;
    for (int64_t type = 0; type < heads.types; type++)
        work->slopes[cell * heads.types + type] =
            is_voter ? ca_vote_slope(votes[type], total, type == label) : 0;
    for (int64_t block = 0; block * BLOCK < heads.members; block++) {
        const float *own = probabilities + block * apart + label * BLOCK;
        CA_EACH_MEMBER(lane) {
            members[lane] += own[lane] > 0 ? ca_cross_entropy(own[lane]) : 0;
        }
    }
    double loss = is_voter ? ca_cross_entropy(votes[label] / (total + CA_LEAST_PROBABILITY)) : 0;
    for (int64_t lane = 0; lane < BLOCK; lane++)
        loss += (double)work->alpha * members[lane];
    work->losses[cell] = loss;
}

/* Adds a cell's gradients of votes and biases, and widens its logits' slopes and its scores. */
CA_SHARED void back_to_logits(const batch *work, int64_t block, int64_t cell, double *gradients,
                              double *errors, double *scores) {
    const int64_t types = work->heads.types, label = work->labels[cell];
    const float *weights = work->weights + block * work->row;
    const float *own = work->probabilities + (block * work->count + cell) * work->row;
    const float *narrow = work->scores[cell] + block * work->row;
    const float *slopes = work->slopes + cell * types, *votes = work->votes + cell * types;
    const ca_head_taps taps = work->heads.taps;
    const bool is_pulled = taps.pulls.cols > 0;
    /* The slopes along P are these times a factor for each type. */
    const float *pulls =
        is_pulled ? taps.pulls.data + work->slots[cell] * taps.pulls.stride + block * work->row
                  : weights;
    float mean[BLOCK] = {0}, alpha[BLOCK];
    for (int64_t type = 0; type < types; type++) {
        const float factor = is_pulled ? 1 : slopes[type];
        CA_EACH_MEMBER(lane) {
            mean[lane] += pulls[type * BLOCK + lane] * factor * own[type * BLOCK + lane];
        }
    }
    CA_EACH_MEMBER(lane) {
        alpha[lane] = own[label * BLOCK + lane] > 0 ? work->alpha : 0;
    }
    for (int64_t type = 0; type < types; type++) {
        double *to = gradients + type * (CA_HEAD_WEIGHTS + work->heads.inputs) * BLOCK;
        double *ballots = work->heads.common_votes ? gradients : to;
        const float factor = is_pulled ? 1 : slopes[type], learns = work->heads.inputs > 0;
        const float slope = slopes[type], vote = votes[type], target = type == label ? 1.0F : 0.0F;
        CA_EACH_MEMBER(lane) {
            const int64_t at = type * BLOCK + lane;
            const float pull = pulls[at] * factor, probability = own[at];
            errors[at] = probability * (pull - mean[lane]) + alpha[lane] * (probability - target);
            scores[at] = narrow[at];
            ballots[CA_HEAD_VOTE * BLOCK + lane] += weights[at] * slope * (probability - vote);
            to[CA_HEAD_BIAS * BLOCK + lane] += learns * errors[at];
        }
    }
    for (int64_t at = 0; taps.errors.cols && at < work->row; at++)
        taps.errors.data[work->slots[cell] * taps.errors.stride + block * work->row + at] =
            (float)errors[at];
}

/* Errors times scores, for a tile of types by inputs. At the edges it repeats the last of each. */
CA_SHARED void add_tile(const double *errors, const double *scores, int64_t cells, int64_t types,
                        int64_t top, int64_t left, double *gradients) {
    ca_wide sum[TILE_ROWS][TILE_COLUMNS] = {0};
    for (int64_t cell = 0; cell < cells; cell++) {
        CA_UNROLL
        for (int64_t row = 0; row < TILE_ROWS; row++) {
            const ca_wide error = ca_load_wide(errors + ca_min(top + row, types - 1) * BLOCK);
            CA_UNROLL
            for (int64_t column = 0; column < TILE_COLUMNS; column++)
                sum[row][column] +=
                    error * ca_load_wide(scores + ca_min(left + column, types - 1) * BLOCK);
        }
        errors += types * BLOCK;
        scores += types * BLOCK;
    }
    CA_UNROLL
    for (int64_t row = 0; row < TILE_ROWS; row++) {
        const int64_t item = (top + row) * (CA_HEAD_WEIGHTS + types) + CA_HEAD_WEIGHTS + left;
        CA_UNROLL
        for (int64_t column = 0; column < TILE_COLUMNS; column++)
            if (top + row < types && left + column < types)
                ca_add_wide(gradients + (item + column) * BLOCK, sum[row][column]);
    }
}

static void add_full_weights(const double *errors, const double *scores, int64_t cells,
                             int64_t types, double *gradients) {
    for (int64_t lane = 0; lane < BLOCK; lane += CA_WIDE_LANES)
        for (int64_t top = 0; top < types; top += TILE_ROWS)
            for (int64_t left = 0; left < types; left += TILE_COLUMNS)
                add_tile(errors + lane, scores + lane, cells, types, top, left, gradients + lane);
}

static void add_own_weights(const double *errors, const double *scores, int64_t types,
                            double *gradients) {
    for (int64_t at = 0; at < types * BLOCK; at += BLOCK)
        CA_EACH_MEMBER(lane) {
            gradients[at * (CA_HEAD_WEIGHTS + 1) + CA_HEAD_WEIGHTS * BLOCK + lane] +=
                errors[at + lane] * scores[at + lane];
        }
}

static void back_through_block(const batch *work, int64_t block, double *space, double *gradients) {
    const int64_t types = work->heads.types, run = work->heads.inputs > 1 ? RUN : 1;
    double *errors = space, *scores = space + run * work->row;
    for (int64_t top = 0; top < work->count; top += run) {
        const int64_t cells = ca_min(run, work->count - top);
        for (int64_t cell = 0; cell < cells; cell++)
            back_to_logits(work, block, top + cell, gradients, errors + cell * work->row,
                           scores + cell * work->row);
        if (work->heads.inputs > 1)
            add_full_weights(errors, scores, cells, types, gradients);
        else if (work->heads.inputs)
            add_own_weights(errors, scores, types, gradients);
    }
}

static void learn_batch(batch *work, double *space, double *gradients) {
    const int64_t blocks = ca_div_up(work->heads.members, BLOCK);
    const int64_t parameters = work->heads.parameters.count / blocks;
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int64_t block = 0; block < blocks; block++) {
            float *probabilities = work->probabilities + block * work->count * work->row;
            forward(work->heads, block, work->scores, work->slots, work->count, probabilities);
        }
#pragma omp for schedule(static)
        for (int64_t cell = 0; cell < work->count; cell++)
            score_cell(work, cell);
#pragma omp for schedule(static) nowait
        for (int64_t block = 0; block < blocks; block++)
            back_through_block(work, block, space + work->row * 2 * RUN * omp_get_thread_num(),
                               gradients + block * parameters);
    }
}

static ca_status learn(ca_device *device, ca_heads heads, ca_matrix scores, ca_ints labels,
                       ca_ints rows, float alpha, ca_doubles gradients, ca_doubles loss) {
    batch work = {.heads = heads, .alpha = alpha, .row = heads.types * BLOCK};
    const int64_t most = ca_min(BATCH, rows.count), threads = omp_get_max_threads();
    const int64_t wide = work.row * 2 * RUN * threads;
    const int64_t narrow = (most + 1) * scores.cols + 2 * most * heads.types;
    /* The threads' workspaces adjoin, and serve here as one. */
    int64_t stride;
    double *space;
    CA_ASSIGN(space, ca_cpu_workspace(device, ca_div_up(wide * 8 + narrow * 4, threads), &stride));
    work.weights = (float *)(space + wide);
    work.probabilities = work.weights + scores.cols;
    work.votes = work.probabilities + most * scores.cols;
    work.slopes = work.votes + most * heads.types;
    weigh_votes(heads, work.weights);
    for (int64_t at = 0; at < rows.count;) {
        for (work.count = 0; at < rows.count && work.count < most; at++)
            if (rows.data[at] >= 0) {
                work.scores[work.count] = scores.data + rows.data[at] * scores.stride;
                work.slots[work.count] = at;
                work.labels[work.count++] = labels.data[rows.data[at]];
            }
        learn_batch(&work, space, gradients.data);
        for (int64_t cell = 0; cell < work.count; cell++)
            loss.data[0] += work.losses[cell];
    }
    return CA_OK;
}

CA_CPU_OPS(heads) = {vote, learn, find_members};
