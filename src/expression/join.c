/* Reads several studies on the union of their genes, or again on an overlap of those. */
#include "expression/measured_genes.h"
#include "expression/read_steps.h"
#include "preprocess/preprocess.h"

#include <inttypes.h>

static void note_sample(const ca_context *context, const ca_dataset *dataset,
                        ca_expression *expression) {
    const ca_share cells = dataset->cells;
    int64_t sampled = 0, included = 0;
    for (int64_t at = 0; at < dataset->file_count; at++)
        included += dataset->files[at].included;
    for (int64_t cell = 0; cell < cells.total; cell++)
        sampled += expression->is_sampled[cell];
    if (sampled < included)
        ca_progress_note(context->progress,
                         "fitting on %" PRId64 " of %" PRId64 " cells; see --fit-cells", sampled,
                         included);
    expression->sampled_cells = sampled;
}

static void note_genes(const ca_context *context, const ca_dataset *dataset,
                       const ca_assays *assays) {
    const ca_overlap *core = &assays->core;
    ca_progress *progress = context->progress;

    int64_t narrow = 0;
    for (int64_t batch = 0; batch < assays->count; batch++)
        narrow += !core->has_assay[batch];
    if (core->genes < assays->genes)
        ca_progress_note(progress, "the studies have %" PRId64 " genes; %s share %" PRId64,
                         assays->genes, narrow ? "the widest" : "all of them", core->genes);
    for (int64_t batch = 0, noted = 0; batch < assays->batches; batch++) {
        const int64_t genes = ca_count_genes(assays->genes_of[batch], assays->genes);
        if (!core->has_assay[batch] && noted++ < CA_NOTED_FILES)
            ca_progress_note(
                progress, "'%s' has %" PRId64 " genes, and shares %" PRId64 " with the widest",
                dataset->batches.items[batch], genes,
                ca_count_shared_genes(assays->genes_of[batch], core->has_gene, assays->genes));
    }
    int64_t apart = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        apart += assays->assay_of[cell] >= assays->batches && dataset->batch_of[cell] >= 0 &&
                 !ca_is_excluded(dataset, cell);
    if (apart)
        ca_progress_note(
            progress,
            "%" PRId64 " cells have far fewer genes than others of their batch, so a tree "
            "rests on those others; to compare them too, make them a batch of their own",
            apart);
}

/* Each core gene's share of a cell's total. Values are linear, on each batch's own scale. */
static ca_status find_core_shares(const ca_context *context, const ca_dataset *dataset,
                                  const ca_expression *expression, float *shares) {
    enum { POOLS = 16 }; /* of batches */
    CA_ARENA(scratch, context->error);
    const ca_overlap *core = &expression->assays.core;
    int32_t *pool_of;
    ca_matrix64 sums;
    double pools = 0;
    CA_TRY(ca_expression_sample(&scratch, expression, dataset->cells, expression->assays.assay_of,
                                &pool_of));
    for (int64_t row = 0; row < dataset->cells.count; row++)
        pool_of[row] =
            pool_of[row] >= 0 && core->has_assay[pool_of[row]] ? pool_of[row] % POOLS : -1;
    const ca_grouped_cells cells = {expression->values, pool_of, POOLS, .are_sample = true};
    CA_TRY(ca_gene_sums(context, &scratch, cells, &sums));
    for (const double *pool = sums.data; pool < sums.data + POOLS * sums.cols; pool += sums.cols) {
        double total = 0;
        for (int64_t gene = 0; gene < sums.cols; gene++)
            total += core->has_gene[gene] ? pool[gene] : 0;
        pools += total > 0;
        for (int64_t gene = 0; total > 0 && gene < sums.cols; gene++)
            shares[gene] += core->has_gene[gene] ? (float)(pool[gene] / total) : 0;
    }
    for (int64_t gene = 0; pools > 0 && gene < sums.cols; gene++)
        shares[gene] /= (float)pools;
    return CA_OK;
}

/* A cell that measured only some of the core's genes gets the total that those usually have. */
static ca_status scale_joined(const ca_context *context, const ca_dataset *dataset,
                              ca_total_genes total_genes, ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    const ca_coverage *coverage = &expression->coverage;
    const ca_overlap *core = &expression->assays.core;
    float *shares = NULL;
    double *parts;
    CA_NEW(&scratch, parts, coverage->sets);
    for (int64_t set = 0; set < coverage->sets; set++) {
        parts[set] = 1;
        if (total_genes == CA_TOTAL_ALL ||
            ca_count_shared_genes(ca_gene_set(coverage, set), core->has_gene, coverage->genes) ==
                core->genes)
            continue;
        if (!shares) {
            CA_NEW(&scratch, shares, coverage->genes);
            CA_TRY(find_core_shares(context, dataset, expression, shares));
        }
        parts[set] = ca_part_measured(coverage, set, shares);
    }
    return ca_scale_cells(context, dataset, coverage, parts, expression);
}

