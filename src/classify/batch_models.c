#include "classify/batch_models.h"

#include "base/random.h"
#include "base/stop.h"

#include <glib.h>

/* Threads gain little within the fit of so few cells, and so take a model each. */
enum { SMALL_SKETCH = 1 << 10 };

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    const ca_cell_source *source;
    ca_batch_models *plan;
    const bool *needs; /* ranks by models */
} schedule;

static bool is_needed(const schedule *self, int rank, int64_t model) {
    return self->needs[rank * self->plan->count + model];
}

static int64_t sketched(const ca_batch_models *plan, int64_t model) {
    return plan->sketches.starts[model + 1] - plan->sketches.starts[model];
}

static bool is_in_wave(const ca_batch_models *plan, int64_t model) {
    return plan->plans[model].wave == plan->wave;
}

static ca_status find_needs(ca_arena *arena, schedule *self) {
    const ca_batch_models *plan = self->plan;
    const ca_share cells = self->source->cells;
    bool *own;
    ca_received all;
    CA_NEW(arena, own, plan->count);
    for (int64_t cell = cells.first; cell < cells.first + cells.count; cell++)
        if (plan->part_of[cell] >= 0)
            own[plan->parts[plan->part_of[cell]].model] = true;
    CA_TRY(ca_comm_gather(self->context->comm, arena, own, plan->count, CA_ALL_RANKS, &all));
    self->needs = all.data;
    return CA_OK;
}

/* The models that wait share the sketches' cells. Cohorts, which are few, share as many again. */
static int64_t sketch_size(const schedule *self, int64_t models) {
    const ca_classify_settings *settings = self->classifier->trained.settings;
    return ca_max(settings->batches.least_sketch,
                  ca_min(settings->batches.most_sketch, settings->batches.all_sketches / models));
}

/* Each model's parts take turns, in random order, until its sketch is full. */
static ca_status draw_sketches(const schedule *self) {
    CA_ARENA(scratch, self->context->error);
    ca_batch_models *plan = self->plan;
    const uint64_t seed = self->context->seed;
    ca_sample drawn, parts, *sketches = &plan->sketches;
    int64_t cohorts = 0;
    int32_t *model_of;
    for (int64_t model = plan->planned; model < plan->count; model++)
        cohorts += plan->plans[model].batches > 1;
    const int64_t each = sketch_size(self, plan->count - plan->planned);
    const int64_t most = cohorts ? sketch_size(self, cohorts) : each;
    CA_NEW_UNSET(&scratch, model_of, plan->part_count);
    for (int64_t part = 0; part < plan->part_count; part++)
        model_of[part] = plan->parts[part].model;
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(seed, "query anchors"), plan->part_of,
                            self->source->cells.total, plan->part_count, most, &drawn));
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(seed, "query samples"), model_of,
                            plan->part_count, plan->count, most, &parts));
    *sketches = (ca_sample){.groups = plan->count};
    CA_NEW(plan->arena, sketches->starts, plan->count + 1);
    CA_NEW_UNSET(plan->arena, sketches->cells, ca_min(drawn.count, most * plan->count));
    for (int64_t model = plan->planned; model < plan->count; model++) {
        const int64_t end = sketches->count + (plan->plans[model].batches > 1 ? most : each);
        for (int64_t turn = 0, before = -1; before < sketches->count; turn++) {
            before = sketches->count;
            for (int64_t at = parts.starts[model]; at < parts.starts[model + 1]; at++) {
                const int64_t *range = drawn.starts + parts.cells[at];
                if (range[0] + turn < range[1] && sketches->count < end)
                    sketches->cells[sketches->count++] = drawn.cells[range[0] + turn];
            }
        }
        sketches->starts[model + 1] = sketches->count;
    }
    return CA_OK;
}

/*
 * Of the ranks that need a model, the least busy fits it. Models with no choice come first. A wave
 * has no more of each rank's than it could keep if batches were few.
 */
static ca_status plan_waves(const schedule *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_classify_settings *settings = self->classifier->trained.settings;
    ca_batch_models *plan = self->plan;
    const int ranks = self->context->comm->ranks;
    const int32_t first_wave = plan->wave;
    const int64_t room = ca_allowed(settings->cohorts.own, plan->cells);
    int64_t *loads, *held;
    CA_TRY(draw_sketches(self));
    CA_NEW(&scratch, loads, ranks);
    CA_NEW(&scratch, held, ranks);
    for (int shared = 0; shared < 2; shared++)
        for (int64_t model = plan->planned; model < plan->count; model++) {
            int users = 0, idlest = 0;
            for (int rank = 0; rank < ranks; rank++)
                if (is_needed(self, rank, model) && (!users++ || loads[rank] < loads[idlest]))
                    idlest = rank;
            if ((users > 1) != shared)
                continue;
            /* A model's wave is the first with room on every rank that will hold it. */
            int64_t fullest = 0;
            for (int rank = 0; rank < ranks; rank++)
                if (is_needed(self, rank, model))
                    fullest = ca_max(fullest, held[rank]++);
            loads[idlest] += settings->batches.least_sketch + sketched(plan, model);
            plan->plans[model].rank = idlest;
            plan->plans[model].wave = first_wave + (int32_t)(fullest / room);
            plan->waves = MAX(plan->waves, plan->plans[model].wave);
        }
    plan->planned = plan->count;
    return CA_OK;
}

