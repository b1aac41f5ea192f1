/* The command that puts the studies in one embedding. */
#include "commands/common/dry_run.h"
#include "commands/common/harmonizing.h"

/* Harmony takes some 80 KB for each. */
enum { MOST_BATCHES = 20000 };

/* Excluded cells, and those without a batch, are embedded, but take no part in any fit. */
static ca_status choose_fitted(ca_run *run, const ca_dataset *dataset, int32_t **fitted) {
    CA_TRY(ca_check_batch_count(run->context->error, dataset, MOST_BATCHES));
    CA_NEW_UNSET(run->arena, *fitted, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        (*fitted)[cell] = ca_is_excluded(dataset, cell) ? -1 : dataset->batch_of[cell];
    return CA_OK;
}

static ca_status integrate(ca_run *run) {
    const ca_context *context = run->context;
    ca_dataset_settings input;
    ca_embed_settings settings;
    CA_TRY(ca_embed_settings_read(run, &input, &settings));

    ca_output *output;
    ca_dataset dataset;
    int32_t *fitted;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_run_open_dataset(run, "Reading the studies", &input, &dataset));
    CA_TRY(choose_fitted(run, &dataset, &fitted));
    CA_TRY(ca_embed_check(&settings, &dataset, context->error));
    if (ca_run_is_dry(run))
        return ca_run_estimate(
            run, &dataset,
            &(ca_planned_stages){settings.given ? NULL : &settings.expression, .embed = &settings});

    ca_expression joined = {0}, chosen = {0};
    ca_embedding embedding;
    if (!settings.given) {
        CA_TRY(ca_embed_read(context, run->arena, &settings, &dataset, fitted, &joined));
        chosen = joined;
        CA_TRY(ca_embed_choose_genes(context, run->arena, &settings, &dataset, fitted, &chosen));
    }
    CA_TRY(ca_embed(context, run->arena, &settings, &dataset, fitted, &joined, &chosen,
                    (ca_view_visitor){0}, &embedding));
    ca_record_embedding(run->record, &settings, &dataset, &joined, &embedding);

    ca_progress_stage(context->progress, "Writing");
    const ca_cell_column labels = {"label", dataset.shown.labels, .codes = dataset.shown.label_of};
    CA_TRY(ca_output_embedded_cells(context, output, &dataset, &labels, dataset.labels.count > 0,
                                    embedding.rows, false));
    return ca_run_publish(run, output);
}

static const ca_option_group *const groups[] = {&ca_input_options,      &ca_optional_label_options,
                                                &ca_selection_options,  &ca_subtree_options,
                                                &ca_expression_options, &ca_output_options,
                                                &ca_embed_options,      &ca_scvi_options,
                                                &ca_run_options,        NULL};

const ca_command ca_integrate_command = {
    .about = {"integrate", "Embed the cells of several studies, without their batch effects",
              "FILE... [--batch-key COLUMN] [--label-key COLUMN] -o DIR",
              "cellarbor integrate a.h5ad b.h5ad c.h5ad -o embedding\n"
              "cellarbor integrate all.h5ad --batch-key study --integrate scvi -o embedding\n"
              "cellarbor integrate all.h5ad --batch-key study --label-key cell_type --embedding "
              "X_umap -o "
              "scores\n"},
    .groups = groups,
    .run = integrate};
