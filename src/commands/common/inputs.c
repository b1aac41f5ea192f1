#include "commands/common/inputs.h"

#include <string.h>

typedef struct {
    ca_dataset_settings dataset;
    bool dry_run;
} input_settings;

#define AT(field) offsetof(input_settings, dataset.field)
static const ca_option input_options[] = {
    {"batch-key", CA_COLUMN, AT(batch_key), "COLUMN",
     .help = "The column of obs that names each cell's study; without it, each file is one"},
    {"layer", CA_TEXT, AT(layer), "auto|X|raw|NAME", "auto",
     "The matrix or modality to read; auto takes X unless it is absent, scaled, unclear or cut to "
     "fewer genes",
     .common = true},
    {"obs", CA_INPUT, AT(obs), "FILE",
     .help = "A table, keyed by cell name, with more columns such as labels and batches"},
    {"cells-in", CA_CHOICE, AT(cells_in), "auto|rows|columns", "auto",
     .help = "Where a CSV or TSV matrix has its cells"},
    {"gene-map", CA_INPUT, AT(gene_map), "FILE|case",
     .help = "A table of two columns that renames genes, such as mouse genes to human ones; case "
             "pairs names that differ only in letter case"},
    {"dry-run", CA_FLAG, offsetof(input_settings, dry_run),
     .help = "Check the inputs and the output, print each rank's estimated memory, and stop",
     .is_for_files = true},
};

const ca_option_group ca_input_options = CA_OPTION_GROUP("Input", input_options, input_settings);

static const ca_option label_options[] = {
    {"label-key", CA_COLUMNS, AT(label_key), "COLUMN,...",
     .help = "The column of obs with the cell types, or one for each level; FILE:COLUMN gives a "
             "file its own"},
    {"unlabelled", CA_TEXT, AT(unlabelled), "LABEL,...",
     .help = "The labels that count as missing, in place of unknown, unassigned, NA, N/A, NaN, "
             "None, <NA> and #N/A in any letter case"},
};

const ca_option_group ca_label_options = CA_OPTION_GROUP("Input", label_options, input_settings);

static const ca_option optional_label_options[] = {
    {"label-key", CA_COLUMN, AT(label_key), "COLUMN",
     .help = "A column of obs with cell types, used only to measure the result"},
};

const ca_option_group ca_optional_label_options =
    CA_OPTION_GROUP("Input", optional_label_options, input_settings);

static const ca_option selection_options[] = {
    {"where", CA_CONDITION, AT(where), "COLUMN=VALUE",
     .help = "Fit only on the cells that pass; also with !=, <, <=, > or >=. Repeat it for more "
             "conditions, or for more values of one column",
     .repeats = true},
    {"ignore-label", CA_TEXT, AT(ignored_labels), "LABEL",
     .help = "Keep cells with this label, such as doublet, out of fitting. Repeat it for more",
     .repeats = true},
};

const ca_option_group ca_selection_options =
    CA_OPTION_GROUP("Choosing cells", selection_options, input_settings);

static const ca_option subtree_options[] = {
    {"subtree", CA_TEXT, AT(subtree), "NODE",
     .help = "Fit only on one lineage of an earlier tree, given by its top node's id or name"},
    {"atlas", CA_INPUT, AT(earlier_atlas), "DIR", .help = "The folder that has that tree"},
};

const ca_option_group ca_subtree_options =
    CA_OPTION_GROUP("Choosing cells", subtree_options, input_settings);

static const ca_option carry_options[] = {
    {"carry", CA_TEXT, AT(carry), "all|none|COLUMN,...", "all",
     .help = "The columns of obs to copy into the results", .is_for_files = true},
};
#undef AT

const ca_option_group ca_carry_options = CA_OPTION_GROUP("Output", carry_options, input_settings);

static const ca_option ontology_options[] = {
    {"ontology", CA_INPUT, offsetof(ca_ontology_settings, path), "FILE",
     .help = "An ontology in OBO, such as cl.obo, whose terms the cell types get"},
    {"term-key", CA_COLUMN, offsetof(ca_ontology_settings, key), "COLUMN",
     .help = "The column of obs with each cell's term, if it is not " CA_TERM_KEY},
};

const ca_option_group ca_ontology_options =
    CA_OPTION_GROUP("Input", ontology_options, ca_ontology_settings);

static const ca_option expression_options[] = {
    {"total-genes", CA_CHOICE, offsetof(ca_expression_settings, total_genes), "shared|all",
     "shared",
     .help = "The genes whose total a cell is scaled by: those that the widest studies share, or "
             "all of its file's"},
    {"fit-cells", CA_INTEGER, offsetof(ca_expression_settings, fit_cells), "N", "50000",
     "Of more cells, sample about this many to fit genes, components and models on; 0 takes all",
     .most = 1e10},
};

