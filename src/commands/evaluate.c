/* The command that measures how well a model labels cells that it did not learn from. */
#include "annotate/confusion.h"
#include "annotate/fitting.h"
#include "annotate/folds.h"
#include "annotate/report_labels.h"
#include "annotate/swarm_options.h"
#include "comm/checkpoint.h"
#include "commands/dry_run.h"
#include "commands/inputs.h"
#include "commands/output.h"

typedef struct {
    int64_t folds;
    const char *group_key, *query, *tree, *output;
    bool force, json;
    double checkpoint_seconds;
} evaluate_settings;

#define AT(field) offsetof(evaluate_settings, field)
static const ca_option options[] = {
    {"folds", CA_INTEGER, AT(folds), "N", "5", "Folds of the cross-validation", 2, .most = 1e4},
    {"group-key", CA_TEXT, AT(group_key), "COLUMN",
     .help = "Keep each group, such as a donor, whole in one fold"},
    {"query", CA_TEXT, AT(query), "FILE",
     .help = "Train on all cells, and test on this labelled file instead"},
    {"tree", CA_TEXT, AT(tree), "FILE", .help = "Train on this tree.tsv"},
    {"json", CA_FLAG, AT(json), .help = "Print JSON"},
    {"output", CA_TEXT, AT(output), "DIR",
     .help = "Also write a report, and each cell's prediction", .letter = 'o'},
    {"force", CA_FLAG, AT(force), .help = "Replace earlier results"},
    CA_CHECKPOINT_OPTION(evaluate_settings),
};
#undef AT

static const ca_option_group evaluate_options =
    CA_OPTION_GROUP("Evaluation", options, evaluate_settings);

typedef struct {
    ca_run *run;
    ca_dataset reference, query;
    ca_placement placement;
    ca_groups folds; /* none with a query */

    const ca_dataset *tested;
    ca_names labels; /* the taxonomy's nodes, and then the labels that only the query has */
    /* For each of the tested cells. One that is not scored has no prediction, which is -1. */
    int32_t *truth, *predicted;
    int32_t *reason; /* why it would be unknown */
    int32_t *is_unchecked;
    float *confidence;
    ca_output *output;       /* or NULL */
    ca_label_report *report; /* likewise */
} evaluation;

static ca_status fit(ca_run *run, const evaluation *self, const ca_placement *placement,
                     ca_expression *expression, ca_model *model) {
    ca_expression_settings normalizing;
    ca_options_fill(&ca_expression_options, run->values, &normalizing);
    CA_TRY(
        ca_expression_join(run->context, run->arena, &self->reference, &normalizing, expression));
    ca_record_expression(run->record, &self->reference, expression);
    return ca_model_fit(run, &self->reference, expression, placement, model, NULL);
}

/* A type below a cell's own, coarser label counts as that label. */
static ca_status test(ca_run *run, const evaluation *self, const ca_model *model, ca_query *query) {
    ca_labelling labelling;
    ca_progress_stage(run->context->progress, "Labelling cells");
    CA_TRY(ca_label_cells(run, model, query, &labelling));
    for (int64_t cell = 0; cell < self->tested->cells.total; cell++) {
        const int32_t truth = self->truth[cell];
        if (query->left_out && query->left_out[cell])
            continue;
        self->reason[cell] = labelling.reason[cell];
        self->is_unchecked[cell] = labelling.is_unchecked[cell];
        if (truth < 0 || query->expression.is_empty[cell])
            continue;
        const int32_t node = model->label_nodes[labelling.best[cell]];
        const bool is_right = truth < self->placement.taxonomy.ids.count &&
                              ca_taxonomy_contains(&model->taxonomy, truth, node);
        self->predicted[cell] = is_right ? truth : node;
        self->confidence[cell] = labelling.confidence[cell];
    }
    return ca_label_report_add(self->report, model, query, &labelling);
}

