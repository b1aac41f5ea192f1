/* The command that builds the studies' tree or takes a curator's, and trains a model on it. */
#include "commands/common/harmonizing.h"

#include "io/text_file.h"

typedef struct {
    int64_t kept_cells;
    double most_doubt;
    bool no_leaves;
} atlas_settings;

static const ca_option atlas_options[] = {
    {"kept-cells", CA_INTEGER, offsetof(atlas_settings, kept_cells), "N", "60000",
     "Cells whose counts the atlas keeps for later grafts; each label keeps at least 50",
     .most = 1e9},
    {"most-doubt", CA_REAL, offsetof(atlas_settings, most_doubt), "X", "0.5",
     "Flag a cell whose label is wrong with a greater probability", .most = 1},
    {"no-leaves", CA_FLAG, offsetof(atlas_settings, no_leaves),
     .help = "Neither find each cell's leaf nor judge its label"},
};

const ca_option_group ca_atlas_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_WRITE, "Model", atlas_options, atlas_settings);

static const ca_option options[] = {
    {"tree", CA_INPUT, offsetof(ca_harmonize_settings, curated_tree), "FILE",
     .help = "A tree.tsv that you have edited, to take as it is instead of searching for one"},
};

static const ca_option_group curation_options =
    CA_OPTION_GROUP("Input", options, ca_harmonize_settings);

static ca_status keep_cells(ca_run *run, ca_output *output, const ca_harmonized *atlas,
                            const ca_expression *expression, int64_t most) {
    int64_t kept;
    CA_TRY(ca_output_kept_cells(run->context, output, atlas, expression, most, &kept));
    json_object_update_new(
        run->record, json_pack("{sI sb sI}", "label_levels", (json_int_t)atlas->dataset.levels,
                               "kept_covariates", ca_has_covariates(&atlas->dataset), "kept_cells",
                               (json_int_t)kept));
    return CA_OK;
}

static ca_status place_cells(ca_arena *arena, const ca_harmonized *atlas, const ca_tree *tree,
                             ca_placement *placement) {
    CA_TRY(ca_tree_nodes_of(arena, tree, atlas->annotations.fitted, atlas->dataset.cells.total,
                            &placement->node_of));
    return ca_taxonomy_of_tree(arena, tree, &placement->taxonomy);
}

/* The finest labels of the study that has most. */
static ca_status most_labels_of_a_study(ca_arena *arena, const ca_harmonized *atlas,
                                        ca_names *most) {
    const ca_labelled *labelled = &atlas->annotations.labelled;
    bool *is_finest;
    const char **names;
    CA_NEW(arena, is_finest, labelled->count);
    CA_NEW_UNSET(arena, names, labelled->count);
    for (int64_t cell = 0; cell < atlas->dataset.cells.total; cell++)
        if (atlas->annotations.fitted[cell] >= 0)
            is_finest[atlas->annotations.fitted[cell]] = true;
    for (const int64_t *range = labelled->batch_starts;
         range < labelled->batch_starts + labelled->batches; range++) {
        ca_names own = {names + range[0], 0};
        for (int64_t at = range[0]; at < range[1]; at++)
            if (is_finest[at])
                own.items[own.count++] = labelled->annotations[at].label;
        *most = own.count > most->count ? own : *most;
    }
    return CA_OK;
}

/*
 * Refuses before the tree what training would after it. The labels of one study are taken to be
 * types of their own, unless a curator may have joined them.
 */
static ca_status check_training(const ca_context *context, const ca_harmonized *atlas,
                                const ca_model_settings *settings) {
    CA_ARENA(scratch, context->error);
    const int32_t labels = atlas->annotations.labelled.count;
    ca_placement placement = {0};
    ca_names sure = {0};
    if (atlas->curated) {
        CA_TRY(place_cells(&scratch, atlas, atlas->curated, &placement));
        return ca_train_check_placed(&atlas->dataset, settings, &placement, context->error);
    }
    if (!atlas->frozen && !atlas->settings.tree.constraints)
        CA_TRY(most_labels_of_a_study(&scratch, atlas, &sure));
    CA_TRY(ca_train_check(&atlas->dataset, settings, sure, labels, context->error));
    if (settings->method == CA_BY_SWARM && labels > CA_MOST_SWARM_TYPES)
        ca_progress_note(
            context->progress,
            "a swarm takes up to %d types, and only the tree will show how many the %d labels make",
            CA_MOST_SWARM_TYPES, labels);
    return CA_OK;
}

