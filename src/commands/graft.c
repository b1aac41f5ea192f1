/*
 * The command that adds studies to an atlas. The atlas's kept cells stand in for its studies: they
 * are integrated with the new ones, and the tree is searched again with the old relations frozen.
 */
#include "commands/common/harmonizing.h"

#include <string.h>

/* What a graft takes over from the run.json of its atlas, which is `record` below. */

/* A range of numbers chooses no lineage, nor does a condition that was there beside --subtree. */
static bool chooses_lineage(const ca_run *run, const char *first_conditions) {
    g_auto(GStrv) conditions = ca_option_values(g_hash_table_lookup(run->values, "where"));
    g_auto(GStrv) first = ca_option_values(first_conditions);
    for (char **condition = conditions; *condition; condition++)
        if (!strpbrk(*condition, "<>") && !g_strv_contains((const char *const *)first, *condition))
            return true;
    return false;
}

/*
 * In an atlas of one lineage, other types have no counterparts, and would be matched with the
 * nearest that they find. So this fails unless the graft's own --where chooses a lineage, or the
 * user says that it `is_same`. The lineage is handed on from graft to graft.
 */
static ca_status inherit_lineage(ca_run *run, const json_t *record, bool is_same) {
    const json_t *given = json_object_get(record, "options");
    json_auto_t *lineage = json_incref(json_object_get(record, "lineage"));
    if (json_is_string(json_object_get(given, "subtree")) && !lineage)
        lineage = json_pack("{sO sO?}", "subtree", json_object_get(given, "subtree"), "where",
                            json_object_get(given, "where"));
    if (!lineage)
        return CA_OK;
    json_object_set(run->record, "lineage", lineage);
    if (is_same || chooses_lineage(run, json_string_value(json_object_get(lineage, "where"))))
        return CA_OK;
    return ca_fail(run->context->error,
                   "it has only the lineage '%s', and other types would be matched wrongly; "
                   "choose that lineage's cells with --where COLUMN=VALUE or, if the new files "
                   "have no others, give --same-lineage",
                   json_string_value(json_object_get(lineage, "subtree")));
}

/* What describes the old files, or the way that the old tree was made, stays behind. */
static const char *const not_inherited[] = {
    "preset",      "atlas",   "layer",   "obs",       "cells-in", "gene-map",     "constraints",
    "tree-method", "subtree", "dry-run", "no-report", "ontology", "same-lineage", NULL};

typedef struct {
    ca_run *run;
    ca_arena *arena;
    ca_dictionary *columns; /* of all the new files; NULL until they are needed */
    bool has_tables;        /* of further columns, which could be any */
} inheritance;

static ca_status read_columns(inheritance *self) {
    CA_ARENA(scratch, self->arena->error);
    ca_study_list list;
    CA_TRY(ca_dictionary_new(self->arena, &self->columns));
    CA_TRY(ca_study_list_read(&scratch, self->run->inputs, NULL, &list));
    self->has_tables = g_hash_table_contains(self->run->values, "obs");
    for (int64_t at = 0; at < list.count; at++)
        self->has_tables |= list.items[at].obs != NULL;
    for (int64_t at = 0; at < list.count && !self->has_tables; at++) {
        CA_ARENA(memory, scratch.error);
        ca_source *source;
        const char *layer = list.items[at].layer ? list.items[at].layer
                                                 : g_hash_table_lookup(self->run->values, "layer");
        CA_TRY(
            ca_source_open(&memory, self->run->context->comm, list.items[at].path, layer, &source));
        ca_dictionary_add_all(self->columns, source->cells.columns);
    }
    return CA_OK;
}

static bool names_column(const ca_option *option, char *const *values, const char *column) {
    for (; *values; values++) {
        g_auto(GStrv) columns = ca_option_columns(option, *values);
        if (ca_names_find(ca_names_of(columns), column) >= 0)
            return true;
    }
    return false;
}

/* No graft can do without labels, so files that lack their column are left to be refused. */
static ca_status check_columns(inheritance *self, const ca_option *option, const char *value,
                               char *const *own, bool *applies) {
    g_auto(GStrv) columns = ca_option_columns(option, value);
    *applies = true;
    for (char **name = columns; *name && *applies && strcmp(option->name, "label-key") != 0;
         name++) {
        if (!self->columns)
            CA_TRY(read_columns(self));
        const bool is_there = self->has_tables || ca_dictionary_find(self->columns, *name) >= 0;
        if (!is_there)
            ca_progress_note(
                self->run->context->progress,
                "the new files have no column '%s', so the atlas's --%s %s is left out", *name,
                option->name, value);
        *applies = is_there && !names_column(option, own, *name);
    }
    return CA_OK;
}

