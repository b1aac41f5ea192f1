#include "output/replacing.h"

#include "base/checksum.h"
#include "base/files.h"
#include "dataset/study_list.h"
#include "output/workplace.h"
#include "runtime/contents.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* So that a refusal comes before the work. Any other name is checked when it is known. */
static const struct {
    const char *commands, *names;
} usual_files[] = {
    {"", "cells.h5ad"},
    {"^(harmonize|atlas|graft|annotate|evaluate)$", "labels.tsv"},
    {"^(harmonize|atlas|graft)$", "tree.tsv tree.txt tree.nwk relations.tsv markers.tsv"},
    {"^(atlas|graft)$", "model.h5 reference.h5ad"},
    {"^annotate$", "counts.tsv"},
};

#define ADVICE "; move it, or give another --output"

/* A link counts, even if it leads nowhere. */
static bool is_taken(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0;
}

static bool is_same_file(const char *path, const char *other_path) {
    struct stat file, other;
    return stat(path, &file) == 0 && stat(other_path, &other) == 0 && other.st_dev == file.st_dev &&
           other.st_ino == file.st_ino;
}

/* Inputs are what the arguments lead to, and the files that options name or their folders hold. */
static ca_status find_input(ca_arena *arena, const ca_run *run, const char *path,
                            const char **input) {
    ca_names files;
    *input = NULL;
    CA_TRY(ca_study_list_files(arena, run->inputs, &files));
    for (int64_t at = 0; at < files.count; at++)
        *input = is_same_file(files.items[at], path) ? files.items[at] : *input;
    g_autofree char *folder = g_path_get_dirname(path);
    GHashTableIter each;
    gpointer name, value;
    for (g_hash_table_iter_init(&each, run->values);
         g_hash_table_iter_next(&each, &name, &value);) {
        const ca_option *option = ca_option_find(run->command->groups, name);
        if (strcmp(name, "output") == 0 || (option && !ca_option_is_path(option)))
            continue;
        if (is_same_file(value, path) || is_same_file(value, folder))
            *input = value;
    }
    return CA_OK;
}

static ca_status check_plain_file(const ca_run *run, const char *path) {
    CA_ARENA(scratch, run->context->error);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return CA_OK;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ca_fail(scratch.error, "%s: it is not a regular file, and cannot be replaced", path);
    const char *input;
    CA_TRY(find_input(&scratch, run, path, &input));
    if (input)
        return ca_fail(scratch.error, "%s: it is an input, and the output would replace it", input);
    return CA_OK;
}

static const char *command_of(const json_t *record) {
    return json_string_value(json_object_get(record, "command"));
}

ca_status ca_replacing_check_member(const ca_run *run, const char *folder, const char *name) {
    CA_PATH(path, folder, name);
    if (!is_taken(path))
        return CA_OK;
    CA_TRY(check_plain_file(run, path));
    json_auto_t *record = ca_contents_record(folder);
    if (record && (strcmp(name, CA_RECORD) == 0 || ca_contents_entry(record, name)))
        return CA_OK;
    return ca_fail(run->context->error,
                   "%s: it is no part of an earlier result, so not even --force replaces it" ADVICE,
                   path);
}

static ca_status check_folder(const ca_run *run, const char *folder) {
    const char *command = run->command->about.name;
    CA_TRY(ca_replacing_check_member(run, folder, CA_RECORD));
    json_auto_t *record = ca_contents_record(folder);
    if (record && g_strcmp0(command_of(record), command) != 0)
        return ca_fail(run->context->error,
                       "%s: it holds a result of '%s', which '%s' does not replace, even with "
                       "--force" ADVICE,
                       folder, command_of(record), command);
    for (int at = 0; at < CA_COUNT(usual_files); at++) {
        if (!g_regex_match_simple(usual_files[at].commands, command ? command : "", 0, 0))
            continue;
        g_auto(GStrv) names = g_strsplit(usual_files[at].names, " ", -1);
        for (char **name = names; *name; name++)
            CA_TRY(ca_replacing_check_member(run, folder, *name));
    }
    return CA_OK;
}