static ca_status join_genes(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                            ca_expression *expression) {
    ca_gene_map *maps;
    CA_NEW(arena, maps, dataset->file_count);
    CA_TRY(ca_genes_join(context, arena, dataset, &expression->genes, &expression->aliases, maps));
    expression->maps = maps;
    CA_TRY(ca_measured_find(arena, dataset, maps, expression->genes.count, &expression->coverage));
    return ca_assays_find(arena, dataset, &expression->coverage, &expression->assays);
}

bool ca_expression_can_join(const ca_context *context, const ca_dataset *dataset) {
    CA_ARENA(scratch, context->error);
    const ca_context silent = {scratch.error, .progress = &(ca_progress){0}};
    ca_expression expression;
    return join_genes(&silent, &scratch, dataset, &expression) == CA_OK;
}

static ca_status load_joined(const ca_context *context, ca_arena *arena, ca_arena *scratch,
                             const ca_dataset *dataset, const ca_expression_settings *settings,
                             ca_gene_tally *tally, ca_expression *expression, ca_loaded *loaded) {
    const ca_overlap *core = &expression->assays.core;

    const ca_load_plan plan = {expression->maps,
                               expression->genes.count,
                               .needed = expression->sample,
                               .is_narrowed = settings->only_to_fit,
                               .is_counted = core->has_gene,
                               .tally = tally};
    return ca_load_rows(context, arena, scratch, dataset, &plan, loaded);
}

ca_status ca_expression_plan(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                             const ca_expression_settings *settings, ca_expression *expression) {
    *expression = (ca_expression){.only_to_fit = settings->only_to_fit};
    CA_TRY(join_genes(context, arena, dataset, expression));
    for (int64_t at = 0; at < dataset->file_count; at++)
        ca_report_matrix(context, dataset, at, &expression->maps[at]);
    return ca_draw_sample(context, arena, dataset, settings, &expression->assays, expression);
}

ca_status ca_expression_join(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                             const ca_expression_settings *settings, ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    ca_gene_tally *tally;
    ca_loaded loaded;
    bool has_gaps;
    CA_TRY(ca_expression_plan(context, arena, dataset, settings, expression));
    ca_names symbols;
    CA_TRY(ca_gene_symbols(&scratch, expression->genes, expression->aliases, &symbols));
    CA_TRY(ca_gene_tally_new(&scratch, dataset, expression->maps, symbols, NULL, &tally));
    CA_TRY(load_joined(context, arena, &scratch, dataset, settings, tally, expression, &loaded));
    CA_TRY(ca_gaps_remove(context, arena, dataset, expression->maps, loaded.gaps,
                          &expression->coverage, &has_gaps));
    CA_TRY(ca_padding_remove(context, arena, tally, &expression->coverage, &expression->padded));
    if (has_gaps || expression->padded.count) {
        /* The totals were over genes that some batches turn out to lack. */
        ca_slabs_clear(loaded.slabs);
        CA_TRY(ca_assays_find(arena, dataset, &expression->coverage, &expression->assays));
        CA_TRY(ca_draw_sample(context, arena, dataset, settings, &expression->assays, expression));
        CA_TRY(load_joined(context, arena, &scratch, dataset, settings, NULL, expression, &loaded));
    }
    note_genes(context, dataset, &expression->assays);
    note_sample(context, dataset, expression);
    CA_TRY(ca_make_linear(context, arena, dataset, &loaded, settings->total_genes, expression));
    return scale_joined(context, dataset, settings->total_genes, expression);
}

static ca_status find_skipped(ca_arena *arena, const ca_dataset *dataset, const int32_t *assay_of,
                              const bool *has_assay, const bool **is_skipped) {
    bool *flags;
    CA_NEW_UNSET(arena, flags, dataset->file_count);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        flags[at] = true;
        for (int64_t cell = file->first; flags[at] && cell < file->first + file->cells; cell++)
            flags[at] = !has_assay[assay_of[cell]];
    }
    *is_skipped = flags;
    return CA_OK;
}

ca_status ca_expression_of_overlap(const ca_context *context, ca_arena *arena,
                                   const ca_dataset *dataset, const ca_expression *joined,
                                   ca_total_genes total_genes, const ca_overlap *overlap,
                                   ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    int32_t *number_of;
    ca_ints kept;
    ca_loaded loaded;
    ca_load_plan plan = {.genes = overlap->genes, .needed = joined->sample};
    *expression = *joined;
    expression->assays.core = *overlap;
    CA_TRY(ca_number_genes(&scratch, overlap->has_gene, joined->genes.count, &number_of, &kept));
    CA_TRY(ca_expression_rename(arena, dataset, kept.data, kept.count, expression));
    CA_TRY(ca_gene_maps_select(&scratch, dataset, joined->maps, number_of, kept.count, &plan.maps));
    CA_TRY(find_skipped(&scratch, dataset, joined->assays.assay_of, overlap->has_assay,
                        &plan.is_skipped));
    CA_TRY(ca_load_rows(context, arena, &scratch, dataset, &plan, &loaded));
    CA_TRY(ca_make_linear(context, arena, dataset, &loaded, total_genes, expression));
    return ca_scale_cells(context, dataset, NULL, NULL, expression);
}
