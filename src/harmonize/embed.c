#include "harmonize/embed.h"

#include "device/harmony.h"
#include "expression/dry_run.h"
#include "harmonize/embed_scvi.h"
#include "integrate/harmony.h"
#include "integrate/mixing.h"
#include "preprocess/pca.h"
#include "preprocess/variable_genes.h"
#include "report/page.h"

#include <math.h>

typedef enum { INTEGRATE_AUTO, INTEGRATE_HARMONY, INTEGRATE_SCVI, INTEGRATE_PCA } integration;

typedef struct {
    integration method;
    const char *embedding, *covariates;
    int64_t variable_genes, components;
    ca_harmony_settings harmony;
} embed_settings;

#define AT(field) offsetof(embed_settings, field)
static const ca_option options[] = {
    {"integrate", CA_CHOICE, AT(method), "auto|harmony|scvi|pca", "auto",
     "How to remove batch effects: auto is harmony, but lets the tree anchor the batches on "
     "matched labels; pca leaves them",
     .common = true},
    {"embedding", CA_TEXT, AT(embedding), "OBSM_KEY",
     .help = "Use this integrated embedding instead; no genes are then needed", .common = true},
    {"covariates", CA_TEXT, AT(covariates), "COLUMN,...",
     .help = "Columns of obs with more effects to remove, such as donor,assay; support resamples "
             "the first",
     .common = true},
    {"variable-genes", CA_INTEGER, AT(variable_genes), "N", "2000", "Genes to integrate on", 2,
     .most = 20000},
    {"components", CA_INTEGER, AT(components), "N", "50", "Principal components", 1, .most = 1000},
    {"harmony-clusters", CA_INTEGER, AT(harmony.clusters), "N", "100",
     "Most clusters; there is one for every 30 cells", 1, .most = CA_MOST_CLUSTERS},
    {"harmony-rounds", CA_INTEGER, AT(harmony.rounds), "N", "10", "Most rounds of correction", 1,
     .most = 1000},
    {"harmony-theta", CA_REAL, AT(harmony.theta), "X", "2",
     "How strongly clusters are made to mix batches", .most = 20},
    {"harmony-ridge", CA_REAL, AT(harmony.ridge), "X", "0.2",
     "Shrinkage of corrections, times a batch's expected cells in a cluster", 1e-6, .most = 1e6},
};
#undef AT

const ca_option_group ca_embed_options = CA_OPTION_GROUP("Integration", options, embed_settings);

static embed_settings settings_of(const ca_run *run) {
    embed_settings settings;
    ca_options_fill(&ca_embed_options, run->values, &settings);
    return settings;
}

bool ca_embedding_is_given(const ca_run *run) {
    return settings_of(run).embedding;
}

const char *ca_embed_covariates(const ca_run *run) {
    return settings_of(run).covariates;
}

ca_status ca_embed_read(ca_run *run, const ca_dataset *dataset, int32_t *fitted,
                        ca_expression *expression) {
    ca_expression_settings reading;
    ca_options_fill(&ca_expression_options, run->values, &reading);
    CA_TRY(ca_expression_join(run, dataset, &reading, expression));
    if (ca_embedding_is_given(run))
        return CA_OK;
    int64_t left = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        fitted[cell] = expression->is_empty[cell] ? -1 : fitted[cell];
        left += fitted[cell] >= 0 && expression->is_sampled[cell] &&
                expression->assays.core.has_assay[expression->assays.assay_of[cell]];
    }
    return left >= 2
               ? CA_OK
               : ca_fail_on_inputs(
                     run, "fewer than two of the cells to fit have counts in the shared genes");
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

ca_status ca_embed_choose_genes(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                                ca_expression *expression) {
    CA_ARENA(scratch, run->context->error);
    ca_progress_stage(run->context->progress, "Choosing variable genes");
    const ca_overlap *core = &expression->assays.core;
    const int64_t genes = expression->genes.count;
    int32_t *within, *batch_of;
    bool *is_chosen;
    CA_TRY(ca_groups_within(&scratch, &expression->assays, expression->assays.count,
                            core->has_assay, fitted, dataset->cells.total, &within));
    CA_TRY(
        fitted_groups(&scratch, dataset->cells, dataset->batch_of, within, expression, &batch_of));
    CA_NEW(&scratch, is_chosen, genes);
    CA_TRY(ca_variable_genes(run->context, expression->values, batch_of, dataset->batches.count,
                             genes > core->genes ? core->has_gene : NULL,
                             settings_of(run).variable_genes, is_chosen));
    const int64_t chosen = ca_count_genes(is_chosen, genes);
    if (!chosen && !ca_embedding_is_given(run))
        return ca_fail_on_inputs(run, "no shared gene varies between cells");
    json_object_set_new(run->record, "variable_genes", json_integer(chosen));
    return ca_expression_keep(run->arena, dataset, is_chosen, expression);
}

