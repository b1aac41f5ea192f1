/* What an output may replace. */
#include "output/output.h"

#include "base/checksum.h"
#include "base/files.h"
#include "output/run_json.h"
#include "output/staging.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

/* The input that a file is or lies in, or NULL. */
static const char *find_input(const ca_output_settings *output, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    for (int64_t at = output->inputs.count - 1; at >= 0; at--)
        if (is_same_file(output->inputs.items[at], path) ||
            is_same_file(output->inputs.items[at], folder))
            return output->inputs.items[at];
    return NULL;
}

static ca_status check_plain_file(const ca_output_settings *output, const char *path,
                                  ca_error *error) {
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return CA_OK;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ca_fail(error, "%s: it is not a regular file, and cannot be replaced", path);
    const char *input = find_input(output, path);
    if (input)
        return ca_fail(error, "%s: it is an input, and the output would replace it", input);
    return CA_OK;
}

static const char *command_of(const json_t *record) {
    return json_string_value(json_object_get(record, "command"));
}

ca_status ca_replacing_check_member(const ca_output_settings *output, const char *name,
                                    ca_error *error) {
    const char *folder = output->path;
    CA_PATH(path, folder, name);
    if (!is_taken(path))
        return CA_OK;
    CA_TRY(check_plain_file(output, path, error));
    json_auto_t *record = ca_run_json_read(folder);
    if (record && (strcmp(name, CA_RECORD) == 0 || ca_run_json_entry(record, name)))
        return CA_OK;
    return ca_fail(error,
                   "%s: it is no part of an earlier result, so not even --force replaces it" ADVICE,
                   path);
}

static ca_status check_folder(const ca_output_settings *output, ca_error *error) {
    const char *folder = output->path, *command = output->command;
    CA_TRY(ca_replacing_check_member(output, CA_RECORD, error));
    json_auto_t *record = ca_run_json_read(folder);
    if (record && g_strcmp0(command_of(record), command) != 0)
        return ca_fail(error,
                       "%s: it holds a result of '%s', which '%s' does not replace, even with "
                       "--force" ADVICE,
                       folder, command_of(record), command);
    g_auto(GStrv) names = g_strsplit(output->usual_files, " ", -1);
    for (char **name = names; *name; name++)
        CA_TRY(ca_replacing_check_member(output, *name, error));
    return CA_OK;
}

/* An empty file, such as mktemp leaves, has nothing to lose. */
static ca_status check_model(const ca_output_settings *output, ca_error *error) {
    const char *path = output->path;
    int64_t bytes;
    CA_TRY(check_plain_file(output, path, error));
    if (ca_checksum_verify(path) == CA_CHECKSUM_ABSENT &&
        !(ca_file_size(path, &bytes) && bytes == 0))
        return ca_fail(error, "%s: it is no model, so not even --force replaces it" ADVICE, path);
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(real ? real : path);
    g_autofree char *name = g_path_get_basename(real ? real : path);
    json_auto_t *record = ca_run_json_read(folder);
    const json_t *entry = ca_run_json_entry(record, name);
    if (entry && ca_run_json_matches(path, entry))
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

ca_status ca_replacing_check(const ca_output_settings *output, ca_error *error) {
    const bool is_folder = output->kind == CA_OUTPUT_FOLDER;
    const char *path = output->path;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return CA_OK;
    if (g_file_test(path, G_FILE_TEST_IS_DIR) != is_folder)
        return ca_fail(error, "%s: it is a %s, but the output is a %s", path,
                       is_folder ? "file" : "folder", is_folder ? "folder" : "file");
    CA_TRY(is_folder ? check_folder(output, error) : check_model(output, error));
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

ca_status ca_replacing_plan(const ca_context *context, const ca_output_settings *output,
                            const char *unfinished, GPtrArray *stale, GPtrArray *edited) {
    const char *folder = output->path;
    g_autoptr(GPtrArray) written = ca_folder_names(unfinished);
    for (guint at = 0; at < written->len; at++)
        CA_TRY(ca_replacing_check_member(output, written->pdata[at], context->error));
    json_auto_t *listed = ca_run_json_files(folder);
    const char *name;
    json_t *entry;
    json_object_foreach(listed, name, entry) {
        CA_PATH(path, folder, name);
        CA_PATH(fresh, unfinished, name);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        const char *input = find_input(output, path);
        const bool may_go = !input && ca_run_json_matches(path, entry);
        if (may_go && !is_taken(fresh)) {
            g_ptr_array_add(stale, g_strdup(name));
        } else if (!is_taken(fresh)) {
            ca_progress_note(context->progress,
                             "%s is no part of this result; it stays because it %s", path,
                             input ? "is an input" : "was edited");
        } else if (!may_go) {
            char *aside = name_aside(folder, name);
            g_ptr_array_add(edited, g_strdup(name));
            g_ptr_array_add(edited, aside);
            ca_progress_note(context->progress, "%s was edited, and is kept as %s", path, aside);
        }
    }
    return CA_OK;
}
