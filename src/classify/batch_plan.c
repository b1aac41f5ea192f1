/* Which cells share a model. */
#include "classify/batch_models.h"

#include "base/order.h"
#include "base/random.h"
#include "classify/cohorts.h"

#include <glib.h>
#include <inttypes.h>

/* `numbers` is room for each sample, counted from 1: zeros, before and after. */
static void plan_batch(int32_t batch, const int64_t *cells, int64_t count, const int32_t *sample_of,
                       int32_t *numbers, GArray *parts, ca_batch_models *plan) {
    const int32_t model = (int32_t)plan->count++;
    for (int64_t at = 0; at < count; at++) {
        int32_t *number = &numbers[sample_of ? sample_of[cells[at]] + 1 : 0];
        if (!*number) {
            *number = (int32_t)parts->len;
            const ca_batch_part added = {cells[at], .batch = batch, .model = model};
            g_array_append_val(parts, added);
        }
        ca_batch_part *part = &g_array_index(parts, ca_batch_part, *number);
        part->is_batch = ++part->cells == count;
        plan->part_of[cells[at]] = *number;
        plan->model_of[cells[at]] = model;
    }
    plan->cells += count;
    for (int64_t at = 0; at < count; at++)
        numbers[sample_of ? sample_of[cells[at]] + 1 : 0] = 0;
}

ca_status ca_batch_models_plan(ca_arena *arena, const ca_classify_settings *settings,
                               const int32_t *batch_of, const int32_t *sample_of, int64_t cells,
                               int64_t batches, ca_batch_models *plan) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) parts = g_array_new(false, true, sizeof(ca_batch_part));
    int64_t *starts, *order, samples = 1;
    int32_t *numbers;
    *plan = (ca_batch_models){arena, .count = 1, .planned = 1};
    g_array_set_size(parts, 1);
    CA_NEW_UNSET(arena, plan->model_of, cells);
    CA_NEW_NONE(arena, plan->part_of, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        plan->model_of[cell] = batch_of[cell] < 0 ? -1 : 0;
        samples = ca_max(samples, sample_of ? sample_of[cell] + 2 : 0);
    }
    CA_NEW(&scratch, numbers, samples);
    CA_TRY(ca_list_by_group(&scratch, batch_of, cells, batches, &starts, &order));
    for (int32_t batch = 0; batch < batches; batch++)
        if (starts[batch + 1] - starts[batch] >= settings->batches.fewest_cells)
            plan_batch(batch, order + starts[batch], starts[batch + 1] - starts[batch], sample_of,
                       numbers, parts, plan);
    CA_NEW_COPY(arena, plan->parts, parts->data, plan->part_count = parts->len);
    const int64_t most =
        plan->count + ca_min(plan->part_count, plan->cells / settings->batches.fewest_cells);
    CA_NEW(arena, plan->models, most);
    CA_NEW(arena, plan->plans, most);
    return CA_OK;
}

static ca_status form_cohorts(const ca_context *context, const ca_classifier *classifier,
                              const ca_cell_source *source, ca_batch_models *plan) {
    CA_ARENA(scratch, context->error);
    const int64_t cells = source->cells.total, batches = plan->count - 1;
    const int64_t most = ca_allowed(classifier->trained.settings->cohorts.most, plan->cells);
    ca_cohorts cohorts;
    int32_t *batch_of;
    CA_NEW_UNSET(&scratch, batch_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        batch_of[cell] = plan->model_of[cell] - 1;
    CA_TRY(
        ca_cohorts_find(context, &scratch, classifier, source, batch_of, batches, most, &cohorts));
    for (ca_batch_part *part = plan->parts + 1; part < plan->parts + plan->part_count; part++)
        part->model = cohorts.cohort_of[part->model - 1] + 1;
    CA_NEW_UNSET(plan->arena, plan->depth_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        plan->depth_of[cell] = batch_of[cell] < 0 ? 1 : cohorts.depths[batch_of[cell]];
    plan->count = cohorts.count + 1;
    ca_progress_note(context->progress, "%" PRId64 " batches share %" PRId64 " %s", batches,
                     cohorts.count, cohorts.count > 1 ? "models of their shifts" : "shift");
    return CA_OK;
}

ca_status ca_batch_models_share(const ca_context *context, const ca_classifier *classifier,
                                const ca_cell_source *source, ca_batch_models *plan) {
    const ca_classify_settings *settings = classifier->trained.settings;
    ca_batch_part *end = plan->parts + plan->part_count;
    if (plan->count - 1 > ca_allowed(settings->cohorts.own, plan->cells))
        CA_TRY(form_cohorts(context, classifier, source, plan));
    for (ca_batch_part *part = plan->parts + 1; part < end; part++) {
        plan->plans[part->model].parts++;
        plan->plans[part->model].batches +=
            part == plan->parts + 1 || part[-1].batch != part->batch;
    }
    for (ca_batch_part *part = plan->parts + 1; part < end; part++)
        plan->candidates += part->is_candidate =
            plan->plans[part->model].parts > 1 &&
            (part->is_batch || part->cells >= settings->batches.own_cells);
    return CA_OK;
}

/* Chances are summed in whole units, so that the order of the ranks does not show. */
enum { CHANCE_UNIT = 1 << 10 };

/* A tally has its chances of being new beyond the model's, its far strays, and known cells by type.
 */
enum { EXCESS_NEW, STRAYS, KNOWN };

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    ca_batch_models *plan;
    int64_t count, width;  /* of the wave's candidates, and of a tally */
    int32_t *candidate_of; /* each part's number among those, or -1 */
    int32_t *tallies;
} choice;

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
        tally[STRAYS] += found.evidence[row].of[CA_STRAY] > model->summary->far_stray;
        ca_host_add(CA_ROWS(found.adapted, row, 1), call.own_share, CA_ROWS(found.own, row, 1));
        tally[KNOWN + ca_greatest(ca_row(found.adapted, row), found.adapted.cols)] +=
            call.novelty < 1;
    }
    return CA_OK;
}