/* A run of its own, which reads the matrix again: fitting cuts it down to its screened genes. */
static ca_status test_fold(const evaluation *self, int32_t fold, json_t *records) {
    CA_ARENA(memory, self->run->context->error);
    ca_context context = *self->run->context;
    context.checkpoints = NULL; /* another fold would take them for its own */
    context.progress = &(ca_progress){0};
    ca_run run = *self->run;
    run.context = &context;
    run.arena = &memory;
    run.record = json_object();
    json_array_append_new(records, run.record);
    const int64_t cells = self->reference.cells.total;
    ca_placement taught = self->placement;
    bool *left_out;
    CA_NEW_UNSET(&memory, taught.node_of, cells);
    CA_NEW_UNSET(&memory, left_out, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        left_out[cell] = self->folds.group_of[cell] != fold;
        const bool teaches = left_out[cell] && self->folds.group_of[cell] >= 0;
        taught.node_of[cell] = teaches ? self->placement.node_of[cell] : -1;
    }
    ca_model model;
    ca_query query = {&self->reference, .left_out = left_out};
    CA_TRY(fit(&run, self, &taught, &query.expression, &model));
    return test(&run, self, &model, &query);
}

static ca_status start_results(evaluation *self, const ca_dataset *tested) {
    self->tested = tested;
    CA_NEW_UNSET(self->run->arena, self->predicted, tested->cells.total);
    CA_NEW_UNSET(self->run->arena, self->reason, tested->cells.total);
    CA_NEW(self->run->arena, self->is_unchecked, tested->cells.total);
    CA_NEW_UNSET(self->run->arena, self->confidence, tested->cells.total);
    for (int64_t cell = 0; cell < tested->cells.total; cell++) {
        self->predicted[cell] = -1;
        self->reason[cell] = CA_EXCLUDED;
        self->confidence[cell] = NAN;
    }
    if (!self->output)
        return CA_OK;
    return ca_label_report_new(self->run, tested, (ca_groups){tested->batches, tested->batch_of},
                               &self->placement.taxonomy, &self->report);
}

/* The folds that are done are those that have a record. */
static ca_status keep_folds(ca_checkpoint *checkpoint, void *state) {
    const evaluation *self = state;
    const ca_context *context = self->run->context;
    CA_ARENA(scratch, context->error);
    CA_TRY(CA_KEEP(checkpoint, self->predicted, self->tested->cells.total));
    CA_TRY(CA_KEEP(checkpoint, self->reason, self->tested->cells.total));
    CA_TRY(CA_KEEP(checkpoint, self->is_unchecked, self->tested->cells.total));
    CA_TRY(CA_KEEP(checkpoint, self->confidence, self->tested->cells.total));
    CA_TRY(ca_label_report_keep(self->report, checkpoint));
    json_t *records = json_object_get(self->run->record, "folds");
    int64_t bytes = (int64_t)json_dumpb(records, NULL, 0, 0);
    CA_TRY(ca_comm_broadcast(context->comm, &bytes, sizeof bytes, 0));
    CA_TRY(CA_KEEP(checkpoint, &bytes, 1));
    char *text;
    CA_NEW(&scratch, text, bytes);
    json_dumpb(records, text, (size_t)bytes, 0);
    CA_TRY(CA_KEEP(checkpoint, text, bytes));
    if (!ca_checkpoint_is_restoring(checkpoint))
        return CA_OK;
    json_auto_t *restored = json_loadb(text, (size_t)bytes, 0, NULL);
    return json_array_extend(records, restored) ? ca_out_of_memory(context->error) : CA_OK;
}

static ca_status cross_validate(evaluation *self, const evaluate_settings *settings) {
    ca_run *run = self->run;
    self->labels = self->placement.taxonomy.names;
    self->truth = self->placement.node_of;
    CA_TRY(start_results(self, &self->reference));
    CA_TRY(ca_folds_deal(run, &self->reference, &self->placement, settings->group_key,
                         settings->folds, &self->folds));
    if (ca_run_is_dry(run))
        return CA_OK;
    json_t *records = json_array();
    json_object_set_new(run->record, "folds", records);
    ca_progress_stage(run->context->progress, "Cross-validating");
    ca_checkpoint *checkpoint;
    CA_TRY(ca_checkpoint_open(run->context, run->arena, "folds", keep_folds, self, &checkpoint));
    const int32_t count = (int32_t)self->folds.names.count;
    for (int32_t fold = (int32_t)json_array_size(records); fold < count; fold++) {
        ca_progress_note(run->context->progress, "fold %d of %d", fold + 1, count);
        CA_TRY_IN(test_fold(self, fold, records), run->context->error, "without fold %d", fold + 1);
        CA_TRY(ca_checkpoint_mark(checkpoint));
    }
    return CA_OK;
}

