/* Hidden layers, heads and voters together, against a plain network in double. */
#include "methods/scsorterdl/voter.h"

#include "support/support.h"

enum { MOST_MEMBERS = 17, TYPES = 3, UNITS = 4, CELLS = 7, ROWS = CELLS + 2 };

typedef struct {
    int64_t members;
    ca_variant variant;
    int64_t shallow; /* the heads' parameters, which come first */
    double *parameters;
    float *offsets, *scores;
    int32_t labels[CELLS];
} problem;

/* Normalizes each unit over the cells. */
static void activate(const double *norm, int64_t all_units, double values[CELLS][UNITS],
                     int64_t member) {
    for (int64_t unit = 0; unit < UNITS; unit++) {
        const double *own = norm + ca_blocked_at(member, unit, UNITS);
        double mean = 0, variance = 0;
        for (int cell = 0; cell < CELLS; cell++)
            mean += values[cell][unit] / CELLS;
        for (int cell = 0; cell < CELLS; cell++)
            variance += pow(values[cell][unit] - mean, 2) / CELLS;
        for (int cell = 0; cell < CELLS; cell++)
            values[cell][unit] = fmax(
                0, own[0] * (values[cell][unit] - mean) / sqrt(variance + 0.001) + own[all_units]);
    }
}

static void run_layers(const problem *given, int64_t member, double values[CELLS][UNITS]) {
    const double *deep = given->parameters + given->shallow;
    const int64_t depth = given->variant.hidden_layers,
                  size = ca_blocked_size(given->members, TYPES);
    for (int64_t at = 0; depth && at < (int64_t)CELLS * TYPES; at++)
        values[at / TYPES][at % TYPES] =
            given->scores[at / TYPES * size + ca_blocked_at(member, at % TYPES, TYPES)];
    for (int64_t layer = 0; depth && layer <= depth; layer++) {
        const ca_layer_place place =
            ca_layer_place_of(given->variant, given->members, TYPES, layer);
        const int64_t count = place.fan_out * place.fan_in;
        double sums[CELLS][UNITS] = {0};
        for (int cell = 0; cell < CELLS; cell++)
            for (int64_t at = 0; at < count; at++)
                sums[cell][at / place.fan_in] +=
                    deep[place.weights + ca_blocked_at(member, at, count)] *
                    values[cell][at % place.fan_in];
        memcpy(values, sums, sizeof sums);
        if (layer < depth)
            activate(deep + place.norm, ca_blocked_size(given->members, UNITS), values, member);
    }
}

static double run_voter(const double *weights, const double *ballots, int64_t members) {
    const int64_t sizes[] = {members, 100, 10};
    double values[3][100], logit = 0;
    memcpy(values[0], ballots, (size_t)members * sizeof *ballots);
    for (int layer = 1; layer < 3; weights += (sizes[layer - 1] + 1) * sizes[layer], layer++)
        for (int64_t unit = 0; unit < sizes[layer]; unit++) {
            double sum = weights[sizes[layer - 1] * sizes[layer] + unit];
            for (int64_t input = 0; input < sizes[layer - 1]; input++)
                sum += values[layer - 1][input] * weights[input * sizes[layer] + unit];
            values[layer][unit] = sum * erfc(-sum / sqrt(2)) / 2;
        }
    for (int unit = 0; unit < 10; unit++)
        logit += values[2][unit] * weights[unit];
    return logit;
}

static const double *head_of(const problem *given, int64_t member, int64_t type) {
    return given->parameters + ca_blocked_at(member, type * 3, (int64_t)TYPES * 3);
}

/* Diagonal heads. Returns the members' own losses. */
static double run_heads(const problem *given, double ballots[CELLS][TYPES][MOST_MEMBERS]) {
    double loss = 0;
    for (int64_t member = 0; member < given->members; member++) {
        double additions[CELLS][UNITS] = {0};
        run_layers(given, member, additions);
        for (int64_t cell = 0; cell < CELLS; cell++) {
            const float *scores = given->scores + cell * ca_blocked_size(given->members, TYPES);
            double total = 0;
            for (int64_t type = 0; type < TYPES; type++) {
                const int64_t at = ca_blocked_at(member, type, TYPES), block = CA_MEMBER_BLOCK;
                const double *head = head_of(given, member, type);
                total += ballots[cell][type][member] =
                    exp(additions[cell][type] + given->offsets[at] + head[block] +
                        head[2 * block] * scores[at]);
            }
            for (int64_t type = 0; type < TYPES; type++)
                ballots[cell][type][member] /= total;
            loss -= log(ballots[cell][given->labels[cell]][member]);
        }
    }
    return loss;
}

