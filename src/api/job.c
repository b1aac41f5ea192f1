/* Jobs, and the functions of the whole process. */
#include "base/stop.h"
#include "comm/world.h"
#include "commands/common/request.h"
#include "output/staging.h"

struct cellarbor_job {
    char *command;
    GPtrArray *inputs, *options; /* the latter as a request has them */
    GString *result;
    ca_error error;
    bool stopped;
};

cellarbor_job *cellarbor_job_new(const char *command) {
    cellarbor_job *job = g_new0(cellarbor_job, 1);
    job->command = g_strdup(command);
    job->inputs = g_ptr_array_new_with_free_func(g_free);
    job->options = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(job->options, NULL);
    job->result = g_string_new("");
    return job;
}

void cellarbor_job_free(cellarbor_job *job) {
    if (!job)
        return;
    g_string_free(job->result, true);
    g_ptr_array_unref(job->options);
    g_ptr_array_unref(job->inputs);
    g_free(job->command);
    g_free(job);
}

void cellarbor_job_add_input(cellarbor_job *job, const char *input) {
    g_ptr_array_add(job->inputs, g_strdup(input));
}

void cellarbor_job_set(cellarbor_job *job, const char *option, const char *value) {
    g_ptr_array_insert(job->options, (int)job->options->len - 1, g_strdup(option));
    g_ptr_array_insert(job->options, (int)job->options->len - 1, g_strdup(value));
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

static ca_status run_command(ca_run *run, void *state) {
    (void)state;
    return run->command->run(run);
}

cellarbor_status cellarbor_job_run(cellarbor_job *job) {
    g_string_truncate(job->result, 0);
    const ca_request request = {job->command,
                                (const char **)job->options->pdata,
                                {(const char **)job->inputs->pdata, job->inputs->len},
                                run_command,
                                .result = job->result};
    const cellarbor_status status = ca_request_run(&request, &job->error);
    job->stopped = status == CELLARBOR_STOPPED;
    return job->stopped ? CELLARBOR_FAILED : status;
}
