#include "methods/scsorterdl/voter.h"
#include "model/model.h"

static const char *reason_names[CA_REASONS] = {"new", "unsure", "doublet", "empty", "excluded"};
const ca_names ca_reason_names = {reason_names, CA_REASONS};

/* Of a cell without counts, which is like no type. */
static const float EMPTY_NOVELTY = 100;

/* Cells between two chances to save. */
enum { VOTED_AT_ONCE = 1 << 15 };

typedef struct {
    const ca_context *context;
    const ca_model *model;
    const ca_droplets *droplets;
    const ca_predict_settings *settings;
    ca_labelling *labelling;
    ca_cells_to_label asked;
    ca_classify_settings classifying;
    ca_trained trained;
    ca_predictions predictions;
    bool *has_votes; /* for this rank's cells */
} labeller;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    const labeller *self = state;
    const ca_predictions *predictions = &self->predictions;
    const ca_probabilities probabilities = predictions->probabilities;
    const int64_t cells = self->asked.cells.count;
    CA_TRY(CA_KEEP_AS(checkpoint, self->has_votes, cells, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, predictions->is_done, cells, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, probabilities.values, cells * probabilities.width, CA_SPLIT));
    if (probabilities.types)
        CA_TRY(CA_KEEP_AS(checkpoint, probabilities.types, cells * probabilities.width, CA_SPLIT));
    if (predictions->evidence)
        CA_TRY(CA_KEEP_AS(checkpoint, predictions->evidence, cells, CA_SPLIT));
    return CA_KEEP_AS(checkpoint, predictions->calls, cells, CA_SPLIT);
}

static ca_status make_room(ca_arena *arena, ca_arena *scratch, labeller *self) {
    ca_labelling *labelling = self->labelling;
    const ca_share cells = self->asked.cells;
    *labelling = (ca_labelling){0};
    CA_TRY(ca_probabilities_new(arena, cells.count, self->model->labels.count,
                                !self->model->families.count, &labelling->probabilities));
    if (self->settings->keeps_evidence)
        CA_NEW(arena, labelling->evidence, cells.count);
    CA_NEW(arena, labelling->best, cells.total);
    CA_NEW(arena, labelling->node, cells.total);
    CA_NEW(arena, labelling->is_unchecked, cells.total);
    CA_NEW(arena, labelling->reason, cells.total);
    CA_NEW(arena, labelling->confidence, cells.total);
    CA_NEW(arena, labelling->novelty, cells.total);
    CA_NEW(arena, labelling->shift, cells.total);
    self->predictions = (ca_predictions){labelling->probabilities, self->model->swarm != NULL,
                                         .evidence = labelling->evidence};
    CA_NEW(scratch, self->predictions.calls, cells.count);
    CA_NEW(scratch, self->predictions.is_done, cells.count);
    CA_NEW(scratch, self->has_votes, cells.count);
    return ca_checkpoint_open(self->context, scratch, CA_PHASE_LABEL, "labelling", keep, self,
                              &self->predictions.checkpoint);
}

/* Finds the discriminants' genes among the columns. */
static ca_status find_columns(ca_arena *arena, labeller *self) {
    const ca_model *model = self->model;
    const int64_t width = ca_slabs_cols(self->asked.values);
    const bool is_screened = width == model->screened_count;
    CA_TRY(ca_trained_new(arena, &model->discriminant, &model->families,
                          is_screened ? NULL : model->screened, width, &self->trained));
    self->trained.settings = &self->classifying;
    self->trained.profiles = model->profiles;
    self->trained.gene_of = is_screened ? model->screened : NULL;
    return CA_OK;
}

static int by_first_cell(const void *left, const void *right) {
    const ca_adapted *a = left, *b = right;
    return (a->cell > b->cell) - (a->cell < b->cell);
}

