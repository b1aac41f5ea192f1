#include "pipeline/labelling/labelling.h"

/* A file needs this many of the screened genes, or half of them if that is fewer. */
enum { FEWEST_GENES = 20 };

static ca_status check_overlap(const ca_context *context, const char *path, const bool *measured,
                               int64_t genes, json_t *recorded) {
    const int64_t needed = ca_min(FEWEST_GENES, ca_div_up(genes, 2));
    int64_t found = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        found += measured[gene];
    if (found < needed)
        return ca_fail(
            context->error,
            "%s: has only %lld of the %lld genes that the model uses, and needs at least "
            "%lld; check that both name genes alike, or train on this file's genes",
            path, (long long)found, (long long)genes, (long long)needed);
    json_array_append_new(recorded, json_pack("{so sI sI}", "file", ca_json_text(path), "measured",
                                              (json_int_t)found, "screened", (json_int_t)genes));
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
    const ca_swarm *swarm = &model->swarm;
    const ca_reference_genes reference = {
        model->genes,       model->shares, model->totals_all_genes ? CA_TOTAL_ALL : CA_TOTAL_SHARED,
        swarm->columns,     swarm->genes,  model->aliases,
        model->labels.count};
    bool *measured, *screened;
    CA_NEW(run->arena, screened, studies->file_count * swarm->genes);
    *query = (ca_query){studies, .measured = screened};
    CA_TRY(ca_expression_match(run, studies, &reference, &query->expression, &measured));
    json_auto_t *recorded = json_array();
    for (int64_t file = 0; file < studies->file_count; file++, screened += swarm->genes) {
        for (int64_t gene = 0; gene < swarm->genes; gene++)
            screened[gene] = measured[file * model->genes.count + swarm->columns[gene]];
        CA_TRY(check_overlap(run->context, studies->files[file].path, screened, swarm->genes,
                             recorded));
    }
    note_overlaps(run, studies, recorded, swarm->genes);
    json_object_set(run->record, "model_genes", recorded);
    return ca_expression_read(run, studies, &reference, measured, &query->expression);
}
