/* The command that builds the studies' tree, and trains a model on it. */
#include "pipeline/atlas/finish.h"
#include "pipeline/studies/subtree.h"

static ca_status build_atlas(ca_run *run) {
    ca_output *output;
    ca_harmonized atlas;
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_harmonize_open(run, (ca_study_list){0}, &atlas));
    CA_TRY(ca_harmonize_build(run, NULL, &atlas));
    CA_TRY(ca_atlas_finish(run, output, 0, &atlas));
    return ca_output_publish(run, output);
}

static const ca_option_group *const groups[] = {CA_ATLAS_OPTIONS, &ca_subtree_options,
                                                &ca_run_options, NULL};

const ca_command ca_atlas_command = {
    .about = {"atlas", "Build the studies' tree, and train a model on it",
              "FILE... --label-key COLUMN [--batch-key COLUMN] -o DIR",
              "cellarbor atlas a.h5ad b.h5ad c.h5ad --label-key cell_type -o atlas\n"
              "cellarbor annotate query.h5ad --model atlas/model.h5 -o labels\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = build_atlas};
