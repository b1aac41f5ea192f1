#include "classify/predict.h"

typedef struct {
    const ca_context *context;
    const ca_cells_to_label *asked;
    const ca_predictions *predictions;
    ca_classifier classifier;
    ca_batch_models plan;
    ca_family_scorer *scorers; /* if there are families */
} prediction;

static bool is_alone(const ca_cells_to_label *asked, int64_t cell) {
    return !asked->adapts || (asked->is_alone && asked->is_alone[cell]);
}

static ca_status plan_models(ca_arena *arena, const ca_classify_settings *settings,
                             prediction *self) {
    CA_ARENA(scratch, arena->error);
    const ca_cells_to_label *asked = self->asked;
    const int64_t cells = asked->cells.total;
    int32_t *batch_of;
    CA_NEW_UNSET(&scratch, batch_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        batch_of[cell] = is_alone(asked, cell) ? -1 : asked->batch_of[cell];
    CA_TRY(ca_batch_models_plan(arena, settings, batch_of, asked->sample_of, cells, asked->batches,
                                &self->plan));
    for (int64_t cell = 0; cell < cells; cell++)
        if (asked->batch_of[cell] >= 0 && is_alone(asked, cell))
            self->plan.model_of[cell] = 0;
    return CA_OK;
}

/* A model's shifts go with the first of its batches. */
static ca_status list_adapted(const prediction *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = &self->plan;
    GArray *list = self->predictions->adapted;
    int32_t *latest; /* batch of each model */
    int64_t *places; /* of its first item */
    CA_NEW_NONE(&scratch, latest, plan->count);
    CA_NEW(&scratch, places, plan->count);
    for (int64_t number = 1; number < plan->part_count; number++) {
        const ca_batch_part *part = &plan->parts[number];
        const int32_t model = part->model;
        const ca_batch_summary *summary = plan->models[model].summary;
        if (!summary || plan->plans[model].rank != self->context->comm->rank ||
            latest[model] == part->batch)
            continue;
        ca_adapted item = {part->first_cell, plan->plans[model].parts > 1,
                           .strength = summary->strength};
        if (latest[model] < 0) {
            places[model] = list->len;
            item.shifts = summary->shifts;
        }
        latest[model] = part->batch;
        g_array_append_val(list, item);
        g_array_index(list, ca_adapted, places[model]).batches++;
    }
    return CA_OK;
}

static void store(const ca_block_calls *found, int64_t row, double own_share, ca_probabilities to) {
    ca_likeliest list = {0};
    for (int32_t type = 0; type < found->own.cols; type++) {
        const float value =
            (float)(own_share * ca_row(found->own, row)[type] + ca_row(found->adapted, row)[type]);
        if (!to.types)
            to.values[type] = value;
        else if (value > 1e-4F / (float)found->own.cols)
            ca_likeliest_add(&list, type, value);
    }
    if (to.types)
        ca_likeliest_store(list, to);
}

static ca_status predict_block(void *state, int64_t number, ca_unit_cells block) {
    const prediction *self = state;
    CA_ARENA(scratch, self->context->error);
    const ca_predictions *predictions = self->predictions;
    ca_block_calls found;
    CA_TRY(ca_call_cells(self->context->device, &scratch, &self->classifier,
                         &self->plan.models[number], block, &found));
#pragma omp parallel for
    for (int64_t row = 0; row < block.x.rows; row++) {
        const int64_t own = block.cells[row] - self->asked->cells.first;
        const double share = predictions->lacks_own ? 0 : found.calls[row].own_share;
        store(&found, row, share, ca_probabilities_row(predictions->probabilities, own));
        predictions->calls[own] = found.calls[row];
        if (predictions->evidence)
            predictions->evidence[own] = found.evidence[row];
    }
    return CA_OK;
}

/* The next slab that has cells to label, from this rank's row `*next` on. */
static ca_status predict_slab(prediction *self, int64_t *next) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const ca_predictions *predictions = self->predictions;
    const ca_trained *trained = &self->classifier.trained;
    const ca_cell_source source = {self->asked->values, self->asked->cells, trained->columns,
                                   .genes = trained->fitted->genes};
    const int32_t *model_of = self->plan.model_of;
    ca_unit_cells slab;
    CA_TRY(ca_rows_next(&scratch, &source, model_of, CA_TO_READ_ONCE, next, &slab));
    if (!slab.x.rows)
        return CA_OK;
    const int64_t first = slab.cells[0] - source.cells.first;
    CA_TRY(
        ca_rows_visit_slab(device, &source, slab, model_of, self->plan.count, predict_block, self));
    if (trained->families)
        CA_TRY(ca_choose_in_families(device, trained->families, self->scorers, slab,
                                     model_of + slab.cells[0],
                                     ca_probabilities_row(predictions->probabilities, first)));
    if (!predictions->checkpoint)
        return CA_OK;
    for (int64_t row = 0; row < slab.x.rows; row++)
        predictions->is_done[first + row] |= model_of[slab.cells[row]] >= 0;
    return ca_checkpoint_pause(predictions->checkpoint);
}

