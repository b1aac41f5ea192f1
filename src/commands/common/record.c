#include "commands/common/record.h"

#include "report/report.h"

static json_t *file_json(const ca_study_file *file) {
    const ca_study_input *input = &file->input;
    return json_pack("{so ss sI so sI sI so sI so sI}", "path", ca_json_text(file->path), "format",
                     file->source->format, "cells", (json_int_t)file->cells, "label_key",
                     ca_json_text(input->label_key), "missing_labels",
                     (json_int_t)file->missing_labels, "missing_batches",
                     (json_int_t)file->missing_batches, "obs", ca_json_text(input->obs),
                     "cells_in_obs", (json_int_t)file->obs_matched, "covariates",
                     ca_json_text(input->covariates), "first_cell", (json_int_t)file->first);
}

static json_t *counts_json(ca_names names, const int64_t *counts) {
    json_t *object = json_object();
    for (int64_t at = 0; at < names.count; at++)
        json_object_set_new(object, names.items[at], json_integer(counts[at]));
    return object;
}

void ca_record_dataset(json_t *record, const ca_dataset *dataset) {
    json_t *files = json_array();
    bool has_labels = false;
    for (int64_t at = 0; at < dataset->file_count; at++) {
        json_array_append_new(files, file_json(&dataset->files[at]));
        has_labels |= dataset->files[at].input.label_key != NULL;
    }
    const ca_label_counts unlabelled = dataset->unlabelled;
    if (has_labels)
        json_object_set_new(record, "unlabelled_cells",
                            counts_json(ca_dictionary_names(unlabelled.labels),
                                        (const int64_t *)unlabelled.cells->data));
    json_object_set_new(record, "files", files);
    if (dataset->exclusion_of)
        json_object_set_new(record, "excluded_cells",
                            counts_json(dataset->exclusions, dataset->excluded_cells));
    if (!dataset->listed_strata)
        return;
    const bool was_pooled =
        dataset->settings.pools_sorted_strata && dataset->listed_strata != dataset->batches.count;
    json_object_set_new(record, "covariates",
                        json_pack("{sI sI so*}", "donors", (json_int_t)dataset->donors.count,
                                  "groups", (json_int_t)dataset->listed_strata, "sorted_groups",
                                  was_pooled ? json_integer(dataset->sorted_strata) : NULL));
}

json_t *ca_values_json(const ca_dataset *dataset, const ca_detected_values *detected) {
    json_t *list = json_array();
    for (int64_t at = 0; at < detected->count; at++) {
        const ca_file_batch *group = &detected->batches[at];
        const ca_detected_kind found = detected->values.by_group[at];
        json_array_append_new(
            list,
            json_pack("{so ss? sI ss so? sb sI}", "file", ca_json_text(group->file->path), "batch",
                      group->batch < 0 ? NULL : dataset->batches.items[group->batch], "cells",
                      (json_int_t)group->cells, "kind", ca_value_kind_name(found.kind), "total",
                      found.total > 0 ? json_real(found.total) : NULL, "assumed", found.is_assumed,
                      "unlogged_cells", (json_int_t)found.unlogged));
    }
    return list;
}

static void record_gene_maps(json_t *files, const ca_dataset *dataset, const ca_gene_map *maps) {
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_layer *layer = &dataset->files[at].layer;
        const ca_gene_map *map = &maps[at];
        json_t *file = json_array_get(files, at);
        if (dataset->orthologs)
            json_object_update_new(file,
                                   json_pack("{sI sI}", "renamed_genes", (json_int_t)map->renamed,
                                             "ambiguous_genes", (json_int_t)map->ambiguous));
        json_object_update_new(
            file, json_pack("{ss sI ss? sI sI sI}", "layer", layer->name, "features",
                            (json_int_t)layer->genes.rows, "gene_column", map->column,
                            "matched_genes", (json_int_t)map->matched, "repeated_genes",
                            (json_int_t)map->repeats, "other_features", (json_int_t)map->others));
    }
}

static json_t *padded_json(ca_padded_batches padded) {
    json_t *list = json_array();
    for (const ca_padded_batch *item = padded.items; item < padded.items + padded.count; item++)
        json_array_append_new(list, json_pack("{so ss? sI sI}", "file",
                                              ca_json_text(item->file->path), "batch", item->batch,
                                              "measured", (json_int_t)item->measured, "listed",
                                              (json_int_t)item->listed));
    return list;
}

