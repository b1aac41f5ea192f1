#include "commands/common/output.h"

#include "base/stop.h"
#include "comm/checkpoint.h"
#include "commands/common/inputs.h"

#include <string.h>

static const ca_option output_options[] = {
    {"output", CA_TEXT, offsetof(ca_output_settings, path), "PATH", .help = "Where to write",
     .letter = 'o', .required = true, .is_idle = true, .is_for_files = true},
    {"force", CA_FLAG, offsetof(ca_output_settings, force),
     .help = "Replace an earlier result of this command", .is_idle = true, .is_for_files = true},
    CA_CHECKPOINT_OPTION(ca_output_settings),
};

const ca_option_group ca_output_options =
    CA_OPTION_GROUP("Output", output_options, ca_output_settings);

static const ca_option report_options[] = {
    {"no-report", CA_FLAG, offsetof(ca_report_settings, no_report), .help = "Write no report.html",
     .is_for_files = true},
    {"map-cells", CA_INTEGER, offsetof(ca_report_settings, map_cells), "N", "0",
     "About how many cells its map shows; 0 takes 1,000 to 10,000, by the size of the run",
     .most = 20000, .is_for_files = true},
};

const ca_option_group ca_report_options =
    CA_OPTION_GROUP_FROM(CA_PHASE_WRITE, "Report", report_options, ca_report_settings);

/* The studies' files, and the files and folders that options name. */
static ca_status list_inputs(const ca_run *run, ca_names files, ca_names *inputs) {
    ca_dictionary *paths;
    CA_TRY(ca_dictionary_new(run->arena, &paths));
    ca_dictionary_add_all(paths, files);
    ca_dictionary_add_all(paths, run->further_inputs);
    CA_EACH_OPTION (option, run->command->groups) {
        const char *value = g_hash_table_lookup(run->values, option->name);
        if (value && option->kind == CA_INPUT)
            ca_dictionary_add(paths, value);
    }
    *inputs = ca_dictionary_names(paths);
    return CA_OK;
}

/* A preset's values count in their own right, as a config's do. */
static void depend_on_options(const ca_run *run) {
    CA_EACH_OPTION (option, run->command->groups) {
        if (option->is_idle || strcmp(option->name, "preset") == 0)
            continue;
        const char *given = g_hash_table_lookup(run->values, option->name);
        const ca_phase first = MAX((*group)->phase, option->phase);
        g_autofree char *flag = g_strconcat("--", option->name, NULL);
        ca_checkpoints_depend_on(run->context, first, flag, "%s%s", given ? "=" : "",
                                 given ? given : "");
        if (given && option->kind == CA_INPUT)
            ca_checkpoints_depend_on_path(run->context, first, given);
    }
}

/* All that a result may depend on. */
static void describe_circumstances(const ca_run *run, ca_names files) {
    const ca_context *context = run->context;
    const ca_phase all = CA_PHASE_EMBED;
    ca_checkpoints_depend_on(context, all, "cellarbor's version", "%s", CA_VERSION);
    ca_checkpoints_depend_on(context, all, "the command", "%s", run->command->about.name);
    ca_checkpoints_depend_on(context, all, "the kind of device", "%d",
                             context->device->shares_host_memory);
    depend_on_options(run);
    ca_checkpoints_depend_on(context, all, "the list of inputs", "%lld",
                             (long long)run->inputs.count);
    for (int64_t at = 0; at < run->inputs.count; at++)
        ca_checkpoints_depend_on(context, all, "the list of inputs", "%s", run->inputs.items[at]);
    for (int64_t at = 0; at < files.count; at++)
        ca_checkpoints_depend_on_path(context, all, files.items[at]);
    for (int64_t at = 0; at < run->further_inputs.count; at++)
        ca_checkpoints_depend_on_path(context, all, run->further_inputs.items[at]);
}

/* Those that were given, but for folders and for what describes the machine. */
static ca_status list_for_report(const ca_run *run, ca_names *names, ca_names *values) {
    CA_NEW(run->arena, names->items, g_hash_table_size(run->values));
    CA_NEW(run->arena, values->items, g_hash_table_size(run->values));
    CA_EACH_OPTION (option, run->command->groups) {
        const char *value = g_hash_table_lookup(run->values, option->name);
        if (!value || option->is_idle)
            continue;
        g_autofree char *ending = g_path_get_basename(value);
        if (option->kind == CA_INPUT)
            value = g_file_test(value, G_FILE_TEST_IS_DIR) ? "a folder" : ending;
        names->items[names->count++] = option->name;
        CA_FORMAT(run->arena, values->items[values->count++], "%s", value);
    }
    return CA_OK;
}

ca_status ca_run_begin_output(ca_run *run, ca_output_kind kind, ca_output **output) {
    ca_output_settings settings;
    ca_options_fill(&ca_output_options, run->values, &settings);
    settings.kind = kind;
    settings.command = run->command->about.name;
    settings.is_dry_run = ca_run_is_dry(run);
    const char *files = run->command->files;
    CA_FORMAT(run->arena, settings.usual_files, "cells.h5ad%s%s", files ? " " : "",
              files ? files : "");
    ca_names studies;
    CA_TRY(ca_study_list_files(run->arena, run->inputs, &studies));
    CA_TRY(list_inputs(run, studies, &settings.inputs));
    CA_TRY(list_for_report(run, &settings.option_names, &settings.option_values));
    describe_circumstances(run, studies);
    return ca_output_begin(run->context, run->arena, &settings, output);
}

static void record_user_columns(json_t *record, ca_stored_columns columns) {
    json_t *stored_as = json_object();
    for (int64_t at = 0; at < columns.names.count; at++)
        json_object_set_new(stored_as, columns.names.items[at],
                            ca_json_text(columns.stored_as[at]));
    json_object_set_new(record, "carried", stored_as);
}

ca_status ca_run_publish(ca_run *run, ca_output *output) {
    const ca_stored_columns columns = output->user_columns;
    CA_TRY(ca_stop_put_off(run->arena));
    if (columns.stored_as)
        record_user_columns(run->record, columns);
    CA_TRY(ca_run_record(run));
    return ca_output_publish(output, run->record);
}
