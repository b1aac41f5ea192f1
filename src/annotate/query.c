#include "annotate/labelling.h"
#include "expression/normalizing.h"
#include "expression/query_genes.h"
#include "methods/scsorterdl/swarm.h"
#include "report/page.h"

#include <string.h>

/* A file needs this many of the screened genes, or half of them if that is fewer. */
enum { FEWEST_GENES = 20 };

/* Fills in the screened genes of each file's poorest cells, and refuses a file with too few. */
static ca_status check_overlaps(ca_error *error, const ca_model *model, const ca_query *query,
                                bool *measured) {
    CA_ARENA(scratch, error);
    const ca_dataset *dataset = query->dataset;
    const int64_t genes = model->swarm.genes, needed = ca_min(FEWEST_GENES, ca_div_up(genes, 2));
    ca_coverage coverage;
    CA_TRY(ca_coverage_select(&scratch, &query->expression.coverage, dataset->cells.total,
                              model->swarm.columns, genes, &coverage));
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

static json_int_t measured_in(const json_t *recorded, size_t file) {
    return json_integer_value(json_object_get(json_array_get(recorded, file), "measured"));
}

static void note_overlaps(const ca_run *run, const ca_dataset *dataset, const json_t *recorded,
                          int64_t genes) {
    const bool are_many = dataset->file_count > CA_NOTED_FILES;
    size_t poorest = 0;
    for (size_t file = 0; file < json_array_size(recorded); file++)
        poorest = measured_in(recorded, file) < measured_in(recorded, poorest) ? file : poorest;
    for (size_t file = 0; file < json_array_size(recorded); file++)
        if (measured_in(recorded, file) < genes && (!are_many || file == poorest))
            ca_progress_note(run->context->progress, "%s: has %lld of the %lld screened genes%s",
                             dataset->files[file].path, measured_in(recorded, file),
                             (long long)genes, are_many ? ", the fewest of any file" : "");
}

/* The values may have been cut already, by reading or by fitting. */
ca_status ca_query_screen(ca_run *run, const ca_model *model, ca_query *query) {
    const ca_swarm *screened = &model->swarm;
    ca_expression *expression = &query->expression;
    if (ca_slabs_cols(expression->values) != screened->genes)
        CA_TRY(ca_keep_genes(run->context->error, expression->values, screened->columns,
                             screened->genes));
    return expression->genes.count == screened->genes
               ? CA_OK
               : ca_expression_rename(run->arena, query->dataset, screened->columns,
                                      screened->genes, expression);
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

ca_status ca_query_match(ca_run *run, const ca_dataset *dataset, const ca_model *model,
                         ca_query *query) {
    const ca_swarm *swarm = &model->swarm;
    /* A batch's evidence is on all genes. Cells that are labelled alone need only the screened. */
    const ca_reference_genes reference = {model->genes,
                                          model->shares,
                                          model->totals_all_genes ? CA_TOTAL_ALL : CA_TOTAL_SHARED,
                                          model->adapts ? NULL : swarm->columns,
                                          model->adapts ? 0 : swarm->genes,
                                          model->aliases,
                                          model->labels.count};
    *query = (ca_query){dataset, .reference = reference};
    CA_NEW(run->arena, query->measured, dataset->file_count * swarm->genes);
    CA_TRY(ca_expression_match(run->context, run->arena, dataset, &reference, &query->expression));
    return check_overlaps(run->context->error, model, query, query->measured);
}

ca_status ca_query_read(ca_run *run, const ca_model *model, ca_query *query) {
    const ca_dataset *dataset = query->dataset;
    const ca_swarm *swarm = &model->swarm;
    ca_expression *expression = &query->expression;
    bool *measured = query->measured;
    const ca_coverage listed = expression->coverage;
    CA_TRY(ca_expression_read(run->context, run->arena, dataset, &query->reference, expression));
    /* Only the values show which batches were padded with zeros, which then get new sets. */
    if (expression->coverage.measured != listed.measured)
        CA_TRY(check_overlaps(run->context->error, model, query, measured));
    CA_TRY(find_whole_shares(run->arena, model, query));
    if (!model->adapts)
        CA_TRY(ca_query_screen(run, model, query));
    json_t *recorded = json_array();
    for (int64_t file = 0; file < dataset->file_count; file++)
        json_array_append_new(
            recorded,
            json_pack("{so sI sI}", "file", ca_json_text(dataset->files[file].path), "measured",
                      (json_int_t)ca_count_genes(measured + file * swarm->genes, swarm->genes),
                      "screened", (json_int_t)swarm->genes));
    note_overlaps(run, dataset, recorded, swarm->genes);
    json_object_set_new(run->record, "model_genes", recorded);
    return CA_OK;
}
