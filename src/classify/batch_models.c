#include "classify/batch_models.h"

#include "base/order.h"
#include "base/random.h"
#include "comm/sample.h"

#include <glib.h>

/* Anchors have all their genes, so no more than about this many are gathered at once. */
enum { GATHERED_AT_ONCE = 1 << 16 };

/* `sizes` and `numbers` are room for each sample, counted from 1: zeros, before and after. */
static void plan_batch(const ca_classify_settings *settings, const int64_t *cells, int64_t count,
                       const int32_t *sample_of, int64_t *sizes, int32_t *numbers,
                       ca_batch_models *plan) {
    const int32_t first = (int32_t)plan->count;
    int64_t others = count;
    for (int64_t at = 0; sample_of && at < count; at++)
        sizes[sample_of[cells[at]] + 1]++;
    for (int64_t at = 0; sample_of && at < count; at++) {
        const int32_t sample = sample_of[cells[at]] + 1;
        if (sizes[sample] >= settings->batches.own_cells && !numbers[sample]) {
            numbers[sample] = (int32_t)plan->count++;
            others -= sizes[sample];
        }
    }
    const int32_t shared = others >= settings->batches.fewest_cells ? (int32_t)plan->count++
                           : others < count                         ? first
                                                                    : 0;
    for (int64_t at = 0; at < count; at++) {
        const int32_t own = sample_of ? numbers[sample_of[cells[at]] + 1] : 0;
        plan->model_of[cells[at]] = own ? own : shared;
    }
    for (int64_t at = 0; sample_of && at < count; at++)
        sizes[sample_of[cells[at]] + 1] = numbers[sample_of[cells[at]] + 1] = 0;
}

ca_status ca_batch_models_plan(ca_arena *arena, const ca_classify_settings *settings,
                               const int32_t *batch_of, const int32_t *sample_of, int64_t cells,
                               int64_t batches, ca_batch_models *plan) {
    CA_ARENA(scratch, arena->error);
    int64_t *starts, *order, *sizes, samples = 1;
    int32_t *numbers;
    *plan = (ca_batch_models){.count = 1};
    CA_NEW_UNSET(arena, plan->model_of, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        plan->model_of[cell] = -1;
        samples = ca_max(samples, sample_of ? sample_of[cell] + 2 : 0);
    }
    CA_NEW(&scratch, starts, batches + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    CA_NEW(&scratch, sizes, samples);
    CA_NEW(&scratch, numbers, samples);
    ca_order_by_group(batch_of, cells, batches, starts, order);
    for (int64_t batch = 0; batch < batches; batch++)
        plan_batch(settings, order + starts[batch], starts[batch + 1] - starts[batch], sample_of,
                   sizes, numbers, plan);
    CA_NEW(arena, plan->models, plan->count);
    CA_NEW(arena, plan->maker_of, plan->count);
    return CA_OK;
}

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    const ca_batch_models *plan;
    const bool *needs; /* ranks by models */
} duties;

static bool is_needed(const duties *self, int rank, int64_t model) {
    return self->needs[rank * self->plan->count + model];
}

static ca_status find_needs(ca_arena *arena, ca_share cells, duties *self) {
    const ca_batch_models *plan = self->plan;
    bool *own;
    ca_received all;
    CA_NEW(arena, own, plan->count);
    for (int64_t cell = cells.first; cell < cells.first + cells.count; cell++)
        if (plan->model_of[cell] >= 0)
            own[plan->model_of[cell]] = true;
    CA_TRY(ca_comm_gather(self->context->comm, arena, own, plan->count, CA_ALL_RANKS, &all));
    self->needs = all.data;
    return CA_OK;
}

/* Of the ranks that need a model, the least busy makes it. Models with no choice come first. */
static ca_status choose_makers(ca_arena *arena, duties *self) {
    const int ranks = self->context->comm->ranks;
    int64_t *loads;
    CA_NEW(arena, loads, ranks);
    for (int shared = 0; shared < 2; shared++)
        for (int64_t model = 1; model < self->plan->count; model++) {
            int users = 0, idlest = 0;
            for (int rank = 0; rank < ranks; rank++)
                if (is_needed(self, rank, model) && (!users++ || loads[rank] < loads[idlest]))
                    idlest = rank;
            if ((users > 1) == shared)
                loads[self->plan->maker_of[model] = idlest]++;
        }
    return CA_OK;
}

/* Those of the models from `first` to before `end` that this rank makes. */
static ca_status make_some(ca_arena *arena, const duties *self, const ca_cell_source *source,
                           const ca_sample *anchors, int64_t first, int64_t end) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = self->plan;
    int32_t *group_of;
    ca_rows rows;
    CA_NEW_UNSET(&scratch, group_of, source->cells.total);
    for (int64_t cell = 0; cell < source->cells.total; cell++)
        group_of[cell] = -1;
    for (int64_t at = anchors->starts[first]; at < anchors->starts[end]; at++)
        group_of[anchors->cells[at]] = plan->model_of[anchors->cells[at]];
    CA_TRY(ca_rows_gather(self->context, &scratch, source, group_of, plan->count, plan->maker_of,
                          &rows));
    for (int64_t number = first; number < end; number++) {
        if (plan->maker_of[number] != self->context->comm->rank)
            continue;
        CA_ARENA(memory, self->context->error);
        ca_batch_model *model = &plan->models[number];
        ca_unit_cells sample;
        CA_TRY(ca_rows_whole(self->context->device, &memory, &rows, number, &sample));
        CA_TRY(ca_batch_model_fit(self->context, arena, self->classifier, sample, model));
        if (model->summary)
            model->summary->number = number;
    }
    return CA_OK;
}

static ca_status make_own(ca_arena *arena, const duties *self, const ca_cell_source *source) {
    CA_ARENA(scratch, self->context->error);
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const int64_t count = self->plan->count;
    const int64_t each =
        ca_max(settings->batches.least_anchors,
               ca_min(settings->batches.most_anchors, settings->batches.all_anchors / (count - 1)));
    ca_sample anchors;
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(self->context->seed, "query anchors"),
                            self->plan->model_of, source->cells.total, count, each, &anchors));
    for (int64_t first = 1, end = 1; first < count; first = end) {
        while (end < count && anchors.starts[end] - anchors.starts[first] < GATHERED_AT_ONCE)
            end++;
        CA_TRY(make_some(arena, self, source, &anchors, first, end));
    }
    return CA_OK;
}

static ca_status pass_on(ca_arena *arena, const duties *self) {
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
                                   &plan->models[block->number]));
        at += block->bytes;
    }
    return CA_OK;
}

ca_status ca_batch_models_fit(const ca_context *context, ca_arena *arena,
                              const ca_classifier *classifier, const ca_cell_source *source,
                              const ca_batch_models *plan) {
    CA_ARENA(scratch, context->error);
    duties self = {context, classifier, .plan = plan};
    if (plan->count < 2)
        return CA_OK;
    CA_TRY(find_needs(&scratch, source->cells, &self));
    CA_TRY(choose_makers(&scratch, &self));
    CA_TRY(make_own(arena, &self, source));
    return pass_on(arena, &self);
}
