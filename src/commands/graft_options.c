/* What a graft takes over from the run.json of its atlas. */
#include "commands/atlas.h"

#include <string.h>

/* A range of numbers chooses no lineage, nor does a condition that was there beside --subtree. */
static bool chooses_lineage(const ca_run *run, const char *first_conditions) {
    g_auto(GStrv) conditions = ca_option_values(g_hash_table_lookup(run->values, "where"));
    g_auto(GStrv) first = ca_option_values(first_conditions);
    for (char **condition = conditions; *condition; condition++)
        if (!strpbrk(*condition, "<>") && !g_strv_contains((const char *const *)first, *condition))
            return true;
    return false;
}

ca_status ca_inherit_lineage(ca_run *run, const json_t *record, bool is_same) {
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
        for (int64_t column = 0; column < source->cells.columns.count; column++)
            ca_dictionary_add(self->columns, source->cells.columns.items[column]);
    }
    return CA_OK;
}

static bool names_column(const ca_option *option, char *const *values, const char *column) {
    for (; *values; values++) {
        g_auto(GStrv) columns = ca_option_columns(option, *values);
        if (ca_names_find((ca_names){(const char **)columns, g_strv_length(columns)}, column) >= 0)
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

ca_status ca_inherit_options(ca_run *run, const json_t *record) {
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
