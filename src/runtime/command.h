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
    GHashTable *values;      /* of options, for ca_options_fill */
    json_t *record;          /* becomes run.json; stages add what they found */
    ca_names further_inputs; /* files that it reads, which no argument or option names */
    GString *result;         /* for stdout; only rank 0's counts */
} ca_run;

struct ca_command {
    cellarbor_command about;
    int fewest_inputs, most_inputs;
    const ca_option_group *const *groups; /* ends in ca_run_options, then NULL */
    ca_status (*run)(ca_run *run);        /* collective */
    const char *files; /* that its folder always has besides cells.h5ad, parted by spaces */
    bool is_light;     /* starting a GPU would take longer than it saves */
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

extern const ca_option_group ca_run_options, ca_expression_options, ca_report_options,
    ca_lineage_options;

/*
 * Collective. Ends the last stage and completes run->record with every stage's seconds and the
 * largest peak memory of any rank.
 */
CA_CHECKED ca_status ca_run_record(ca_run *run);

/* Makes it the run's result. */
CA_CHECKED ca_status ca_run_print_json(ca_run *run, const json_t *json);

#endif