static double naive_loss(const problem *given, double votes[CELLS][TYPES]) {
    const double *voter = given->parameters + given->shallow +
                          ca_voter_place_of(given->variant, given->members, TYPES);
    double ballots[CELLS][TYPES][MOST_MEMBERS], loss = 0.5 * run_heads(given, ballots);
    for (int cell = 0; cell < CELLS; cell++) {
        double total = 0;
        for (int type = 0; type < TYPES; type++) {
            double sum = 0, weights = 0;
            for (int64_t member = 0; member < given->members; member++) {
                weights += exp(*head_of(given, member, type));
                sum += exp(*head_of(given, member, type)) * ballots[cell][type][member];
            }
            total += votes[cell][type] =
                given->variant.voter == CA_NETWORK_VOTES
                    ? exp(run_voter(voter, ballots[cell][type], given->members))
                    : sum / weights;
        }
        for (int type = 0; type < TYPES; type++)
            votes[cell][type] /= total;
        loss -= log(votes[cell][given->labels[cell]]);
    }
    return loss;
}

static void check_gradients(const problem *given, ca_step step) {
    const double *found = GET(step.gradients), change = 1e-6;
    double votes[CELLS][TYPES];
    CLOSE(GET(step.loss)[0], naive_loss(given, votes), 1e-5);
    /* A step of 3 reaches every lane and every kind of parameter. */
    for (int64_t at = 0; at < step.gradients.count; at += 3) {
        given->parameters[at] += change;
        const double above = naive_loss(given, votes);
        given->parameters[at] -= 2 * change;
        const double under = naive_loss(given, votes);
        given->parameters[at] += change;
        CLOSE(found[at], (above - under) / (2 * change), 2e-4);
    }
}

static void check(int64_t members, int64_t depth, ca_voter_kind voter) {
    const int64_t size = ca_blocked_size(members, TYPES);
    problem given = {members, {.voter = voter, depth, UNITS}, .shallow = 3 * size};
    const int64_t deep = ca_networks_size(given.variant, members, TYPES),
                  count = given.shallow + deep;
    float *parameters = random_floats(count);
    given.parameters = HOST(double, count);
    for (int64_t at = 0; at < count; at++)
        given.parameters[at] = parameters[at] *= 0.4F;
    given.offsets = random_floats(size);
    given.scores = random_floats(CELLS * size);
    for (int64_t at = members * TYPES; at < size; at++)
        given.offsets[ca_blocked_at(at / TYPES, at % TYPES, TYPES)] = CA_ABSTAINS;
    for (int cell = 0; cell < CELLS; cell++)
        given.labels[cell] = (int32_t)below(TYPES);
    const ca_heads heads = {members, TYPES, 1, put_floats(parameters, given.shallow),
                            .offsets = put_floats(given.offsets, size)};
    const ca_networks networks = {given.variant, put_floats(parameters + given.shallow, deep)};
    const ca_matrix scores = put_matrix(given.scores, CELLS, size);
    const int32_t rows[ROWS] = {3, 0, 6, 1, 5, 2, 4, -1, -1};
    const ca_step step = {put_ints(rows, ROWS),
                          .gradients = put_doubles(HOST(double, count), count),
                          .loss = put_doubles(HOST(double, 1), 1)};
    ca_pass *pass;
    OK(ca_pass_new(&test, &test_arena, heads, networks, scores, ROWS, &pass));
    OK(ca_pass_learn(pass, put_ints(given.labels, CELLS), 0.5F, step));
    check_gradients(&given, step);

    const ca_matrix probabilities = put_matrix(NULL, CELLS, TYPES);
    OK(ca_networks_settle(&test, heads, networks, scores, (ca_share){0, CELLS, CELLS}));
    OK(ca_networks_vote(&test, heads, networks, scores, probabilities));
    const float *found = GET_MATRIX(probabilities);
    double votes[CELLS][TYPES];
    naive_loss(&given, votes);
    for (int at = 0; at < CELLS * TYPES; at++)
        CLOSE(found[at], votes[at / TYPES][at % TYPES], 1e-5);
}

static void hidden_layers(void **state) {
    (void)state;
    check(1, 1, CA_VOTES_BY_TYPE);
    check(MOST_MEMBERS, 3, CA_VOTES_BY_TYPE);
}

static void network_voter(void **state) {
    (void)state;
    check(2, 0, CA_NETWORK_VOTES);
    check(MOST_MEMBERS, 1, CA_NETWORK_VOTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(hidden_layers),
                                       cmocka_unit_test(network_voter)};
    return RUN_ON_EVERY_DEVICE(tests);
}
