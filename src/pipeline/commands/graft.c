/*
 * The command that adds studies to an atlas. The atlas's kept cells stand in for its studies: they
 * are integrated with the new ones, and the tree is searched again with the old relations frozen.
 */
#include "io/tree_file.h"
#include "pipeline/atlas/changes.h"
#include "pipeline/atlas/kept_cells.h"
#include "pipeline/commands/atlas.h"
#include "pipeline/outputs/term_outputs.h"
#include "pipeline/run/contents.h"

#include <string.h>

typedef struct {
    const char *atlas;
    bool same_lineage;
} graft_settings;

static const ca_option options[] = {
    {"atlas", CA_TEXT, offsetof(graft_settings, atlas), "DIR",
     .help = "A folder from 'atlas' or 'graft'. Its keys and settings are the defaults",
     .required = true},
    {"same-lineage", CA_FLAG, offsetof(graft_settings, same_lineage),
     .help =
         "The atlas was built with --subtree, and the new files have only cells of its lineage"},
};

static const ca_option_group graft_options = CA_OPTION_GROUP("Input", options, graft_settings);

/* What describes the old files, or the way that the old tree was made, stays behind. */
static const char *const not_inherited[] = {
    "preset",      "atlas",   "layer",   "obs",       "cells-in", "gene-map",     "constraints",
    "tree-method", "subtree", "dry-run", "no-report", "ontology", "same-lineage", NULL};

static char *text_of(const json_t *value) {
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
    return g_strdup(text);
}

/* Files without the atlas's column of batches, or of terms, are read as without that option. */
static ca_status has_column(const ca_run *run, const char *name, bool *found) {
    CA_ARENA(scratch, run->context->error);
    ca_study_list list;
    CA_TRY(ca_study_list_read(&scratch, run->inputs, NULL, &list));
    *found = g_hash_table_contains(run->values, "obs");
    for (int64_t at = 0; at < list.count && !*found; at++) {
        ca_source *source;
        CA_TRY(ca_source_open(&scratch, run->context->comm, list.items[at].path, NULL, &source));
        *found = ca_source_find(source->cells.columns, name) >= 0 || list.items[at].obs;
    }
    return CA_OK;
}

static bool has_condition_on(const ca_run *run, const char *column) {
    g_auto(GStrv) conditions = ca_option_values(g_hash_table_lookup(run->values, "where"));
    bool found = false;
    for (char **condition = conditions; *condition; condition++) {
        g_autofree char *own = ca_condition_column(*condition);
        found |= strcmp(own, column) == 0;
    }
    return found;
}

/* Nor is a condition inherited if the new files lack its column, or the graft has its own on it. */
static ca_status keep_conditions(const ca_run *run, char **text, bool *any) {
    g_auto(GStrv) conditions = ca_option_values(*text);
    g_autoptr(GString) kept = g_string_new("");
    for (char **condition = conditions; *condition; condition++) {
        g_autofree char *column = ca_condition_column(*condition);
        CA_TRY(has_column(run, column, any));
        if (*any && !has_condition_on(run, column))
            g_string_append_printf(kept, "%s%s", kept->len ? "\n" : "", *condition);
    }
    g_free(*text);
    *text = g_strdup(kept->str);
    *any = kept->len;
    return CA_OK;
}

static ca_status has_columns(const ca_run *run, const char *list, bool *all) {
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name && *all; name++)
        CA_TRY(has_column(run, g_strstrip(*name), all));
    if (!*all)
        ca_progress_note(run->context->progress,
                         "the new files lack the atlas's covariates %s; --covariates names theirs",
                         list);
    return CA_OK;
}

static ca_status inherit_options(ca_run *run, const json_t *record) {
    g_autoptr(GHashTable) none = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *defaults = ca_options_json(run->command->groups, none);
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(record, "options"), name, value) {
        const ca_option *option = ca_option_find(run->command->groups, name);
        const char *own = g_hash_table_lookup(run->values, name);
        bool inherited = option && !json_is_null(value) && !ca_option_is_idle(name) &&
                         !g_strv_contains(not_inherited, name) &&
                         (!g_hash_table_contains(run->values, name) || option->repeats) &&
                         !json_equal(value, json_object_get(defaults, name));
        g_autofree char *text = inherited ? text_of(value) : NULL;
        if (inherited && (strcmp(name, "batch-key") == 0 || strcmp(name, "term-key") == 0))
            CA_TRY(has_column(run, text, &inherited));
        if (inherited && strcmp(name, "covariates") == 0)
            CA_TRY(has_columns(run, text, &inherited));
        if (inherited && strcmp(name, "where") == 0)
            CA_TRY(keep_conditions(run, &text, &inherited));
        if (!inherited)
            continue;
        CA_TRY_IN(ca_option_check(option, text, run->context->error), run->context->error,
                  "the atlas's --%s", name);
        g_hash_table_insert(run->values, g_strdup(name), g_strjoin("\n", text, own, NULL));
    }
    /* An option that was given at its default may be all that asked for the swarm. */
    if (json_object_get(record, "swarm") && !g_hash_table_contains(run->values, "method"))
        ca_option_set(run->values, "method", "swarm", false);
    json_object_set_new(run->record, "options", ca_options_json(run->command->groups, run->values));
    return CA_OK;
}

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
 * nearest that they find. The lineage is handed on from graft to graft.
 */