static void record_join(json_t *record, const ca_dataset *dataset,
                        const ca_expression *expression) {
    const ca_assays *assays = &expression->assays;
    json_t *measured = json_array();
    for (int64_t batch = 0; batch < assays->batches; batch++)
        json_array_append_new(
            measured,
            json_pack("{so sI}", "batch", ca_json_text(dataset->batches.items[batch]), "genes",
                      (json_int_t)ca_count_genes(assays->genes_of[batch], assays->genes)));
    json_object_update_new(
        record, json_pack("{sI sI so sI}", "all_genes", (json_int_t)assays->genes, "shared_genes",
                          (json_int_t)assays->core.genes, "measured_genes", measured,
                          "sampled_cells", (json_int_t)expression->sampled_cells));
}

void ca_record_expression(json_t *record, const ca_dataset *dataset,
                          const ca_expression *expression) {
    record_gene_maps(json_object_get(record, "files"), dataset, expression->maps);
    if (expression->padded.count)
        json_object_set_new(record, "padded_batches", padded_json(expression->padded));
    if (expression->assays.count)
        record_join(record, dataset, expression);
    json_object_set_new(record, "values", ca_values_json(dataset, &expression->detected));
    json_object_set_new(record, "empty_cells", json_integer(expression->empty_cells));
}

void ca_record_terms(json_t *record, const ca_label_terms *terms) {
    if (!terms || !terms->path)
        return;
    const ca_names texts = ca_dictionary_names(terms->unusable);
    json_t *unusable = json_object();
    for (int64_t at = 0; at < texts.count; at++) {
        const int32_t term = ca_ontology_find(&terms->ontology, texts.items[at]);
        json_object_set_new(unusable, texts.items[at],
                            json_string(term == CA_NO_TERM          ? "not in the ontology"
                                        : term == CA_AMBIGUOUS_TERM ? "ambiguous"
                                                                    : "obsolete"));
    }
    json_object_set_new(record, "ontology",
                        json_pack("{so si so}", "version", ca_json_text(terms->ontology.version),
                                  "labels_with_terms", terms->found, "unusable", unusable));
}

/* From the first epoch on. */
static json_t *curve_json(const double *losses, int64_t epochs) {
    json_t *curve = json_array();
    for (int64_t epoch = 1; epoch <= epochs; epoch++)
        json_array_append_new(curve, ca_json_number(losses[epoch]));
    return curve;
}

static json_t *integration_json(const ca_embed_settings *settings, const ca_embedding *embedding) {
    const json_int_t dimensions = embedding->rows.cols;
    const ca_scvi_summary *scvi = &embedding->scvi;
    const ca_history *history = &scvi->history;
    if (settings->given || settings->method == CA_INTEGRATE_PCA)
        return json_pack("{ss sI}", "method", settings->given ? "given" : "pca", "dimensions",
                         dimensions);
    if (settings->method != CA_INTEGRATE_SCVI)
        return json_pack("{ss sI sI}", "method", "harmony", "rounds",
                         (json_int_t)embedding->harmony_rounds, "dimensions", dimensions);
    return json_pack("{ss sI sI sI sI so so sI}", "method", "scvi", "recovered_cells",
                     (json_int_t)embedding->recovered_cells, "trained_cells",
                     (json_int_t)scvi->trained, "held_out_cells", (json_int_t)scvi->held_out,
                     "epochs", (json_int_t)history->epochs, "training_loss",
                     curve_json(history->training, history->epochs), "held_out_loss",
                     curve_json(history->held_out, scvi->held_out ? history->epochs : 0),
                     "dimensions", dimensions);
}

static json_t *overlaps_json(ca_names batches, const ca_overlaps *overlaps) {
    json_t *list = json_array();
    for (const ca_overlap *overlap = overlaps->items; overlap < overlaps->items + overlaps->count;
         overlap++) {
        json_t *names = json_array();
        for (int64_t batch = 0; batch < batches.count; batch++)
            if (overlap->has_assay[batch])
                json_array_append_new(names, ca_json_text(batches.items[batch]));
        json_array_append_new(
            list, json_pack("{sI so}", "genes", (json_int_t)overlap->genes, "batches", names));
    }
    return list;
}

