#include "annotate/labelling.h"
#include "expression/query_genes.h"
#include "methods/scsorterdl/fit.h"

#include <string.h>

/* A file needs this many of the screened genes, or half of them if that is fewer. */
enum { FEWEST_GENES = 20 };

/* Fills in the screened genes of each file's poorest cells, and refuses a file with too few. */
static ca_status check_overlaps(ca_error *error, const ca_dataset *dataset,
                                const ca_coverage *coverage, bool *measured) {
    const int64_t genes = coverage->genes, needed = ca_min(FEWEST_GENES, ca_div_up(genes, 2));
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++, measured += genes) {
        memset(measured, true, (size_t)genes);
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++) {
            if (cell > file->first && coverage->set_of[cell] == coverage->set_of[cell - 1])
                continue;
            const bool *set = ca_gene_set(coverage, coverage->set_of[cell]);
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

/* A batch's evidence is on all genes. Cells that are labelled alone need only the screened ones. */
static ca_status choose_genes(ca_arena *arena, const ca_model *model, ca_reference_genes *reference,
                              ca_query *query) {
    int32_t *gene_of;
    if (!model->adapts) {
        query->gene_of = reference->kept = model->swarm.columns;
        reference->kept_count = model->swarm.genes;
        return CA_OK;
    }
    CA_NEW_UNSET(arena, gene_of, model->genes.count);
    for (int32_t gene = 0; gene < model->genes.count; gene++)
        gene_of[gene] = gene;
    query->gene_of = gene_of;
    return CA_OK;
}

/* Each screened gene's column. */
static ca_status find_screened(ca_arena *arena, const ca_model *model, const ca_query *query,
                               int32_t **columns) {
    CA_NEW_UNSET(arena, *columns, model->swarm.genes);
    for (int32_t gene = 0, column = 0; gene < model->swarm.genes; (*columns)[gene++] = column)
        while ((query->gene_of ? query->gene_of[column] : column) != model->swarm.columns[gene])
            column++;
    return CA_OK;
}

/* Fitting cuts a reference's values, but not its names and coverage. */
ca_status ca_query_screen(ca_run *run, const ca_model *model, ca_query *query) {
    CA_ARENA(scratch, run->context->error);
    ca_expression *expression = &query->expression;
    ca_swarm screened = {.genes = model->swarm.genes};
    if (expression->genes.count != screened.genes) {
        CA_TRY(find_screened(&scratch, model, query, &screened.columns));
        if (ca_slabs_cols(expression->values) != screened.genes)
            CA_TRY(ca_swarm_select(scratch.error, &screened, expression->values));
        CA_TRY(ca_expression_rename(run->arena, query->dataset, screened.columns, screened.genes,
                                    expression));
    }
    query->gene_of = NULL;
    return CA_OK;
}

ca_status ca_query_read(ca_run *run, const ca_dataset *dataset, const ca_model *model,
                        ca_query *query) {
    CA_ARENA(scratch, run->context->error);
    const ca_swarm *swarm = &model->swarm;
    ca_reference_genes reference = {model->genes, model->shares,
                                    model->totals_all_genes ? CA_TOTAL_ALL : CA_TOTAL_SHARED,
                                    .aliases = model->aliases, .types = model->labels.count};
    int32_t *screened;
    bool *measured;
    ca_coverage listed;
    CA_NEW(run->arena, measured, dataset->file_count * swarm->genes);
    *query = (ca_query){dataset, .measured = measured};
    CA_TRY(choose_genes(run->arena, model, &reference, query));
    ca_expression *expression = &query->expression;
    CA_TRY(ca_expression_match(run, dataset, &reference, expression));
    CA_TRY(ca_coverage_select(&scratch, &expression->coverage, dataset->cells.total, swarm->columns,
                              swarm->genes, &listed));
    CA_TRY(check_overlaps(scratch.error, dataset, &listed, measured));
    CA_TRY(ca_expression_read(run, dataset, &reference, expression));
    /* Only the values show which batches were padded with zeros. */
    CA_TRY(find_screened(&scratch, model, query, &screened));
    CA_TRY(ca_coverage_select(&scratch, &expression->coverage, dataset->cells.total, screened,
                              swarm->genes, &listed));
    CA_TRY(check_overlaps(scratch.error, dataset, &listed, measured));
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
