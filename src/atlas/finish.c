#include "atlas/finish.h"

#include "atlas/kept_cells.h"
#include "output/term_outputs.h"

typedef struct {
    int64_t kept_cells;
} atlas_settings;

static const ca_option options[] = {
    {"kept-cells", CA_INTEGER, offsetof(atlas_settings, kept_cells), "N", "60000",
     "Cells whose counts the atlas keeps for later grafts; each label keeps at least 50",
     .most = 1e9},
};

const ca_option_group ca_atlas_options = CA_OPTION_GROUP("Model", options, atlas_settings);

/* Places the cells that take part in the tree. */
static ca_status place(ca_run *run, const ca_harmonized *atlas, ca_placement *placement) {
    const ca_tree *tree = &atlas->built.tree;
    const int64_t cells = atlas->dataset.cells.total;
    CA_NEW_UNSET(run->arena, placement->node_of, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t annotation = atlas->annotations.fitted[cell];
        placement->node_of[cell] = annotation < 0 ? -1 : tree->node_of[annotation];
    }
    return ca_taxonomy_of_tree(run->arena, tree, &placement->taxonomy);
}

/* Integration has cut and scaled the matrix where it stood, so it is read again. */
static ca_status train(ca_run *run, ca_output *output, int64_t old_files, int64_t kept_cells,
                       ca_harmonized *atlas, ca_model *model) {
    const bool wants_leaves = ca_leaves_are_wanted(run);
    ca_expression_settings reading;
    ca_expression expression;
    ca_placement placement = {0};
    float *out_of_fold = NULL;
    ca_options_fill(&ca_expression_options, run->values, &reading);
    reading.only_to_fit = true;
    ca_progress_stage(run->context->progress, "Reading the studies again, to train");
    CA_TRY(place(run, atlas, &placement));
    CA_TRY(ca_expression_join(run, &atlas->dataset, &reading, &expression));
    CA_TRY(ca_output_kept_cells(run, output, atlas, &expression, kept_cells));
    CA_TRY(ca_model_fit(run, &atlas->dataset, &expression, &placement, model,
                        wants_leaves ? &out_of_fold : NULL));
    const ca_fitted_atlas fitted = {model, &expression, placement.node_of, out_of_fold};
    if (wants_leaves)
        CA_TRY(ca_leaves_find(run, &fitted, old_files, atlas));
    ca_slabs_clear(expression.values);
    return CA_OK;
}

ca_status ca_atlas_finish(ca_run *run, ca_output *output, int64_t old_files, ca_harmonized *atlas) {
    atlas_settings settings;
    ca_model model;
    ca_options_fill(&ca_atlas_options, run->values, &settings);
    CA_TRY(atlas->has_genes ? train(run, output, old_files, settings.kept_cells, atlas, &model)
                            : ca_output_kept_cells(run, output, atlas, NULL, settings.kept_cells));
    CA_TRY(ca_harmonize_write(run, output, atlas));
    if (atlas->terms.path)
        CA_TRY(ca_output_ontology(run, output, atlas->terms.path));
    return atlas->has_genes ? ca_output_model(run, output, "model.h5", &atlas->built.tree, &model)
                            : CA_OK;
}
