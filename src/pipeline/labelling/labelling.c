#include "pipeline/labelling/labelling.h"

#include "classify/predict.h"
#include "pipeline/labelling/type_places.h"
#include "swarm/fit.h"

#include <math.h>

/* Of a cell without counts, which is like no type. */
static const float EMPTY_NOVELTY = 100;

/* Cells between two chances to save. */
enum { VOTED_AT_ONCE = 1 << 15 };

/* A cell is as likely new as not at this novelty, and the odds grow as this power of it. */
static const float EVEN_NOVELTY = 3, NOVELTY_POWER = 5;

typedef struct {
    double sure, most_novelty;
} labelling_settings;

static const ca_option options[] = {
    {"sure", CA_REAL, offsetof(labelling_settings, sure), "X", "0.5",
     "The probability that a node needs to be a cell's label", .most = 1},
    {"most-novelty", CA_REAL, offsetof(labelling_settings, most_novelty), "X", "1",
     "A cell whose novelty is greater is unknown", .most = 1e9},
};

const ca_option_group ca_labelling_options = CA_OPTION_GROUP("Model", options, labelling_settings);

typedef struct {
    const ca_context *context;
    const ca_model *model;
    const ca_query *query;
    ca_coverage coverage; /* of the screened genes */
    ca_answer answer;
    bool *has_votes; /* for this rank's cells */
} labeller;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    const labeller *self = state;
    const int64_t cells = self->query->studies->cells.count, types = self->model->labels.count;
    CA_TRY(CA_KEEP_AS(checkpoint, self->has_votes, cells, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, self->answer.is_answered, cells, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, self->answer.probabilities, cells * types, CA_SPLIT));
    return CA_KEEP_AS(checkpoint, self->answer.novelty, cells, CA_SPLIT);
}

static ca_status vote(const labeller *self, int32_t set) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    const ca_swarm *swarm = &self->model->swarm;
    const ca_share cells = self->query->studies->cells;
    const int32_t *set_of = self->coverage.set_of + cells.first;
    ca_discriminants solved;
    ca_voter voter;
    CA_TRY(ca_swarm_solve(context, &scratch, swarm, ca_gene_set(&self->coverage, set), &solved));
    CA_TRY(ca_voter_new(context->device, &scratch, swarm, solved, &voter));
    CA_TRY(ca_checkpoint_pass(self->answer.checkpoint));
    for (int64_t row = 0, count; row < cells.count; row += ca_max(1, count)) {
        for (count = 0; row + count < ca_min(cells.count, row + VOTED_AT_ONCE) &&
                        set_of[row + count] == set && !self->has_votes[row + count];)
            self->has_votes[row + count++] = true;
        if (!count)
            continue;
        CA_TRY(ca_voter_predict(context, &voter, self->query->expression.values, row, count,
                                self->answer.probabilities + row * self->model->labels.count));
        CA_TRY(ca_checkpoint_pause(self->answer.checkpoint));
    }
    return ca_checkpoint_join(self->answer.checkpoint);
}

/* Batch 0 is that of the cells without one. */
static ca_status label_all(labeller *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_query *query = self->query;
    const ca_studies *studies = query->studies;
    int32_t *batch_of;
    CA_NEW_UNSET(&scratch, batch_of, studies->cells.total);
    CA_NEW(&scratch, self->has_votes, studies->cells.count);
    CA_NEW(&scratch, self->answer.is_answered, studies->cells.count);
    CA_TRY(ca_checkpoint_open(self->context, &scratch, "labelling", keep, self,
                              &self->answer.checkpoint));
    for (int64_t cell = 0; cell < studies->cells.total; cell++) {
        const bool is_wanted = !(query->left_out && query->left_out[cell]);
        batch_of[cell] =
            is_wanted && !query->expression.is_empty[cell] ? studies->batch_of[cell] + 1 : -1;
    }
    for (int32_t set = 0; self->answer.are_given && set < self->coverage.sets; set++)
        CA_TRY(vote(self, set));
    const ca_question question = {query->expression.values,
                                  studies->cells,
                                  &self->coverage,
                                  batch_of,
                                  studies->batches.count + 1,
                                  .adapts = self->model->adapts};
    return ca_predict(self->context, &self->model->discriminant, &question, &self->answer);
}

static ca_status report_strengths(ca_run *run, ca_names batches, double *strengths) {
    CA_TRY(ca_comm_all(run->context->comm, CA_MAX, strengths, batches.count + 1));
    json_t *recorded = json_array();
    int64_t adapted = 0;
    for (int64_t batch = 0; batch < batches.count; batch++) {
        adapted += strengths[batch + 1] > 0;
        json_array_append_new(recorded,
                              json_pack("{so sf}", "batch", ca_json_text(batches.items[batch]),
                                        "strength", strengths[batch + 1]));
    }
    json_object_set_new(run->record, "adapted", recorded);
    if (adapted)
        ca_progress_note(run->context->progress,
                         "adapted to %lld of %lld batches, which differ from the reference",
                         (long long)adapted, (long long)batches.count);
    return CA_OK;
}