const ca_option_group ca_expression_options =
    CA_OPTION_GROUP("Input", expression_options, ca_expression_settings);

static const ca_option lineage_options[] = {
    {"no-lineages", CA_FLAG, 0,
     .help = "Add no nodes, such as T cell or myeloid cell, that no study names"},
};

const ca_option_group ca_lineage_options = CA_OPTION_GROUP("Tree", lineage_options, bool);

static bool has_group(const ca_run *run, const ca_option_group *wanted) {
    const ca_option_group *const *group = run->command->groups;
    while (*group && *group != wanted)
        group++;
    return *group;
}

bool ca_run_is_dry(const ca_run *run) {
    input_settings settings;
    ca_options_fill(&ca_input_options, run->values, &settings);
    return settings.dry_run;
}

char **ca_option_columns(const ca_option *option, const char *text) {
    const ca_option_kind kind = option->kind;
    const size_t length = kind == CA_CONDITION ? (size_t)(ca_condition_sign(text) - text)
                          : kind == CA_COLUMN || kind == CA_COLUMNS ? strlen(text)
                                                                    : 0;
    g_autofree char *named = g_strndup(text, length);
    char **columns = g_strsplit(named, ",", kind == CA_COLUMNS ? -1 : 1);
    for (char **column = columns; *column; column++)
        g_strstrip(*column);
    return columns;
}

static ca_status list_named_columns(const ca_run *run, ca_names *names) {
    ca_dictionary *named;
    GHashTableIter each;
    gpointer name, text;
    CA_TRY(ca_dictionary_new(run->arena, &named));
    for (g_hash_table_iter_init(&each, run->values); g_hash_table_iter_next(&each, &name, &text);) {
        const ca_option *option = ca_commands_find_option(name);
        if (!option)
            continue;
        g_auto(GStrv) values = ca_option_values(text);
        for (char **value = values; *value; value++) {
            g_auto(GStrv) columns = ca_option_columns(option, *value);
            for (char **column = columns; *column; column++)
                ca_dictionary_add(named, *column);
        }
    }
    *names = ca_dictionary_names(named);
    return CA_OK;
}

ca_status ca_dataset_settings_read(const ca_run *run, ca_dataset_settings *settings) {
    input_settings read;
    ca_options_fill(&ca_input_options, run->values, &read);
    ca_options_add(&ca_label_options, run->values, &read);
    ca_options_add(&ca_selection_options, run->values, &read);
    if (has_group(run, &ca_subtree_options))
        ca_options_add(&ca_subtree_options, run->values, &read);
    if (has_group(run, &ca_carry_options))
        ca_options_add(&ca_carry_options, run->values, &read);
    *settings = read.dataset;
    settings->arguments = run->inputs;
    settings->studies = run->studies;
    settings->given_tree = g_hash_table_lookup(run->values, "tree");
    if (has_group(run, &ca_label_options))
        settings->labels_needed_by = run->command->about.name;
    return list_named_columns(run, &settings->named_columns);
}

static json_t *text_or_null(const char *text) {
    return text ? ca_json_text(text) : json_null();
}

static json_t *file_json(const ca_study_file *file) {
    const ca_study_input *input = &file->input;
    return json_pack("{so ss sI so sI sI so sI so sI}", "path", ca_json_text(file->path), "format",
                     file->source->format, "cells", (json_int_t)file->cells, "label_key",
                     text_or_null(input->label_key), "missing_labels",
                     (json_int_t)file->missing_labels, "missing_batches",
                     (json_int_t)file->missing_batches, "obs", text_or_null(input->obs),
                     "cells_in_obs", (json_int_t)file->obs_matched, "covariates",
                     text_or_null(input->covariates), "first_cell", (json_int_t)file->first);
}

static json_t *counts_json(ca_names names, const int64_t *counts) {
    json_t *object = json_object();
    for (int64_t at = 0; at < names.count; at++)
        json_object_set_new(object, names.items[at], json_integer(counts[at]));
    return object;
}

static void record_dataset(json_t *record, const ca_dataset *dataset) {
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

ca_status ca_run_open_dataset(ca_run *run, const ca_dataset_settings *settings,
                              ca_dataset *dataset) {
    CA_TRY(ca_dataset_open(run->context, run->arena, settings, dataset));
    record_dataset(run->record, dataset);
    return CA_OK;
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
