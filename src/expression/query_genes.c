/* Reads studies on the genes of a model. */
#include "base/order.h"
#include "expression/expression.h"
#include "expression/measured_genes.h"
#include "expression/read_steps.h"

#include <inttypes.h>
#include <math.h>

/* A report draws its map from these cells, and so needs no pass over the others. */
enum { QUERY_SAMPLE = 50000 };

ca_status ca_expression_match(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                              const ca_reference_genes *reference, ca_expression *expression) {
    const int64_t genes = reference->genes.count;
    ca_gene_map *maps;
    CA_NEW(arena, maps, dataset->file_count);
    CA_TRY(ca_genes_match(context, arena, dataset, reference->genes, reference->aliases, maps));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        ca_report_matrix(context, dataset, at, &maps[at]);
        if (dataset->file_count <= CA_NOTED_FILES)
            ca_progress_note(context->progress,
                             "%s: has %" PRId64 " of the model's %" PRId64 " genes", file->path,
                             maps[at].matched, genes);
    }
    *expression = (ca_expression){.genes = reference->genes, .maps = maps};
    ca_coverage *coverage = &expression->coverage;
    CA_TRY(ca_measured_find(arena, dataset, maps, genes, coverage));
    for (int64_t at = 0; reference->total_genes == CA_TOTAL_SHARED && at < dataset->file_count;
         at++) {
        const ca_study_file *file = &dataset->files[at];
        if (!(ca_part_measured(coverage, coverage->set_of[file->first], reference->shares) > 0))
            return ca_fail(context->error,
                           "%s: it has none of the genes that the reference expresses", file->path);
    }
    return ca_draw_sample(context, arena, dataset,
                          &(ca_expression_settings){.fit_cells = QUERY_SAMPLE}, NULL, expression);
}

/*
 * A gene that no cell of the reference has may be one that it never measured, so it does not count
 * towards a total. That is free if the gene is not read at all.
 */
static ca_status without_unseen_genes(ca_arena *arena, const ca_dataset *dataset,
                                      const ca_reference_genes *reference, const ca_gene_map *all,
                                      const ca_gene_map **maps) {
    CA_ARENA(scratch, arena->error);
    const int64_t genes = reference->genes.count;
    int32_t *number_of;
    CA_NEW_UNSET(&scratch, number_of, genes);
    for (int32_t gene = 0; gene < genes; gene++)
        number_of[gene] = reference->shares[gene] > 0 ? gene : -1;
    for (int64_t at = 0; reference->kept && at < reference->kept_count; at++)
        number_of[reference->kept[at]] = reference->kept[at];
    return ca_gene_maps_select(arena, dataset, all, number_of, genes, maps);
}

/* No annotations of a genome make so many lists of genes. Filtering each sample by itself does. */
enum { MOST_LISTS = 32 };

/* Of what the genes of all such lists add up to in the reference; each list has this much. */
static const double LEAST_LISTED = 0.85;

/*
 * A filter spares nearly all of the reference's commonest genes. A list without them, as without
 * the mitochondrial ones, was cut in another way, and zeros there would be false.
 */
enum { COMMON_GENES = 128, MOST_COMMON_LACKED = 4 };

/* Sets that count as one: the number of the first, which holds their union, and their poorest. */
typedef struct {
    int32_t set;
    double part;
    int64_t common;
} joined_lists;

typedef struct {
    const ca_coverage *coverage;
    const float *shares;
    int64_t *common, common_count;
} joining;

static int64_t count_common(const joining *self, const bool *one, const bool *other) {
    int64_t count = 0;
    for (int64_t at = 0; at < self->common_count; at++)
        count += one[self->common[at]] | other[self->common[at]];
    return count;
}

static ca_status find_common(ca_arena *arena, joining *self) {
    const int64_t genes = self->coverage->genes;
    double *keys;
    CA_NEW_UNSET(arena, keys, genes);
    CA_NEW_UNSET(arena, self->common, genes);
    for (int64_t gene = 0; gene < genes; gene++)
        keys[gene] = -self->shares[gene];
    self->common_count = ca_min(COMMON_GENES, genes / 10);
    ca_choose_least(keys, genes, self->common_count, self->common);
    return CA_OK;
}