static ca_status fit_one(const ca_context *context, ca_arena *arena, const schedule *self,
                         const ca_rows *rows, int64_t number) {
    CA_ARENA(scratch, context->error);
    ca_batch_model *model = &self->plan->models[number];
    ca_unit_cells sample;
    CA_TRY(ca_stop_check(scratch.error));
    CA_TRY(ca_rows_whole(context->device, &scratch, rows, number, &sample));
    CA_TRY(
        ca_batch_model_fit(context, arena, self->classifier, sample, self->plan->depth_of, model));
    if (model->summary)
        model->summary->number = number;
    return CA_OK;
}

typedef struct {
    const schedule *schedule;
    const ca_rows *rows;
    const int64_t *numbers;
} small_models;

static ca_status fit_small(void *state, ca_device *device, ca_arena *arena, int64_t at) {
    const small_models *small = state;
    const ca_context context = {device->error, .device = device, .progress = &(ca_progress){0},
                                .seed = small->schedule->context->seed};
    return fit_one(&context, arena, small->schedule, small->rows, small->numbers[at]);
}

/* `group_of` has the sketches' cells. */
static ca_status fit_round(ca_arena *arena, const schedule *self, const int32_t *group_of) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = self->plan;
    int32_t *rank_of;
    int64_t *small, count = 0;
    ca_rows rows;
    CA_NEW_UNSET(&scratch, rank_of, plan->count);
    CA_NEW_UNSET(&scratch, small, plan->count);
    for (int64_t model = 0; model < plan->count; model++)
        rank_of[model] = plan->plans[model].rank;
    CA_TRY(ca_rows_gather(self->context, &scratch, self->source, group_of, plan->count, rank_of,
                          &rows));
    for (int64_t model = 1; model < plan->count; model++)
        if (ca_rows_in(&rows, model) > SMALL_SKETCH)
            CA_TRY(fit_one(self->context, arena, self, &rows, model));
        else if (ca_rows_in(&rows, model))
            small[count++] = model;
    return ca_device_run_jobs(self->context->device, arena, count, fit_small,
                              &(small_models){self, &rows, small});
}

static ca_status fit_wave(ca_arena *arena, const schedule *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = self->plan;
    const int ranks = self->context->comm->ranks;
    const int64_t cells = self->source->cells.total;
    const int64_t room =
        ca_allowed(self->classifier->trained.settings->batches.gathered, cells / ranks);
    int64_t *loads;
    int32_t *group_of;
    bool *is_drawn;
    CA_NEW_UNSET(&scratch, loads, ranks);
    CA_NEW_UNSET(&scratch, group_of, cells);
    CA_NEW(&scratch, is_drawn, plan->count);
    for (;;) {
        bool has_any = false;
        memset(loads, 0, (size_t)ranks * sizeof *loads);
        memset(group_of, -1, (size_t)cells * sizeof *group_of);
        for (int32_t model = 1; model < plan->planned; model++) {
            int64_t *load = &loads[plan->plans[model].rank];
            if (!is_in_wave(plan, model) || is_drawn[model] ||
                (*load && *load + sketched(plan, model) > room))
                continue;
            has_any = is_drawn[model] = true;
            *load += sketched(plan, model);
            for (int64_t at = 0; at < sketched(plan, model); at++)
                group_of[plan->sketches.cells[plan->sketches.starts[model] + at]] = model;
        }
        if (!has_any)
            return CA_OK;
        CA_TRY(fit_round(arena, self, group_of));
    }
}

static ca_status send_models(ca_arena *arena, const schedule *self) {
    CA_ARENA(scratch, self->context->error);
    ca_comm *comm = self->context->comm;
    const ca_batch_models *plan = self->plan;
    g_autoptr(GString) text = g_string_new("");
    int64_t *starts;
    ca_received got;
    CA_NEW(&scratch, starts, comm->ranks + 1);
    for (int rank = 0; rank < comm->ranks; starts[++rank] = (int64_t)text->len)
        for (int64_t number = 1; rank != comm->rank && number < plan->count; number++) {
            const ca_batch_summary *block = plan->models[number].summary;
            if (block && is_needed(self, rank, number))
                g_string_append_len(text, (const char *)block, block->bytes);
        }
    CA_TRY(ca_comm_exchange(comm, arena, text->str, starts, &got));
    for (int64_t at = 0; at < got.starts[comm->ranks];) {
        ca_batch_summary *block = (void *)((char *)got.data + at);
        CA_TRY(ca_batch_model_open(self->context->device, arena, self->classifier, block,
                                   plan->depth_of, &plan->models[block->number]));
        at += block->bytes;
    }
    return CA_OK;
}

ca_status ca_batch_models_next(const ca_context *context, ca_arena *arena,
                               const ca_classifier *classifier, const ca_cell_source *source,
                               ca_batch_models *plan) {
    CA_ARENA(scratch, context->error);
    const ca_trained *trained = &classifier->trained;
    const ca_cell_source on_genes = {source->values, source->cells, trained->columns,
                                     .genes = trained->fitted->genes};
    schedule self = {context, classifier, source, .plan = plan};
    if (plan->count == 1)
        return CA_OK;
    if (!plan->wave++)
        CA_TRY(ca_batch_models_share(context, classifier, &on_genes, plan));
    memset(plan->models, 0, (size_t)plan->count * sizeof *plan->models);
    CA_TRY(find_needs(&scratch, &self));
    if (plan->wave > plan->waves)
        CA_TRY(plan_waves(&self));
    for (int64_t cell = 0; cell < source->cells.total; cell++) {
        const int32_t part = plan->part_of[cell], model = part < 0 ? 0 : plan->parts[part].model;
        if (part >= 0 || plan->wave > 1)
            plan->model_of[cell] = is_in_wave(plan, model) ? model : -1;
    }
    CA_TRY(fit_wave(arena, &self));
    CA_TRY(send_models(arena, &self));
    return ca_batch_models_part(context, classifier, &on_genes, plan);
}