static ca_status tally_candidates(ca_arena *arena, const ca_cell_source *source, choice *self) {
    const ca_batch_models *plan = self->plan;
    ca_sample tried;
    int32_t *model_of;
    CA_NEW(arena, self->tallies, self->count * self->width);
    CA_NEW_NONE(arena, model_of, source->cells.total);
    CA_TRY(ca_sample_groups(arena, ca_random_key(self->context->seed, "tried cells"), plan->part_of,
                            source->cells.total, plan->part_count,
                            self->classifier->trained.settings->samples.tried_cells, &tried));
    for (const int64_t *cell = tried.cells; cell < tried.cells + tried.count; cell++)
        if (self->candidate_of[plan->part_of[*cell]] >= 0)
            model_of[*cell] = plan->model_of[*cell];
    CA_TRY(ca_rows_visit(self->context, source, model_of, plan->count, tally_block, self));
    return ca_comm_all(self->context->comm, CA_SUM, self->tallies, self->count * self->width);
}

/*
 * A part must hold several known types, against which a new one stands out. Then it earns a model
 * if candidates are few, or the shared model knows fewer of its cells than of the others'. A type
 * that one batch of a large cohort has is too rare there for a pool, and shows only as strays.
 */
static bool earns_model(const choice *self, int64_t part) {
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const double tried =
        (double)ca_min(settings->samples.tried_cells, self->plan->parts[part].cells);
    const int32_t *tally = self->tallies + self->candidate_of[part] * self->width;
    int64_t known = 0, commonest = 0;
    for (int64_t at = KNOWN; at < self->width; at++) {
        known += tally[at];
        commonest = ca_max(commonest, tally[at]);
    }
    const double usual = settings->samples.strays * tried;
    const bool has_strays =
        self->plan->parts[part].is_batch &&
        tally[STRAYS] >= usual + fmax(3 * sqrt(usual), settings->samples.more_new * tried);
    return (double)(known - commonest) >= settings->samples.other_types * tried &&
           (self->plan->candidates <= settings->samples.few || has_strays ||
            tally[EXCESS_NEW] >= settings->samples.more_new * tried * CHANCE_UNIT);
}

ca_status ca_batch_models_part(const ca_context *context, const ca_classifier *classifier,
                               const ca_cell_source *source, ca_batch_models *plan) {
    CA_ARENA(scratch, context->error);
    choice self = {context, classifier, plan, .width = KNOWN + classifier->solution.means.rows};
    CA_NEW_NONE(&scratch, self.candidate_of, plan->part_count);
    for (int64_t part = 1; part < plan->part_count; part++)
        if (plan->parts[part].is_candidate && plan->model_of[plan->parts[part].first_cell] > 0)
            self.candidate_of[part] = (int32_t)self.count++;
    if (!self.count)
        return CA_OK;
    CA_TRY(tally_candidates(&scratch, source, &self));
    for (int64_t part = 1; part < plan->part_count; part++)
        if (self.candidate_of[part] >= 0 && earns_model(&self, part)) {
            plan->plans[plan->count] = (ca_model_plan){.parts = 1, .batches = 1};
            plan->parts[part].model = (int32_t)plan->count++;
            plan->parts[part].is_candidate = false;
        }
    for (int64_t cell = 0; cell < source->cells.total; cell++)
        if (plan->model_of[cell] > 0 &&
            plan->parts[plan->part_of[cell]].model != plan->model_of[cell]) {
            plan->model_of[cell] = -1;
            /* Its own model has its shift and its depth, whatever they were in the cohort. */
            if (plan->depth_of)
                plan->depth_of[cell] = 1;
        }
    return CA_OK;
}
