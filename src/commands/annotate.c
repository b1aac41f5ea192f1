/* The command that labels cells with a model. */
#include "annotate/composition.h"
#include "annotate/groups_table.h"
#include "annotate/report_labels.h"
#include "atlas/curated_tree.h"
#include "base/files.h"
#include "commands/dry_run.h"
#include "commands/inputs.h"
#include "commands/output.h"

typedef struct {
    const char *model, *cluster_key, *sample_key;
    const char *where; /* which the studies read */
    bool no_adapt, evidence;
} annotate_settings;

static const ca_option options[] = {
    {"model", CA_TEXT, offsetof(annotate_settings, model), "FILE",
     .help = "A model from 'train', or a folder from 'atlas' or 'graft'", .required = true},
    {"cluster-key", CA_TEXT, offsetof(annotate_settings, cluster_key), "COLUMN",
     .help = "Also give each of these clusters one label"},
    {"sample-key", CA_TEXT, offsetof(annotate_settings, sample_key), "COLUMN",
     .help = "Adapt to each of these samples, and count the cell types in each"},
    {"no-adapt", CA_FLAG, offsetof(annotate_settings, no_adapt),
     .help = "Label each cell alone, whatever else is in its batch"},
    {"where", CA_TEXT, offsetof(annotate_settings, where), "COLUMN=VALUE",
     .help = "Label only the cells that pass; also with !=, <, <=, > or >=. Repeat it for more "
             "conditions, or for more values of one column",
     .repeats = true},
    {"evidence", CA_FLAG, offsetof(annotate_settings, evidence),
     .help = "Add the evidence behind each cell's novelty to cells.h5ad"},
};

static const ca_option_group model_options = CA_OPTION_GROUP("Model", options, annotate_settings);

static ca_status annotate(ca_run *run) {
    const ca_context *context = run->context;
    annotate_settings settings;
    ca_dataset_settings input;
    ca_options_fill(&model_options, run->values, &settings);
    CA_TRY(ca_dataset_settings_read(run, &input));
    ca_output *output;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));

    ca_model model;
    ca_dataset dataset;
    ca_query query;
    ca_labelling labelling;
    ca_progress_stage(context->progress, "Reading the model");
    CA_TRY(ca_path_enter_folder(run->arena, "model.h5", &settings.model));
    CA_TRY(ca_model_read(run->arena, context->comm, settings.model, &model));
    CA_TRY(ca_follow_curated_tree(run->context, run->arena, settings.model, &model));
    if (model.estimates_profiles)
        ca_progress_note(context->progress,
                         "the model is of format 1, which takes more known cells for new ones: "
                         "train it again");
    model.adapts &= !settings.no_adapt;
    ca_progress_stage(context->progress, "Reading the query");
    input.known_genes = model.genes;
    CA_TRY(ca_run_open_dataset(run, &input, &dataset));
    ca_groups clusters = {0};
    if (settings.cluster_key)
        CA_TRY(ca_groups_read(run->context, run->arena, &dataset, settings.cluster_key,
                              CA_WITHIN_FILES, &clusters));
    ca_groups samples = {dataset.batches, dataset.batch_of};
    if (settings.sample_key)
        CA_TRY(ca_groups_read(run->context, run->arena, &dataset, settings.sample_key,
                              CA_ACROSS_FILES, &samples));
    ca_label_report *report;
    CA_TRY(ca_label_report_new(run, &dataset, samples, &model.taxonomy, &report));
    CA_TRY(ca_query_match(run, &dataset, &model, &query));
    if (ca_run_is_dry(run))
        return ca_run_estimate(
            run, &dataset,
            &(ca_planned_stages){.reference = &query.reference, .matched = &query.expression});
    CA_TRY(ca_query_read(run, &model, &query));
    ca_record_expression(run->record, &dataset, &query.expression);
    query.samples = settings.sample_key ? samples : (ca_groups){0};
    query.keeps_evidence = settings.evidence;
    ca_progress_stage(context->progress, "Labelling cells");
    CA_TRY(ca_label_cells(run, &model, &query, &labelling));
    CA_TRY(
        ca_give_verdicts(run, &dataset, query.samples, labelling.reason, labelling.is_unchecked));
    ca_progress_stage(context->progress, "Writing results");
    CA_TRY(ca_output_labelling(run, output, &dataset, &model, &labelling, &clusters));
    if (context->comm->rank == 0) {
        CA_TRY(ca_output_composition(run, output, &dataset, &samples, &model, &labelling));
        CA_TRY(ca_output_groups(run, output, &dataset, &samples, &model, &labelling));
    }
    CA_TRY(ca_label_report_add(report, &model, &query, &labelling));
    CA_TRY(ca_output_label_report(output, report, NULL));
    return ca_run_publish(run, output);
}

static const ca_option_group *const groups[] = {
    &model_options,     &ca_labelling_options, &ca_input_options,
    &ca_output_options, &ca_carry_options,     &ca_report_options,
    &ca_truth_options,  &ca_run_options,       NULL};

const ca_command ca_annotate_command = {
    .about = {"annotate", "Label cells with a model", "FILE... --model MODEL -o DIR",
              "cellarbor annotate query.h5ad --model model.h5 -o labelled\n"
              "mpirun -np 4 cellarbor annotate a.h5ad b.h5ad --model model.h5 -o labelled\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = annotate,
    .files = "labels.tsv counts.tsv"};