static ca_status apply_discriminant(ca_arena *arena, labeller *self) {
    ca_comm *comm = self->context->comm;
    ca_labelling *labelling = self->labelling;
    g_autoptr(GArray) own = g_array_new(false, false, sizeof(ca_adapted));
    ca_received all;
    self->predictions.adapted = own;
    CA_TRY(ca_predict(self->context, &self->trained, &self->asked, &self->predictions));
    CA_TRY(ca_comm_gather(comm, arena, own->data, own->len * (int64_t)sizeof(ca_adapted),
                          CA_ALL_RANKS, &all));
    labelling->adapted = all.data;
    labelling->adapted_count = all.starts[comm->ranks] / (int64_t)sizeof(ca_adapted);
    if (labelling->adapted_count)
        qsort(all.data, (size_t)labelling->adapted_count, sizeof(ca_adapted), by_first_cell);
    return CA_OK;
}

/* All but `unsure`, which waits for the probabilities. */
static int32_t first_reason(const labeller *self, int64_t cell, const ca_cell_call *call) {
    const ca_predict_settings *settings = self->settings;
    /* Limits that even a droplet without counts meets ask for a label, whatever it holds. */
    const bool labels_any = settings->sure == 0 && settings->most_novelty >= EMPTY_NOVELTY;
    if (self->droplets->is_excluded[cell])
        return CA_EXCLUDED;
    if (self->droplets->is_empty[cell] && !labels_any)
        return CA_EMPTY;
    if (call->is_doublet && !labels_any)
        return CA_DOUBLET;
    return call->novelty > settings->most_novelty ? CA_NEW_TYPE : CA_LABELLED;
}

/* Each rank has set its own cells' reasons. */
static ca_status share_reasons(const labeller *self) {
    const ca_share cells = self->asked.cells;
    for (int64_t cell = 0; cell < cells.total; cell++)
        if (!ca_share_holds(cells, cell))
            self->labelling->reason[cell] = CA_LABELLED;
    return ca_comm_all(self->context->comm, CA_MAX, self->labelling->reason, cells.total);
}

static ca_status group_new_cells(ca_arena *arena, const labeller *self) {
    CA_ARENA(scratch, self->context->error);
    int32_t *kind_of;
    CA_NEW_UNSET(&scratch, kind_of, self->asked.cells.total);
    CA_TRY(share_reasons(self));
    for (int64_t cell = 0; cell < self->asked.cells.total; cell++) {
        const int32_t reason = self->labelling->reason[cell];
        const bool is_known = reason == CA_LABELLED && !self->droplets->is_empty[cell];
        kind_of[cell] = reason == CA_NEW_TYPE ? CA_NEW_CELL : is_known ? CA_KNOWN_CELL : -1;
    }
    return ca_find_new_types(self->context, arena, &self->trained, &self->asked, kind_of,
                             &self->labelling->groups);
}

static ca_status add_votes(const labeller *self, const ca_voter *voter, int64_t first,
                           int64_t count) {
    CA_ARENA(scratch, self->context->error);
    const ca_predictions *predictions = &self->predictions;
    const int64_t types = self->model->labels.count;
    float *votes;
    CA_NEW_UNSET(&scratch, votes, count * types);
    CA_TRY(ca_voter_predict(self->context, voter, self->asked.values, first, count, votes));
    for (int64_t row = first; row < first + count; row++) {
        self->has_votes[row] = true;
        for (int64_t type = 0; type < types; type++)
            predictions->probabilities.values[row * types + type] +=
                predictions->calls[row].own_share * *votes++;
    }
    return ca_checkpoint_pause(predictions->checkpoint);
}

static ca_status vote_on_set(const labeller *self, const ca_coverage *coverage, int32_t set) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    const ca_share cells = self->asked.cells;
    const int32_t *set_of = coverage->set_of + cells.first;
    ca_voter voter;
    CA_TRY(
        ca_swarm_voter(context, &scratch, self->model->swarm, ca_gene_set(coverage, set), &voter));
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

/* It cuts the matrix, so it comes after all that needs every gene. */
static ca_status apply_swarm(const labeller *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_model *model = self->model;
    ca_coverage coverage = *self->asked.coverage;
    if (self->trained.width != model->screened_count) {
        CA_TRY(ca_keep_genes(scratch.error, self->asked.values, model->screened,
                             model->screened_count));
        CA_TRY(ca_coverage_select(&scratch, &coverage, self->asked.cells.total, model->screened,
                                  model->screened_count, &coverage));
    }
    for (int32_t set = 0; set < coverage.sets; set++)
        CA_TRY(vote_on_set(self, &coverage, set));
    return CA_OK;
}