/* Integration has cut and scaled the matrix where it stood, so it is read again. */
static ca_status train(ca_run *run, ca_output *output, const atlas_settings *settings,
                       const ca_train_settings *fitting, const ca_harmonized *atlas,
                       ca_training *training, ca_leaves *leaves) {
    const ca_context *context = run->context;
    ca_progress_stage(context->progress, "Reading the studies again, to train");
    CA_TRY(place_cells(run->arena, atlas, &atlas->built.tree, &training->placement));
    CA_TRY(ca_expression_join(context, run->arena, &atlas->dataset, &fitting->expression,
                              &training->expression));
    CA_TRY(keep_cells(run, output, atlas, &training->expression, settings->kept_cells));
    CA_TRY(ca_train_placed(context, run->arena, &atlas->dataset, fitting, training));
    ca_record_training(run->record, &atlas->dataset, training);
    if (!settings->no_leaves) {
        CA_TRY(ca_leaves_find(context, run->arena, training, atlas, settings->most_doubt, leaves));
        json_object_set_new(run->record, "doubted_cells", json_integer(leaves->doubted_cells));
    }
    ca_slabs_clear(training->expression.values);
    return CA_OK;
}

static ca_status copy_ontology(ca_run *run, ca_output *output, const char *path) {
    CA_ARENA(scratch, run->context->error);
    const char *text, *copy;
    CA_TRY(ca_text_read(&scratch, path, &text));
    CA_TRY(ca_output_path(output, CA_ONTOLOGY_FILE, &copy));
    return ca_text_write(copy, text, scratch.error);
}

ca_status ca_run_build_atlas(ca_run *run, const ca_harmonize_settings *harmonizing,
                             const ca_dataset *dataset, ca_output *output) {
    const ca_context *context = run->context;
    atlas_settings settings;
    ca_train_settings fitting;
    ca_options_fill(&ca_atlas_options, run->values, &settings);
    ca_train_settings_read(run->values, &fitting);
    fitting.expression.only_to_fit = true;
    fitting.model.wants_out_of_fold = !settings.no_leaves;

    ca_harmonized atlas;
    ca_training training = {0};
    ca_leaves leaves = {0};
    CA_TRY(ca_run_prepare_tree(run, harmonizing, dataset, &atlas));
    if (atlas.has_genes)
        CA_TRY(check_training(context, &atlas, &fitting.model));
    if (ca_run_is_dry(run))
        return ca_run_estimate_tree(
            run, &atlas,
            (ca_planned_stages){.fit = &fitting.model, .kept_cells = settings.kept_cells});
    CA_TRY(ca_harmonize(context, run->arena, &atlas));
    ca_record_harmonized(run->record, &atlas);
    if (atlas.frozen && context->comm->rank == 0)
        CA_TRY(ca_output_changes(context, output, atlas.frozen, &atlas.built.tree));
    if (atlas.frozen)
        CA_TRY(ca_graft_blank_absent(context, &atlas));
    CA_TRY(atlas.has_genes ? train(run, output, &settings, &fitting, &atlas, &training, &leaves)
                           : keep_cells(run, output, &atlas, NULL, settings.kept_cells));
    CA_TRY(ca_run_write_tree(run, output, &atlas, &leaves));
    if (atlas.terms.path)
        CA_TRY(copy_ontology(run, output, atlas.terms.path));
    if (atlas.has_genes) {
        const char *path;
        CA_TRY(ca_output_path(output, "model.h5", &path));
        CA_TRY(ca_run_write_model(run, path, &atlas.built.tree, &training.model));
    }
    return ca_run_publish(run, output);
}

static ca_status build_atlas(ca_run *run) {
    ca_dataset_settings input;
    ca_harmonize_settings settings;
    CA_TRY(ca_harmonize_settings_read(run, &input, &settings));
    ca_options_add(&curation_options, run->values, &settings);

    ca_output *output;
    ca_dataset dataset;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_run_open_dataset(run, "Reading the studies", &input, &dataset));
    /* The command that built a tree still works once --tree is added to it. */
    if (settings.curated_tree) {
        if (settings.tree.constraints)
            ca_progress_note(run->context->progress, "--constraints has no effect with --tree");
        settings.tree.constraints = NULL;
        settings.tree.method = CA_TREE_SEARCH;
    }
    return ca_run_build_atlas(run, &settings, &dataset, output);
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
    .groups = groups,
    .run = build_atlas,
    .files = CA_ATLAS_FILES};
