#include "nn/training.h"

#include "base/random.h"
#include "device/optimizer.h"
#include "nn/parameters.h"

/* The gradients start at 0. */
static ca_status optimizer_new(ca_device *device, ca_arena *arena, ca_optimizer_settings settings,
                               ca_floats parameters, double scale, ca_optimizer *optimizer) {
    *optimizer = (ca_optimizer){.settings = settings, .parameters = parameters, .scale = scale};
    static const double rates[] = {
        [CA_SGD] = 0.05, [CA_NADAM] = 0.002, [CA_ADAMW] = 0.001, [CA_ADAM] = 0.001};
    optimizer->settings.rate = settings.rate > 0 ? settings.rate : rates[settings.kind];
    if (settings.kind != CA_SGD) {
        CA_TRY(ca_floats_new(device, arena, parameters.count, NULL, &optimizer->means));
        CA_TRY(ca_floats_new(device, arena, parameters.count, NULL, &optimizer->squares));
    }
    if (settings.kind == CA_ADAM)
        return ca_floats_new(device, arena, parameters.count, NULL, &optimizer->float_gradients);
    return ca_doubles_new(device, arena, parameters.count, NULL, &optimizer->gradients);
}

/* Updates the parameters, and clears gradients in double. `step` counts the earlier ones. */
static ca_status optimizer_step(ca_device *device, const ca_optimizer *optimizer, ca_ints step) {
    const ca_optimizer_settings *settings = &optimizer->settings;
    if (settings->kind == CA_SGD)
        return ca_optimizer_sgd(device, optimizer->parameters, optimizer->gradients,
                                settings->rate * optimizer->scale);
    if (settings->kind != CA_ADAM) {
        const ca_adaptive adaptive = {settings->kind == CA_NADAM, settings->rate, optimizer->scale};
        return ca_optimizer_adaptive(device, adaptive, step, optimizer->parameters,
                                     optimizer->gradients, optimizer->means, optimizer->squares);
    }
    const ca_adam adam = {(float)settings->rate, (float)settings->epsilon,
                          (float)settings->weight_decay, (float)optimizer->scale};
    return ca_optimizer_adam(device, adam, step, optimizer->parameters, optimizer->float_gradients,
                             optimizer->means, optimizer->squares);
}

typedef struct {
    const ca_context *context;
    const ca_training_settings *settings;
    const ca_network *network;
    ca_optimizer optimizer;
    int64_t minibatch, steps; /* in an epoch */
    int64_t *order;
    int32_t *plan;       /* for each step of an epoch, its number and then its rows */
    ca_ints device_plan; /* the same */
    ca_ints current;     /* one step's part of it */
    ca_doubles loss;
    ca_floats best;
    ca_recording learning;
    bool is_collective; /* the network's learning, which then cannot be recorded */
    ca_checkpoint *checkpoint;

    /* How far it has come: the epoch is the history's last. */
    ca_history *history;
    int64_t step;
    int64_t gained; /* the last epoch that lowered the held-out loss enough */
    bool has_ended;
} trainer;

/* Rank 0 takes over all ranks' loss, so that their number may change. */
static ca_status keep_loss(ca_checkpoint *checkpoint, const trainer *self) {
    const ca_context *context = self->context;
    double loss;
    CA_TRY(CA_GET(context->device, &loss, self->loss, 1));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, &loss, 1));
    CA_TRY(CA_KEEP(checkpoint, &loss, 1));
    const bool takes_over = ca_checkpoint_is_restoring(checkpoint) && context->comm->rank == 0;
    return takes_over ? CA_PUT(context->device, self->loss, &loss, 1) : CA_OK;
}

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    trainer *self = state;
    ca_history *history = self->history;
    CA_TRY(CA_KEEP(checkpoint, &history->epochs, 1));
    CA_TRY(CA_KEEP(checkpoint, &history->kept, 1));
    CA_TRY(CA_KEEP(checkpoint, history->training, history->epochs + 1));
    CA_TRY(CA_KEEP(checkpoint, history->held_out, history->epochs + 1));
    CA_TRY(CA_KEEP(checkpoint, &self->step, 1));
    CA_TRY(CA_KEEP(checkpoint, &self->gained, 1));
    CA_TRY(CA_KEEP(checkpoint, &self->has_ended, 1));
    CA_TRY(keep_loss(checkpoint, self));
    const ca_floats blocks[] = {self->optimizer.parameters, self->optimizer.means,
                                self->optimizer.squares, self->best};
    for (int at = 0; at < CA_COUNT(blocks); at++)
        CA_TRY(CA_KEEP_DEVICE(checkpoint, blocks[at].data, blocks[at].count));
    return self->network->keep ? self->network->keep(checkpoint, self->network->state) : CA_OK;
}