/* Adds a set to earlier ones, if none of them all then lacks much. */
static bool join_sets(const joining *self, joined_lists *lists, joined_lists added) {
    const int64_t genes = self->coverage->genes;
    bool *joined = ca_gene_set(self->coverage, lists->set);
    const bool *own = ca_gene_set(self->coverage, added.set);
    const joined_lists both = {lists->set, fmin(lists->part, added.part),
                               ca_min(lists->common, added.common)};
    if (count_common(self, joined, own) - both.common > MOST_COMMON_LACKED)
        return false;
    double whole = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        whole += (float)(joined[gene] | own[gene]) * self->shares[gene];
    if (both.part < LEAST_LISTED * whole)
        return false;
    *lists = both;
    for (int64_t gene = 0; gene < genes; gene++)
        joined[gene] |= own[gene];
    return true;
}

/* A filter drops the genes that a sample has no counts of. So they were measured, as zeros. */
static ca_status join_filtered_lists(const ca_context *context, const ca_dataset *dataset,
                                     const float *shares, ca_coverage *coverage) {
    CA_ARENA(scratch, context->error);
    const int64_t sets = coverage->sets;
    joining self = {coverage, .shares = shares};
    joined_lists lists[MOST_LISTS];
    int32_t *joined_to;
    int64_t count = 0;
    if (ca_min(sets, dataset->file_count) <= MOST_LISTS)
        return CA_OK;
    CA_NEW_UNSET(&scratch, joined_to, sets);
    CA_TRY(find_common(&scratch, &self));
    for (int32_t set = 0; set < sets; set++) {
        const bool *listed = ca_gene_set(coverage, set);
        const joined_lists own = {set, ca_part_measured(coverage, set, shares),
                                  count_common(&self, listed, listed)};
        int64_t at = 0;
        while (at < count && !join_sets(&self, &lists[at], own))
            at++;
        joined_to[set] = at < count ? lists[at].set : set;
        if (at == count && count < MOST_LISTS)
            lists[count++] = own;
    }
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        coverage->set_of[cell] = joined_to[coverage->set_of[cell]];
    CA_TRY(ca_coverage_tidy(coverage, dataset->cells.total, scratch.error));
    if (coverage->sets < sets)
        ca_progress_note(context->progress,
                         "the files have %" PRId64 " lists of genes, as if each sample were "
                         "filtered: a gene that one lacks and those like it have counts as 0",
                         sets);
    return CA_OK;
}

ca_status ca_expression_read(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                             const ca_reference_genes *reference, ca_expression *expression) {
    CA_ARENA(scratch, context->error);
    ca_coverage *coverage = &expression->coverage;
    ca_loaded loaded;
    bool has_gaps;
    double *parts;

    ca_load_plan plan = {.genes = reference->genes.count,
                         .kept = reference->kept,
                         .kept_count = reference->kept_count,
                         .needed = expression->sample};
    CA_TRY(without_unseen_genes(&scratch, dataset, reference, expression->maps, &plan.maps));
    ca_names symbols;
    CA_TRY(ca_gene_symbols(&scratch, reference->genes, reference->aliases, &symbols));
    CA_TRY(ca_gene_tally_new(&scratch, dataset, expression->maps, symbols, reference->shares,
                             &plan.tally));
    CA_TRY(ca_load_rows(context, arena, &scratch, dataset, &plan, &loaded));
    CA_TRY(ca_gaps_remove(context, arena, dataset, expression->maps, loaded.gaps, coverage,
                          &has_gaps));
    CA_TRY(ca_padding_remove(context, arena, plan.tally, coverage, &expression->padded));
    CA_TRY(join_filtered_lists(context, dataset, reference->shares, coverage));
    CA_TRY(ca_make_linear(context, arena, dataset, &loaded, reference->total_genes, expression));
    CA_NEW(&scratch, parts, coverage->sets);
    for (int64_t set = 0; set < coverage->sets; set++)
        parts[set] = ca_part_measured(coverage, set, reference->shares);
    return ca_scale_cells(context, dataset, coverage,
                          reference->total_genes == CA_TOTAL_SHARED ? parts : NULL, expression);
}
