/* The command that measures how well a model labels cells that it did not learn from. */
#include "annotate/query.h"
#include "annotate/tables.h"
#include "commands/common/dry_run.h"
#include "commands/common/labelling.h"
#include "commands/common/output.h"
#include "report/report.h"

#include <inttypes.h>

typedef struct {
    int64_t folds;
    const char *group_key, *query, *tree, *output;
    bool force, json;
    double checkpoint_seconds;
} evaluate_settings;

#define AT(field) offsetof(evaluate_settings, field)
static const ca_option options[] = {
    {"folds", CA_INTEGER, AT(folds), "N", "5", "Folds of the cross-validation", 2, .most = 1e4},
    {"group-key", CA_COLUMN, AT(group_key), "COLUMN",
     .help = "Keep each group, such as a donor, whole in one fold"},
    {"query", CA_INPUT, AT(query), "FILE",
     .help = "Train on all cells, and test on this labelled file instead"},
    {"tree", CA_INPUT, AT(tree), "FILE", .help = "Train on this tree.tsv"},
    {"json", CA_FLAG, AT(json), .help = "Print JSON", .phase = CA_PHASE_WRITE},
    {"output", CA_TEXT, AT(output), "DIR",
     .help = "Also write a report, and each cell's prediction", .letter = 'o', .is_idle = true,
     .is_for_files = true},
    {"force", CA_FLAG, AT(force), .help = "Replace earlier results", .is_idle = true,
     .is_for_files = true},
    CA_CHECKPOINT_OPTION(evaluate_settings),
};
#undef AT

static const ca_option_group evaluate_options =
    CA_OPTION_GROUP("Evaluation", options, evaluate_settings);

typedef struct {
    ca_run *run;
    ca_test_settings settings;
    ca_evaluation evaluation;
    ca_label_report *report; /* or NULL */
} testing;

static ca_status test_fold(const testing *self, int32_t fold, json_t *records) {
    const ca_context *context = self->run->context;
    CA_ARENA(memory, context->error);
    json_t *record = json_object();
    ca_test test;
    CA_TRY(ca_json_append(records, record, context->error));
    CA_TRY(ca_test_on_fold(context, &memory, &self->evaluation, fold, &self->settings, &test));
    ca_record_training(record, self->evaluation.reference, &test.training);
    CA_TRY(ca_record_annotated(record, &test.annotated, context->error));
    return ca_label_report_add(self->report, &test.annotated);
}

