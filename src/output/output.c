#include "output/output.h"

#include "base/files.h"
#include "comm/checkpoint.h"
#include "output/run_json.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static ca_status cannot_publish(const ca_output *output) {
    return ca_fail(output->context->error, "%s: cannot put the results in place (%s)",
                   output->settings.path, g_strerror(errno));
}

static ca_status claim(ca_output *output) {
    const ca_context *context = output->context;
    const char *path = output->settings.path;
    if (!*path)
        return ca_fail_usage(context->error, "--output is empty");
    CA_TRY(ca_staging_open(output->arena, path, output->settings.kind == CA_OUTPUT_FOLDER,
                           &output->place));
    bool recovered;
    if (!ca_publish_recover(output->place, &recovered))
        return cannot_publish(output);
    if (recovered)
        ca_progress_note(context->progress,
                         "%s: put in place the results of a run that was killed at its end", path);
    g_strlcpy(output->unfinished, output->place->unfinished, PATH_MAX);
    return ca_replacing_check(&output->settings, context->error);
}

ca_status ca_output_begin(const ca_context *context, ca_arena *arena,
                          const ca_output_settings *settings, ca_output **output) {
    ca_output *self;
    CA_NEW(arena, self, 1);
    *self = (ca_output){context, arena, .settings = *settings};
    if (context->comm->rank == 0)
        CA_TRY(claim(self));
    CA_TRY(ca_comm_broadcast(context->comm, self->unfinished, PATH_MAX, 0));
    g_autofree char *place = g_path_get_dirname(self->unfinished);
    CA_PATH(checkpoints, place, CA_CHECKPOINTS);
    if (!settings->is_dry_run)
        ca_checkpoints_start(context, checkpoints, self->settings.checkpoint_seconds);
    *output = self;
    return CA_OK;
}

ca_status ca_output_path(ca_output *output, const char *name, const char **path) {
    CA_REQUIRE(output->context->error, !name == (output->settings.kind == CA_OUTPUT_FILE));
    if (name)
        CA_TRY(ca_replacing_check_member(&output->settings, name, output->context->error));
    CA_FORMAT(output->arena, *path, "%s/%s", output->unfinished, name ? name : CA_ONE_FILE);
    return CA_OK;
}

ca_status ca_output_table(ca_output *output, ca_arena *arena, const char *name, ca_names header,
                          ca_table_writer **table) {
    const char *path;
    CA_TRY(ca_output_path(output, name, &path));
    return ca_table_create(arena, path, header, table);
}

ca_status ca_output_writers(ca_output *output, ca_comm **writers) {
    ca_comm *comm = output->context->comm;
    int32_t reached = comm->rank == 0 || access(output->unfinished, W_OK) == 0;
    CA_TRY(ca_comm_all(comm, CA_MIN, &reached, 1));
    output->alone = ca_comm_alone(comm->error);
    *writers = reached ? comm : comm->rank == 0 ? &output->alone : NULL;
    return CA_OK;
}

static ca_status put_in_place(ca_output *output, json_t *record) {
    const ca_context *context = output->context;
    const bool is_folder = output->settings.kind == CA_OUTPUT_FOLDER;
    g_autoptr(GPtrArray) stale = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) edited = g_ptr_array_new_with_free_func(g_free);
    CA_TRY(ca_replacing_check(&output->settings, context->error));
    if (is_folder) {
        CA_TRY(ca_run_json_write(output->unfinished, record, context->error));
        CA_TRY(ca_replacing_plan(context, &output->settings, output->unfinished, stale, edited));
    }
    g_ptr_array_add(stale, NULL);
    g_ptr_array_add(edited, NULL);
    CA_TRY(ca_memory_check(context->error));
    return ca_publish(output->place, is_folder, (char **)stale->pdata, (char **)edited->pdata)
               ? CA_OK
               : cannot_publish(output);
}

ca_status ca_output_publish(ca_output *output, json_t *record) {
    const ca_context *context = output->context;
    ca_comm *writers = NULL;
    if (output->settings.kind == CA_OUTPUT_FOLDER)
        CA_TRY(ca_output_writers(output, &writers));
    if (writers)
        CA_TRY(ca_run_json_add_files(writers, output->unfinished, record));
    /* No rank may fail once the result is out. */
    CA_TRY(ca_comm_barrier(context->comm));
    if (context->comm->rank == 0)
        CA_TRY(put_in_place(output, record));
    return ca_comm_barrier(context->comm);
}
