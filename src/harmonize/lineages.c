/* Nodes, such as T cell, that no study names. */
#include "base/random.h"
#include "comm/sample.h"
#include "harmonize/harmonize.h"

#include <math.h>

/* Of each label, for its mean in the embedding. */
enum { SAMPLED_CELLS = 200 };

/*
 * The mean of logarithms falls with a study's depth, and that of counts does not. It follows from
 * the moments at hand if a gene is taken to be either absent from a cell or at one level.
 */
static float mean_of_gene(const void *source, int32_t annotation, int64_t gene) {
    const ca_profiles *profiles = source;
    const double cells = (double)profiles->cells[annotation];
    if (!cells || !profiles->measured[annotation][gene])
        return NAN;
    const double mean = profiles->means[annotation * profiles->genes + gene];
    if (mean <= 0)
        return (float)mean;
    const double variance = profiles->variances[annotation * profiles->genes + gene];
    const double level = mean + variance * (cells - 1) / cells / mean;
    return level > 40 ? (float)mean : logf(1 + (float)(mean / level) * (expf((float)level) - 1));
}

typedef struct {
    ca_sample sample;
    float *rows;
    int64_t cols;
} sampled_embedding;

static float mean_of_dimension(const void *source, int32_t annotation, int64_t col) {
    const sampled_embedding *points = source;
    const int64_t *range = points->sample.starts + annotation;
    double sum = 0;
    for (int64_t row = range[0]; row < range[1]; row++)
        sum += points->rows[row * points->cols + col];
    return range[1] > range[0] ? (float)(sum / (double)(range[1] - range[0])) : NAN;
}

ca_status ca_add_lineages(const ca_context *context, ca_arena *arena,
                          const ca_lineage_evidence *evidence, bool ignores_names, ca_tree *tree,
                          int64_t *count) {
    CA_ARENA(scratch, context->error);
    ca_lineage_settings settings = ca_lineage_defaults;
    settings.names_weight = ignores_names ? 0 : settings.names_weight;
    const int32_t before = tree->nodes;
    CA_TRY(ca_lineages_find(arena, &settings, evidence, tree));
    ca_names added = {0};
    CA_NEW(&scratch, added.items, tree->nodes - before);
    for (int32_t node = before; node < tree->nodes; node++)
        added.items[added.count++] = tree->lineages[node].name;
    if (added.count)
        ca_progress_note(context->progress, "lineages that no label names: %s",
                         CA_PREVIEW(added, 4, 512));
    *count = added.count;
    return CA_OK;
}

static ca_status sample_embedding(const ca_context *context, ca_arena *arena,
                                  const ca_harmonized *result, sampled_embedding *points) {
    const ca_share cells = result->dataset.cells;
    points->cols = result->embedding.rows.cols;
    CA_TRY(ca_sample_groups(arena, ca_random_key(context->seed, "cells for lineages"),
                            result->annotations.fitted, cells.total,
                            result->annotations.labelled.count, SAMPLED_CELLS, &points->sample));
    return ca_sample_rows(context, arena, result->embedding.rows, cells, &points->sample,
                          &points->rows);
}

ca_status ca_harmonize_lineages(const ca_context *context, ca_arena *arena, ca_harmonized *result) {
    const ca_tree *frozen = result->frozen;
    CA_ARENA(scratch, context->error);
    const ca_labelled *labelled = &result->annotations.labelled;
    const ca_profiles profiles = ca_label_profiles(&result->means);
    ca_tree *tree = &result->built.tree;
    if (frozen && context->comm->rank == 0)
        CA_TRY(ca_lineages_keep(arena, frozen, tree));
    if (result->curated || result->settings.no_lineages)
        return CA_OK;
    sampled_embedding points;
    ca_lineage_evidence evidence = {{profiles.genes, mean_of_gene, &profiles, result->means.symbols,
                                     labelled->batches, labelled->batch_of},
                                    result->terms.path ? &result->terms.ontology : NULL,
                                    result->terms.term_of,
                                    frozen,
                                    labelled};
    if (profiles.genes < CA_FEWEST_GENES) {
        CA_TRY(sample_embedding(context, &scratch, result, &points));
        evidence.features =
            (ca_label_features){points.cols, mean_of_dimension, &points, .studies = 1};
    }
    if (context->comm->rank != 0)
        return CA_OK;
    CA_TRY(ca_add_lineages(context, arena, &evidence, result->settings.tree.no_names, tree,
                           &result->added_lineages));
    return ca_tree_renumber(tree, context->error);
}