/* The folds that are done are those that have a record. */
static ca_status keep_folds(ca_checkpoint *checkpoint, void *state) {
    const testing *self = state;
    const ca_context *context = self->run->context;
    CA_ARENA(scratch, context->error);
    const int64_t cells = self->evaluation.tested->cells.total;
    CA_TRY(CA_KEEP(checkpoint, self->evaluation.predicted, cells));
    CA_TRY(CA_KEEP(checkpoint, self->evaluation.reason, cells));
    CA_TRY(CA_KEEP(checkpoint, self->evaluation.is_unchecked, cells));
    CA_TRY(CA_KEEP(checkpoint, self->evaluation.confidence, cells));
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

static ca_status cross_validate(testing *self) {
    ca_run *run = self->run;
    json_t *records = json_array();
    ca_checkpoint *checkpoint;
    CA_TRY(ca_json_set(run->record, "folds", records, run->context->error));
    ca_progress_stage(run->context->progress, "Cross-validating");
    ca_checkpoints_depend_on(run->context, CA_PHASE_LABEL, "--no-report", "%d", !self->report);
    CA_TRY(ca_checkpoint_open(run->context, run->arena, CA_PHASE_LABEL, "folds", keep_folds, self,
                              &checkpoint));
    const int32_t count = (int32_t)self->evaluation.folds.names.count;
    for (int32_t fold = (int32_t)json_array_size(records); fold < count; fold++) {
        ca_progress_note(run->context->progress, "fold %d of %d", fold + 1, count);
        CA_TRY_IN(test_fold(self, fold, records), run->context->error, "without fold %d", fold + 1);
        CA_TRY(ca_checkpoint_mark(checkpoint));
    }
    return CA_OK;
}

/* The query has a record of its own, within the run's. */
static ca_status open_query(const ca_run *run, const ca_dataset *reference, const char *path,
                            ca_dataset *query) {
    ca_run asking = *run;
    ca_dataset_settings settings = reference->settings;
    asking.record = json_object();
    CA_TRY(ca_json_set(run->record, "query", asking.record, run->context->error));
    CA_NEW_COPY(run->arena, settings.arguments.items, &path, settings.arguments.count = 1);
    settings.reference = reference;
    return ca_run_open_dataset(&asking, NULL, &settings, query);
}

/* So that a query with other genes is refused before the training. */
static ca_status foresee_query(const testing *self, ca_query *query) {
    const ca_model_settings *model = &self->settings.train.model;
    ca_context quiet = *self->run->context;
    ca_expression reference;
    quiet.progress = &(ca_progress){0};
    CA_TRY(ca_expression_plan(&quiet, self->run->arena, self->evaluation.reference,
                              &self->settings.train.expression, &reference));
    return ca_query_foresee(&quiet, self->run->arena, &reference,
                            model->method == CA_BY_SWARM ? model->swarm.genes_per_type
                                                         : model->discriminant_genes,
                            query);
}

static ca_status estimate(const testing *self, const ca_query *query) {
    const ca_train_settings *fitting = &self->settings.train;
    ca_expression_settings reading = fitting->expression;
    reading.is_reference = true;
    const ca_planned_stages stages = {&reading, .fit = &fitting->model,
                                      .types = self->evaluation.placement->taxonomy.ids.count - 1,
                                      .folds = self->evaluation.folds.names.count};
    if (!query)
        return ca_run_estimate(self->run, self->evaluation.reference, &stages);
    return ca_run_estimate_test(
        self->run, self->evaluation.reference, &stages, query->dataset,
        &(ca_planned_stages){.matched = &query->expression, .adapts = query->adapts});
}

static ca_status test_query(const testing *self) {
    const ca_run *run = self->run;
    ca_test *test;
    CA_NEW(run->arena, test, 1);
    CA_TRY(ca_test_on_query(run->context, run->arena, &self->evaluation, &self->settings, test));
    ca_record_training(run->record, self->evaluation.reference, &test->training);
    CA_TRY(ca_record_annotated(json_object_get(run->record, "query"), &test->annotated,
                               run->context->error));
    return ca_label_report_add(self->report, &test->annotated);
}

/* With more labels, the commonest mistakes are printed in place of the matrix. */
enum { MOST_PRINTED_COLUMNS = 256, PRINTED_MISTAKES = 20 };

static void print_mistakes(const ca_confusion *confusion, GString *text) {
    g_string_append(text, "\nthe commonest mistakes:\n");
    for (int64_t at = 0; at < ca_min(PRINTED_MISTAKES, confusion->mistake_count); at++) {
        const ca_mistake own = confusion->mistakes[at];
        g_string_append_printf(text, "%8" PRId64 "  %s, taken for %s\n", own.cells,
                               confusion->labels.items[own.truth],
                               confusion->labels.items[own.predicted]);
    }
}

static void print_confusion(const ca_confusion *confusion, GString *text) {
    const int64_t count = confusion->labels.count;
    g_string_append_printf(
        text,
        "cells: %" PRId64 "\naccuracy: %.4f\nbalanced accuracy: %.4f\nmacro F1: %.4f\n\n"
        "        cells  precision  recall      F1  label\n",
        confusion->cells, confusion->accuracy, confusion->balanced_accuracy, confusion->macro_f1);
    int64_t largest = count;
    for (int64_t label = 0; label < count; label++) {
        const ca_label_scores own = confusion->scores[label];
        largest = ca_max(largest, own.cells);
        g_string_append_printf(text, "%4" PRId64 " %8" PRId64 " %10.4f %7.4f %7.4f  %s\n",
                               label + 1, own.cells, own.precision, own.recall, own.f1,
                               confusion->labels.items[label]);
    }
    if (count > MOST_PRINTED_COLUMNS) {
        print_mistakes(confusion, text);
        return;
    }
    const int width = g_snprintf(NULL, 0, " %" PRId64, largest);
    g_string_append(text, "\ntrue labels (rows) by predicted ones:\n     ");
    for (int64_t label = 0; label < count; label++)
        g_string_append_printf(text, "%*" PRId64, width, label + 1);
    for (int64_t label = 0; label < count; label++) {
        g_string_append_printf(text, "\n%4" PRId64 " ", label + 1);
        for (int64_t other = 0; other < count; other++)
            g_string_append_printf(text, "%*" PRId64, width,
                                   confusion->counts[label * count + other]);
    }
    g_string_append_c(text, '\n');
}

static ca_status give_result(ca_run *run, const ca_evaluation *evaluation, bool as_json) {
    ca_error *error = run->context->error;
    CA_TRY(ca_json_set_scores(run->record, "evaluation", evaluation, true, error));
    CA_TRY(ca_json_set_verdicts(run->record, "verdicts", &evaluation->verdicts, error));
    if (as_json)
        return ca_run_print_json(run, json_object_get(run->record, "evaluation"));
    print_confusion(&evaluation->confusion, run->result);
    g_string_append_printf(run->result, "\nannotate would call the cells of the %s",
                           evaluation->folds.group_of ? "folds" : "query");
    ca_shares_print(&evaluation->verdicts.total, run->result);
    g_string_append_c(run->result, '\n');
    return CA_OK;
}

static ca_status evaluate(ca_run *run) {
    const ca_context *context = run->context;
    testing self = {.run = run};
    const ca_train_settings *fitting = &self.settings.train;
    evaluate_settings settings;
    ca_dataset_settings input;
    ca_report_settings reporting;
    ca_options_fill(&evaluate_options, run->values, &settings);
    ca_options_fill(&ca_report_options, run->values, &reporting);
    ca_train_settings_read(run->values, &self.settings.train);
    CA_TRY(ca_annotate_settings_read(run->arena, run->values, &self.settings.annotate));
    CA_TRY(ca_dataset_settings_read(run, &input));
    if (settings.query && settings.group_key)
        return ca_fail_usage(context->error, "give either --query or --group-key, not both");

    ca_output *output = NULL;
    ca_dataset reference, query;
    ca_placement placement;
    ca_query planned = {&query, .adapts = !fitting->model.no_adapt};
    const ca_dataset *tested = settings.query ? &query : &reference;
    if (settings.output)
        CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_run_open_dataset(run, "Reading the reference", &input, &reference));
    CA_TRY(ca_place_labels(context, run->arena, &reference, fitting, &placement));
    if (settings.query)
        CA_TRY(open_query(run, &reference, settings.query, &query));
    CA_TRY(
        ca_evaluation_new(context, run->arena, &reference, &placement, tested, &self.evaluation));
    if (!settings.query)
        CA_TRY(ca_folds_deal(context, run->arena, &reference, &placement, settings.group_key,
                             settings.folds, &self.evaluation.folds));
    if (output)
        CA_TRY(ca_label_report_new(context, run->arena, tested, &placement.taxonomy, &reporting,
                                   NULL, &self.report));
    if (settings.query)
        CA_TRY(foresee_query(&self, &planned));
    if (ca_run_is_dry(run))
        return estimate(&self, settings.query ? &planned : NULL);
    CA_TRY(settings.query ? test_query(&self) : cross_validate(&self));
    CA_TRY(ca_evaluation_score(context, run->arena, &self.evaluation));
    CA_TRY(give_result(run, &self.evaluation, settings.json));
    if (!output)
        return CA_OK;
    ca_progress_stage(context->progress, "Writing results");
    CA_TRY(ca_output_evaluation(context, output, &self.evaluation));
    CA_TRY(ca_output_label_report(output, self.report, &self.evaluation, &fitting->expression));
    return ca_run_publish(run, output);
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
    .groups = groups,
    .run = evaluate,
    .files = "labels.tsv"};