static ca_status learn(void *data) {
    const trainer *self = data;
    const ca_step step = {CA_SLICE(self->current, 1, self->minibatch),
                          CA_SLICE(self->current, 0, 1), self->optimizer.gradients, self->loss,
                          self->optimizer.float_gradients};
    return self->network->learn(self->network->state, step);
}

static ca_status prepare(ca_arena *arena, trainer *self) {
    ca_device *device = self->context->device;
    const ca_floats parameters = self->network->parameters;
    const int64_t cells = self->network->cells.total;
    self->minibatch = ca_min(self->settings->minibatch, cells);
    self->steps = ca_div_up(cells, self->minibatch);
    const int64_t planned = self->steps * (1 + self->minibatch);
    CA_NEW(arena, self->order, cells);
    CA_NEW(arena, self->plan, planned);
    CA_TRY(ca_ints_new(device, arena, planned, NULL, &self->device_plan));
    CA_TRY(ca_ints_new(device, arena, 1 + self->minibatch, NULL, &self->current));
    CA_TRY(ca_doubles_new(device, arena, 1, NULL, &self->loss));
    if (self->network->evaluate && !self->network->keeps_last)
        CA_TRY(ca_floats_new(device, arena, parameters.count, NULL, &self->best));
    self->learning =
        (ca_recording){.device = device, .arena = arena, .routine = learn, .data = self};
    /* A cell weighs the same in a short last minibatch, which so cannot throw the network off. */
    return optimizer_new(device, arena, self->settings->optimizer, parameters,
                         1 / (double)self->minibatch, &self->optimizer);
}

static ca_status plan_epoch(trainer *self, int64_t epoch) {
    const ca_share cells = self->network->cells;
    const uint64_t key = ca_random_key(self->context->seed, self->network->name);
    for (int64_t cell = 0; cell < cells.total; cell++)
        self->order[cell] = cell;
    ca_random_shuffle(ca_random(key, (uint64_t)epoch), self->order, cells.total, cells.total);
    for (int64_t step = 0; step < self->steps; step++) {
        int32_t *next = self->plan + step * (1 + self->minibatch);
        const int32_t *end = next + 1 + self->minibatch;
        *next++ = (int32_t)ca_min((epoch - 1) * self->steps + step, INT32_MAX);
        const int64_t first = step * self->minibatch;
        for (int64_t at = first; at < ca_min(first + self->minibatch, cells.total); at++)
            if (ca_share_holds(cells, self->order[at]))
                *next++ = (int32_t)(self->order[at] - cells.first);
        while (next < end)
            *next++ = -1;
    }
    return CA_PUT(self->context->device, self->device_plan, self->plan, self->device_plan.count);
}

static ca_status take_step(trainer *self) {
    const ca_context *context = self->context;
    const ca_doubles gradients = self->optimizer.gradients;
    const ca_floats floats = self->optimizer.float_gradients;
    const int64_t agreements = context->comm->agreements;
    CA_TRY(self->is_collective ? learn(self) : ca_recording_run(&self->learning));
    self->is_collective = context->comm->agreements != agreements;
    CA_TRY(
        floats.count
            ? ca_comm_sum_device(context->comm, context->device, floats.data, floats.count)
            : ca_comm_sum_device(context->comm, context->device, gradients.data, gradients.count));
    return optimizer_step(context->device, &self->optimizer, CA_SLICE(self->current, 0, 1));
}

