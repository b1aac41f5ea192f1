#include "annotate/evaluate.h"

/* The node of that name, or else the only one that holds such a label, or else the root. */
static int32_t node_for(const ca_placement *placement, const char *label) {
    const ca_names nodes = placement->taxonomy.names;
    int32_t node = 1 + (int32_t)ca_names_find((ca_names){nodes.items + 1, nodes.count - 1}, label);
    int32_t other = -1;
    node = node == CA_ROOT ? ca_tree_find_label(&placement->tree, label, &other) : node;
    return node < 0 || other >= 0 ? CA_ROOT : node;
}

static ca_status match_labels(ca_progress *progress, ca_arena *arena, ca_evaluation *self) {
    CA_ARENA(scratch, arena->error);
    const ca_dataset *query = self->tested;
    const ca_names nodes = self->placement->taxonomy.names, own = query->labels;
    int32_t *number_of;
    CA_NEW_UNSET(&scratch, number_of, own.count);
    CA_NEW(arena, self->labels.items, nodes.count + own.count);
    for (int64_t node = 0; node < nodes.count; node++)
        self->labels.items[node] = nodes.items[node];
    for (int64_t label = 0; label < own.count; label++) {
        number_of[label] = node_for(self->placement, own.items[label]);
        if (number_of[label] == CA_ROOT) {
            number_of[label] = (int32_t)self->labels.count;
            self->labels.items[self->labels.count++] = own.items[label];
        }
    }
    char preview[512];
    const ca_names unmatched = {self->labels.items + nodes.count, self->labels.count - nodes.count};
    if (unmatched.count)
        ca_progress_note(progress,
                         "labels that the reference lacks, whose cells count as wrong: %s",
                         ca_names_preview(unmatched, 10, preview, sizeof preview));
    CA_NEW_UNSET(arena, self->truth, query->cells.total);
    for (int64_t cell = 0; cell < query->cells.total; cell++)
        self->truth[cell] = query->label_of[cell] < 0 ? -1 : number_of[query->label_of[cell]];
    return CA_OK;
}

ca_status ca_evaluation_new(const ca_context *context, ca_arena *arena, const ca_dataset *reference,
                            const ca_placement *placement, const ca_dataset *tested,
                            ca_evaluation *self) {
    const int64_t cells = tested->cells.total;
    *self = (ca_evaluation){reference, tested, placement, .labels = placement->taxonomy.names,
                            .truth = placement->node_of};
    CA_NEW_UNSET(arena, self->predicted, cells);
    CA_NEW_UNSET(arena, self->reason, cells);
    CA_NEW(arena, self->is_unchecked, cells);
    CA_NEW_UNSET(arena, self->confidence, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        self->predicted[cell] = -1;
        self->reason[cell] = CA_EXCLUDED;
        self->confidence[cell] = NAN;
    }
    return tested == reference ? CA_OK : match_labels(context->progress, arena, self);
}

static ca_status train(const ca_context *context, ca_arena *arena, const ca_dataset *reference,
                       const ca_train_settings *settings, ca_training *training) {
    ca_expression_settings reading = settings->expression;
    reading.is_reference = true;
    CA_TRY(ca_expression_join(context, arena, reference, &reading, &training->expression));
    return ca_train_placed(context, arena, reference, settings, training);
}

/* A type below a cell's own, coarser label counts as that label. */
static ca_status label(const ca_context *context, ca_arena *arena, const ca_evaluation *self,
                       const ca_annotate_settings *settings, ca_annotated *annotated) {
    const ca_model *model = annotated->model;
    const ca_query *query = &annotated->query;
    const ca_labelling *labelling = &annotated->labelling;
    ca_annotate_settings own = *settings;
    own.predict.groups_new_cells = !query->left_out;
    ca_progress_stage(context->progress, "Labelling cells");
    CA_TRY(ca_label_query(context, arena, &own, annotated));
    for (int64_t cell = 0; cell < self->tested->cells.total; cell++) {
        const int32_t truth = self->truth[cell];
        if (query->left_out && query->left_out[cell])
            continue;
        self->reason[cell] = labelling->reason[cell];
        self->is_unchecked[cell] = labelling->is_unchecked[cell];
        if (truth < 0 || query->expression.is_empty[cell])
            continue;
        const int32_t node = model->label_nodes[labelling->best[cell]];
        const bool is_right = truth < self->placement->taxonomy.ids.count &&
                              ca_taxonomy_contains(&model->taxonomy, truth, node);
        self->predicted[cell] = is_right ? truth : node;
        self->confidence[cell] = labelling->confidence[cell];
    }
    return CA_OK;
}

/* Each fold reads the matrix again, as fitting cuts it down to its screened genes. */
ca_status ca_test_on_fold(const ca_context *context, ca_arena *arena, const ca_evaluation *self,
                          int32_t fold, const ca_test_settings *settings, ca_test *test) {
    const int64_t cells = self->reference->cells.total;
    const int32_t *fold_of = self->folds.group_of;
    ca_training *training = &test->training;
    ca_context quiet = *context;
    bool *left_out;
    quiet.checkpoints = NULL; /* another fold would take them for its own */
    quiet.progress = &(ca_progress){0};
    training->placement = *self->placement;
    CA_NEW_UNSET(arena, training->placement.node_of, cells);
    CA_NEW_UNSET(arena, left_out, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        left_out[cell] = fold_of[cell] != fold;
        training->placement.node_of[cell] =
            left_out[cell] && fold_of[cell] >= 0 ? self->placement->node_of[cell] : -1;
    }
    CA_TRY(train(&quiet, arena, self->reference, &settings->train, training));
    test->annotated =
        (ca_annotated){&training->model, .query = {self->reference, training->expression,
                                                   training->model.adapts, .left_out = left_out}};
    CA_TRY(ca_query_screen(arena, &training->model, &test->annotated.query));
    return label(&quiet, arena, self, &settings->annotate, &test->annotated);
}

ca_status ca_test_on_query(const ca_context *context, ca_arena *arena, const ca_evaluation *self,
                           const ca_test_settings *settings, ca_test *test) {
    const ca_model *model = &test->training.model;
    test->training.placement = *self->placement;
    CA_TRY(train(context, arena, self->reference, &settings->train, &test->training));
    ca_slabs_clear(test->training.expression.values);
    ca_progress_stage(context->progress, "Reading the query");
    test->annotated = (ca_annotated){model, .query = {self->tested, .adapts = model->adapts}};
    CA_TRY(ca_query_match(context, arena, model, &test->annotated.query));
    CA_TRY(ca_query_read(context, arena, model, &test->annotated.query));
    return label(context, arena, self, &settings->annotate, &test->annotated);
}

ca_status ca_evaluation_score(const ca_context *context, ca_arena *arena, ca_evaluation *self) {
    const ca_dataset *tested = self->tested;
    CA_TRY_IN(ca_confusion_count(arena, self->labels, self->truth, self->predicted,
                                 tested->cells.total, &self->confusion),
              context->error, "%s", tested->files->path);
    return ca_give_verdicts(context->progress, arena, "batch",
                            (ca_groups){tested->batches, tested->batch_of}, self->reason,
                            self->is_unchecked, tested->cells.total, &self->verdicts);
}
