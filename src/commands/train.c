/* The command that fits a model to labelled cells. */
#include "annotate/fitting.h"
#include "annotate/swarm_options.h"
#include "dataset/label_terms.h"
#include "dataset/selection.h"
#include "dataset/subtree.h"

typedef struct {
    const char *tree;
} train_settings;

static const ca_option options[] = {
    {"tree", CA_TEXT, offsetof(train_settings, tree), "FILE",
     .help = "A tree.tsv that places each batch's labels; without one, lineages are found"},
};

static const ca_option_group tree_options = CA_OPTION_GROUP("Input", options, train_settings);

static ca_status train(ca_run *run) {
    ca_input_settings input;
    ca_label_settings label;
    ca_expression_settings normalizing;
    train_settings settings;
    ca_options_fill(&ca_input_options, run->values, &input);
    ca_options_fill(&ca_label_options, run->values, &label);
    ca_options_fill(&ca_expression_options, run->values, &normalizing);
    normalizing.only_to_fit = true;
    ca_options_fill(&tree_options, run->values, &settings);
    ca_output *output;
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FILE, &output));

    ca_dataset dataset;
    ca_placement placement;
    ca_expression expression;
    ca_model model;
    ca_progress_stage(run->context->progress, "Reading the reference");
    CA_TRY(ca_dataset_open(run, &input, label.label_key, &dataset));
    CA_TRY(settings.tree ? ca_place_by_file(run, &dataset, settings.tree, &placement)
                         : ca_place_flat(run, &dataset, &placement));
    CA_TRY(ca_placement_add_terms(run, &dataset, &placement));
    CA_TRY(ca_expression_join(run, &dataset, &normalizing, &expression));
    CA_TRY(ca_model_fit(run, &dataset, &expression, &placement, &model, NULL));
    CA_TRY(ca_output_model(run, output, NULL, &placement.tree, &model));
    return ca_output_publish(run, output);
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