static ca_status check_lineage(ca_run *run, const graft_settings *settings, const json_t *record) {
    const json_t *given = json_object_get(record, "options");
    json_auto_t *lineage = json_incref(json_object_get(record, "lineage"));
    if (json_is_string(json_object_get(given, "subtree")) && !lineage)
        lineage = json_pack("{sO sO?}", "subtree", json_object_get(given, "subtree"), "where",
                            json_object_get(given, "where"));
    if (!lineage)
        return CA_OK;
    json_object_set(run->record, "lineage", lineage);
    if (settings->same_lineage ||
        chooses_lineage(run, json_string_value(json_object_get(lineage, "where"))))
        return CA_OK;
    return ca_fail(run->context->error,
                   "%s: it has only the lineage '%s', and other types would be matched wrongly; "
                   "choose that lineage's cells with --where COLUMN=VALUE or, if the new files "
                   "have no others, give --same-lineage",
                   settings->atlas, json_string_value(json_object_get(lineage, "subtree")));
}

static ca_status open_atlas(ca_run *run, const graft_settings *settings, ca_study_input *kept,
                            const char **tree_path) {
    const char *folder = settings->atlas;
    json_t *record;
    CA_TRY(ca_contents_verify(run->arena, folder, &record));
    if (!json_object_get(record, "kept_cells"))
        return ca_fail(run->context->error, "%s: it is no atlas; make one with 'cellarbor atlas'",
                       folder);
    if (json_object_get(record, "ontology") && !g_hash_table_contains(run->values, "ontology"))
        g_hash_table_insert(run->values, g_strdup("ontology"),
                            g_build_filename(folder, CA_ONTOLOGY_FILE, NULL));
    CA_TRY(check_lineage(run, settings, record));
    CA_TRY(inherit_options(run, record));
    *kept = (ca_study_input){.batch_key = "batch", .label_key = "label"};
    if (json_is_true(json_object_get(record, "kept_covariates")))
        kept->covariates = CA_KEPT_DONOR "," CA_KEPT_STRATUM;
    const json_int_t levels = json_integer_value(json_object_get(record, "label_levels"));
    for (json_int_t level = ca_min(levels, CA_MOST_LEVELS) - 1; level > 0; level--)
        CA_FORMAT(run->arena, kept->label_key, CA_KEPT_LEVEL "%lld,%s", level, kept->label_key);
    CA_FORMAT(run->arena, kept->path, "%s/" CA_KEPT_FILE, folder);
    CA_FORMAT(run->arena, *tree_path, "%s/tree.tsv", folder);
    /* Files that options name are inputs: no output replaces them, and checkpoints follow them. */
    g_hash_table_insert(run->values, g_strdup("atlas record"),
                        g_build_filename(folder, CA_RECORD, NULL));
    g_hash_table_insert(run->values, g_strdup("atlas tree"), g_strdup(*tree_path));
    return CA_OK;
}

/* The atlas's other cells keep their rows and count towards their labels' sizes, and no more. */
static ca_status use_kept_cells(ca_run *run, ca_harmonized *grafted) {
    CA_ARENA(scratch, run->context->error);
    ca_studies *studies = &grafted->studies;
    const ca_study_file *old = &studies->files[0];
    ca_names kept;
    bool *is_old;
    CA_TRY(ca_frame_text(&old->source->cells, &scratch, CA_KEPT_COLUMN, &kept));
    CA_NEW(&scratch, is_old, studies->batches.count);
    const int32_t *label_of = studies->label_of;
    CA_NEW_UNSET(run->arena, studies->label_of, studies->cells.total);
    memcpy(studies->label_of, label_of, (size_t)studies->cells.total * sizeof(int32_t));
    for (int64_t cell = old->first; cell < old->first + old->cells; cell++) {
        if (g_strcmp0(kept.items[cell - old->first], CA_KEPT_VALUE) != 0)
            studies->label_of[cell] = grafted->annotations.fitted[cell] = -1;
        if (studies->batch_of[cell] >= 0)
            is_old[studies->batch_of[cell]] = true;
    }
    for (const ca_study_file *file = old + 1; file < old + studies->file_count; file++) {
        /* A batch that is named after its file has been given another name if that one was taken.
         */
        const bool by_file = !file->input.batch && !file->input.batch_key;
        for (int64_t cell = file->first; cell < file->first + (by_file ? 1 : file->cells); cell++) {
            const int64_t batch = by_file ? ca_source_find(studies->batches, file->source->name)
                                          : studies->batch_of[cell];
            if (batch >= 0 && is_old[batch])
                return ca_fail(
                    scratch.error,
                    "%s: the atlas has a batch '%s' already; give a new study a new name",
                    file->path, studies->batches.items[batch]);
        }
    }
    return CA_OK;
}

