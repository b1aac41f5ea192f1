#include "commands/common/command.h"

#include <string.h>

#define COMMANDS(COMMAND)                                                                          \
    COMMAND(harmonize)                                                                             \
    COMMAND(integrate)                                                                             \
    COMMAND(train)                                                                                 \
    COMMAND(annotate)                                                                              \
    COMMAND(atlas)                                                                                 \
    COMMAND(graft)                                                                                 \
    COMMAND(evaluate)                                                                              \
    COMMAND(score)                                                                                 \
    COMMAND(simulate)                                                                              \
    COMMAND(inspect)
#define DECLARE(name) extern const ca_command ca_##name##_command;
#define LIST(name) &ca_##name##_command,

COMMANDS(DECLARE)
const ca_command *const ca_commands[] = {COMMANDS(LIST) NULL};

const ca_command *ca_command_find(const char *name) {
    const ca_command *const *command = ca_commands;
    while (*command && strcmp((*command)->about.name, name) != 0)
        command++;
    return *command;
}

const ca_option *ca_commands_find_option(const char *name) {
    const ca_option *option = NULL;
    for (const ca_command *const *command = ca_commands; !option && *command; command++)
        option = ca_option_find((*command)->groups, name);
    return option;
}

#define AT(field) offsetof(ca_run_settings, field)
static const ca_option run_options[] = {
    {"preset", CA_TEXT, AT(preset), "NAME",
     .help = "Start from published settings: otharmonizer, otharmonizer-program or scsorterdl"},
    {"config", CA_INPUT, AT(config), "FILE",
     .help = "Read options from 'name = value' lines; flags override them", .is_idle = true},
    {"seed", CA_INTEGER, AT(seed), "N", "0", "Seed of every random choice", .most = 1e15},
    {"threads", CA_INTEGER, AT(hardware.threads), "N", "0",
     "Threads for each rank; 0 takes the rank's share of the cores", .most = 4096, .is_idle = true},
    {"memory", CA_REAL, AT(hardware.memory), "GIB", "0",
     "Most of the matrix that a rank keeps in memory, the rest being read again; 0 takes up to 2",
     .most = 1e6, .is_idle = true},
    {"device", CA_CHOICE, AT(hardware.device), "auto|cpu|cuda", "auto", .help = "Where to compute",
     .is_idle = true},
    {"quiet", CA_FLAG, AT(quiet), .help = "Print no progress", .letter = 'q', .is_idle = true},
};
#undef AT

const ca_option_group ca_run_options = CA_OPTION_GROUP("Running", run_options, ca_run_settings);

ca_status ca_run_print_json(ca_run *run, const json_t *json) {
    g_autofree char *dumped = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    if (!dumped)
        return ca_out_of_memory(run->context->error);
    g_string_printf(run->result, "%s\n", dumped);
    return CA_OK;
}

static ca_status record_ranks(ca_run *run, double peak_bytes) {
    CA_ARENA(scratch, run->context->error);
    ca_comm *comm = run->context->comm;
    const json_int_t own[] = {(json_int_t)peak_bytes, comm->sent_bytes, comm->received_bytes};
    ca_received all;
    CA_TRY(ca_comm_gather(comm, &scratch, own, sizeof own, CA_ALL_RANKS, &all));
    json_t *ranks = json_array();
    const json_int_t *found = all.data;
    for (int rank = 0; rank < comm->ranks; rank++, found += CA_COUNT(own))
        json_array_append_new(ranks, json_pack("{sI sI sI}", "peak_memory_bytes", found[0],
                                               "sent_bytes", found[1], "received_bytes", found[2]));
    json_object_set_new(run->record, "each_rank", ranks);
    return CA_OK;
}

ca_status ca_run_record(ca_run *run) {
    ca_progress *progress = run->context->progress;
    ca_progress_finish(progress);
    double peaks[CA_MOST_STAGES] = {0};
    for (int at = 0; at < progress->count; at++)
        peaks[at] = progress->stages[at].peak_bytes;
    CA_TRY(record_ranks(run, peaks[ca_max(0, progress->count - 1)]));
    CA_TRY(ca_comm_all(run->context->comm, CA_MAX, peaks, CA_MOST_STAGES));
    json_t *stages = json_array();
    for (int at = 0; at < progress->count; at++)
        json_array_append_new(stages, json_pack("{ss sf sI}", "name", progress->stages[at].name,
                                                "seconds", progress->stages[at].seconds,
                                                "peak_memory_bytes", (json_int_t)peaks[at]));
    return json_object_set_new(run->record, "stages", stages)
               ? ca_out_of_memory(run->context->error)
               : CA_OK;
}
