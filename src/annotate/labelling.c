#include "annotate/labelling.h"

#include "annotate/adapted.h"
#include "annotate/depth.h"
#include "annotate/type_places.h"
#include "annotate/weights_file.h"
#include "methods/scsorterdl/voter.h"

/* Of a cell without counts, which is like no type. */
static const float EMPTY_NOVELTY = 100;

/* Cells between two chances to save. */
enum { VOTED_AT_ONCE = 1 << 15 };

typedef struct {
    double sure, most_novelty, fewest_counts;
    const char *weights;
} labelling_settings;

#define AT(field) offsetof(labelling_settings, field)
static const ca_option options[] = {
    {"sure", CA_REAL, AT(sure), "X", "0.5",
     "The probability that a node needs to be a cell's label; unless this is given, a third does "
     "for the top level",
     .most = 1},
    {"most-novelty", CA_REAL, AT(most_novelty), "X", "1",
     "A cell whose odds of being of a new type are greater is unknown", .most = CA_MOST_NOVELTY},
    {"fewest-counts", CA_REAL, AT(fewest_counts), "N", "100",
     "A droplet with fewer is empty; a panel of genes, or a shallow reference, needs fewer",
     .most = 1e9},
    {"novelty-weights", CA_TEXT, AT(weights), "FILE",
     .help = "Weigh the evidence for novelty by this table from tools/label-fit"},
};
#undef AT

const ca_option_group ca_labelling_options = CA_OPTION_GROUP("Model", options, labelling_settings);

typedef struct {
    ca_run *run;
    const ca_model *model;
    ca_query *query;
    ca_labelling *labelling;
    labelling_settings settings;
    ca_classify_settings classifying;
    ca_weights weights;
    ca_trained trained;
    ca_cells_to_label asked;
    ca_predictions predictions;
    bool *is_empty;  /* for every cell */
    bool *has_votes; /* for this rank's cells */
} labeller;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    const labeller *self = state;
    const int64_t cells = self->query->dataset->cells.count, types = self->model->labels.count;
    CA_TRY(CA_KEEP_AS(checkpoint, self->has_votes, cells, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, self->predictions.is_done, cells, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, self->predictions.probabilities, cells * types, CA_SPLIT));
    if (self->predictions.evidence)
        CA_TRY(CA_KEEP_AS(checkpoint, self->predictions.evidence, cells, CA_SPLIT));
    return CA_KEEP_AS(checkpoint, self->predictions.calls, cells, CA_SPLIT);
}

/* Finds the discriminant's genes among the query's columns. */
static ca_status place_model(ca_arena *arena, labeller *self) {
    const ca_model *model = self->model;
    const ca_discriminant *fitted = &model->discriminant;
    const int32_t *gene_of = ca_query_genes(self->query, model);
    int32_t *columns;
    CA_NEW_UNSET(arena, columns, fitted->genes);
    for (int32_t gene = 0; gene < fitted->genes; gene++)
        columns[gene] =
            gene_of ? fitted->columns[gene] : model->swarm.columns[fitted->columns[gene]];
    self->classifying = ca_classify_defaults;
    if (self->settings.weights) {
        CA_TRY(ca_weights_read(self->settings.weights, &self->weights, arena->error));
        self->classifying.weights = &self->weights;
    }
    self->trained =
        (ca_trained){&self->classifying, fitted,  columns,
                     model->profiles,    gene_of, ca_slabs_cols(self->query->expression.values)};
    return CA_OK;
}

static bool is_wanted(const ca_query *query, int64_t cell) {
    return !(query->left_out && query->left_out[cell]);
}

/* Batch 0 is that of the cells without one. */
static ca_status predict(ca_arena *arena, labeller *self) {
    const ca_context *context = self->run->context;
    const ca_query *query = self->query;
    const ca_dataset *dataset = query->dataset;
    g_autoptr(GArray) adapted = g_array_new(false, false, sizeof(ca_adapted));
    int32_t *batch_of;
    bool *is_alone;
    CA_NEW_UNSET(arena, batch_of, dataset->cells.total);
    CA_NEW_UNSET(arena, is_alone, dataset->cells.total);
    CA_TRY(ca_find_empty_droplets(context->comm, arena, self->model, query,
                                  self->settings.fewest_counts, &self->is_empty));
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const bool is_asked = is_wanted(query, cell) && !query->expression.is_empty[cell];
        batch_of[cell] = is_asked ? dataset->batch_of[cell] + 1 : -1;
        is_alone[cell] = self->is_empty[cell] || ca_is_excluded(dataset, cell);
    }
    self->asked = (ca_cells_to_label){
        query->expression.values,   dataset->cells,      &query->expression.coverage, batch_of,
        dataset->batches.count + 1, self->model->adapts, query->samples.group_of,     is_alone};
    self->predictions.adapted = adapted;
    CA_TRY(ca_predict(context, &self->trained, &self->asked, &self->predictions));
    return ca_record_adapted(self->run, self->model, query, adapted);
}

