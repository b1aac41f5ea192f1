/* The command that fits a model to labelled cells. */
#include "commands/common/dry_run.h"
#include "commands/common/labelling.h"
#include "commands/common/output.h"
#include "commands/common/request.h"

static const ca_option options[] = {
    {"tree", CA_INPUT, offsetof(ca_train_settings, tree), "FILE",
     .help = "A tree.tsv that places each batch's labels; without one, lineages are found"},
};

static const ca_option_group tree_options = CA_OPTION_GROUP("Input", options, ca_train_settings);

static ca_status open_reference(ca_run *run, const ca_tree *tree, ca_train_settings *settings,
                                ca_dataset *dataset) {
    ca_dataset_settings input;
    CA_TRY(ca_dataset_settings_read(run, &input));
    ca_train_settings_read(run->values, settings);
    if (tree && settings->tree)
        return ca_fail_usage(run->context->error, "give either a tree or --tree, not both");
    input.read_tree = settings->read_tree = tree;
    return ca_run_open_dataset(run, "Reading the reference", &input, dataset);
}

static ca_status estimate(ca_run *run) {
    ca_train_settings settings;
    ca_dataset dataset;
    ca_placement placement;
    CA_TRY(open_reference(run, NULL, &settings, &dataset));
    CA_TRY(ca_place_labels(run->context, run->arena, &dataset, &settings, &placement));
    settings.expression.only_to_fit = settings.expression.is_reference = true;
    return ca_run_estimate(run, &dataset,
                           &(ca_planned_stages){&settings.expression, .fit = &settings.model,
                                                .types = placement.taxonomy.ids.count - 1});
}

ca_status ca_run_train(ca_run *run, const ca_tree *tree, const char *path) {
    ca_train_settings settings;
    ca_dataset dataset;
    ca_training training;
    CA_TRY(open_reference(run, tree, &settings, &dataset));
    CA_TRY(ca_train(run->context, run->arena, &dataset, &settings, &training));
    ca_record_training(run->record, &dataset, &training);
    return ca_run_write_model(run, path, &training.placement.tree, &training.model);
}

static ca_status train(ca_run *run) {
    ca_output *output;
    const char *path;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FILE, &output));
    if (ca_run_is_dry(run))
        return estimate(run);
    CA_TRY(ca_output_path(output, NULL, &path));
    CA_TRY(ca_run_train(run, NULL, path));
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
    .groups = groups,
    .run = train};
