#include "classify/batch_models.h"

#include "base/order.h"
#include "base/random.h"
#include "classify/sample_models.h"
#include "comm/sample.h"

#include <glib.h>

/* Anchors have all their genes, so no more than about this many are gathered at once. */
enum { GATHERED_AT_ONCE = 1 << 16 };

/* `numbers` is room for each sample, counted from 1: zeros, before and after. */
static void plan_batch(const ca_classify_settings *settings, const int64_t *cells, int64_t count,
                       const int32_t *sample_of, int32_t *numbers, ca_batch_models *plan) {
    const int32_t model = count < settings->batches.fewest_cells ? 0 : (int32_t)plan->count++;
    const int64_t first_part = plan->parts;
    for (int64_t at = 0; at < count; at++)
        plan->model_of[cells[at]] = model;
    if (!model)
        return;
    for (int64_t at = 0; at < count; at++) {
        int32_t *part = &numbers[sample_of ? sample_of[cells[at]] + 1 : 0];
        if (!*part)
            plan->part_models[ *part = (int32_t)plan->parts++] = model;
        plan->part_of[cells[at]] = *part;
    }
    plan->is_mixed[model] = plan->parts > first_part + 1;
    for (int64_t at = 0; at < count; at++)
        numbers[sample_of ? sample_of[cells[at]] + 1 : 0] = 0;
}

ca_status ca_batch_models_plan(ca_arena *arena, const ca_classify_settings *settings,
                               const int32_t *batch_of, const int32_t *sample_of, int64_t cells,
                               int64_t batches, ca_batch_models *plan) {
    CA_ARENA(scratch, arena->error);
    const int64_t most = 1 + batches + (sample_of ? cells / settings->batches.own_cells : 0);
    int64_t *starts, *order, samples = 1;
    int32_t *numbers;
    *plan = (ca_batch_models){.count = 1, .parts = 1};
    CA_NEW_UNSET(arena, plan->model_of, cells);
    CA_NEW_UNSET(arena, plan->part_of, cells);
    CA_NEW(arena, plan->part_models, 1 + (sample_of ? cells : batches));
    CA_NEW(arena, plan->models, most);
    CA_NEW(arena, plan->maker_of, most);
    CA_NEW(arena, plan->is_mixed, most);
    for (int64_t cell = 0; cell < cells; cell++) {
        plan->model_of[cell] = plan->part_of[cell] = -1;
        samples = ca_max(samples, sample_of ? sample_of[cell] + 2 : 0);
    }
    CA_NEW(&scratch, starts, batches + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    CA_NEW(&scratch, numbers, samples);
    ca_order_by_group(batch_of, cells, batches, starts, order);
    for (int64_t batch = 0; batch < batches; batch++)
        plan_batch(settings, order + starts[batch], starts[batch + 1] - starts[batch], sample_of,
                   numbers, plan);
    return CA_OK;
}

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    const ca_batch_models *plan;
    int64_t first;     /* the models before this one are done */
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
        for (int64_t model = self->first; model < self->plan->count; model++) {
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

/* Each model's samples take turns, in random order, until it has `each` anchors. */
static ca_status draw_anchors(ca_arena *arena, const duties *self, int64_t cells, int64_t each,
                              ca_sample *anchors) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = self->plan;
    const uint64_t seed = self->context->seed;
    ca_sample drawn, parts;
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(seed, "query anchors"), plan->part_of, cells,
                            plan->parts, each, &drawn));
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(seed, "query samples"), plan->part_models,
                            plan->parts, plan->count, each, &parts));
    *anchors = (ca_sample){.groups = plan->count};
    CA_NEW(arena, anchors->starts, plan->count + 1);
    CA_NEW_UNSET(arena, anchors->cells, drawn.count);
    for (int64_t model = self->first; model < plan->count; model++) {
        const int64_t end = anchors->count + each;
        for (int64_t turn = 0, before = -1; before < anchors->count; turn++) {
            before = anchors->count;
            for (int64_t at = parts.starts[model]; at < parts.starts[model + 1]; at++) {
                const int64_t *range = drawn.starts + parts.cells[at];
                if (range[0] + turn < range[1] && anchors->count < end)
                    anchors->cells[anchors->count++] = drawn.cells[range[0] + turn];
            }
        }
        anchors->starts[model + 1] = anchors->count;
    }
    return CA_OK;
}

static ca_status make_own(ca_arena *arena, const duties *self, const ca_cell_source *source) {
    CA_ARENA(scratch, self->context->error);
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const int64_t count = self->plan->count;
    const int64_t each = ca_max(settings->batches.least_anchors,
                                ca_min(settings->batches.most_anchors,
                                       settings->batches.all_anchors / (count - self->first)));
    ca_sample anchors;
    CA_TRY(draw_anchors(&scratch, self, source->cells.total, each, &anchors));
    for (int64_t first = self->first, end = first; first < count; first = end) {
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
        for (int64_t number = self->first; rank != comm->rank && number < plan->count; number++) {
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

static ca_status fit_from(ca_arena *arena, duties self, const ca_cell_source *source) {
    CA_ARENA(scratch, self.context->error);
    if (self.first == self.plan->count)
        return CA_OK;
    CA_TRY(find_needs(&scratch, source->cells, &self));
    CA_TRY(choose_makers(&scratch, &self));
    CA_TRY(make_own(arena, &self, source));
    return pass_on(arena, &self);
}

ca_status ca_batch_models_fit(const ca_context *context, ca_arena *arena,
                              const ca_classifier *classifier, const ca_cell_source *source,
                              ca_batch_models *plan) {
    const int64_t of_batches = plan->count;
    CA_TRY(fit_from(arena, (duties){context, classifier, plan, .first = 1}, source));
    CA_TRY(ca_choose_sample_models(context, classifier, source, plan));
    return fit_from(arena, (duties){context, classifier, plan, .first = of_batches}, source);
}
