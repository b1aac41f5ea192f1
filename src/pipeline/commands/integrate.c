/* The command that puts the studies in one embedding. */
#include "pipeline/harmonizing/annotations.h"
#include "pipeline/harmonizing/embed_scvi.h"
#include "pipeline/harmonizing/views.h"
#include "pipeline/outputs/outputs.h"
#include "pipeline/studies/selection.h"
#include "pipeline/studies/subtree.h"

/* Excluded cells, and those without a batch, are embedded, but take no part in any fit. */
static ca_status choose_fitted(ca_run *run, const ca_studies *studies, int32_t **fitted) {
    CA_TRY(ca_check_batch_count(run, studies));
    CA_NEW_UNSET(run->arena, *fitted, studies->cells.total);
    for (int64_t cell = 0; cell < studies->cells.total; cell++)
        (*fitted)[cell] = ca_is_excluded(studies, cell) ? -1 : studies->batch_of[cell];
    return CA_OK;
}

static ca_status write_cells(ca_run *run, ca_output *output, const ca_studies *studies,
                             ca_matrix embedding) {
    CA_ARENA(scratch, run->context->error);
    ca_cell_matrix matrix;
    CA_TRY(ca_embedding_for_output(run->context->device, &scratch, embedding, &matrix));
    const ca_cell_column labels = {"label", studies->shown.labels,
                                   .codes = studies->shown.label_of};
    return ca_output_cells(run, output, studies, &labels, studies->labels.count > 0, &matrix,
                           false);
}

static ca_status integrate(ca_run *run) {
    ca_input_settings input;
    ca_label_settings labels;
    ca_options_fill(&ca_input_options, run->values, &input);
    ca_options_fill(&ca_optional_label_options, run->values, &labels);
    input.covariates = ca_embed_covariates(run);

    ca_output *output;
    ca_studies studies;
    int32_t *fitted;
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FOLDER, &output));
    ca_progress_stage(run->context->progress, "Reading the studies");
    CA_TRY(ca_studies_open(run, &input, labels.label_key, &studies));
    CA_TRY(choose_fitted(run, &studies, &fitted));

    ca_expression joined = {0}, chosen = {0};
    ca_matrix embedding;
    if (!ca_embedding_is_given(run)) {
        CA_TRY(ca_embed_read(run, &studies, fitted, &joined));
        chosen = joined;
        CA_TRY(ca_embed_choose_genes(run, &studies, fitted, &chosen));
    }
    CA_TRY(
        ca_embed_views(run, &studies, fitted, &joined, &chosen, (ca_view_visitor){0}, &embedding));

    ca_progress_stage(run->context->progress, "Writing");
    CA_TRY(write_cells(run, output, &studies, embedding));
    return ca_output_publish(run, output);
}

static const ca_option_group *const groups[] = {&ca_input_options,      &ca_optional_label_options,
                                                &ca_selection_options,  &ca_subtree_options,
                                                &ca_expression_options, &ca_output_options,
                                                &ca_embed_options,      &ca_scvi_options,
                                                &ca_run_options,        NULL};

const ca_command ca_integrate_command = {
    {"integrate", "Embed the cells of several studies, without their batch effects",
     "FILE... [--batch-key COLUMN] [--label-key COLUMN] -o DIR",
     "cellarbor integrate a.h5ad b.h5ad c.h5ad -o embedding\n"
     "cellarbor integrate all.h5ad --batch-key study --integrate scvi -o embedding\n"
     "cellarbor integrate all.h5ad --batch-key study --label-key cell_type --embedding X_umap -o "
     "scores\n"},
    1,
    INT32_MAX,
    groups,
    integrate};
