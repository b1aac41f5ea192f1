#include "output/output.h"

#include "base/files.h"
#include "base/stop.h"
#include "comm/checkpoint.h"
#include "output/run_json.h"
#include "output/staging.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct ca_output {
    const ca_context *context;
    ca_arena *arena;
    ca_output_settings settings;
    ca_staging *place;    /* on rank 0 */
    char draft[PATH_MAX]; /* the folder that is written to */
    ca_comm alone;
    ca_stored_columns user_columns;
};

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
    g_strlcpy(output->draft, output->place->draft, PATH_MAX);
    return ca_replacing_check(&output->settings, context->error);
}

ca_status ca_output_begin(const ca_context *context, ca_arena *arena,
                          const ca_output_settings *settings, ca_output **output) {
    ca_output *self;
    CA_NEW(arena, self, 1);
    *self = (ca_output){context, arena, .settings = *settings};
    if (context->comm->rank == 0)
        CA_TRY(claim(self));
    CA_TRY(ca_comm_broadcast(context->comm, self->draft, PATH_MAX, 0));
    g_autofree char *place = g_path_get_dirname(self->draft);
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
    CA_FORMAT(output->arena, *path, "%s/%s", output->draft, name ? name : CA_ONE_FILE);
    return CA_OK;
}

const ca_output_settings *ca_output_settings_of(const ca_output *output) {
    return &output->settings;
}

ca_status ca_output_add_user_columns(ca_output *output, const ca_dataset *dataset,
                                     ca_h5ad_writer *writer) {
    return ca_user_columns_write(output->context, output->arena, dataset, writer,
                                 &output->user_columns);
}

ca_stored_columns ca_output_user_columns(const ca_output *output) {
    return output->user_columns;
}

ca_status ca_output_writers(ca_output *output, ca_comm **writers) {
    ca_comm *comm = output->context->comm;
    int32_t reached = comm->rank == 0 || access(output->draft, W_OK) == 0;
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
        CA_TRY(ca_run_json_write(output->draft, record, context->error));
        CA_TRY(ca_replacing_plan(context, &output->settings, output->draft, stale, edited));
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
        CA_TRY(ca_run_json_add_files(writers, output->draft, record));
    /* No rank may fail once the result is out. */
    CA_TRY(ca_comm_barrier(context->comm));
    if (context->comm->rank == 0)
        CA_TRY(put_in_place(output, record));
    return ca_comm_barrier(context->comm);
}
