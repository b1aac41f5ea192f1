/* The public API. */
#include "base/stop.h"
#include "comm/checkpoint.h"
#include "comm/world.h"
#include "commands/config.h"
#include "commands/inputs.h"
#include "cpu/cpu.h"
#include "output/staging.h"
#include "report/page.h"
#include "runtime/budget.h"
#include "runtime/hardware.h"

#include <errno.h>
#include <omp.h>
#include <string.h>

struct cellarbor_job {
    char *command;
    GPtrArray *inputs;
    GHashTable *flags;
    GString *result;
    ca_error error;
    bool stopped;
};

cellarbor_job *cellarbor_job_new(const char *command) {
    cellarbor_job *job = g_new0(cellarbor_job, 1);
    job->command = g_strdup(command);
    job->inputs = g_ptr_array_new_with_free_func(g_free);
    job->flags = ca_option_table_new();
    job->result = g_string_new("");
    return job;
}

void cellarbor_job_free(cellarbor_job *job) {
    if (!job)
        return;
    g_string_free(job->result, true);
    g_hash_table_unref(job->flags);
    g_ptr_array_unref(job->inputs);
    g_free(job->command);
    g_free(job);
}

void cellarbor_job_add_input(cellarbor_job *job, const char *input) {
    g_ptr_array_add(job->inputs, g_strdup(input));
}

void cellarbor_job_set(cellarbor_job *job, const char *option, const char *value) {
    const ca_option *known = ca_commands_find_option(option);
    ca_option_set(job->flags, option, value, known && known->repeats);
}

const char *cellarbor_job_message(const cellarbor_job *job) {
    return job->error.message;
}

const char *cellarbor_job_result(const cellarbor_job *job) {
    return job->result->str;
}

bool cellarbor_job_was_stopped(const cellarbor_job *job) {
    return job->stopped;
}

void cellarbor_request_stop(void) {
    ca_stop_request(true);
}

void cellarbor_abandon(void) {
    ca_staging_abandon();
}

int cellarbor_rank(void) {
    return ca_world_rank();
}

void cellarbor_stop(void) {
    ca_world_stop();
}

const char *cellarbor_version(void) {
    return CA_VERSION;
}

static json_t *start_record(const ca_run *run) {
    return json_pack("{ss ss so so ss ss si si}", "version", CA_VERSION, "command",
                     run->command->about.name, "inputs", ca_json_names(run->inputs), "options",
                     ca_options_json(run->command->groups, run->values), "device",
                     run->context->device->name, "blas_kernels", ca_cpu_blas_kernels(), "ranks",
                     run->context->comm->ranks, "threads", omp_get_max_threads());
}

static void note_unused_flags(const cellarbor_job *job, const ca_run *run) {
    GHashTableIter each;
    gpointer name;
    for (g_hash_table_iter_init(&each, job->flags); g_hash_table_iter_next(&each, &name, NULL);)
        if (!ca_option_find(run->command->groups, name))
            ca_progress_note(run->context->progress, "--%s has no effect on %s", (char *)name,
                             job->command);
}

static ca_status run_command(cellarbor_job *job, ca_comm *comm) {
    ca_error *error = &job->error;
    const ca_command *command = ca_command_find(job->command);
    if (!command)
        return ca_fail_usage(error, "there is no command '%s'", job->command);
    g_autoptr(GHashTable) values = ca_option_table_new();
    CA_TRY(ca_config_resolve(command, job->flags, values, error));
    const ca_names inputs = {(const char **)job->inputs->pdata, job->inputs->len};
    if (inputs.count < command->fewest_inputs || inputs.count > command->most_inputs)
        return ca_fail_usage(error, "too %s arguments for: cellarbor %s %s",
                             inputs.count < command->fewest_inputs ? "few" : "many", job->command,
                             command->about.usage);
    ca_run_settings settings;
    ca_options_fill(&ca_run_options, values, &settings);
    if (command->is_light && settings.device == CA_DEVICE_AUTO)
        settings.device = CA_DEVICE_CPU;

    ca_progress progress = {.stream = comm->rank == 0 && !settings.quiet ? stderr : NULL};
    ca_context context = {error, NULL, comm, &progress, settings.seed, NULL};
    CA_ARENA(arena, error);
    CA_TRY(ca_checkpoints_new(&arena, comm, &context.checkpoints));
    ca_run run = {command, &context, &arena, inputs, values, .result = job->result};
    /* A job is checked where it is submitted, which may be far from its GPUs. */
    if (ca_run_is_dry(&run))
        settings.device = CA_DEVICE_CPU;
    CA_TRY(ca_hardware_open(&context, &arena, &settings));
    context.device->host_room = ca_matrix_budget(settings.memory, comm->local_ranks);
    json_auto_t *record = run.record = start_record(&run);
    if (!record)
        return ca_out_of_memory(error);
    note_unused_flags(job, &run);
    return command->run(&run);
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

cellarbor_status cellarbor_job_run(cellarbor_job *job) {
    CA_ARENA(arena, &job->error);
    ca_comm comm;
    job->error.message[0] = '\0';
    g_string_truncate(job->result, 0);
    ca_status status = ca_world_join(&arena, &comm);
    if (status == CA_OK) {
        ca_memory_watch(true);
        status = ca_comm_finish(&comm, blame_memory(run_command(job, &comm), &job->error));
        status = blame_disk(status, &job->error);
        ca_memory_watch(false);
    }
    if (status == CA_OK)
        job->error.message[0] = '\0';
    /* A fault that came with the request will come again in the run that goes on. */
    job->stopped = status == CA_FAILED && comm.stopping;
    if (job->stopped)
        status = ca_stop_now(&job->error);
    ca_stop_request(false);
    if (status != CA_OK || comm.rank != 0)
        g_string_truncate(job->result, 0);
    return (cellarbor_status)status;
}
