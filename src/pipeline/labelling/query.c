#include "pipeline/labelling/labelling.h"
#include "pipeline/matrix/query_genes.h"

#include <string.h>

/* A file needs this many of the screened genes, or half of them if that is fewer. */
enum { FEWEST_GENES = 20 };

/* Fills in the screened genes of each file's poorest cells, and refuses a file with too few. */
static ca_status check_overlaps(ca_error *error, const ca_studies *studies,
                                const ca_coverage *coverage, bool *measured) {
    const int64_t genes = coverage->genes, needed = ca_min(FEWEST_GENES, ca_div_up(genes, 2));
    for (const ca_study_file *file = studies->files; file < studies->files + studies->file_count;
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

static void note_overlaps(const ca_run *run, const ca_studies *studies, const json_t *recorded,
                          int64_t genes) {
    const bool are_many = studies->file_count > CA_NOTED_FILES;
    size_t poorest = 0;
    for (size_t file = 0; file < json_array_size(recorded); file++)
        poorest = measured_in(recorded, file) < measured_in(recorded, poorest) ? file : poorest;
    for (size_t file = 0; file < json_array_size(recorded); file++)
        if (measured_in(recorded, file) < genes && (!are_many || file == poorest))
            ca_progress_note(run->context->progress, "%s: has %lld of the %lld screened genes%s",
                             studies->files[file].path, measured_in(recorded, file),
                             (long long)genes, are_many ? ", the fewest of any file" : "");
}

ca_status ca_query_read(ca_run *run, const ca_studies *studies, const ca_model *model,
                        ca_query *query) {
    CA_ARENA(scratch, run->context->error);
    const ca_swarm *swarm = &model->swarm;
    const ca_reference_genes reference = {
        model->genes,       model->shares, model->totals_all_genes ? CA_TOTAL_ALL : CA_TOTAL_SHARED,
        swarm->columns,     swarm->genes,  model->aliases,
        model->labels.count};
    bool *measured;
    ca_coverage listed;
    CA_NEW(run->arena, measured, studies->file_count * swarm->genes);
    *query = (ca_query){studies, .measured = measured};
    ca_expression *expression = &query->expression;
    CA_TRY(ca_expression_match(run, studies, &reference, expression));
    CA_TRY(ca_coverage_select(&scratch, &expression->coverage, studies->cells.total, swarm->columns,
                              swarm->genes, &listed));
    CA_TRY(check_overlaps(scratch.error, studies, &listed, measured));
    CA_TRY(ca_expression_read(run, studies, &reference, expression));
    /* Only the values show which batches were padded with zeros. */
    CA_TRY(check_overlaps(scratch.error, studies, &expression->coverage, measured));
    json_t *recorded = json_array();
    for (int64_t file = 0; file < studies->file_count; file++)
        json_array_append_new(
            recorded,
            json_pack("{so sI sI}", "file", ca_json_text(studies->files[file].path), "measured",
                      (json_int_t)ca_count_genes(measured + file * swarm->genes, swarm->genes),
                      "screened", (json_int_t)swarm->genes));
    note_overlaps(run, studies, recorded, swarm->genes);
    json_object_set_new(run->record, "model_genes", recorded);
    return CA_OK;
}
