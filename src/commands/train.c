/* The command that fits a model to labelled cells. */
#include "annotate/fitting.h"
#include "annotate/swarm_options.h"
#include "commands/dry_run.h"
#include "commands/inputs.h"
#include "commands/output.h"

typedef struct {
    const char *tree;
} train_settings;

static const ca_option options[] = {
    {"tree", CA_TEXT, offsetof(train_settings, tree), "FILE",
     .help = "A tree.tsv that places each batch's labels; without one, lineages are found"},
};

static const ca_option_group tree_options = CA_OPTION_GROUP("Input", options, train_settings);

static ca_status train(ca_run *run) {
    ca_dataset_settings input;
    ca_ontology_settings ontology;
    ca_expression_settings normalizing;
    train_settings settings;
    CA_TRY(ca_dataset_settings_read(run, &input));
    ca_options_fill(&ca_ontology_options, run->values, &ontology);
    ca_options_fill(&ca_expression_options, run->values, &normalizing);
    normalizing.only_to_fit = true;
    ca_options_fill(&tree_options, run->values, &settings);
    ca_output *output;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FILE, &output));

    ca_dataset dataset;
    ca_placement placement;
    ca_expression expression;
    ca_model model;
    ca_progress_stage(run->context->progress, "Reading the reference");
    CA_TRY(ca_run_open_dataset(run, &input, &dataset));
    CA_TRY(settings.tree ? ca_place_by_file(run->arena, &dataset, settings.tree, &placement)
                         : ca_place_flat(run->arena, &dataset, &placement));
    CA_TRY(ca_placement_add_terms(run->context, run->arena, &ontology, &dataset, &placement));
    ca_record_terms(run->record, placement.terms);
    if (ca_run_is_dry(run))
        return ca_run_estimate(
            run, &dataset,
            &(ca_planned_stages){&normalizing, .discriminant_genes = ca_discriminant_genes(run)});
    CA_TRY(ca_expression_join(run->context, run->arena, &dataset, &normalizing, &expression));
    ca_record_expression(run->record, &dataset, &expression);
    CA_TRY(ca_model_fit(run, &dataset, &expression, &placement, &model, NULL));
    CA_TRY(ca_run_write_model(run, output, NULL, &placement.tree, &model));
    return ca_run_publish(run, output);
}

static const ca_option_group *const groups[] = {&ca_label_options,
                                                &ca_input_options,
                                                &tree_options,
                                                &ca_selection_options,
                                                &ca_subtree_options,
                                                &ca_ontology_options,
                                                &ca_output_options,
                                                &ca_expression_options,
                                                &ca_fitting_options,
                                                &ca_lineage_options,
                                                &ca_swarm_options,
                                                &ca_run_options,
                                                NULL};

const ca_command ca_train_command = {
    .about =
        {"train", "Fit a model to labelled cells", "FILE... --label-key COLUMN -o MODEL",
         "cellarbor train reference.h5ad --label-key cell_type -o model.h5\n"
         "cellarbor train a.h5ad b.h5ad --label-key cell_type --preset scsorterdl -o model.h5\n"
         "cellarbor train a.h5ad b.h5ad --label-key cell_type --tree out/tree.tsv -o model.h5\n"
         "mpirun -np 4 cellarbor train atlas.h5ad --label-key cell_type -o model.h5\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = train};
