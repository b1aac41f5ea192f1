#include "annotate/query.h"

#include "expression/read_steps.h"

#include <string.h>

/* A file needs this many of the screened genes, or half of them if that is fewer. */
enum { FEWEST_GENES = 20 };

/* Fills in the screened genes of each file's poorest cells, and refuses a file with too few. */
static ca_status check_overlaps(ca_error *error, const ca_model *model, int64_t used,
                                const ca_query *query) {
    CA_ARENA(scratch, error);
    const ca_dataset *dataset = query->dataset;
    const int64_t genes = model->screened_count, needed = ca_min(FEWEST_GENES, ca_div_up(used, 2));
    bool *measured = query->measured;
    ca_coverage coverage;
    CA_TRY(ca_coverage_select(&scratch, &query->expression.coverage, dataset->cells.total,
                              model->screened, genes, &coverage));
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++, measured += genes) {
        memset(measured, true, (size_t)genes);
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++) {
            if (cell > file->first && coverage.set_of[cell] == coverage.set_of[cell - 1])
                continue;
            const bool *set = ca_gene_set(&coverage, coverage.set_of[cell]);
            const int64_t found = ca_count_genes(set, genes);
            if (found < needed)
                return ca_fail(
                    error,
                    "%s: has only %lld of the %lld genes that the model uses, and needs at least "
                    "%lld; check that both name genes alike, or train on this file's genes",
                    file->path, (long long)found, (long long)genes, (long long)needed);
            if (found < ca_count_genes(measured, genes))
                memcpy(measured, set, (size_t)genes);
        }
    }
    return CA_OK;
}

static void note_overlaps(ca_progress *progress, const ca_model *model, const ca_query *query) {
    const ca_dataset *dataset = query->dataset;
    const bool are_many = dataset->file_count > CA_NOTED_FILES;
    int64_t poorest = 0;
    for (int64_t file = 0; file < dataset->file_count; file++)
        if (ca_measured_in_file(query, model, file) < ca_measured_in_file(query, model, poorest))
            poorest = file;
    for (int64_t file = 0; file < dataset->file_count; file++) {
        const int64_t measured = ca_measured_in_file(query, model, file);
        if (measured < model->screened_count && (!are_many || file == poorest))
            ca_progress_note(progress, "%s: has %lld of the %lld screened genes%s",
                             dataset->files[file].path, (long long)measured,
                             (long long)model->screened_count,
                             are_many ? ", the fewest of any file" : "");
    }
}

/* The values may have been cut already: by reading, by fitting, or for a swarm. */
ca_status ca_query_screen(ca_arena *arena, const ca_model *model, ca_query *query) {
    ca_expression *expression = &query->expression;
    const int64_t genes = model->screened_count;
    if (ca_slabs_cols(expression->values) != genes)
        CA_TRY(ca_keep_genes(arena->error, expression->values, model->screened, genes));
    return expression->genes.count == genes
               ? CA_OK
               : ca_expression_rename(arena, query->dataset, model->screened, genes, expression);
}

/* Totals are those of whole cells already, unless they are over all of a file's genes. */
static ca_status find_whole_shares(ca_arena *arena, const ca_model *model, ca_query *query) {
    CA_ARENA(scratch, arena->error);
    const ca_coverage *coverage = &query->expression.coverage;
    const ca_share cells = query->dataset->cells;
    double *of_sets;
    if (!model->totals_all_genes)
        return CA_OK;
    CA_NEW_UNSET(&scratch, of_sets, coverage->sets);
    CA_NEW_UNSET(arena, query->whole_shares, cells.count);
    for (int64_t set = 0; set < coverage->sets; set++)
        of_sets[set] = fmin(ca_part_measured(coverage, set, model->shares), 1);
    for (int64_t row = 0; row < cells.count; row++)
        query->whole_shares[row] = of_sets[coverage->set_of[cells.first + row]];
    return CA_OK;
}

ca_reference_genes ca_genes_of_model(const ca_model *model, bool adapts) {
    return (ca_reference_genes){.genes = model->genes,
                                .shares = model->shares,
                                .total_genes =
                                    model->totals_all_genes ? CA_TOTAL_ALL : CA_TOTAL_SHARED,
                                .kept = adapts ? NULL : model->screened,
                                .kept_count = adapts ? 0 : model->screened_count,
                                .aliases = model->aliases};
}

static ca_status match(const ca_context *context, ca_arena *arena, const ca_model *model,
                       int64_t used, ca_query *query) {
    const ca_reference_genes reference = ca_genes_of_model(model, query->adapts);
    CA_NEW(arena, query->measured, query->dataset->file_count * model->screened_count);
    CA_TRY(ca_expression_match(context, arena, query->dataset, &reference, &query->expression));
    return check_overlaps(context->error, model, used, query);
}

ca_status ca_query_match(const ca_context *context, ca_arena *arena, const ca_model *model,
                         ca_query *query) {
    return match(context, arena, model, model->screened_count, query);
}

/* Any gene may turn out to be screened, so the query is matched to a model that has them all. */
ca_status ca_query_foresee(const ca_context *context, ca_arena *arena,
                           const ca_expression *reference, int64_t screened, ca_query *query) {
    const int64_t genes = reference->genes.count;
    ca_model model = {
        .genes = reference->genes, .aliases = reference->aliases, .screened_count = genes};
    CA_NEW_UNSET(arena, model.screened, genes);
    CA_NEW_UNSET(arena, model.shares, genes);
    for (int32_t gene = 0; gene < genes; gene++) {
        model.screened[gene] = gene;
        model.shares[gene] = 1 / (float)genes;
    }
    return match(context, arena, &model, ca_min(genes, screened), query);
}

ca_status ca_query_read(const ca_context *context, ca_arena *arena, const ca_model *model,
                        ca_query *query) {
    const ca_reference_genes reference = ca_genes_of_model(model, query->adapts);
    const bool *listed = query->expression.coverage.measured;
    CA_TRY(ca_expression_read(context, arena, query->dataset, &reference, &query->expression));
    /* Only the values show which batches were padded with zeros, which then get new sets. */
    if (query->expression.coverage.measured != listed)
        CA_TRY(check_overlaps(context->error, model, model->screened_count, query));
    note_overlaps(context->progress, model, query);
    CA_TRY(find_whole_shares(arena, model, query));
    return query->adapts ? CA_OK : ca_query_screen(arena, model, query);
}
