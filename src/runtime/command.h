/* What a command is, and what it runs with. Each has a file of its name in ../commands. */
#ifndef CA_RUNTIME_COMMAND_H
#define CA_RUNTIME_COMMAND_H

#include "base/names.h"
#include "cellarbor.h"
#include "comm/context.h"
#include "runtime/options.h"

typedef struct ca_command ca_command;

typedef struct {
    const ca_command *command;
    const ca_context *context;
    ca_arena *arena; /* lasts for the run */
    ca_names inputs;
    GHashTable *values; /* of options, for ca_options_fill */
    json_t *record;     /* becomes run.json; stages add what they found */
    GString *result;    /* for stdout; only rank 0's counts */
} ca_run;

struct ca_command {
    cellarbor_command about;
    int fewest_inputs, most_inputs;
    const ca_option_group *const *groups; /* ends in ca_run_options, then NULL */
    ca_status (*run)(ca_run *run);        /* collective */
};

/* Every command, then NULL. */
extern const ca_command *const ca_commands[];

const ca_command *ca_command_find(const char *name);

/* Finds an option of any command. */
const ca_option *ca_commands_find_option(const char *name);

/* Whether an option says only where and how to run, so that no result depends on it. */
bool ca_option_is_idle(const char *name);

typedef enum { CA_DEVICE_AUTO, CA_DEVICE_CPU, CA_DEVICE_CUDA } ca_device_choice;

/* The options that every command has. */
typedef struct {
    int64_t seed, threads;
    double memory;
    ca_device_choice device;
    const char *preset, *config;
    bool quiet;
} ca_run_settings;

extern const ca_option_group ca_run_options;

/* The options of a command that writes. */
typedef struct {
    const char *path;
    bool force;
    double checkpoint_seconds;
} ca_output_settings;

extern const ca_option_group ca_output_options;

/* Its row, for a command whose output is optional too. */
#define CA_CHECKPOINT_OPTION(settings)                                                             \
    {                                                                                              \
        "checkpoint-seconds", CA_REAL, offsetof(settings, checkpoint_seconds), "X", "300",         \
            "How often a long stage saves its state", .most = 1e9                                  \
    }

/*
 * Collective. Ends the last stage and completes run->record with every stage's seconds and the
 * largest peak memory of any rank.
 */
CA_CHECKED ca_status ca_run_record(ca_run *run);

/* As ca_fail, with the run's inputs before the message, for a fault of no one file. */
#define ca_fail_on_inputs(run, ...)                                                                \
    (ca_error_set((run)->context->error, __VA_ARGS__), ca_blame_inputs(run), CA_FAILED)
void ca_blame_inputs(const ca_run *run);

/* Makes it the run's result. */
CA_CHECKED ca_status ca_run_print_json(ca_run *run, const json_t *json);

/* A JSON string of any bytes, such as a path: what is not UTF-8 is replaced. */
json_t *ca_json_text(const char *text);
json_t *ca_json_names(ca_names names);

#endif
