#include "methods/scvi/scvi.h"

#include "base/order.h"

/* Examples are sorted by role, so that the training loop's rows are their places. */
enum { TRAINS, IS_HELD_OUT, IS_LEFT_OUT, ROLES };

/* About this many cells measure the untrained loss. Twice that loss counts as divergence. */
enum { BASELINE_CELLS = 1024 };

/* Places among the examples, padded with -1s to whole minibatches. */
typedef struct {
    ca_ints rows;
    int64_t total; /* on all ranks */
} cell_list;

typedef struct {
    const ca_context *context;
    const ca_scvi_settings *settings;
    ca_scvi_model model;
    ca_example *examples;
    int64_t minibatch;
    ca_share training;
    cell_list held_out, baseline, everyone;
    ca_ints step_zero;
    ca_doubles loss;
} fit;

static ca_status list_cells(ca_arena *arena, const fit *self, const int32_t *places, int64_t count,
                            cell_list *list) {
    CA_ARENA(scratch, self->context->error);
    const int64_t padded = ca_round_up(count, self->minibatch);
    int32_t *rows;
    CA_NEW_UNSET(&scratch, rows, padded);
    for (int64_t at = 0; at < padded; at++)
        rows[at] = at < count ? places[at] : -1;
    CA_TRY(ca_ints_new(self->context->device, arena, padded, rows, &list->rows));
    list->total = count;
    return ca_comm_all(self->context->comm, CA_SUM, &list->total, 1);
}

static ca_status make_lists(ca_arena *arena, const int64_t *order, const int64_t *starts,
                            fit *self) {
    CA_ARENA(scratch, self->context->error);
    int32_t *places;
    CA_NEW(&scratch, places, starts[ROLES]);
    for (int64_t place = 0; place < starts[ROLES]; place++)
        places[order[place]] = (int32_t)place;
    CA_TRY(list_cells(arena, self, places, starts[ROLES], &self->everyone));
    int64_t count = 0;
    for (int64_t place = starts[IS_HELD_OUT]; place < starts[IS_HELD_OUT + 1]; place++)
        places[count++] = (int32_t)place;
    CA_TRY(list_cells(arena, self, places, count, &self->held_out));
    const int64_t stride = ca_div_up(self->training.total, BASELINE_CELLS);
    count = 0;
    for (int64_t place = 0; place < self->training.count; place++)
        if ((self->training.first + place) % stride == 0)
            places[count++] = (int32_t)place;
    return list_cells(arena, self, places, count, &self->baseline);
}

ca_status ca_scvi_hold_out(ca_arena *arena, int64_t seed, double share, const int32_t *fitted,
                           int64_t cells, ca_sample *held_out) {
    int64_t candidates = 0;
    for (int64_t cell = 0; cell < cells; cell++)
        candidates += fitted[cell] >= 0;
    return ca_sample_pooled(arena, ca_random_key(seed, "scvi held out"), fitted, cells,
                            (int64_t)(share * (double)candidates), held_out);
}

static ca_status assign_roles(const fit *self, const ca_scvi_counts *counts, const int32_t *fitted,
                              int32_t *roles) {
    CA_ARENA(scratch, self->context->error);
    const ca_share cells = counts->cells;
    ca_sample held_out;
    CA_TRY(ca_scvi_hold_out(&scratch, self->context->seed, self->settings->held_out, fitted,
                            cells.total, &held_out));
    for (int64_t at = 0; at < cells.count; at++)
        roles[at] = TRAINS;
    for (int64_t at = 0; at < held_out.count; at++)
        if (ca_share_holds(cells, held_out.cells[at]))
            roles[held_out.cells[at] - cells.first] = IS_HELD_OUT;
    for (int64_t at = 0; at < cells.count; at++)
        if (fitted[cells.first + at] < 0 || !counts->examples[at].nonzeros)
            roles[at] = IS_LEFT_OUT;
    return CA_OK;
}

static ca_status number_training_cells(int64_t count, fit *self) {
    CA_TRY(ca_comm_line_up(self->context->comm, count, &self->training));
    if (self->training.total < 2)
        return ca_fail(self->context->error,
                       "scVI has fewer than two cells with counts to train on");
    self->minibatch = ca_min(self->settings->training.minibatch, self->training.total);
    return CA_OK;
}

static ca_status arrange_cells(ca_arena *arena, const ca_scvi_counts *counts,
                               const int32_t *batch_of, const int32_t *fitted, fit *self) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const ca_share cells = counts->cells;
    int32_t *roles;
    int64_t starts[ROLES + 1] = {0}, *order;
    ca_example *sorted;
    CA_NEW_UNSET(&scratch, roles, cells.count);
    CA_NEW_UNSET(&scratch, order, cells.count);
    CA_NEW_UNSET(&scratch, sorted, cells.count);
    CA_TRY(assign_roles(self, counts, fitted, roles));
    ca_order_by_group(roles, cells.count, ROLES, starts, order);
    int64_t *numbers; /* that key the noise, so cells that are not fitted do not count */
    CA_NEW(&scratch, numbers, cells.count);
    for (int64_t cell = 0, next = 0; cell < cells.first + cells.count; next += fitted[cell++] >= 0)
        if (cell >= cells.first)
            numbers[cell - cells.first] = next;
    for (int64_t place = 0; place < cells.count; place++) {
        sorted[place] = counts->examples[order[place]];
        sorted[place].number = numbers[order[place]];
        sorted[place].batch = batch_of[cells.first + order[place]];
    }
    CA_DEVICE_NEW_UNSET(device, arena, self->examples, cells.count);
    CA_TRY(ca_upload(device, self->examples, sorted, (size_t)cells.count * sizeof *sorted));
    CA_TRY(number_training_cells(starts[TRAINS + 1], self));
    return make_lists(arena, order, starts, self);
}