static ca_status check_loss(const trainer *self, int64_t epoch, double loss) {
    const ca_network *network = self->network;
    if (isfinite(loss) && !(network->greatest_loss > 0 && loss > network->greatest_loss))
        return CA_OK;
    return ca_fail(self->context->error, "training diverged in epoch %lld; lower --%s",
                   (long long)epoch, network->rate_option ? network->rate_option : "learning-rate");
}

static ca_status run_epoch(trainer *self, int64_t epoch, double *loss) {
    const ca_context *context = self->context;
    const int64_t length = self->current.count;
    if (self->network->begin_epoch)
        CA_TRY(self->network->begin_epoch(self->network->state, epoch));
    CA_TRY(plan_epoch(self, epoch));
    for (; self->step < self->steps; self->step++) {
        const int64_t step = self->step;
        CA_TRY(ca_checkpoint_pass(self->checkpoint));
        CA_TRY(ca_device_copy(context->device, self->current.data,
                              self->device_plan.data + step * length,
                              (size_t)length * sizeof *self->plan));
        CA_TRY(take_step(self));
        ca_progress_advance(context->progress, (epoch - 1) * self->steps + step + 1,
                            self->settings->epochs * self->steps);
    }
    self->step = 0;
    CA_TRY(CA_GET(context->device, loss, self->loss, 1));
    CA_TRY(CA_ZERO(context->device, self->loss, 1));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, loss, 1));
    *loss /= (double)self->network->cells.total;
    return check_loss(self, epoch, *loss);
}

static ca_status take_epoch(trainer *self) {
    const ca_network *network = self->network;
    const ca_training_settings *settings = self->settings;
    ca_history *history = self->history;
    const int64_t epoch = history->epochs;
    double *held_out = history->held_out;
    history->training[epoch] = held_out[epoch] = NAN;
    if (epoch > 0)
        CA_TRY(run_epoch(self, epoch, &history->training[epoch]));
    if (network->evaluate)
        CA_TRY(network->evaluate(network->state, &held_out[epoch]));
    if (!self->best.count || epoch == 0 || held_out[epoch] < held_out[history->kept]) {
        history->kept = epoch;
        CA_TRY(ca_parameters_copy(self->context->device, self->best, network->parameters));
    }
    const double before = held_out[self->gained];
    if (!network->evaluate || before - held_out[epoch] > settings->least_gain * fabs(before))
        self->gained = epoch;
    self->has_ended = epoch == settings->epochs ||
                      (settings->patience && epoch - self->gained >= settings->patience);
    history->epochs += !self->has_ended;
    return CA_OK;
}

ca_status ca_network_train(const ca_context *context, ca_arena *arena,
                           const ca_training_settings *settings, const ca_network *network,
                           ca_history *history) {
    CA_ARENA(scratch, context->error);
    CA_REQUIRE(context->error, network->cells.total > 0 && settings->minibatch > 0);
    trainer self = {
        .context = context, .settings = settings, .network = network, .history = history};
    CA_TRY(prepare(&scratch, &self));
    *history = (ca_history){0};
    CA_NEW(arena, history->training, settings->epochs + 1);
    CA_NEW(arena, history->held_out, settings->epochs + 1);
    CA_TRY(ca_checkpoint_open(context, &scratch, network->phase, network->name, keep, &self,
                              &self.checkpoint));
    while (!self.has_ended)
        CA_TRY(take_epoch(&self));
    CA_TRY(ca_checkpoint_finish(self.checkpoint));
    return ca_parameters_copy(context->device, network->parameters, self.best);
}