/* With auto, no component is spent on the strata's own shifts, of which there may be many. */
static ca_status find_components(ca_run *run, const embed_settings *settings,
                                 const ca_dataset *dataset, const int32_t *fitted,
                                 const ca_expression *expression, ca_matrix *scores) {
    CA_ARENA(scratch, run->context->error);
    ca_progress_stage(run->context->progress, "Finding principal components");
    int32_t *stratum_of;
    CA_TRY(fitted_groups(&scratch, dataset->cells, dataset->strata.group_of, fitted, expression,
                         &stratum_of));
    CA_TRY(ca_pca(run->context, run->arena, expression->values, stratum_of,
                  settings->method == INTEGRATE_AUTO ? dataset->strata.count : 1,
                  settings->components, scores));
    ca_slabs_clear(expression->values);
    return CA_OK;
}

static ca_status embed_linearly(ca_run *run, const embed_settings *settings,
                                const ca_dataset *dataset, const int32_t *fitted,
                                const ca_expression *expression, ca_matrix *embedding,
                                ca_matrix *plain, json_t *record) {
    const ca_context *context = run->context;
    CA_TRY(find_components(run, settings, dataset, fitted, expression, embedding));
    if (plain && settings->method == INTEGRATE_AUTO) {
        CA_TRY(ca_matrix_new(context->device, run->arena, embedding->rows, embedding->cols, NULL,
                             plain));
        CA_TRY(ca_device_copy(context->device, plain->data, embedding->data,
                              (size_t)(plain->rows * plain->cols) * sizeof(float)));
    }
    if (settings->method == INTEGRATE_PCA)
        return CA_OK;

    ca_progress_stage(context->progress, "Removing batch effects with Harmony");
    int64_t rounds;
    CA_TRY(ca_harmony(context, &settings->harmony, dataset->cells, dataset->strata.group_of,
                      dataset->strata.count, fitted, *embedding, &rounds));
    json_object_set_new(record, "rounds", json_integer(rounds));
    return CA_OK;
}

ca_status ca_record_mixing(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                           ca_matrix embedding) {
    ca_mixing mixing;
    ca_progress_stage(run->context->progress, "Measuring the embedding");
    const ca_grouping labels = {dataset->label_of, dataset->labels.count};
    CA_TRY(ca_measure_mixing(run->context, embedding, dataset->cells, fitted,
                             (ca_grouping){dataset->batch_of, dataset->batches.count}, labels,
                             &mixing));
    json_t *record =
        json_pack("{so so so}", "batch_asw", ca_json_number(mixing.batch), "batch_asw_scib",
                  ca_json_number(mixing.batch_scib), "label_asw", ca_json_number(mixing.label));
    json_object_set_new(run->record, "silhouettes", record);
    if (dataset->donors.count == dataset->batches.count)
        return CA_OK;
    CA_TRY(ca_measure_mixing(run->context, embedding, dataset->cells, fitted, dataset->donors,
                             labels, &mixing));
    json_object_set_new(record, "donor_asw", ca_json_number(mixing.batch));
    json_object_set_new(record, "donor_asw_scib", ca_json_number(mixing.batch_scib));
    return CA_OK;
}

ca_status ca_embed(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                   const ca_expression *expression, ca_matrix *embedding, ca_matrix *plain) {
    static const char *const methods[] = {"harmony", "harmony", "scvi", "pca"};
    const embed_settings settings = settings_of(run);
    json_t *record =
        json_pack("{ss}", "method", settings.embedding ? "given" : methods[settings.method]);
    json_object_set_new(run->record, "integration", record);
    if (settings.embedding) {
        if (expression->values)
            ca_slabs_clear(expression->values);
        CA_TRY(ca_end_if_dry(run, dataset, NULL));
        CA_TRY(ca_dataset_embedding(run, dataset, settings.embedding, embedding));
    } else if (settings.method == INTEGRATE_SCVI) {
        CA_TRY(ca_embed_scvi(run, dataset, fitted, expression, embedding, record));
    } else {
        CA_TRY(
            embed_linearly(run, &settings, dataset, fitted, expression, embedding, plain, record));
    }
    if (plain && (settings.embedding || settings.method != INTEGRATE_AUTO))
        *plain = *embedding;
    json_object_set_new(record, "dimensions", json_integer(embedding->cols));
    return CA_OK;
}
