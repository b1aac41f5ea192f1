#include "output/outputs.h"

#include "base/files.h"
#include "base/stop.h"
#include "comm/checkpoint.h"
#include "expression/dry_run.h"
#include "output/publish.h"
#include "output/replacing.h"
#include "runtime/contents.h"

#include <errno.h>
#include <limits.h>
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
    return ca_replacing_check(run, &output->settings, output->kind == CA_OUTPUT_FOLDER);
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
        CA_TRY(ca_replacing_check_member(output->run, output->settings.path, name));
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

static ca_status put_in_place(ca_output *output) {
    const ca_run *run = output->run;
    const bool is_folder = output->kind == CA_OUTPUT_FOLDER;
    g_autoptr(GPtrArray) stale = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) edited = g_ptr_array_new_with_free_func(g_free);
    CA_TRY(ca_replacing_check(run, &output->settings, is_folder));
    if (is_folder) {
        CA_TRY(ca_contents_write(output->draft, run->record, run->context->error));
        CA_TRY(ca_replacing_plan(run, output->settings.path, output->draft, stale, edited));
    }
    g_ptr_array_add(stale, NULL);
    g_ptr_array_add(edited, NULL);
    CA_TRY(ca_memory_check(run->context->error));
    return ca_publish(output->place, is_folder, (char **)stale->pdata, (char **)edited->pdata)
               ? CA_OK
               : cannot_publish(output);
}

ca_status ca_output_publish(ca_run *run, ca_output *output) {
    CA_TRY(ca_stop_put_off(run->arena));
    CA_TRY(ca_run_record(run));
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