void ca_record_embedding(json_t *record, const ca_embed_settings *settings,
                         const ca_dataset *dataset, const ca_expression *joined,
                         const ca_embedding *embedding) {
    if (joined->maps) {
        ca_record_expression(record, dataset, joined);
        json_object_set_new(record, "variable_genes", json_integer(embedding->variable_genes));
    }
    if (!settings->given)
        json_object_set_new(record, "gene_overlaps",
                            overlaps_json(dataset->batches, &embedding->overlaps));
    json_object_set_new(record, "integration", integration_json(settings, embedding));
    const ca_mixing batches = embedding->of_batches, donors = embedding->of_donors;
    json_t *widths =
        json_pack("{so so so}", "batch_asw", ca_json_number(batches.batch), "batch_asw_scib",
                  ca_json_number(batches.batch_scib), "label_asw", ca_json_number(batches.label));
    if (dataset->donors.count != dataset->batches.count) {
        json_object_set_new(widths, "donor_asw", ca_json_number(donors.batch));
        json_object_set_new(widths, "donor_asw_scib", ca_json_number(donors.batch_scib));
    }
    json_object_set_new(record, "silhouettes", widths);
}

static json_t *label_json(const ca_annotation *label, int64_t cells) {
    return json_pack("{so so sI}", "batch", ca_json_text(label->batch), "label",
                     ca_json_text(label->label), "cells", (json_int_t)cells);
}

static json_t *unnested_json(const ca_built_tree *built) {
    json_t *list = json_array();
    for (const ca_unnested_label *item = built->unnested;
         item < built->unnested + built->unnested_count; item++) {
        json_t *row = label_json(item->label, item->cells);
        json_object_update_new(row,
                               json_pack("{so sI sb}", "mostly_under", ca_json_text(item->holder),
                                         "cells_under_it", (json_int_t)item->held, "kept_under_it",
                                         item->is_kept));
        json_array_append_new(list, row);
    }
    return list;
}

static void record_growth(json_t *record, const ca_harmonized *result) {
    const ca_built_tree *built = &result->built;
    const int64_t *starts = result->annotations.labelled.batch_starts;
    json_t *order = json_array();
    for (int64_t at = 0; at < result->dataset.batches.count; at++) {
        const int64_t batch = built->batch_order[at];
        const json_int_t labels = starts[batch + 1] - starts[batch];
        json_t *row =
            json_pack("{so}", "batch", ca_json_text(result->dataset.batches.items[batch]));
        if (built->clusters)
            json_object_update_new(
                row, json_pack("{sI sI sf}", "clusters", (json_int_t)built->clusters[batch],
                               "labels", labels, "ratio",
                               (double)built->clusters[batch] / (double)ca_max(1, labels)));
        json_array_append_new(order, row);
    }
    json_object_set_new(record, "transport",
                        json_pack("{sI sI}", "pairs", (json_int_t)built->pairs.count, "most_sweeps",
                                  (json_int_t)built->most_sweeps));
    json_object_set_new(record, "batch_order", order);
}

static void record_building(json_t *record, const ca_harmonized *result) {
    const ca_built_tree *built = &result->built;
    json_t *uncertain = json_array();
    for (int64_t at = 0; at < built->uncertain_count; at++)
        json_array_append_new(uncertain,
                              label_json(&built->uncertain[at], built->uncertain[at].cells));
    json_object_set_new(record, "uncertain_labels", uncertain);
    if (result->settings.tree.method == CA_TREE_GROW)
        record_growth(record, result);
    else
        json_object_set_new(record, "search",
                            json_pack("{sI sI sI}", "label_pairs",
                                      (json_int_t)built->evidence.count, "doubtful_labels",
                                      (json_int_t)built->doubtful_labels, "labels_in_conflict",
                                      (json_int_t)built->labels_in_conflict));
}

