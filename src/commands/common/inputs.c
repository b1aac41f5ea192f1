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

const ca_option_group ca_carry_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_WRITE, "Output", carry_options, input_settings);

static const ca_option ontology_options[] = {
    {"ontology", CA_INPUT, offsetof(ca_ontology_settings, path), "FILE",
     .help = "An ontology in OBO, such as cl.obo, whose terms the cell types get"},
    {"term-key", CA_COLUMN, offsetof(ca_ontology_settings, key), "COLUMN",
     .help = "The column of obs with each cell's term, if it is not " CA_TERM_KEY},
};

const ca_option_group ca_ontology_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_TREE, "Input", ontology_options, ca_ontology_settings);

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

const ca_option_group ca_lineage_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_FIT, "Tree", lineage_options, bool);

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
            ca_dictionary_add_all(named, ca_names_of(columns));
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

ca_status ca_run_open_dataset(ca_run *run, const char *stage, const ca_dataset_settings *settings,
                              ca_dataset *dataset) {
    if (stage)
        ca_progress_stage(run->context->progress, stage);
    CA_TRY(ca_dataset_open(run->context, run->arena, settings, dataset));
    ca_record_dataset(run->record, dataset);
    return CA_OK;
}
