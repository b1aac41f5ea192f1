/* The genes of one view, and its integration. */
#include "embed/embed.h"

#include "preprocess/preprocess.h"

ca_status ca_embed_check(const ca_embed_settings *settings, const ca_dataset *dataset,
                         ca_error *error) {
    const ca_scvi_settings *scvi = &settings->scvi;
    if (settings->given)
        return ca_dataset_embedding_width(dataset, settings->given, &(int64_t){0}, error);
    if (settings->method == CA_INTEGRATE_SCVI && scvi->training.patience && scvi->held_out == 0)
        return ca_fail_usage(error, "--scvi-patience needs --scvi-held-out above 0");
    return CA_OK;
}

ca_status ca_embed_read(const ca_context *context, ca_arena *arena,
                        const ca_embed_settings *settings, const ca_dataset *dataset,
                        int32_t *fitted, ca_expression *expression) {

    CA_TRY(ca_expression_join(context, arena, dataset, &settings->expression, expression));
    if (settings->given)
        return CA_OK;
    int64_t left = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        fitted[cell] = expression->is_empty[cell] ? -1 : fitted[cell];
        left += fitted[cell] >= 0 && expression->is_sampled[cell] &&
                expression->assays.core.has_assay[expression->assays.assay_of[cell]];
    }
    return left >= 2 ? CA_OK
                     : ca_fail_on_dataset(
                           context->error, dataset,
                           "fewer than two of the cells to fit have counts in the shared genes");
}

/* The groups of this rank's cells, or -1 for those that are not fitted. */
static ca_status fitted_groups(ca_arena *arena, ca_share cells, const int32_t *group_of,
                               const int32_t *fitted, const ca_expression *expression,
                               int32_t **own) {
    CA_TRY(ca_expression_sample(arena, expression, cells, fitted, own));
    for (int64_t at = 0; at < cells.count; at++)
        (*own)[at] = (*own)[at] < 0 ? -1 : group_of[cells.first + at];
    return CA_OK;
}

ca_status ca_embed_choose_genes(const ca_context *context, ca_arena *arena,
                                const ca_embed_settings *settings, const ca_dataset *dataset,
                                const int32_t *fitted, ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    ca_progress_stage(context->progress, "Choosing variable genes");
    const ca_overlap *core = &expression->assays.core;
    const int64_t genes = expression->genes.count;
    int32_t *within, *batch_of;
    bool *is_chosen;
    CA_TRY(ca_groups_within(&scratch, &expression->assays, expression->assays.count,
                            core->has_assay, fitted, dataset->cells.total, &within));
    CA_TRY(
        fitted_groups(&scratch, dataset->cells, dataset->batch_of, within, expression, &batch_of));
    CA_NEW(&scratch, is_chosen, genes);
    const int64_t batches = dataset->batches.count, voters = ca_min(batches, CA_MOST_VOTERS);
    for (int64_t at = 0; at < dataset->cells.count; at++)
        batch_of[at] = batch_of[at] < 0 ? -1 : (int32_t)(batch_of[at] * voters / batches);
    CA_TRY(ca_variable_genes(context, expression->values, batch_of, voters,
                             genes > core->genes ? core->has_gene : NULL, settings->variable_genes,
                             is_chosen));
    const int64_t chosen = ca_count_genes(is_chosen, genes);
    if (!chosen && !settings->given)
        return ca_fail_on_dataset(context->error, dataset, "no shared gene varies between cells");

    return ca_expression_keep(arena, dataset, is_chosen, expression);
}

/* With auto, no component is spent on the strata's own shifts, of which there may be many. */
static ca_status find_components(const ca_context *context, ca_arena *arena,
                                 const ca_embed_settings *settings, const ca_dataset *dataset,
                                 const int32_t *fitted, const ca_expression *expression,
                                 ca_matrix *scores) {
    CA_ARENA(scratch, context->error);
    ca_progress_stage(context->progress, "Finding principal components");
    int32_t *stratum_of;
    CA_TRY(fitted_groups(&scratch, dataset->cells, dataset->strata.group_of, fitted, expression,
                         &stratum_of));
    CA_TRY(ca_pca(context, arena, expression->values, stratum_of,
                  settings->method == CA_INTEGRATE_AUTO ? dataset->strata.count : 1,
                  settings->components, scores));
    ca_slabs_clear(expression->values);
    return CA_OK;
}

static ca_status embed_linearly(const ca_context *context, ca_arena *arena,
                                const ca_embed_settings *settings, const ca_dataset *dataset,
                                const int32_t *fitted, const ca_expression *expression,
                                bool keeps_plain, ca_embedding *result) {
    ca_matrix *embedding = &result->rows, *plain = &result->plain;
    CA_TRY(find_components(context, arena, settings, dataset, fitted, expression, embedding));
    if (keeps_plain && settings->method == CA_INTEGRATE_AUTO) {
        CA_TRY(
            ca_matrix_new(context->device, arena, embedding->rows, embedding->cols, NULL, plain));
        CA_TRY(ca_device_copy(context->device, plain->data, embedding->data,
                              (size_t)(plain->rows * plain->cols) * sizeof(float)));
    }
    if (settings->method == CA_INTEGRATE_PCA)
        return CA_OK;

    ca_progress_stage(context->progress, "Removing batch effects with Harmony");
    return ca_harmony(context, &settings->harmony, dataset->cells, dataset->strata.group_of,
                      dataset->strata.count, fitted, *embedding, &result->harmony_rounds);
}

ca_status ca_embed_view(const ca_context *context, ca_arena *arena,
                        const ca_embed_settings *settings, const ca_dataset *dataset,
                        const int32_t *fitted, const ca_expression *expression, bool keeps_plain,
                        ca_embedding *result) {
    if (settings->given) {
        if (expression->values)
            ca_slabs_clear(expression->values);
        CA_TRY(ca_dataset_embedding(context, arena, dataset, settings->given, &result->rows));
    } else if (settings->method == CA_INTEGRATE_SCVI) {
        CA_TRY(ca_embed_scvi(context, arena, settings->scvi, dataset, fitted, expression, result));
    } else {
        CA_TRY(embed_linearly(context, arena, settings, dataset, fitted, expression, keeps_plain,
                              result));
    }
    if (settings->given || settings->method != CA_INTEGRATE_AUTO)
        result->plain = result->rows;
    return CA_OK;
}