/* A cell without counts is no evidence for any type. */
static void even_out(const labeller *self, int64_t row) {
    const ca_probabilities own = ca_probabilities_row(self->predictions.probabilities, row);
    self->predictions.calls[row] = (ca_cell_call){.novelty = EMPTY_NOVELTY, .shift = NAN};
    for (int64_t at = 0; at < own.width; at++)
        own.values[at] = 1 / (float)own.width;
}

/*
 * Probabilities only choose among the types; confidence also doubts that the cell is of any. A user
 * who allows more novelty has accepted that doubt.
 */
static int32_t node_of_cell(const labeller *self, const ca_hierarchy *hierarchy,
                            ca_probabilities probabilities, int64_t cell) {
    const ca_predict_settings *settings = self->settings;
    const int32_t best = self->labelling->best[cell];
    const double least = fmin(self->classifying.calls.least_confidence, settings->sure_at_top);
    if (settings->most_novelty <= 1 &&
        ca_probability_of(probabilities, best) >= settings->sure_at_top &&
        self->labelling->confidence[cell] < least)
        return CA_ROOT;
    return ca_sure_node(hierarchy, probabilities, best, settings->sure, settings->sure_at_top);
}

/* An empty droplet has no right label, so its confidence stays 0. */
static ca_status decide(const labeller *self) {
    CA_ARENA(scratch, self->context->error);
    ca_comm *comm = self->context->comm;
    const ca_labelling *labelling = self->labelling;
    const ca_share cells = self->asked.cells;
    ca_hierarchy hierarchy;
    CA_TRY(ca_hierarchy_new(&scratch, self->model, &hierarchy));
#pragma omp parallel for
    for (int64_t row = 0; row < cells.count; row++) {
        const int64_t cell = cells.first + row;
        if (self->droplets->has_no_counts[cell])
            even_out(self, row);
        const ca_probabilities own = ca_probabilities_row(labelling->probabilities, row);
        const ca_cell_call call = self->predictions.calls[row];
        const int32_t best = labelling->best[cell] = ca_best_type(&hierarchy, CA_ROOT, own);
        labelling->novelty[cell] = call.novelty;
        labelling->is_unchecked[cell] = call.is_unchecked;
        if (!self->droplets->is_empty[cell])
            labelling->confidence[cell] =
                (float)ca_confidence(self->classifying.weights, ca_probability_of(own, best), call);
        if (labelling->reason[cell] == CA_LABELLED &&
            (labelling->node[cell] = node_of_cell(self, &hierarchy, own, cell)) == CA_ROOT)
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

ca_status ca_model_predict(const ca_context *context, ca_arena *arena, const ca_model *model,
                           const ca_droplets *droplets, const ca_predict_settings *settings,
                           ca_labelling *labelling) {
    CA_ARENA(scratch, context->error);
    const ca_share cells = droplets->cells.cells;
    labeller self = {context,
                     model,
                     droplets,
                     settings,
                     labelling,
                     droplets->cells,
                     .classifying = ca_classify_defaults};
    bool *is_alone;
    if (settings->weights)
        self.classifying.weights = settings->weights;
    CA_NEW_UNSET(&scratch, is_alone, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++)
        is_alone[cell] = droplets->is_empty[cell] || droplets->is_excluded[cell];
    self.asked.is_alone = is_alone;
    CA_TRY(find_columns(&scratch, &self));
    CA_TRY(make_room(arena, &scratch, &self));
    CA_TRY(apply_discriminant(arena, &self));
    for (int64_t row = 0, cell = cells.first; row < cells.count; row++, cell++)
        labelling->reason[cell] = first_reason(&self, cell, &self.predictions.calls[row]);
    if (settings->groups_new_cells)
        CA_TRY(group_new_cells(arena, &self));
    if (model->swarm)
        CA_TRY(apply_swarm(&self));
    CA_TRY(ca_checkpoint_finish(self.predictions.checkpoint));
    return decide(&self);
}
