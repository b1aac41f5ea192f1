#include "classify/predict.h"

#include "classify/batch_models.h"

typedef struct {
    const ca_context *context;
    const ca_question *question;
    const ca_answer *answer;
    ca_classifier classifier;
    ca_batch_models plan;
} prediction;

static bool is_alone(const ca_question *question, int64_t cell) {
    return !question->adapts || (question->is_alone && question->is_alone[cell]);
}

static ca_status plan_models(ca_arena *arena, const ca_classify_settings *settings,
                             prediction *self) {
    CA_ARENA(scratch, arena->error);
    const ca_question *question = self->question;
    const int64_t cells = question->cells.total;
    int32_t *batch_of;
    CA_NEW_UNSET(&scratch, batch_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        batch_of[cell] = is_alone(question, cell) ? -1 : question->batch_of[cell];
    CA_TRY(ca_batch_models_plan(arena, settings, batch_of, question->sample_of, cells,
                                question->batches, &self->plan));
    for (int64_t cell = 0; cell < cells; cell++)
        if (question->batch_of[cell] >= 0 && is_alone(question, cell))
            self->plan.model_of[cell] = 0;
    return CA_OK;
}

static ca_status list_adapted(const prediction *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_batch_models *plan = &self->plan;
    ca_adapted *items;
    CA_NEW(&scratch, items, plan->count);
    for (int64_t cell = self->question->cells.total - 1; cell >= 0; cell--)
        if (plan->model_of[cell] > 0)
            items[plan->model_of[cell]].cell = cell;
    for (int64_t number = 1; number < plan->count; number++) {
        const ca_batch_summary *summary = plan->models[number].summary;
        if (!summary || plan->maker_of[number] != self->context->comm->rank)
            continue;
        items[number].is_mixed = plan->is_mixed[number];
        items[number].strength = summary->strength;
        items[number].shifts = summary->shifts;
        g_array_append_val(self->answer->adapted, items[number]);
    }
    return CA_OK;
}

static ca_status answer_block(void *state, int64_t number, ca_unit_cells block) {
    const prediction *self = state;
    CA_ARENA(scratch, self->context->error);
    const ca_answer *answer = self->answer;
    ca_block_calls found;
    CA_TRY(ca_call_cells(self->context->device, &scratch, &self->classifier,
                         &self->plan.models[number], block, &found));
    const int64_t types = found.own.cols;
    for (int64_t row = 0; row < block.x.rows; row++) {
        const int64_t own = block.cells[row] - self->question->cells.first;
        const double share = answer->lacks_own ? 0 : found.calls[row].own_share;
        for (int64_t type = 0; type < types; type++)
            answer->probabilities[own * types + type] =
                (float)(share * ca_row(found.own, row)[type] + ca_row(found.adapted, row)[type]);
        answer->calls[own] = found.calls[row];
        if (answer->evidence)
            answer->evidence[own] = found.evidence[row];
        if (answer->is_answered)
            answer->is_answered[own] = true;
    }
    return answer->checkpoint ? ca_checkpoint_pause(answer->checkpoint) : CA_OK;
}

static ca_status answer_all(prediction *self) {
    const ca_trained *trained = &self->classifier.trained;
    const ca_share cells = self->question->cells;
    const ca_cell_source source = {self->question->values, cells, trained->columns,
                                   .genes = trained->fitted->genes};
    ca_checkpoint *checkpoint = self->answer->checkpoint;
    for (int64_t row = 0; checkpoint && row < cells.count; row++)
        if (self->answer->is_answered[row])
            self->plan.model_of[cells.first + row] = -1;
    if (checkpoint)
        CA_TRY(ca_checkpoint_pass(checkpoint));
    CA_TRY(ca_rows_visit(self->context, &source, self->plan.model_of, self->plan.count,
                         answer_block, self));
    return checkpoint ? ca_checkpoint_join(checkpoint) : CA_OK;
}

/* For cells that all measured the same genes. */
static ca_status predict_set(const ca_context *context, const ca_trained *trained,
                             const bool *measured, const ca_question *question,
                             const ca_answer *answer) {
    CA_ARENA(scratch, context->error);
    const ca_cell_source whole = {question->values, question->cells, .genes = trained->width};
    prediction self = {context, question, .answer = answer};
    CA_TRY(plan_models(&scratch, trained->settings, &self));
    CA_TRY(ca_classifier_new(context->device, &scratch, trained, measured, self.plan.count > 1,
                             &self.classifier));
    CA_TRY(ca_batch_models_fit(context, &scratch, &self.classifier, &whole, &self.plan));
    if (answer->adapted)
        CA_TRY(list_adapted(&self));
    return answer_all(&self);
}

ca_status ca_predict(const ca_context *context, const ca_trained *trained,
                     const ca_question *question, const ca_answer *answer) {
    CA_ARENA(scratch, context->error);
    const ca_coverage *coverage = question->coverage;
    ca_question part = *question;
    int32_t *batch_of;
    CA_NEW_UNSET(&scratch, batch_of, question->cells.total);
    part.batch_of = batch_of;
    for (int64_t set = 0; set < coverage->sets; set++)
        if (ca_groups_in_set(coverage, set, question->batch_of, question->cells.total, batch_of))
            CA_TRY(predict_set(context, trained, ca_gene_set(coverage, set), &part, answer));
    return CA_OK;
}
