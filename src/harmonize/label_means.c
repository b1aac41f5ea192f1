#include "harmonize/harmonize.h"

bool ca_label_means_fit(const ca_annotations *annotations, int64_t genes) {
    return annotations->labelled.count * genes <= CA_MOST_LABEL_MEANS;
}

ca_status ca_label_means_take(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                              const ca_annotations *annotations, const ca_expression *expression,
                              ca_label_means *profiles) {
    CA_ARENA(scratch, context->error);
    int32_t *group_of;
    profiles->genes = expression->genes;
    CA_TRY(ca_gene_symbols(arena, expression->genes, expression->aliases, &profiles->symbols));
    const ca_labelled *labelled = &annotations->labelled;
    const ca_assays *assays = &expression->assays;
    const bool **of_batch;
    int32_t *fitted;
    CA_TRY(ca_groups_within(&scratch, assays, assays->batches, NULL, annotations->fitted,
                            dataset->cells.total, &fitted));
    CA_TRY(
        ca_genes_of_batches(arena, assays, &expression->coverage, dataset->cells.total, &of_batch));
    CA_NEW_UNSET(arena, profiles->measured, labelled->count);
    for (int32_t at = 0; at < labelled->count; at++)
        profiles->measured[at] = of_batch[labelled->batch_of[at]];
    CA_TRY(ca_expression_sample(&scratch, expression, dataset->cells, fitted, &group_of));
    return ca_gene_moments(context, arena, expression->values, group_of,
                           annotations->labelled.count, false, &profiles->moments);
}

ca_profiles ca_label_profiles(const ca_label_means *means) {
    const ca_moments *moments = &means->moments;
    return (ca_profiles){means->genes.count, moments->cells, moments->means, moments->variances,
                         means->measured};
}