/* Limits that even a droplet without counts meets ask for a label, whatever a droplet holds. */
static bool labels_any_droplet(const labeller *self) {
    return self->settings.sure == 0 && self->settings.most_novelty >= EMPTY_NOVELTY;
}

/* All but `unsure`, which waits for the probabilities. */
static int32_t first_reason(const labeller *self, int64_t cell, const ca_cell_call *call) {
    if (!is_wanted(self->query, cell) || ca_is_excluded(self->query->dataset, cell))
        return CA_EXCLUDED;
    if (self->is_empty[cell] && !labels_any_droplet(self))
        return CA_EMPTY;
    if (call->is_doublet && !labels_any_droplet(self))
        return CA_DOUBLET;
    return call->novelty > self->settings.most_novelty ? CA_NEW_TYPE : CA_LABELLED;
}

/* Each rank has set its own cells' reasons. */
static ca_status share_reasons(const labeller *self) {
    const ca_share cells = self->query->dataset->cells;
    for (int64_t cell = 0; cell < cells.total; cell++)
        if (!ca_share_holds(cells, cell))
            self->labelling->reason[cell] = CA_LABELLED;
    return ca_comm_all(self->run->context->comm, CA_MAX, self->labelling->reason, cells.total);
}

static ca_status group_new_cells(const labeller *self) {
    CA_ARENA(scratch, self->run->context->error);
    ca_new_types *groups = &self->labelling->groups;
    const int64_t cells = self->query->dataset->cells.total;
    int32_t *kind_of;
    CA_NEW_UNSET(&scratch, kind_of, cells);
    CA_TRY(share_reasons(self));
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t reason = self->labelling->reason[cell];
        const bool is_known = reason == CA_LABELLED && !self->is_empty[cell];
        kind_of[cell] = reason == CA_NEW_TYPE ? CA_NEW_CELL : is_known ? CA_KNOWN_CELL : -1;
    }
    CA_TRY(ca_find_new_types(self->run->context, self->run->arena, &self->trained, &self->asked,
                             kind_of, groups));
    for (ca_marker_set *set = groups->markers; set < groups->markers + groups->count; set++)
        for (int32_t at = 0; self->trained.gene_of && at < set->count; at++)
            set->items[at].gene = self->trained.gene_of[set->items[at].gene];
    return CA_OK;
}

static ca_status add_votes(const labeller *self, const ca_voter *voter, int64_t first,
                           int64_t count) {
    CA_ARENA(scratch, self->run->context->error);
    const int64_t types = self->model->labels.count;
    float *votes;
    CA_NEW_UNSET(&scratch, votes, count * types);
    CA_TRY(ca_voter_predict(self->run->context, voter, self->query->expression.values, first, count,
                            votes));
    for (int64_t row = first; row < first + count; row++) {
        self->has_votes[row] = true;
        for (int64_t type = 0; type < types; type++)
            self->predictions.probabilities[row * types + type] +=
                self->predictions.calls[row].own_share * *votes++;
    }
    return ca_checkpoint_pause(self->predictions.checkpoint);
}

/* A swarm's votes stand in for the discriminant's own probabilities. */
static ca_status vote(const labeller *self, int32_t set) {
    const ca_context *context = self->run->context;
    CA_ARENA(scratch, context->error);
    const ca_swarm *swarm = &self->model->swarm;
    const ca_coverage *coverage = &self->query->expression.coverage;
    const ca_share cells = self->query->dataset->cells;
    const int32_t *set_of = coverage->set_of + cells.first;
    ca_discriminants solved;
    ca_voter voter;
    CA_TRY(ca_swarm_solve(context, &scratch, swarm, ca_gene_set(coverage, set), &solved));
    CA_TRY(ca_voter_new(context->device, &scratch, swarm, solved, &voter));
    CA_TRY(ca_checkpoint_pass(self->predictions.checkpoint));
    for (int64_t row = 0, count; row < cells.count; row += ca_max(1, count)) {
        for (count = 0; row + count < ca_min(cells.count, row + VOTED_AT_ONCE) &&
                        set_of[row + count] == set && !self->has_votes[row + count];)
            count++;
        if (count)
            CA_TRY(add_votes(self, &voter, row, count));
    }
    return ca_checkpoint_join(self->predictions.checkpoint);
}

/* A cell without counts is no evidence for any type. */
static void even_out_empty_cells(const labeller *self) {
    const ca_share cells = self->query->dataset->cells;
    const bool *has_none = self->query->expression.is_empty;
    const int64_t types = self->model->labels.count;
    int64_t empty = 0;
    for (int64_t cell = 0; cell < cells.total; cell++) {
        empty += has_none[cell];
        if (!has_none[cell] || !ca_share_holds(cells, cell))
            continue;
        self->predictions.calls[cell - cells.first] =
            (ca_cell_call){.novelty = EMPTY_NOVELTY, .shift = NAN};
        for (int64_t type = 0; type < types; type++)
            self->predictions.probabilities[(cell - cells.first) * types + type] = 1 / (float)types;
    }
    json_object_set_new(self->run->record, "cells_without_counts", json_integer(empty));
    if (empty)
        ca_progress_note(self->run->context->progress,
                         "cells without counts, which get even probabilities: %lld",
                         (long long)empty);
}

