/* The command that builds the studies' tree or takes a curator's, and trains a model on it. */
#include "atlas/finish.h"
#include "atlas/given_tree.h"
#include "dataset/subtree.h"

typedef struct {
    const char *tree;
} curation_settings;

static const ca_option options[] = {
    {"tree", CA_TEXT, offsetof(curation_settings, tree), "FILE",
     .help = "A tree.tsv that you have edited, to take as it is instead of searching for one"},
};

static const ca_option_group curation_options =
    CA_OPTION_GROUP("Input", options, curation_settings);

/* The command that built a tree still works once --tree is added to it. */
static ca_status take_tree(ca_run *run, const char *path, ca_harmonized *atlas) {
    ca_tree *tree;
    if (atlas->settings.constraints)
        ca_progress_note(run->context->progress, "--constraints has no effect with --tree");
    atlas->settings.constraints = NULL;
    atlas->settings.method = CA_TREE_SEARCH;
    CA_NEW(run->arena, tree, 1);
    atlas->curated = tree;
    return ca_given_tree_whole(run, path, atlas, tree);
}

static ca_status build_atlas(ca_run *run) {
    curation_settings settings;
    ca_options_fill(&curation_options, run->values, &settings);
    ca_output *output;
    ca_harmonized atlas;
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_harmonize_open(run, (ca_study_list){0}, &atlas));
    if (settings.tree)
        CA_TRY(take_tree(run, settings.tree, &atlas));
    CA_TRY(ca_harmonize_build(run, NULL, &atlas));
    CA_TRY(ca_atlas_finish(run, output, 0, &atlas));
    return ca_output_publish(run, output);
}

static const ca_option_group *const groups[] = {CA_ATLAS_OPTIONS, &curation_options,
                                                &ca_subtree_options, &ca_run_options, NULL};

const ca_command ca_atlas_command = {
    .about =
        {"atlas", "Build the studies' tree, and train a model on it",
         "FILE... --label-key COLUMN [--batch-key COLUMN] -o DIR",
         "cellarbor atlas a.h5ad b.h5ad c.h5ad --label-key cell_type -o atlas\n"
         "cellarbor atlas a.h5ad b.h5ad c.h5ad --label-key cell_type --tree edited.tsv -o curated\n"
         "cellarbor annotate query.h5ad --model atlas/model.h5 -o labels\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = build_atlas};