/* The atlas's values go before the graft's own. */
static ca_status inherit(inheritance *self, const ca_option *option, const json_t *recorded) {
    GHashTable *values = self->run->values;
    ca_error *error = self->arena->error;
    g_autofree char *dumped = json_dumps(recorded, JSON_ENCODE_ANY);
    if (!dumped)
        return ca_out_of_memory(error);
    const char *text = json_is_string(recorded) ? json_string_value(recorded) : dumped;
    CA_TRY_IN(ca_option_check(option, text, error), error, "the atlas's --%s", option->name);
    g_auto(GStrv) old = g_strsplit(text, "\n", option->repeats ? -1 : 1);
    g_auto(GStrv) own = ca_option_values(g_hash_table_lookup(values, option->name));
    g_hash_table_remove(values, option->name);
    for (char **value = old; *value; value++) {
        bool applies;
        CA_TRY(check_columns(self, option, *value, own, &applies));
        if (applies)
            ca_option_set(values, option->name, *value, option->repeats);
    }
    for (char **value = own; *value; value++)
        ca_option_set(values, option->name, *value, option->repeats);
    return CA_OK;
}

/*
 * Makes the atlas's options the run's defaults; the values of one that repeats add up. A value
 * stays behind if the new files lack its column, or the graft has a condition of its own on that.
 */
static ca_status inherit_options(ca_run *run, const json_t *record) {
    CA_ARENA(scratch, run->context->error);
    inheritance self = {run, .arena = &scratch};
    g_autoptr(GHashTable) none = ca_option_table_new();
    json_auto_t *defaults = ca_options_json(run->command->groups, none);
    /* An atlas that has no count of unlabelled cells was built when this was the default. */
    if (!json_object_get(record, "unlabelled_cells"))
        json_object_set_new(defaults, "unlabelled", json_string("unknown,na"));
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(record, "options"), name, value) {
        const ca_option *option = ca_option_find(run->command->groups, name);
        if (option && !json_is_null(value) && !option->is_idle &&
            !g_strv_contains(not_inherited, name) &&
            (option->repeats || !g_hash_table_contains(run->values, name)) &&
            !json_equal(value, json_object_get(defaults, name)))
            CA_TRY(inherit(&self, option, value));
    }
    /* An option that was given at its default may be all that asked for the swarm. */
    if (json_object_get(record, "swarm") && !g_hash_table_contains(run->values, "method"))
        ca_option_set(run->values, "method", "swarm", false);
    json_object_set_new(run->record, "options", ca_options_json(run->command->groups, run->values));
    return CA_OK;
}

typedef struct {
    const char *atlas;
    bool same_lineage;
} graft_settings;

static const ca_option options[] = {
    {"atlas", CA_INPUT, offsetof(graft_settings, atlas), "DIR",
     .help = "A folder from 'atlas' or 'graft'. Its keys and settings are the defaults",
     .required = true},
    {"same-lineage", CA_FLAG, offsetof(graft_settings, same_lineage),
     .help =
         "The atlas was built with --subtree, and the new files have only cells of its lineage"},
};

static const ca_option_group graft_options = CA_OPTION_GROUP("Input", options, graft_settings);

static void record_earlier_files(json_t *record, ca_earlier_files files) {
    json_t *list = json_array();
    for (int64_t at = 0; at < files.count; at++)
        json_array_append_new(list, json_pack("{ss sI}", "path", files.items[at].path, "cells",
                                              (json_int_t)files.items[at].cells));
    json_object_set_new(record, CA_EARLIER_FILES, list);
}

static ca_status open_atlas(ca_run *run, ca_stored_atlas *atlas) {
    graft_settings settings;
    ca_options_fill(&graft_options, run->values, &settings);
    CA_TRY(ca_stored_atlas_open(run->context->comm, run->arena, settings.atlas, atlas));
    if (atlas->ontology && !g_hash_table_contains(run->values, "ontology"))
        ca_option_set(run->values, "ontology", atlas->ontology, false);
    CA_TRY_IN(inherit_lineage(run, atlas->record, settings.same_lineage), run->context->error, "%s",
              settings.atlas);
    CA_TRY(inherit_options(run, atlas->record));
    record_earlier_files(run->record, atlas->files);
    return CA_OK;
}

static ca_status graft(ca_run *run) {
    ca_stored_atlas atlas;
    ca_dataset_settings input;
    ca_harmonize_settings settings;
    CA_TRY(open_atlas(run, &atlas));
    CA_TRY(ca_harmonize_settings_read(run, &input, &settings));
    input.added = (ca_study_list){&atlas.kept, 1};
    input.earlier_files = atlas.files;
    settings.frozen_tree = atlas.tree;
    settings.found_lineages = atlas.found_lineages;
    const char *read[] = {atlas.record_path, atlas.tree};
    run->further_inputs = CA_NAMES(read);

    ca_output *output;
    ca_dataset dataset;
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_run_open_dataset(run, "Reading the studies", &input, &dataset));
    CA_TRY(ca_graft_find_absent(run->arena, &dataset, &settings.is_absent));
    return ca_run_build_atlas(run, &settings, &dataset, output);
}

static const ca_option_group *const groups[] = {&graft_options, CA_ATLAS_OPTIONS, &ca_run_options,
                                                NULL};

const ca_command ca_graft_command = {
    .about = {"graft", "Add studies to an atlas, without its old input files",
              "FILE... --atlas DIR -o DIR",
              "cellarbor graft d.h5ad --atlas atlas -o atlas2\n"
              "cellarbor graft e.h5ad --label-key annotation --atlas atlas2 -o atlas3\n"},
    .groups = groups,
    .run = graft,
    .files = CA_ATLAS_FILES};
