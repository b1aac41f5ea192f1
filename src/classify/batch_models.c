#include "classify/batch_model.h"

#include "base/order.h"
#include "base/random.h"
#include "comm/sample.h"

#include <glib.h>

/* Sketches have all genes, so no more than about this many cells are gathered at once. */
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
    CA_NEW(arena, plan->rank_of, most);
    CA_NEW(arena, plan->is_mixed, most);
    for (int64_t cell = 0; cell < cells; cell++) {
        plan->model_of[cell] = plan->part_of[cell] = -1;
        samples = ca_max(samples, sample_of ? sample_of[cell] + 2 : 0);
    }
    CA_NEW(&scratch, numbers, samples);
    CA_TRY(ca_list_by_group(&scratch, batch_of, cells, batches, &starts, &order));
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
} schedule;

static bool is_needed(const schedule *self, int rank, int64_t model) {
    return self->needs[rank * self->plan->count + model];
}

static ca_status find_needs(ca_arena *arena, ca_share cells, schedule *self) {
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

/* Of the ranks that need a model, the least busy fits it. Models with no choice come first. */
static ca_status choose_ranks(ca_arena *arena, schedule *self) {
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
                loads[self->plan->rank_of[model] = idlest]++;
        }
    return CA_OK;
}

/* Those of the models from `first` to before `end` that this rank fits. */
static ca_status fit_some(ca_arena *arena, const schedule *self, const ca_cell_source *source,
                          const ca_sample *sketches, int64_t first, int64_t end) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = self->plan;
    int32_t *group_of;
    ca_rows rows;
    CA_NEW_NONE(&scratch, group_of, source->cells.total);
    for (int64_t at = sketches->starts[first]; at < sketches->starts[end]; at++)
        group_of[sketches->cells[at]] = plan->model_of[sketches->cells[at]];
    CA_TRY(ca_rows_gather(self->context, &scratch, source, group_of, plan->count, plan->rank_of,
                          &rows));
    for (int64_t number = first; number < end; number++) {
        if (plan->rank_of[number] != self->context->comm->rank)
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

/* Each model's samples take turns, in random order, until it has `each` cells. */
static ca_status draw_sketches(ca_arena *arena, const schedule *self, int64_t cells, int64_t each,
                               ca_sample *sketches) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = self->plan;
    const uint64_t seed = self->context->seed;
    ca_sample drawn, parts;
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(seed, "query anchors"), plan->part_of, cells,
                            plan->parts, each, &drawn));
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(seed, "query samples"), plan->part_models,
                            plan->parts, plan->count, each, &parts));
    *sketches = (ca_sample){.groups = plan->count};
    CA_NEW(arena, sketches->starts, plan->count + 1);
    CA_NEW_UNSET(arena, sketches->cells, drawn.count);
    for (int64_t model = self->first; model < plan->count; model++) {
        const int64_t end = sketches->count + each;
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

static ca_status fit_own(ca_arena *arena, const schedule *self, const ca_cell_source *source) {
    CA_ARENA(scratch, self->context->error);
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const int64_t count = self->plan->count;
    const int64_t each = ca_max(settings->batches.least_sketch,
                                ca_min(settings->batches.most_sketch,
                                       settings->batches.all_sketches / (count - self->first)));
    ca_sample sketches;
    CA_TRY(draw_sketches(&scratch, self, source->cells.total, each, &sketches));
    for (int64_t first = self->first, end = first; first < count; first = end) {
        while (end < count && sketches.starts[end] - sketches.starts[first] < GATHERED_AT_ONCE)
            end++;
        CA_TRY(fit_some(arena, self, source, &sketches, first, end));
    }
    return CA_OK;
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

static ca_status fit_from(ca_arena *arena, schedule self, const ca_cell_source *source) {
    CA_ARENA(scratch, self.context->error);
    if (self.first == self.plan->count)
        return CA_OK;
    CA_TRY(find_needs(&scratch, source->cells, &self));
    CA_TRY(choose_ranks(&scratch, &self));
    CA_TRY(fit_own(arena, &self, source));
    return send_models(arena, &self);
}

/* Chances are summed in whole units, so that the order of the ranks does not show. */
enum { CHANCE_UNIT = 1 << 10 };

/* A tally has the sum of its chances of being new beyond the batch's, and then its known cells by
 * type. */
enum { EXCESS_NEW, KNOWN };

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    ca_batch_models *plan;
    int64_t count, width;  /* of the large samples, and of a tally */
    int32_t *candidate_of; /* each part's number among those, or -1 */
    int32_t *tallies;
} choice;

static ca_status find_candidates(ca_arena *arena, int64_t cells, choice *self) {
    const ca_batch_models *plan = self->plan;
    int64_t *sizes;
    CA_NEW(arena, sizes, plan->parts);
    CA_NEW_UNSET(arena, self->candidate_of, plan->parts);
    for (int64_t cell = 0; cell < cells; cell++)
        if (plan->part_of[cell] >= 0)
            sizes[plan->part_of[cell]]++;
    for (int64_t part = 0; part < plan->parts; part++) {
        const bool is_large = sizes[part] >= self->classifier->trained.settings->batches.own_cells;
        self->candidate_of[part] =
            is_large && plan->is_mixed[plan->part_models[part]] ? (int32_t)self->count++ : -1;
    }
    return CA_OK;
}

static ca_status tally_block(void *state, int64_t number, ca_unit_cells block) {
    const choice *self = state;
    CA_ARENA(scratch, self->context->error);
    const ca_batch_model *model = &self->plan->models[number];
    ca_block_calls found;
    if (!model->summary)
        return CA_OK;
    CA_TRY(ca_call_cells(self->context->device, &scratch, self->classifier, model, block, &found));
    for (int64_t row = 0; row < block.x.rows; row++) {
        const ca_cell_call call = found.calls[row];
        int32_t *tally =
            self->tallies + self->candidate_of[self->plan->part_of[block.cells[row]]] * self->width;
        tally[EXCESS_NEW] +=
            (int32_t)lroundf(CHANCE_UNIT * (call.known_share - 1 / (1 + call.novelty)));
        ca_host_add(CA_ROWS(found.adapted, row, 1), call.own_share, CA_ROWS(found.own, row, 1));
        tally[KNOWN + ca_greatest(ca_row(found.adapted, row), found.adapted.cols)] +=
            call.novelty < 1;
    }
    return CA_OK;
}

static ca_status tally_candidates(ca_arena *arena, const ca_cell_source *whole, choice *self) {
    const ca_batch_models *plan = self->plan;
    const ca_trained *trained = &self->classifier->trained;
    const ca_cell_source source = {whole->values, whole->cells, trained->columns,
                                   .genes = trained->fitted->genes};
    ca_sample tried;
    int32_t *model_of;
    CA_NEW(arena, self->tallies, self->count * self->width);
    CA_NEW_NONE(arena, model_of, source.cells.total);
    CA_TRY(ca_sample_groups(arena, ca_random_key(self->context->seed, "tried cells"), plan->part_of,
                            source.cells.total, plan->parts, trained->settings->samples.tried_cells,
                            &tried));
    for (const int64_t *cell = tried.cells; cell < tried.cells + tried.count; cell++)
        if (self->candidate_of[plan->part_of[*cell]] >= 0)
            model_of[*cell] = plan->model_of[*cell];
    CA_TRY(ca_rows_visit(self->context, &source, model_of, plan->count, tally_block, self));
    return ca_comm_all(self->context->comm, CA_SUM, self->tallies, self->count * self->width);
}

static bool earns_model(const choice *self, int32_t candidate) {
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const double tried = (double)settings->samples.tried_cells;
    const int32_t *tally = self->tallies + candidate * self->width;
    int64_t known = 0, commonest = 0;
    for (int64_t at = KNOWN; at < self->width; at++) {
        known += tally[at];
        commonest = ca_max(commonest, tally[at]);
    }
    return (double)(known - commonest) >= settings->samples.other_types * tried &&
           (self->count <= settings->samples.few ||
            tally[EXCESS_NEW] >= settings->samples.more_new * tried * CHANCE_UNIT);
}

/*
 * The batches' models, which are fitted, label some cells of each large sample. It gets a model of
 * its own, not yet fitted, if it holds several known types, against which a new one stands out; and
 * if such samples are few, or the batch's model knows fewer of its cells than of the batch's.
 * A batch's model that is left without cells is cleared.
 */
static ca_status choose_sample_models(const ca_context *context, const ca_classifier *classifier,
                                      const ca_cell_source *source, ca_batch_models *plan) {
    CA_ARENA(scratch, context->error);
    choice self = {context, classifier, plan, .width = KNOWN + classifier->solution.means.rows};
    bool *is_used;
    CA_TRY(find_candidates(&scratch, source->cells.total, &self));
    if (!self.count)
        return CA_OK;
    CA_TRY(tally_candidates(&scratch, source, &self));
    CA_NEW(&scratch, is_used, plan->count + self.count);
    for (int64_t part = 0; part < plan->parts; part++) {
        if (self.candidate_of[part] >= 0 && earns_model(&self, self.candidate_of[part]))
            plan->part_models[part] = (int32_t)plan->count++;
        is_used[plan->part_models[part]] = true;
    }
    for (int64_t cell = 0; cell < source->cells.total; cell++)
        if (plan->part_of[cell] >= 0)
            plan->model_of[cell] = plan->part_models[plan->part_of[cell]];
    for (int64_t model = 0; model < plan->count; model++)
        if (!is_used[model])
            plan->models[model] = (ca_batch_model){0};
    return CA_OK;
}

ca_status ca_batch_models_fit(const ca_context *context, ca_arena *arena,
                              const ca_classifier *classifier, const ca_cell_source *source,
                              ca_batch_models *plan) {
    const int64_t of_batches = plan->count;
    CA_TRY(fit_from(arena, (schedule){context, classifier, plan, .first = 1}, source));
    CA_TRY(choose_sample_models(context, classifier, source, plan));
    return fit_from(arena, (schedule){context, classifier, plan, .first = of_batches}, source);
}