/* An empty droplet has no right label, so its confidence stays 0. */
static ca_status decide(const labeller *self) {
    CA_ARENA(scratch, self->run->context->error);
    ca_comm *comm = self->run->context->comm;
    const ca_labelling *labelling = self->labelling;
    const ca_share cells = self->query->dataset->cells;
    const double at_top = g_hash_table_contains(self->run->values, "sure")
                              ? self->settings.sure
                              : self->classifying.calls.sure_at_top;
    ca_type_places places;
    CA_TRY(ca_type_places_new(&scratch, self->model, &places));
#pragma omp parallel for
    for (int64_t row = 0; row < cells.count; row++) {
        const int64_t cell = cells.first + row;
        const float *own = labelling->probabilities + row * self->model->labels.count;
        const ca_cell_call call = self->predictions.calls[row];
        const int32_t best = labelling->best[cell] = ca_best_type(&places, CA_ROOT, own);
        labelling->novelty[cell] = call.novelty;
        labelling->is_unchecked[cell] = call.is_unchecked;
        if (!self->is_empty[cell])
            labelling->confidence[cell] =
                (float)ca_confidence(self->classifying.weights, own[best], call);
        if (labelling->reason[cell] == CA_LABELLED &&
            (labelling->node[cell] =
                 ca_sure_node(&places, own, best, self->settings.sure, at_top)) == CA_ROOT)
            labelling->reason[cell] = CA_UNSURE;
        labelling->shift[cell] = labelling->reason[cell] == CA_LABELLED ? call.shift : NAN;
    }
    CA_TRY(share_reasons(self));
    CA_TRY(ca_comm_all(comm, CA_SUM, labelling->best, cells.total));
    CA_TRY(ca_comm_all(comm, CA_SUM, labelling->node, cells.total));
    CA_TRY(ca_comm_all(comm, CA_SUM, labelling->is_unchecked, cells.total));
    CA_TRY(ca_comm_all(comm, CA_SUM, labelling->confidence, cells.total));
    CA_TRY(ca_comm_all(comm, CA_SUM, labelling->shift, cells.total));
    return ca_comm_all(comm, CA_SUM, labelling->novelty, cells.total);
}

static ca_status make_room(ca_arena *scratch, labeller *self) {
    ca_arena *arena = self->run->arena;
    ca_labelling *labelling = self->labelling;
    const ca_share cells = self->query->dataset->cells;
    *labelling = (ca_labelling){0};
    CA_NEW(arena, labelling->probabilities, cells.count * self->model->labels.count);
    if (self->query->keeps_evidence)
        CA_NEW(arena, labelling->evidence, cells.count);
    CA_NEW(arena, labelling->best, cells.total);
    CA_NEW(arena, labelling->node, cells.total);
    CA_NEW(arena, labelling->is_unchecked, cells.total);
    CA_NEW(arena, labelling->reason, cells.total);
    CA_NEW(arena, labelling->confidence, cells.total);
    CA_NEW(arena, labelling->novelty, cells.total);
    CA_NEW(arena, labelling->shift, cells.total);
    self->predictions = (ca_predictions){labelling->probabilities, self->model->swarm.members > 0,
                                         .evidence = labelling->evidence};
    CA_NEW(scratch, self->predictions.calls, cells.count);
    CA_NEW(scratch, self->predictions.is_done, cells.count);
    CA_NEW(scratch, self->has_votes, cells.count);
    return ca_checkpoint_open(self->run->context, scratch, "labelling", keep, self,
                              &self->predictions.checkpoint);
}

ca_status ca_label_cells(ca_run *run, const ca_model *model, ca_query *query,
                         ca_labelling *labelling) {
    CA_ARENA(scratch, run->context->error);
    const ca_share cells = query->dataset->cells;
    labeller self = {run, model, query, .labelling = labelling};
    ca_options_fill(&ca_labelling_options, run->values, &self.settings);
    if (!query->measured)
        CA_TRY(ca_query_screen(run, model, query));
    CA_TRY(place_model(&scratch, &self));
    CA_TRY(make_room(&scratch, &self));
    CA_TRY(predict(&scratch, &self));
    for (int64_t row = 0, cell = cells.first; row < cells.count; row++, cell++)
        labelling->reason[cell] = first_reason(&self, cell, &self.predictions.calls[row]);
    if (!query->left_out)
        CA_TRY(group_new_cells(&self));
    if (model->swarm.members)
        CA_TRY(ca_query_screen(run, model, query));
    for (int32_t set = 0; model->swarm.members && set < query->expression.coverage.sets; set++)
        CA_TRY(vote(&self, set));
    even_out_empty_cells(&self);
    return decide(&self);
}
