#include "classify/predict.h"

#include "classify/batch_models.h"

/* A smaller batch is judged cell by cell. */
enum { SMALLEST_BATCH = 50 };

typedef struct {
    const ca_context *context;
    const ca_question *question;
    const ca_answer *answer;
    ca_cell_source source;
    ca_panel panel;
    int32_t *judge_of_batch;
} prediction;

static ca_status assign_judges(ca_arena *arena, prediction *self) {
    const ca_question *question = self->question;
    const int64_t cells = question->cells.total;
    int64_t *sizes;
    CA_NEW(arena, sizes, question->batches);
    CA_NEW(arena, self->judge_of_batch, question->batches);
    CA_NEW_UNSET(arena, self->panel.judge_of, cells);
    self->panel.count = 1;
    for (int64_t cell = 0; question->adapts && cell < cells; cell++)
        if (question->batch_of[cell] >= 0 && ++sizes[question->batch_of[cell]] == SMALLEST_BATCH)
            self->judge_of_batch[question->batch_of[cell]] = (int32_t)self->panel.count++;
    for (int64_t cell = 0; cell < cells; cell++)
        self->panel.judge_of[cell] =
            question->batch_of[cell] < 0 ? -1 : self->judge_of_batch[question->batch_of[cell]];
    CA_NEW(arena, self->panel.judges, self->panel.count);
    return CA_OK;
}

static void note_strengths(const prediction *self) {
    double *strengths = self->answer->strengths;
    for (int64_t batch = 0; strengths && batch < self->question->batches; batch++)
        strengths[batch] =
            fmax(strengths[batch], self->panel.judges[self->judge_of_batch[batch]].strength);
}

static ca_status answer_block(void *state, int64_t group, ca_unit_cells block) {
    const prediction *self = state;
    CA_ARENA(scratch, self->context->error);
    const ca_judge *judge = &self->panel.judges[group];
    const ca_discriminant *fitted = judge->solution->fitted;
    ca_verdicts verdicts;
    CA_TRY(ca_judge_cells(self->context->device, &scratch, judge, block, &verdicts));
    ca_matrix64 votes = {0};
    if (ca_feature_size(judge, CA_KERNEL) && !self->answer->are_given)
        CA_TRY(ca_kernel_votes(
            self->context->device, &scratch, &fitted->kernel, fitted->types,
            CA_COLUMNS(verdicts.features, judge->starts[CA_KERNEL], CA_KERNEL_AXES), &votes));
    for (int64_t row = 0; row < block.x.rows; row++) {
        const int64_t own = block.cells[row] - self->source.cells.first;
        float *probabilities = self->answer->probabilities + own * fitted->types;
        double *plain = ca_row(verdicts.features, row);
        ca_discriminant_believe(judge->solution, plain, votes.rows ? ca_row(votes, row) : NULL,
                                plain);
        for (int64_t type = 0; type < fitted->types; type++) {
            const double alone = self->answer->are_given ? probabilities[type] : plain[type];
            const double adapted = judge->strength > 0 ? ca_row(verdicts.adapted, row)[type] : 0;
            probabilities[type] = (float)(alone + judge->strength * (adapted - alone));
        }
        self->answer->novelty[own] = (float)exp(verdicts.novelty[row]);
    }
    return CA_OK;
}

static ca_status answer_and_pause(void *state, int64_t group, ca_unit_cells block) {
    const prediction *self = state;
    CA_TRY(answer_block(state, group, block));
    for (int64_t row = 0; row < block.x.rows; row++)
        self->answer->is_answered[block.cells[row] - self->source.cells.first] = true;
    return ca_checkpoint_pause(self->answer->checkpoint);
}

static ca_status answer_all(prediction *self) {
    ca_checkpoint *checkpoint = self->answer->checkpoint;
    if (!checkpoint)
        return ca_rows_visit(self->context, &self->source, self->panel.judge_of, self->panel.count,
                             answer_block, self);
    for (int64_t row = 0; row < self->source.cells.count; row++)
        if (self->answer->is_answered[row])
            self->panel.judge_of[self->source.cells.first + row] = -1;
    CA_TRY(ca_checkpoint_pass(checkpoint));
    CA_TRY(ca_rows_visit(self->context, &self->source, self->panel.judge_of, self->panel.count,
                         answer_and_pause, self));
    return ca_checkpoint_join(checkpoint);
}

/* For cells that all measured the same of the discriminant's genes. */
static ca_status predict_set(const ca_context *context, const ca_discriminant *fitted,
                             const bool *measured, const ca_question *question,
                             const ca_answer *answer) {
    CA_ARENA(scratch, context->error);
    prediction self = {
        context, question, answer,
        .source = {question->values, question->cells, fitted->columns, fitted->genes}};
    ca_solution solution;
    CA_TRY(ca_discriminant_solve(context->device, &scratch, fitted, measured, &solution));
    CA_TRY(assign_judges(&scratch, &self));
    CA_TRY(ca_judge_alone(context->device, &scratch, &solution, self.panel.judges));
    CA_TRY(ca_judge_allow_for_noise(context->device, self.panel.judges));
    CA_TRY(ca_panel_adapt(context, &scratch, &self.source, &self.panel));
    note_strengths(&self);
    return answer_all(&self);
}

ca_status ca_predict(const ca_context *context, const ca_discriminant *fitted,
                     const ca_question *question, const ca_answer *answer) {
    CA_ARENA(scratch, context->error);
    const int64_t cells = question->cells.total;
    ca_question part = *question;
    ca_coverage coverage;
    int32_t *batch_of;
    CA_TRY(ca_coverage_select(&scratch, question->coverage, cells, fitted->columns, fitted->genes,
                              &coverage));
    CA_NEW_UNSET(&scratch, batch_of, cells);
    part.batch_of = batch_of;
    for (int64_t set = 0; set < coverage.sets; set++)
        if (ca_groups_in_set(&coverage, set, question->batch_of, cells, batch_of))
            CA_TRY(predict_set(context, fitted, ca_gene_set(&coverage, set), &part, answer));
    return CA_OK;
}
