/* The command that labels cells with a model. */
#include "annotate/tables.h"
#include "atlas/atlas.h"
#include "base/files.h"
#include "commands/common/dry_run.h"
#include "commands/common/labelling.h"
#include "commands/common/output.h"
#include "commands/common/request.h"
#include "io/model_file.h"
#include "report/report.h"

typedef struct {
    const char *model, *cluster_key, *truth_key;
    const char *where; /* which the data set's settings have too */
    ca_annotate_settings stage;
} annotate_settings;

static const ca_option options[] = {
    {"model", CA_INPUT, offsetof(annotate_settings, model), "FILE",
     .help = "A model from 'train', or a folder from 'atlas' or 'graft'", .required = true,
     .is_for_files = true},
    {"cluster-key", CA_COLUMN, offsetof(annotate_settings, cluster_key), "COLUMN",
     .help = "Also give each of these clusters one label", .is_for_files = true,
     .phase = CA_PHASE_WRITE},
    {"sample-key", CA_COLUMN, offsetof(annotate_settings, stage.sample_key), "COLUMN",
     .help = "Adapt to each of these samples, and count the cell types in each"},
    {"no-adapt", CA_FLAG, offsetof(annotate_settings, stage.no_adapt),
     .help = "Label each cell alone, whatever else is in its batch"},
    {"where", CA_CONDITION, offsetof(annotate_settings, where), "COLUMN=VALUE",
     .help = "Label only the cells that pass; also with !=, <, <=, > or >=. Repeat it for more "
             "conditions, or for more values of one column",
     .repeats = true},
    {"evidence", CA_FLAG, offsetof(annotate_settings, stage.predict.keeps_evidence),
     .help = "Add the evidence behind each cell's novelty to cells.h5ad", .is_for_files = true},
};

static const ca_option_group model_options = CA_OPTION_GROUP("Model", options, annotate_settings);

static const ca_option truth[] = {
    {"truth-key", CA_COLUMN, offsetof(annotate_settings, truth_key), "COLUMN",
     .help = "Compare the labels with this column, in the report", .is_for_files = true},
};

static const ca_option_group truth_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_WRITE, "Report", truth, annotate_settings);

ca_status ca_run_read_model(ca_run *run, ca_arena *arena, const char **path, ca_model *model) {
    const ca_context *context = run->context;
    ca_progress_stage(context->progress, "Reading the model");
    CA_TRY(ca_path_enter_folder(run->arena, "model.h5", path));
    CA_TRY(ca_model_read(arena, context->comm, *path, model));
    CA_TRY(ca_follow_curated_tree(context, arena, *path, model));
    if (model->estimates_profiles)
        ca_progress_note(context->progress,
                         "the model is of format 1, which takes more known cells for new ones: "
                         "train it again");
    return CA_OK;
}

static ca_status estimate(ca_run *run, const ca_dataset *dataset, const ca_model *model,
                          const ca_annotate_settings *settings) {
    ca_annotated planned;
    CA_TRY(ca_annotate_prepare(run->context, run->arena, dataset, model, settings, &planned));
    return ca_run_estimate(run, dataset,
                           &(ca_planned_stages){.matched = &planned.query.expression,
                                                .model = model,
                                                .adapts = planned.query.adapts});
}

static ca_status read_settings(const ca_run *run, annotate_settings *settings) {
    *settings = (annotate_settings){0};
    CA_TRY(ca_annotate_settings_read(run->arena, run->values, &settings->stage));
    ca_options_add(&model_options, run->values, settings);
    ca_options_add(&truth_options, run->values, settings);
    return CA_OK;
}

static ca_status open_query(ca_run *run, const ca_model *model, ca_dataset *dataset) {
    ca_dataset_settings input;
    CA_TRY(ca_dataset_settings_read(run, &input));
    input.known_genes = model->genes;
    return ca_run_open_dataset(run, "Reading the query", &input, dataset);
}

ca_status ca_run_annotate(ca_run *run, const ca_model *model, ca_dataset *dataset,
                          ca_annotated *result) {
    annotate_settings settings;
    CA_TRY(read_settings(run, &settings));
    CA_TRY(open_query(run, model, dataset));
    return ca_annotate(run->context, run->arena, dataset, model, &settings.stage, result);
}

static ca_status annotate(ca_run *run) {
    const ca_context *context = run->context;
    annotate_settings settings;
    ca_report_settings reporting;
    CA_TRY(read_settings(run, &settings));
    ca_options_fill(&ca_report_options, run->values, &reporting);

    ca_output *output;
    ca_model model;
    ca_dataset dataset;
    ca_groups clusters = {0};
    ca_label_report *report;
    ca_annotated annotated;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_run_read_model(run, run->arena, &settings.model, &model));
    CA_TRY(open_query(run, &model, &dataset));
    if (settings.cluster_key)
        CA_TRY(ca_groups_read(context, run->arena, &dataset, settings.cluster_key, CA_WITHIN_FILES,
                              &clusters));
    CA_TRY(ca_label_report_new(context, run->arena, &dataset, &model.taxonomy, &reporting,
                               settings.truth_key, &report));
    if (ca_run_is_dry(run))
        return estimate(run, &dataset, &model, &settings.stage);
    CA_TRY(ca_annotate(context, run->arena, &dataset, &model, &settings.stage, &annotated));
    CA_TRY(ca_record_annotated(run->record, &annotated, context->error));
    ca_progress_stage(context->progress, "Writing results");
    CA_TRY(ca_output_annotated(context, output, &annotated, &clusters));
    CA_TRY(ca_label_report_add(report, &annotated));
    CA_TRY(ca_output_label_report(output, report, NULL, NULL));
    return ca_run_publish(run, output);
}

static const ca_option_group *const groups[] = {
    &model_options,     &ca_labelling_options, &ca_input_options,
    &ca_output_options, &ca_carry_options,     &ca_report_options,
    &truth_options,     &ca_run_options,       NULL};

const ca_command ca_annotate_command = {
    .about = {"annotate", "Label cells with a model", "FILE... --model MODEL -o DIR",
              "cellarbor annotate query.h5ad --model model.h5 -o labelled\n"
              "mpirun -np 4 cellarbor annotate a.h5ad b.h5ad --model model.h5 -o labelled\n"},
    .groups = groups,
    .run = annotate,
    .files = "labels.tsv counts.tsv"};