/* The node of that name, or else the only one that holds such a label, or else the root. */
static int32_t node_for(const ca_placement *placement, const char *label) {
    const ca_names nodes = placement->taxonomy.names;
    int32_t node = 1 + (int32_t)ca_names_find((ca_names){nodes.items + 1, nodes.count - 1}, label);
    int32_t other = -1;
    node = node == CA_ROOT ? ca_tree_find_label(&placement->tree, label, &other) : node;
    return node < 0 || other >= 0 ? CA_ROOT : node;
}

static ca_status match_labels(evaluation *self) {
    CA_ARENA(scratch, self->run->context->error);
    const ca_names nodes = self->placement.taxonomy.names, own = self->query.labels;
    int32_t *number_of;
    CA_NEW_UNSET(&scratch, number_of, own.count);
    CA_NEW(self->run->arena, self->labels.items, nodes.count + own.count);
    for (; self->labels.count < nodes.count; self->labels.count++)
        self->labels.items[self->labels.count] = nodes.items[self->labels.count];
    for (int64_t label = 0; label < own.count; label++) {
        number_of[label] = node_for(&self->placement, own.items[label]);
        if (number_of[label] == CA_ROOT) {
            number_of[label] = (int32_t)self->labels.count;
            self->labels.items[self->labels.count++] = own.items[label];
        }
    }
    char preview[512];
    const ca_names unmatched = {self->labels.items + nodes.count, self->labels.count - nodes.count};
    if (unmatched.count)
        ca_progress_note(self->run->context->progress,
                         "labels that the reference lacks, whose cells count as wrong: %s",
                         ca_names_preview(unmatched, 10, preview, sizeof preview));
    CA_NEW_UNSET(self->run->arena, self->truth, self->query.cells.total);
    for (int64_t cell = 0; cell < self->query.cells.total; cell++)
        self->truth[cell] =
            self->query.label_of[cell] < 0 ? -1 : number_of[self->query.label_of[cell]];
    return CA_OK;
}

static ca_status test_query(evaluation *self, const char *path) {
    ca_run asking = *self->run;

    asking.record = json_object();
    json_object_set_new(self->run->record, "query", asking.record);
    ca_dataset_settings of_query = self->reference.settings;
    CA_NEW(asking.arena, of_query.arguments.items, of_query.arguments.count = 1);
    of_query.arguments.items[0] = path;
    of_query.reference = &self->reference;
    CA_TRY(ca_run_open_dataset(&asking, &of_query, &self->query));
    CA_TRY(match_labels(self));
    CA_TRY(start_results(self, &self->query));
    if (ca_run_is_dry(self->run))
        return CA_OK;
    ca_expression expression;
    ca_model model;
    ca_query query;
    CA_TRY(fit(self->run, self, &self->placement, &expression, &model));
    ca_slabs_clear(expression.values);
    ca_progress_stage(self->run->context->progress, "Reading the query");
    CA_TRY(ca_query_match(&asking, &self->query, &model, &query));
    CA_TRY(ca_query_read(&asking, &model, &query));
    ca_record_expression(asking.record, &self->query, &query.expression);
    return test(&asking, self, &model, &query);
}