/* A cell without counts is no evidence for any type. */
static void even_out_empty_cells(ca_run *run, const ca_query *query, int64_t types,
                                 float *probabilities) {
    const ca_share cells = query->studies->cells;
    int64_t empty = 0;
    for (int64_t cell = 0; cell < cells.total; cell++) {
        empty += query->expression.is_empty[cell];
        if (query->expression.is_empty[cell] && ca_share_holds(cells, cell))
            for (int64_t type = 0; type < types; type++)
                probabilities[(cell - cells.first) * types + type] = 1 / (float)types;
    }
    json_object_set_new(run->record, "cells_without_counts", json_integer(empty));
    if (empty)
        ca_progress_note(run->context->progress,
                         "cells without counts, which get even probabilities: %lld",
                         (long long)empty);
}

/* The first node from the best type's upwards whose types have that probability together. */
static int32_t sure_node(const ca_type_places *places, const float *probabilities, int32_t best,
                         double sure) {
    int32_t node = places->model->label_nodes[best];
    if (probabilities[best] >= sure)
        return node;
    while (node != CA_ROOT && ca_node_probability(places, node, probabilities) < sure)
        node = places->model->taxonomy.parent[node];
    return node;
}

/* The best label of a new cell is wrong, whatever its probability among the known types. */
static float chance_of_known(float novelty) {
    return 1 / (1 + powf(novelty / EVEN_NOVELTY, NOVELTY_POWER));
}

static ca_status decide(ca_run *run, const ca_model *model, const ca_query *query,
                        const ca_labelling *labelling) {
    CA_ARENA(scratch, run->context->error);
    const ca_share cells = query->studies->cells;
    const int64_t types = model->labels.count;
    labelling_settings settings;
    ca_type_places places;
    ca_options_fill(&ca_labelling_options, run->values, &settings);
    CA_TRY(ca_type_places_new(&scratch, model, &places));
    for (int64_t row = 0, cell = cells.first; row < cells.count; row++, cell++) {
        const float *own = labelling->probabilities + row * types;
        const int32_t best = labelling->best[cell] = ca_best_type(&places, CA_ROOT, own);
        const bool is_empty = query->expression.is_empty[cell];
        labelling->novelty[cell] = is_empty ? EMPTY_NOVELTY : labelling->novelty[cell];
        labelling->confidence[cell] = own[best] * chance_of_known(labelling->novelty[cell]);
        labelling->node[cell] = is_empty || labelling->novelty[cell] > settings.most_novelty
                                    ? CA_ROOT
                                    : sure_node(&places, own, best, settings.sure);
    }
    return CA_OK;
}

ca_status ca_label_cells(ca_run *run, const ca_model *model, const ca_query *query,
                         ca_labelling *labelling) {
    const ca_context *context = run->context;
    const ca_share cells = query->studies->cells;
    const int64_t types = model->labels.count;
    CA_NEW(run->arena, labelling->probabilities, cells.count * types);
    CA_NEW(run->arena, labelling->best, cells.total);
    CA_NEW(run->arena, labelling->node, cells.total);
    CA_NEW(run->arena, labelling->confidence, cells.total);
    CA_NEW(run->arena, labelling->novelty, cells.total);
    labeller self = {context, model, query, query->expression.coverage,
                     .answer = {labelling->probabilities, model->swarm.members > 0,
                                .novelty = labelling->novelty + cells.first}};
    CA_NEW(run->arena, self.answer.strengths, query->studies->batches.count + 1);
    if (ca_slabs_cols(query->expression.values) != model->swarm.genes)
        CA_TRY(ca_swarm_select(context->error, &model->swarm, query->expression.values));
    if (self.coverage.genes != model->swarm.genes)
        CA_TRY(ca_coverage_select(run->arena, &self.coverage, cells.total, model->swarm.columns,
                                  model->swarm.genes, &self.coverage));
    CA_TRY(label_all(&self));
    CA_TRY(report_strengths(run, query->studies->batches, self.answer.strengths));
    even_out_empty_cells(run, query, types, labelling->probabilities);
    CA_TRY(decide(run, model, query, labelling));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, labelling->best, cells.total));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, labelling->node, cells.total));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, labelling->confidence, cells.total));
    return ca_comm_all(context->comm, CA_SUM, labelling->novelty, cells.total);
}
