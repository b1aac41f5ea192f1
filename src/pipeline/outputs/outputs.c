#include "pipeline/outputs/outputs.h"

#include "base/files.h"
#include "base/stop.h"
#include "comm/checkpoint.h"
#include "pipeline/matrix/dry_run.h"
#include "pipeline/outputs/publish.h"
#include "pipeline/run/contents.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct ca_output {
    ca_run *run;
    ca_output_kind kind;
    ca_output_settings settings;
    ca_workplace *place;  /* on rank 0 */
    char draft[PATH_MAX]; /* the folder that is written to */
    ca_comm alone;
};

static ca_status cannot_publish(const ca_output *output) {
    return ca_fail(output->run->context->error, "%s: cannot put the results in place (%s)",
                   output->settings.path, g_strerror(errno));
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

static ca_status check_replaceable(const ca_output *output, const char *path) {
    CA_ARENA(scratch, output->run->context->error);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return CA_OK;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ca_fail(scratch.error, "%s: it is not a regular file, and cannot be replaced", path);
    const char *input;
    CA_TRY(find_input(&scratch, output->run, path, &input));
    if (input)
        return ca_fail(scratch.error, "%s: it is an input, and the output would replace it", input);
    return CA_OK;
}

static ca_status check_member(const ca_output *output, const char *name) {
    CA_PATH(path, output->settings.path, name);
    return check_replaceable(output, path);
}

static bool is_empty(const char *folder) {
    g_autoptr(GPtrArray) names = ca_folder_names(folder);
    for (guint at = 0; at < names->len; at++)
        if (!g_str_has_prefix(names->pdata[at], CA_HIDDEN_PREFIX))
            return false;
    return true;
}

static ca_status check_target(const ca_output *output) {
    ca_error *error = output->run->context->error;
    const char *path = output->settings.path, *target = output->place->target;
    if (!g_file_test(target, G_FILE_TEST_EXISTS))
        return CA_OK;
    const bool is_folder = g_file_test(target, G_FILE_TEST_IS_DIR);
    if (is_folder != (output->kind == CA_OUTPUT_FOLDER))
        return ca_fail(error, "%s: it is a %s, but the output is a %s", path,
                       is_folder ? "folder" : "file", is_folder ? "file" : "folder");
    /* Every folder gets these. Other names are checked when they are known. */
    CA_TRY(is_folder ? check_member(output, "cells.h5ad") : check_replaceable(output, path));
    if (is_folder)
        CA_TRY(check_member(output, CA_RECORD));
    if (!output->settings.force && (!is_folder || !is_empty(target)))
        return ca_fail(error, "%s: it exists already; give --force to replace %s", path,
                       is_folder ? "the results in it" : "it");
    return CA_OK;
}

static ca_status claim(ca_output *output) {
    ca_run *run = output->run;
    const char *path = output->settings.path;
    if (!*path)
        return ca_fail_usage(run->context->error, "--output is empty");
    CA_TRY(ca_workplace_open(run->arena, path, output->kind == CA_OUTPUT_FOLDER, &output->place));
    bool recovered;
    if (!ca_publish_recover(output->place, &recovered))
        return cannot_publish(output);
    if (recovered)
        ca_progress_note(run->context->progress,
                         "%s: put in place the results of a run that was killed at its end", path);
    g_strlcpy(output->draft, output->place->draft, PATH_MAX);
    return check_target(output);
}

ca_status ca_output_begin(ca_run *run, ca_output_kind kind, ca_output **output) {
    ca_output *self;
    CA_NEW(run->arena, self, 1);
    self->run = run;
    self->kind = kind;
    ca_options_fill(&ca_output_options, run->values, &self->settings);
    if (run->context->comm->rank == 0)
        CA_TRY(claim(self));
    CA_TRY(ca_comm_broadcast(run->context->comm, self->draft, PATH_MAX, 0));
    g_autofree char *place = g_path_get_dirname(self->draft);
    CA_PATH(checkpoints, place, CA_CHECKPOINTS);
    if (!ca_is_dry(run))
        ca_checkpoints_start(run->context, checkpoints, self->settings.checkpoint_seconds);
    *output = self;
    return CA_OK;
}

ca_status ca_output_path(ca_output *output, const char *name, const char **path) {
    CA_REQUIRE(output->run->context->error, !name == (output->kind == CA_OUTPUT_FILE));
    if (name)
        CA_TRY(check_member(output, name));
    CA_FORMAT(output->run->arena, *path, "%s/%s", output->draft, name ? name : CA_ONE_FILE);
    return CA_OK;
}

ca_status ca_output_writers(ca_output *output, ca_comm **writers) {
    ca_comm *comm = output->run->context->comm;
    int32_t reached = comm->rank == 0 || access(output->draft, W_OK) == 0;
    CA_TRY(ca_comm_all(comm, CA_MIN, &reached, 1));
    output->alone = ca_comm_alone(comm->error);
    *writers = reached ? comm : comm->rank == 0 ? &output->alone : NULL;
    return CA_OK;
}

/* Files of the earlier result that this one lacks. One that was edited, or is an input, stays. */
static ca_status find_stale(const ca_output *output, GPtrArray *stale) {
    const ca_run *run = output->run;
    CA_ARENA(scratch, run->context->error);
    json_auto_t *listed = ca_contents_listed(output->place->target);
    const char *name, *input;
    json_t *entry;
    json_object_foreach(listed, name, entry) {
        CA_PATH(path, output->settings.path, name);
        CA_PATH(fresh, output->draft, name);
        if (g_file_test(fresh, G_FILE_TEST_EXISTS) || !g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        CA_TRY(find_input(&scratch, run, path, &input));
        if (!input && ca_contents_match(path, entry))
            g_ptr_array_add(stale, g_strdup(name));
        else
            ca_progress_note(run->context->progress,
                             "%s is no part of this result; it stays because it %s", path,
                             input ? "is an input" : "was edited");
    }
    return CA_OK;
}

static ca_status put_in_place(ca_output *output) {
    const bool is_folder = output->kind == CA_OUTPUT_FOLDER;
    g_autoptr(GPtrArray) stale = g_ptr_array_new_with_free_func(g_free);
    CA_TRY(check_target(output));
    if (is_folder) {
        CA_TRY(ca_contents_write(output->draft, output->run->record, output->run->context->error));
        CA_TRY(find_stale(output, stale));
    }
    g_ptr_array_add(stale, NULL);
    CA_TRY(ca_memory_check(output->run->context->error));
    return ca_publish(output->place, is_folder, (char **)stale->pdata) ? CA_OK
                                                                       : cannot_publish(output);
}

ca_status ca_output_publish(ca_run *run, ca_output *output) {
    const char *record;
    CA_TRY(ca_stop_put_off(run->arena));
    CA_TRY(ca_run_record(run, &record));
    ca_comm *writers = NULL;
    if (output->kind == CA_OUTPUT_FOLDER)
        CA_TRY(ca_output_writers(output, &writers));
    if (writers)
        CA_TRY(ca_contents_list(writers, output->draft, run->record));
    /* No rank may fail once the result is out. */
    CA_TRY(ca_comm_barrier(run->context->comm));
    if (run->context->comm->rank == 0)
        CA_TRY(put_in_place(output));
    return ca_comm_barrier(run->context->comm);
}