static ca_minibatch minibatch_at(const fit *self, cell_list list, int64_t first) {
    return (ca_minibatch){self->examples, CA_SLICE(list.rows, first, self->minibatch)};
}

static ca_status weigh_divergence(const fit *self, float weight) {
    return CA_PUT(self->context->device, self->model.latents.divergence_weight, &weight, 1);
}

static ca_status begin_epoch(void *state, int64_t epoch) {
    const fit *self = state;
    const int64_t done = epoch - 1, warm_up = self->settings->warm_up;
    return weigh_divergence(self, done < warm_up ? (float)done / (float)warm_up : 1);
}

static ca_status learn(void *state, ca_step step) {
    const fit *self = state;
    const ca_minibatch cells = {self->examples, step.rows};
    CA_TRY(ca_scvi_draw_noise(self->context, &self->model, cells, step.number, CA_TO_LEARN));
    return ca_scvi_learn(self->context, &self->model, cells, step.loss, step.float_gradients);
}

/* The mean negative ELBO. Its noise is always the same, so that epochs compare fairly. */
static ca_status measure(const fit *self, cell_list list, double *loss) {
    const ca_context *context = self->context;
    CA_TRY(weigh_divergence(self, 1));
    CA_TRY(CA_ZERO(context->device, self->loss, 1));
    for (int64_t first = 0; first < list.rows.count; first += self->minibatch) {
        const ca_minibatch cells = minibatch_at(self, list, first);
        CA_TRY(ca_scvi_draw_noise(context, &self->model, cells, self->step_zero, CA_TO_EVALUATE));
        CA_TRY(ca_scvi_evaluate(context, &self->model, cells, self->loss));
    }
    CA_TRY(CA_GET(context->device, loss, self->loss, 1));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, loss, 1));
    *loss /= (double)list.total;
    return CA_OK;
}

static ca_status evaluate(void *state, double *loss) {
    const fit *self = state;
    return measure(self, self->held_out, loss);
}

static ca_status keep_statistics(ca_checkpoint *checkpoint, void *state) {
    const fit *self = state;
    const ca_stack stacks[] = {self->model.encoder, self->model.decoder};
    for (int at = 0; at < CA_COUNT(stacks); at++)
        for (const ca_hidden_layer *layer = stacks[at].first; layer <= stacks[at].last; layer++) {
            const ca_matrix running = layer->norm.running;
            CA_TRY(CA_KEEP_DEVICE(checkpoint, running.data, running.rows * running.cols));
        }
    return CA_OK;
}

static ca_status embed(ca_arena *arena, const fit *self, int64_t cells, ca_matrix *embedding) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const int64_t padded = self->everyone.rows.count, latents = self->settings->shape.latents;
    CA_TRY(ca_matrix_new(device, arena, padded, latents, NULL, embedding));
    for (int64_t first = 0; first < padded; first += self->minibatch)
        CA_TRY(ca_scvi_embed(self->context, &self->model, minibatch_at(self, self->everyone, first),
                             CA_ROWS(*embedding, first, self->minibatch)));
    embedding->rows = cells;
    float *host;
    CA_FETCH(device, &scratch, host, *embedding, cells * latents);
    for (int64_t at = 0; at < cells * latents; at++)
        if (!isfinite(host[at]))
            return ca_fail(scratch.error, "training diverged; lower --scvi-learning-rate");
    return CA_OK;
}

ca_status ca_scvi(const ca_context *context, ca_arena *arena, const ca_scvi_settings *settings,
                  const ca_scvi_counts *counts, const int32_t *batch_of, int64_t batches,
                  const int32_t *fitted, ca_matrix *embedding, ca_scvi_summary *summary) {
    CA_ARENA(scratch, context->error);
    fit self = {.context = context, .settings = settings};
    CA_TRY(arrange_cells(&scratch, counts, batch_of, fitted, &self));
    CA_TRY(ca_ints_new(context->device, &scratch, 1, NULL, &self.step_zero));
    CA_TRY(ca_doubles_new(context->device, &scratch, 1, NULL, &self.loss));
    const ca_scvi_data data = {counts->on_device, counts->genes, batches, self.minibatch};
    CA_TRY(ca_scvi_model_new(context, &scratch, settings->shape, data, &self.model));
    double untrained;
    CA_TRY(measure(&self, self.baseline, &untrained));
    const ca_network network = {.name = "scvi",
                                .cells = self.training,
                                .parameters = self.model.parameters.values,
                                .state = &self,
                                .learn = learn,
                                .evaluate = self.held_out.total ? evaluate : NULL,
                                .begin_epoch = begin_epoch,
                                .keeps_last = true,
                                .greatest_loss = 2 * untrained,
                                .rate_option = "scvi-learning-rate",
                                .keep = keep_statistics,
                                .phase = CA_PHASE_EMBED};
    ca_checkpoints_depend_on(context, CA_PHASE_EMBED, "the number of ranks", "%d",
                             context->comm->ranks);
    *summary = (ca_scvi_summary){self.training.total, .held_out = self.held_out.total};
    CA_TRY(ca_network_train(context, arena, &settings->training, &network, &summary->history));
    return embed(arena, &self, counts->cells.count, embedding);
}