static ca_status write_tables(const evaluation *self, const ca_confusion *confusion) {
    ca_output *output = self->output;
    ca_run *run = self->run;
    ca_progress_stage(run->context->progress, "Writing results");
    const ca_cell_column columns[] = {{"true_label", self->labels, .codes = self->truth},
                                      {"best_label", self->labels, .codes = self->predicted},
                                      {"confidence", .numbers = self->confidence},
                                      {"reason", ca_reason_names, .codes = self->reason},
                                      {"fold", self->folds.names, .codes = self->folds.group_of}};
    CA_TRY(ca_output_cells(run->context, output, self->tested, columns,
                           CA_COUNT(columns) - !self->folds.group_of, NULL, true));
    if (run->context->comm->rank == 0)
        CA_TRY(ca_confusion_write(run->arena, output, confusion));
    const ca_tested tested = {self->labels, self->truth, self->predicted,
                              json_object_get(run->record, "evaluation")};
    CA_TRY(ca_output_label_report(output, self->report, &tested));
    return ca_run_publish(run, output);
}

static ca_status report(const evaluation *self, bool as_json) {
    ca_run *run = self->run;
    ca_confusion confusion;
    CA_TRY_IN(ca_confusion_count(run->arena, self->labels, self->truth, self->predicted,
                                 self->tested->cells.total, &confusion),
              run->context->error, "%s", self->tested->files->path);
    json_t *json = ca_confusion_json(&confusion);
    json_object_set_new(run->record, "evaluation", json);
    CA_TRY(ca_give_verdicts(run, self->tested, (ca_groups){0}, self->reason, self->is_unchecked));
    json_object_set(json, "verdicts", json_object_get(run->record, "verdicts"));
    json_object_set_new(json, "shares", ca_reason_shares(self->reason, self->tested->cells.total));
    if (as_json) {
        CA_TRY(ca_run_print_json(run, json));
    } else {
        ca_confusion_print(&confusion, run->result);
        g_string_append_printf(run->result, "\nannotate would call the cells of the %s",
                               self->folds.group_of ? "folds" : "query");
        ca_shares_print(json_object_get(json, "shares"), run->result);
        g_string_append_c(run->result, '\n');
    }
    return self->output ? write_tables(self, &confusion) : CA_OK;
}

static ca_status evaluate(ca_run *run) {
    evaluate_settings settings;
    ca_dataset_settings input;
    ca_expression_settings reading;
    ca_options_fill(&evaluate_options, run->values, &settings);
    ca_options_fill(&ca_expression_options, run->values, &reading);
    CA_TRY(ca_dataset_settings_read(run, &input));
    if (settings.query && settings.group_key)
        return ca_fail_usage(run->context->error, "give either --query or --group-key, not both");
    evaluation self = {.run = run};
    if (settings.output)
        CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &self.output));
    ca_progress_stage(run->context->progress, "Reading the reference");
    CA_TRY(ca_run_open_dataset(run, &input, &self.reference));
    CA_TRY(settings.tree
               ? ca_place_by_file(run->arena, &self.reference, settings.tree, &self.placement)
               : ca_place_flat(run->arena, &self.reference, &self.placement));
    CA_TRY(settings.query ? test_query(&self, settings.query) : cross_validate(&self, &settings));
    if (ca_run_is_dry(run))
        return ca_run_estimate(
            run, &self.reference,
            &(ca_planned_stages){&reading, .discriminant_genes = ca_discriminant_genes(run)});
    return report(&self, settings.json);
}

static const ca_option_group *const groups[] = {&ca_label_options,
                                                &ca_input_options,
                                                &evaluate_options,
                                                &ca_selection_options,
                                                &ca_subtree_options,
                                                &ca_expression_options,
                                                &ca_fitting_options,
                                                &ca_lineage_options,
                                                &ca_labelling_options,
                                                &ca_swarm_options,
                                                &ca_report_options,
                                                &ca_run_options,
                                                NULL};

const ca_command ca_evaluate_command = {
    .about =
        {"evaluate", "Measure how well a model would label unseen cells",
         "FILE... --label-key COLUMN",
         "cellarbor evaluate reference.h5ad --label-key cell_type\n"
         "cellarbor evaluate reference.h5ad --label-key cell_type --group-key donor -o tested\n"
         "cellarbor evaluate reference.h5ad --label-key cell_type --query other.h5ad --json\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = evaluate,
    .files = "labels.tsv"};