static ca_status predict_all(prediction *self) {
    const ca_share cells = self->asked->cells;
    ca_checkpoint *checkpoint = self->predictions->checkpoint;
    for (int64_t row = 0; checkpoint && row < cells.count; row++)
        if (self->predictions->is_done[row])
            self->plan.model_of[cells.first + row] = -1;
    if (checkpoint)
        CA_TRY(ca_checkpoint_pass(checkpoint));
    for (int64_t next = 0; next < cells.count;) {
        CA_TRY(predict_slab(self, &next));
        ca_progress_advance(self->context->progress, next, cells.count);
    }
    return checkpoint ? ca_checkpoint_join(checkpoint) : CA_OK;
}

/*
 * A type whose studies lack a gene has only borrowed its mean there, and such genes would decide
 * between it and its relatives by chance. So cells are compared on the genes that all types have.
 * A type that would leave too few, as one from a panel does, has no say in this.
 */
static ca_status find_comparable(ca_arena *arena, const ca_trained *trained, const bool *measured,
                                 bool **comparable) {
    CA_ARENA(scratch, arena->error);
    const ca_mean_profiles profiles = trained->profiles;
    const int64_t width = trained->width;
    const int64_t fewest =
        ca_max(ca_count_genes(measured, width) / 5, trained->settings->imputing.largest_panel);
    bool *has, *is_known;
    CA_NEW_COPY(arena, *comparable, measured, width);
    CA_NEW_UNSET(&scratch, has, width);
    CA_NEW(&scratch, is_known, profiles.genes);
    for (int64_t type = 0; type < profiles.rows; type++)
        for (int64_t gene = 0; gene < profiles.genes; gene++)
            is_known[gene] |= profiles.errors[type * profiles.genes + gene] >= 0;
    for (int64_t type = 0; type < profiles.rows; type++) {
        for (int32_t column = 0; column < width; column++) {
            const int32_t gene = ca_gene_of_column(trained, column);
            has[column] = profiles.errors[type * profiles.genes + gene] >= 0 || !is_known[gene];
        }
        if (ca_count_shared_genes(*comparable, has, width) >= fewest)
            ca_intersect_genes(*comparable, has, width);
    }
    return CA_OK;
}

/* For cells that all measured the same genes. */
static ca_status predict_set(const ca_context *context, const ca_trained *trained,
                             const bool *measured, const ca_cells_to_label *asked,
                             const ca_predictions *predictions) {
    CA_ARENA(scratch, context->error);
    const ca_cell_source whole = {asked->values, asked->cells, .genes = trained->width};
    prediction self = {context, asked, .predictions = predictions};
    bool *comparable;
    CA_TRY(find_comparable(&scratch, trained, measured, &comparable));
    CA_TRY(plan_models(&scratch, trained->settings, &self));
    CA_TRY(ca_classifier_new(context->device, &scratch, trained, comparable, self.plan.count > 1,
                             &self.classifier));
    if (trained->families)
        CA_TRY(ca_family_scorers_new(context->device, &scratch, trained->families,
                                     trained->column_of, comparable, &self.scorers));
    do {
        CA_ARENA(wave, context->error);
        CA_TRY(ca_batch_models_next(context, &wave, &self.classifier, &whole, &self.plan));
        if (predictions->adapted)
            CA_TRY(list_adapted(&self));
        CA_TRY(predict_all(&self));
    } while (ca_batch_models_remain(&self.plan));
    return CA_OK;
}

ca_status ca_predict(const ca_context *context, const ca_trained *trained,
                     const ca_cells_to_label *asked, const ca_predictions *predictions) {
    CA_ARENA(scratch, context->error);
    const ca_coverage *coverage = asked->coverage;
    ca_cells_to_label part = *asked;
    int32_t *batch_of;
    CA_NEW_UNSET(&scratch, batch_of, asked->cells.total);
    part.batch_of = batch_of;
    for (int64_t set = 0; set < coverage->sets; set++)
        if (ca_groups_in_set(coverage, set, asked->batch_of, asked->cells.total, batch_of))
            CA_TRY(predict_set(context, trained, ca_gene_set(coverage, set), &part, predictions));
    return CA_OK;
}