static int32_t find_annotation(const ca_harmonized *grafted, ca_annotation wanted) {
    const ca_labelled *labelled = &grafted->annotations.labelled;
    const int64_t batch = ca_source_find(grafted->studies.batches, wanted.batch);
    for (int64_t at = batch < 0 ? 0 : labelled->batch_starts[batch];
         batch >= 0 && at < labelled->batch_starts[batch + 1]; at++)
        if (strcmp(labelled->annotations[at].label, wanted.label) == 0)
            return (int32_t)at;
    return -1;
}

/* The old tree, as its curator left it, on today's annotations. Those that it lacks have no place.
 */
static ca_status freeze(ca_run *run, const char *path, const ca_harmonized *grafted,
                        ca_tree *frozen) {
    const ca_labelled *labelled = &grafted->annotations.labelled;
    ca_tree old;
    ca_tree_form form;
    ca_names ids, names;
    CA_TRY(ca_tree_read(run->arena, path, &old, &form));
    CA_TRY(ca_tree_names(run->arena, &old, &ids, &names));
    CA_TRY(ca_tree_new(run->arena, labelled->annotations, labelled->count, frozen));
    CA_NEW(run->arena, frozen->given_ids, labelled->count);
    CA_NEW(run->arena, frozen->given_names, labelled->count);
    CA_NEW(run->arena, frozen->terms, labelled->count);
    for (int32_t row = 0; row < old.annotation_count; row++) {
        const int32_t at = find_annotation(grafted, old.annotations[row]);
        if (at < 0)
            return ca_fail(run->context->error,
                           "%s: no cell has the label '%s' in batch '%s'; remove its row", path,
                           old.annotations[row].label, old.annotations[row].batch);
        frozen->node_of[at] = old.node_of[row];
        frozen->given_ids[at] = ids.items[old.node_of[row]];
        frozen->given_names[at] = names.items[old.node_of[row]];
        frozen->terms[at].own = old.terms ? old.terms[row].own : NULL;
    }
    frozen->nodes = old.nodes;
    memcpy(frozen->parent, old.parent, (size_t)old.nodes * sizeof *old.parent);
    return CA_OK;
}

/* The atlas's cells that it kept no counts of have no place in the new embedding. */
static ca_status blank_unkept(ca_run *run, const ca_harmonized *grafted) {
    CA_ARENA(scratch, run->context->error);
    const ca_study_file *old = &grafted->studies.files[0];
    const ca_share cells = grafted->studies.cells, part = ca_study_part(old, cells);
    if (!part.count)
        return CA_OK;
    const int64_t first = old->first + part.first, cols = grafted->embedding.cols;
    const ca_matrix rows = CA_ROWS(grafted->embedding, first - cells.first, part.count);
    float *host;
    CA_NEW_UNSET(&scratch, host, part.count * cols);
    CA_TRY(CA_GET(run->context->device, host, rows, part.count * cols));
    for (int64_t at = 0; at < part.count * cols; at++)
        host[at] = grafted->annotations.fitted[first + at / cols] < 0 ? NAN : host[at];
    return CA_PUT(run->context->device, rows, host, part.count * cols);
}

static ca_status graft(ca_run *run) {
    graft_settings settings;
    ca_options_fill(&graft_options, run->values, &settings);
    ca_study_input kept;
    const char *tree_path;
    ca_output *output;
    ca_harmonized grafted;
    ca_tree frozen;
    CA_TRY(open_atlas(run, &settings, &kept, &tree_path));
    CA_TRY(ca_output_begin(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_harmonize_open(run, (ca_study_list){&kept, 1}, &grafted));
    CA_TRY(use_kept_cells(run, &grafted));
    CA_TRY(freeze(run, tree_path, &grafted, &frozen));
    CA_TRY(ca_harmonize_build(run, &frozen, &grafted));
    if (run->context->comm->rank == 0)
        CA_TRY(ca_output_changes(run, output, &frozen, &grafted.built.tree));
    CA_TRY(blank_unkept(run, &grafted));
    CA_TRY(ca_atlas_finish(run, output, 1, &grafted));
    return ca_output_publish(run, output);
}

static const ca_option_group *const groups[] = {&graft_options, CA_ATLAS_OPTIONS, &ca_run_options,
                                                NULL};

const ca_command ca_graft_command = {
    .about = {"graft", "Add studies to an atlas, without its old input files",
              "FILE... --atlas DIR -o DIR",
              "cellarbor graft d.h5ad --atlas atlas -o atlas2\n"
              "cellarbor graft e.h5ad --label-key annotation --atlas atlas2 -o atlas3\n"},
    .fewest_inputs = 1,
    .most_inputs = INT_MAX,
    .groups = groups,
    .run = graft};
