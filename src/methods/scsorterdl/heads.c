#include "methods/scsorterdl/fit.h"

#include "nn/parameters.h"

/* The cells of one role. Members are frozen, so each cell is scored once. */
typedef struct {
    ca_share cells;
    ca_matrix scores;
    int32_t *labels;
} scored_cells;

typedef struct {
    const ca_context *context;
    ca_heads heads;
    ca_networks networks;
    ca_pass *pass;
    float alpha;
    scored_cells training, held_out;
    ca_ints labels;  /* of the training cells */
    ca_matrix votes; /* of the held-out cells */
    float *host_votes;
    double accuracy; /* at the last evaluation */
} learner;

/* The type with the top vote; of several, the first. */
static int32_t likeliest(const float *probabilities, int64_t types) {
    int32_t best = 0;
    for (int32_t type = 1; type < types; type++)
        best = probabilities[type] > probabilities[best] ? type : best;
    return best;
}

static ca_status score_cells(ca_device *device, ca_arena *arena, const ca_reference *reference,
                             const ca_roles *roles, ca_head_role role, const ca_voter *voter,
                             scored_cells *scored) {
    CA_ARENA(scratch, device->error);
    const ca_share mine = reference->cells;
    int64_t *rows;
    CA_NEW_UNSET(&scratch, rows, mine.count);
    CA_NEW_UNSET(arena, scored->labels, mine.count);
    ca_share cells = {0};
    for (int64_t cell = 0; cell < mine.total; cell++) {
        if (roles->role_of[cell] != role)
            continue;
        cells.total++;
        cells.first += cell < mine.first;
        if (ca_share_holds(mine, cell)) {
            scored->labels[cells.count] = reference->type_of[cell];
            rows[cells.count++] = cell - mine.first;
        }
    }
    const int64_t size = voter->heads.offsets.count;
    scored->cells = cells;
    scored->scores = (ca_matrix){NULL, cells.count, size, size};
    CA_DEVICE_NEW_UNSET(device, arena, scored->scores.data, cells.count * size);
    return ca_voter_score(device, voter, reference->values, rows, scored->scores);
}

static ca_status learn(void *state, ca_step step) {
    const learner *self = state;
    return ca_pass_learn(self->pass, self->labels, self->alpha, step);
}

static ca_status settle(const learner *self) {
    return ca_networks_settle(self->context, self->heads, self->networks, self->training.scores,
                              self->training.cells);
}

/* The learner gets a copy of the voter's parameters, as the one block that training needs. */
static ca_status join_parameters(ca_arena *arena, const ca_voter *voter, learner *self,
                                 ca_floats *block) {
    ca_device *device = self->context->device;
    const int64_t shallow = voter->heads.parameters.count, deep = voter->networks.parameters.count;
    CA_TRY(ca_floats_new(device, arena, shallow + deep, NULL, block));
    self->heads.parameters = CA_SLICE(*block, 0, shallow);
    self->networks = (ca_networks){voter->networks.variant, CA_SLICE(*block, shallow, deep)};
    CA_TRY(ca_parameters_copy(device, self->heads.parameters, voter->heads.parameters));
    return ca_parameters_copy(device, self->networks.parameters, voter->networks.parameters);
}

/* Only the vote's own loss counts: it is what a user gets. */
static ca_status evaluate(void *state, double *loss) {
    learner *self = state;
    const ca_share cells = self->held_out.cells;
    const int64_t types = self->heads.types;
    CA_TRY(settle(self));
    CA_TRY(ca_networks_vote(self->context, self->heads, self->networks, self->held_out.scores,
                            self->votes));
    CA_TRY(CA_GET(self->context->device, self->host_votes, self->votes, cells.count * types));
    double sums[2] = {0};
    for (int64_t cell = 0; cell < cells.count; cell++) {
        const float *votes = self->host_votes + cell * types;
        sums[0] += ca_cross_entropy(votes[self->held_out.labels[cell]]);
        sums[1] += likeliest(votes, types) == self->held_out.labels[cell];
    }
    CA_TRY(ca_comm_all(self->context->comm, CA_SUM, sums, CA_COUNT(sums)));
    *loss = sums[0] / (double)cells.total;
    self->accuracy = sums[1] / (double)cells.total;
    return CA_OK;
}

ca_status ca_heads_train(const ca_context *context, ca_arena *arena, const ca_reference *reference,
                         const ca_roles *roles, const ca_training_settings *settings, double alpha,
                         const ca_voter *voter, ca_heads_summary *summary) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    learner self = {
        .context = context, .heads = voter->heads, .alpha = (float)alpha, .accuracy = NAN};
    CA_TRY(score_cells(device, &scratch, reference, roles, CA_HEADS_TRAIN, voter, &self.training));
    CA_TRY(
        score_cells(device, &scratch, reference, roles, CA_HEADS_HOLD_OUT, voter, &self.held_out));
    const ca_share training = self.training.cells, held_out = self.held_out.cells;
    CA_TRY(ca_ints_new(device, &scratch, training.count, self.training.labels, &self.labels));
    CA_TRY(ca_matrix_new(device, &scratch, held_out.count, reference->types, NULL, &self.votes));
    CA_NEW_UNSET(&scratch, self.host_votes, held_out.count * reference->types);
    ca_floats parameters;
    CA_TRY(join_parameters(&scratch, voter, &self, &parameters));
    CA_TRY(ca_pass_new(context, &scratch, self.heads, self.networks, self.training.scores,
                       ca_min(settings->minibatch, training.total), &self.pass));
    const ca_network network = {"swarm heads",
                                training,
                                parameters,
                                &self,
                                learn,
                                .evaluate = held_out.total ? evaluate : NULL,
                                .phase = CA_PHASE_FIT};
    *summary = (ca_heads_summary){.trained = training.total, .held_out = held_out.total};
    if (training.total)
        CA_TRY(ca_network_train(context, arena, settings, &network, &summary->history));
    double loss;
    CA_TRY(held_out.total ? evaluate(&self, &loss) : settle(&self));
    summary->accuracy = self.accuracy;
    CA_TRY(ca_parameters_copy(device, voter->heads.parameters, self.heads.parameters));
    return ca_parameters_copy(device, voter->networks.parameters, self.networks.parameters);
}
