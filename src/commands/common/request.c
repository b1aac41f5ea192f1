#include "commands/common/request.h"

#include "base/stop.h"
#include "comm/checkpoint.h"
#include "comm/world.h"
#include "commands/common/inputs.h"

#include <errno.h>
#include <omp.h>
#include <string.h>

static json_t *start_record(const ca_run *run) {
    return json_pack("{ss ss so so ss ss si si}", "version", CA_VERSION, "command",
                     run->command->about.name, "inputs", ca_json_names(run->inputs), "options",
                     ca_options_json(run->command->groups, run->values), "device",
                     run->context->device->name, "blas_kernels", ca_blas_kernels(), "ranks",
                     run->context->comm->ranks, "threads", omp_get_max_threads());
}

static ca_status list_flags(const char *const *options, GHashTable *flags, ca_error *error) {
    for (; options && *options; options += 2) {
        const ca_option *known = ca_commands_find_option(*options);
        if (!options[1])
            return ca_fail_usage(error, "--%s: needs a value", *options);
        ca_option_set(flags, options[0], options[1], known && known->repeats);
    }
    return CA_OK;
}

static void note_unused_flags(GHashTable *flags, const ca_run *run) {
    GHashTableIter each;
    gpointer name;
    for (g_hash_table_iter_init(&each, flags); g_hash_table_iter_next(&each, &name, NULL);)
        if (!ca_option_find(run->command->groups, name))
            ca_progress_note(run->context->progress, "--%s has no effect on %s", (char *)name,
                             run->command->about.name);
}

static ca_progress start_progress(const ca_request *request, bool speaks) {
    const cellarbor_context *caller = request->caller;
    if (!speaks)
        return (ca_progress){0};
    return caller
               ? (ca_progress){.listen = caller->progress, .listener = caller->state, .stage = ""}
               : (ca_progress){.stream = stderr};
}

static ca_status run_on_ranks(const ca_request *request, ca_comm *comm) {
    ca_error *error = comm->error;
    const ca_command *command = ca_command_find(request->command);
    const ca_names inputs = request->inputs;
    if (!command)
        return ca_fail_usage(error, "there is no command '%s'", request->command);
    g_autoptr(GHashTable) flags = ca_option_table_new(), values = ca_option_table_new();
    CA_TRY(list_flags(request->options, flags, error));
    CA_TRY(ca_config_resolve(command, flags, values, request->caller, error));
    if (!request->caller &&
        (!inputs.count || (command->most_inputs && inputs.count > command->most_inputs)))
        return ca_fail_usage(error, "too %s arguments for: cellarbor %s %s",
                             inputs.count ? "many" : "few", request->command, command->about.usage);
    ca_run_settings settings;
    ca_options_fill(&ca_run_options, values, &settings);

    ca_progress progress = start_progress(request, comm->rank == 0 && !settings.quiet);
    ca_context context = {error, NULL, comm, &progress, settings.seed, NULL};
    CA_ARENA(arena, error);
    CA_TRY(ca_checkpoints_new(&arena, comm, &context.checkpoints));
    ca_run run = {command, &context, &arena, inputs, .values = values, .result = request->result};
    /* A dry run is made where a job is submitted, which may be far from its GPUs. */
    if (ca_run_is_dry(&run) || (command->is_light && settings.hardware.device == CA_DEVICE_AUTO))
        settings.hardware.device = CA_DEVICE_CPU;
    CA_TRY(ca_hardware_open(&context, &arena, &settings.hardware));
    json_auto_t *record = run.record = start_record(&run);
    if (!record)
        return ca_out_of_memory(error);
    note_unused_flags(flags, &run);
    const ca_status status = request->work(&run, request->state);
    if (status != CA_OK)
        ca_checkpoints_note_kept(&context);
    return status;
}

/* Whatever followed a lack of memory, that was the cause. */
static ca_status blame_memory(ca_status status, ca_error *error) {
    if (status == CA_OK || !strstr(error->message, "out of memory"))
        CA_TRY(ca_memory_check(error));
    return status;
}

/* Whichever layer or library met it, the message has the system's words for it. */
static ca_status blame_disk(ca_status status, ca_error *error) {
    if (status != CA_OK && strstr(error->message, g_strerror(ENOSPC)))
        ca_error_prefix(error, "the disk is full");
    else if (status != CA_OK && strstr(error->message, g_strerror(EDQUOT)))
        ca_error_prefix(error, "your share of the disk is full");
    return status;
}

cellarbor_status ca_request_run(const ca_request *request, ca_error *error) {
    CA_ARENA(arena, error);
    ca_comm comm;
    error->message[0] = '\0';
    ca_status status =
        ca_world_join(&arena, request->caller ? request->caller->communicator : NULL, &comm);
    if (status == CA_OK) {
        ca_memory_watch(true);
        status = ca_comm_finish(&comm, blame_memory(run_on_ranks(request, &comm), error));
        status = blame_disk(status, error);
        ca_memory_watch(false);
    }
    if (status == CA_OK)
        error->message[0] = '\0';
    ca_stop_request(false);
    if (request->result && (status != CA_OK || comm.rank != 0))
        g_string_truncate(request->result, 0);
    /* A fault that came with the request will come again in the run that goes on. */
    if (status != CA_FAILED || !comm.stopping)
        return (cellarbor_status)status;
    ca_error_set(error, request->caller ? CA_STOPPED : CA_STOPPED_JOB);
    return CELLARBOR_STOPPED;
}