/* An empty file, such as mktemp leaves, has nothing to lose. */
static ca_status check_model(const ca_run *run, const char *path) {
    ca_error *error = run->context->error;
    int64_t bytes;
    CA_TRY(check_plain_file(run, path));
    if (ca_checksum_verify(path) == CA_CHECKSUM_ABSENT &&
        !(ca_file_size(path, &bytes) && bytes == 0))
        return ca_fail(error, "%s: it is no model, so not even --force replaces it" ADVICE, path);
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(real ? real : path);
    g_autofree char *name = g_path_get_basename(real ? real : path);
    json_auto_t *record = ca_contents_record(folder);
    const json_t *entry = ca_contents_entry(record, name);
    if (entry && ca_contents_match(path, entry))
        return ca_fail(error,
                       "%s: it is part of a result of '%s', so not even --force replaces it; give "
                       "another --output",
                       path, command_of(record));
    return CA_OK;
}

static bool is_empty(const char *folder) {
    g_autoptr(GPtrArray) names = ca_folder_names(folder);
    for (guint at = 0; at < names->len; at++)
        if (!g_str_has_prefix(names->pdata[at], CA_HIDDEN_PREFIX))
            return false;
    return true;
}

ca_status ca_replacing_check(const ca_run *run, const ca_output_settings *output, bool is_folder) {
    ca_error *error = run->context->error;
    const char *path = output->path;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return CA_OK;
    if (g_file_test(path, G_FILE_TEST_IS_DIR) != is_folder)
        return ca_fail(error, "%s: it is a %s, but the output is a %s", path,
                       is_folder ? "file" : "folder", is_folder ? "folder" : "file");
    CA_TRY(is_folder ? check_folder(run, path) : check_model(run, path));
    if (!output->force && (!is_folder || !is_empty(path)))
        return ca_fail(error, "%s: it exists already; give --force to replace %s", path,
                       is_folder ? "the results in it" : "it");
    return CA_OK;
}

/* tree.edited.tsv for tree.tsv, and then tree.edited2.tsv. */
static char *name_aside(const char *folder, const char *name) {
    const char *ending = strchrnul(name, '.');
    for (int copy = 1;; copy++) {
        g_autofree char *aside = g_strdup_printf("%.*s.edited%.0d%s", (int)(ending - name), name,
                                                 copy > 1 ? copy : 0, ending);
        CA_PATH(path, folder, aside);
        if (!is_taken(path))
            return g_steal_pointer(&aside);
    }
}

ca_status ca_replacing_plan(const ca_run *run, const char *folder, const char *draft,
                            GPtrArray *stale, GPtrArray *edited) {
    CA_ARENA(scratch, run->context->error);
    g_autoptr(GPtrArray) written = ca_folder_names(draft);
    for (guint at = 0; at < written->len; at++)
        CA_TRY(ca_replacing_check_member(run, folder, written->pdata[at]));
    json_auto_t *listed = ca_contents_listed(folder);
    const char *name, *input;
    json_t *entry;
    json_object_foreach(listed, name, entry) {
        CA_PATH(path, folder, name);
        CA_PATH(fresh, draft, name);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        CA_TRY(find_input(&scratch, run, path, &input));
        const bool may_go = !input && ca_contents_match(path, entry);
        if (may_go && !is_taken(fresh)) {
            g_ptr_array_add(stale, g_strdup(name));
        } else if (!is_taken(fresh)) {
            ca_progress_note(run->context->progress,
                             "%s is no part of this result; it stays because it %s", path,
                             input ? "is an input" : "was edited");
        } else if (!may_go) {
            char *aside = name_aside(folder, name);
            g_ptr_array_add(edited, g_strdup(name));
            g_ptr_array_add(edited, aside);
            ca_progress_note(run->context->progress, "%s was edited, and is kept as %s", path,
                             aside);
        }
    }
    return CA_OK;
}