void ca_record_harmonized(json_t *record, const ca_harmonized *result) {
    if (result->built.unnested)
        json_object_set_new(record, "unnested_labels", unnested_json(&result->built));
    ca_record_terms(record, &result->terms);
    if (result->terms.path)
        json_object_set_new(json_object_get(record, "ontology"), "disagreements",
                            json_integer(result->disagreement_count));
    ca_record_embedding(record, &result->settings.embed, &result->dataset, &result->expression,
                        &result->embedding);
    if (!result->curated)
        record_building(record, result);
    if (result->added_lineages >= 0)
        json_object_set_new(record, "added_lineages", json_integer(result->added_lineages));
    json_t *found = json_array();
    for (int64_t at = 0; at < result->found_lineages.count; at++)
        json_array_append_new(found, json_integer(result->found_lineages.items[at]));
    json_object_set_new(record, CA_FOUND_LINEAGES, found);
}

static json_t *describe_swarm(const ca_swarm *fitted, const ca_heads_summary *heads) {
    const ca_history *history = &heads->history;
    json_t *epochs = json_array();
    for (int64_t epoch = 0; heads->trained && epoch <= history->epochs; epoch++)
        json_array_append_new(
            epochs, json_pack("{so so}", "training_loss", ca_json_number(history->training[epoch]),
                              "held_out_loss", ca_json_number(history->held_out[epoch])));
    return json_pack("{sI sI sI sI so sI so}", "screened_genes", (json_int_t)fitted->genes,
                     "member_genes", (json_int_t)fitted->width, "head_cells",
                     (json_int_t)heads->trained, "held_out_cells", (json_int_t)heads->held_out,
                     "held_out_accuracy", ca_json_number(heads->accuracy), "kept_epoch",
                     (json_int_t)history->kept, "epochs", epochs);
}

void ca_record_training(json_t *record, const ca_dataset *dataset, const ca_training *training) {
    const ca_fit_summary *summary = &training->summary;
    const ca_model *model = &training->model;
    ca_record_expression(record, dataset, &training->expression);
    ca_record_terms(record, training->placement.terms);
    json_object_update_new(record,
                           json_pack("{s{sI sI} so s{sI sI so}}", "unused_cells", "without_label",
                                     (json_int_t)training->unlabelled_cells, "without_counts",
                                     (json_int_t)training->empty_cells, "weak_labels",
                                     ca_json_names(summary->weak_labels), "discriminant", "genes",
                                     (json_int_t)model->discriminant.genes, "held_out_cells",
                                     (json_int_t)summary->held_out_cells, "held_out_accuracy",
                                     ca_json_number(summary->held_out_accuracy)));
    if (summary->coarse_cells)
        json_object_set_new(record, "coarse_cells", json_integer(summary->coarse_cells));
    if (model->swarm)
        json_object_set_new(record, "swarm", describe_swarm(model->swarm, &summary->heads));
    if (training->added_lineages >= 0)
        json_object_set_new(record, "added_lineages", json_integer(training->added_lineages));
}

static void record_query(json_t *record, const ca_model *model, const ca_query *query) {
    const ca_dataset *dataset = query->dataset;
    json_t *files = json_array();
    ca_record_expression(record, dataset, &query->expression);
    for (int64_t file = 0; file < dataset->file_count; file++)
        json_array_append_new(files, json_pack("{so sI sI}", "file",
                                               ca_json_text(dataset->files[file].path), "measured",
                                               (json_int_t)ca_measured_in_file(query, model, file),
                                               "screened", (json_int_t)model->screened_count));
    json_object_set_new(record, "model_genes", files);
}

ca_status ca_record_annotated(json_t *record, const ca_annotated *annotated, ca_error *error) {
    const ca_names batches = annotated->query.dataset->batches;
    json_t *adapted = json_array();
    if (annotated->query.measured)
        record_query(record, annotated->model, &annotated->query);
    for (int64_t batch = 0; batch < batches.count; batch++)
        json_array_append_new(adapted,
                              json_pack("{so sf}", "batch", ca_json_text(batches.items[batch]),
                                        "strength", annotated->strengths[batch]));
    json_object_set_new(record, "adapted", adapted);
    json_object_set_new(record, "cells_without_counts",
                        json_integer(annotated->cells_without_counts));
    if (annotated->names.count)
        json_object_set_new(record, "unknown_label", ca_json_text(annotated->names.items[CA_ROOT]));
    CA_TRY(ca_json_set_shifts(record, annotated, error));
    CA_TRY(ca_json_set_verdicts(record, "verdicts", &annotated->batch_verdicts, error));
    return ca_json_set_verdicts(record, "sample_verdicts", &annotated->sample_verdicts, error);
}
