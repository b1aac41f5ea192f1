/* What a command is, and what it runs with. Each has a file of its name in commands/. */
#ifndef CA_COMMANDS_COMMON_COMMAND_H
#define CA_COMMANDS_COMMON_COMMAND_H

#include "base/names.h"
#include "cellarbor.h"
#include "comm/context.h"
#include "commands/common/options.h"
#include "dataset/study_list.h"
#include "runtime/hardware.h"

typedef struct ca_command ca_command;

typedef struct {
    const ca_command *command;
    const ca_context *context;
    ca_arena *arena; /* lasts for the run */
    ca_names inputs;
    ca_study_list studies; /* from a caller of the library, in place of those that `inputs` name */
    GHashTable *values;    /* of options, for ca_options_fill */
    json_t *record;        /* becomes run.json; the command adds what its stages found */
    ca_names further_inputs; /* files that it reads, which no argument or option names */
    GString *result;         /* for stdout; only rank 0's counts */
} ca_run;

struct ca_command {
    cellarbor_command about;
    int most_inputs;                      /* 0 for any number; every command needs one */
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

/* The options that every command has. */
typedef struct {
    int64_t seed;
    ca_hardware_settings hardware;
    const char *preset, *config;
    bool quiet;
} ca_run_settings;

extern const ca_option_group ca_run_options;

/*
 * Collective. Ends the last stage and completes run->record with every stage's seconds and the
 * largest peak memory of any rank.
 */
CA_CHECKED ca_status ca_run_record(ca_run *run);

/* Makes it the run's result. */
CA_CHECKED ca_status ca_run_print_json(ca_run *run, const json_t *json);

/* The files of configs/, which the build embeds. The list ends in a NULL name. */
typedef struct {
    const char *name, *text;
} ca_preset;

extern const ca_preset ca_presets[];

/*
 * Not collective. Adds checked values to `values`: those of flags, or else of a config file, or
 * else of a preset. A call `in_memory` needs no option that is for files, and refuses them as
 * flags.
 */
CA_CHECKED ca_status ca_config_resolve(const ca_command *command, GHashTable *flags,
                                       GHashTable *values, bool in_memory, ca_error *error);

#endif
