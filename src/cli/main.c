/* The program: a thin client of cellarbor.h. Only rank 0 speaks. */
#include "cli/cli.h"

#include <glib.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>

static cellarbor_status complain(cellarbor_status status, const char *command, const char *text) {
    if (cellarbor_rank() == 0) {
        fprintf(stderr, "cellarbor: %s\n", text);
        if (status == CELLARBOR_USAGE)
            fprintf(stderr, "See 'cellarbor %s%s--help'.\n", command, *command ? " " : "");
    }
    return status;
}

/* Where GLib puts an option's value. */
typedef struct {
    const char *name;
    char **texts;
    gboolean set;
} slot;

/* Values are taken as file names, which GLib leaves as they are in every locale. */
static bool parse(const char *command, char ***arguments, cellarbor_job *job, gboolean *help,
                  GError **problem) {
    cellarbor_option option;
    int count = 0;
    while (cellarbor_describe_option(command, count, &option))
        count++;
    g_autofree slot *slots = g_new0(slot, count + 1);
    g_autofree GOptionEntry *entries = g_new0(GOptionEntry, count + 3);
    for (int at = 0; cellarbor_describe_option(command, at, &option); at++) {
        slots[at].name = option.name;
        entries[at] = (GOptionEntry){
            option.name, option.letter, 0,
            option.placeholder ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
            .arg_data = option.placeholder ? (gpointer)&slots[at].texts : (gpointer)&slots[at].set};
    }
    g_auto(GStrv) inputs = NULL;
    entries[count] = (GOptionEntry){"help", 'h', 0, G_OPTION_ARG_NONE, .arg_data = help};
    entries[count + 1] =
        (GOptionEntry){G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, .arg_data = &inputs};
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_option_context_set_help_enabled(parser, false);
    g_option_context_add_main_entries(parser, entries, NULL);
    const bool parsed = g_option_context_parse_strv(parser, arguments, problem);
    for (int at = 0; parsed && at < count; at++) {
        if (slots[at].set)
            cellarbor_job_set(job, slots[at].name, "true");
        for (char **text = slots[at].texts; text && *text; text++)
            cellarbor_job_set(job, slots[at].name, *text);
        g_strfreev(slots[at].texts);
    }
    for (int at = 0; inputs && inputs[at]; at++)
        cellarbor_job_add_input(job, inputs[at]);
    return parsed;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cellarbor_job, cellarbor_job_free)

static cellarbor_status run(const cellarbor_command *command, char **given) {
    g_autoptr(cellarbor_job) job = cellarbor_job_new(command->name);
    g_auto(GStrv) arguments = g_strdupv(given);
    g_autoptr(GError) problem = NULL;
    gboolean help = false;
    if (!parse(command->name, &arguments, job, &help, &problem))
        return complain(CELLARBOR_USAGE, command->name, problem->message);
    if (help) {
        if (cellarbor_rank() == 0)
            print_command_help(stdout, command);
        return CELLARBOR_OK;
    }
    const cellarbor_status status = cellarbor_job_run(job);
    if (status != CELLARBOR_OK)
        return complain(status, command->name, cellarbor_job_message(job));
    if (fputs(cellarbor_job_result(job), stdout) < 0 || fflush(stdout))
        return complain(CELLARBOR_FAILED, command->name, "cannot write to standard output");
    return CELLARBOR_OK;
}

static cellarbor_status dispatch(int count, char **arguments) {
    const char *first = count > 1 ? arguments[1] : "";
    cellarbor_command command;
    for (int at = 0; cellarbor_describe_command(at, &command); at++)
        if (strcmp(first, command.name) == 0)
            return run(&command, arguments + 1);
    const char *const help[] = {"", "--help", "-h", "help", NULL};
    if (g_strv_contains(help, first)) {
        if (cellarbor_rank() == 0)
            print_overview(*first ? stdout : stderr);
        return *first ? CELLARBOR_OK : CELLARBOR_USAGE;
    }
    if (strcmp(first, "--version") == 0) {
        if (cellarbor_rank() == 0)
            printf("cellarbor %s\n", cellarbor_version());
        return CELLARBOR_OK;
    }
    g_autofree char *text = g_strdup_printf("there is no command '%s'", first);
    return complain(CELLARBOR_USAGE, "", text);
}

/* Small arrays come and go, and are reused. A large buffer leaves no gap when it grows or goes. */
static void reuse_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

enum { MOST_OPEN_FILES = 1 << 16 };

/* Every input stays open, and a cohort may have more than the usual soft limit of 1,024. */
static void allow_many_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < MOST_OPEN_FILES) {
        limit.rlim_cur = MIN(limit.rlim_max, MOST_OPEN_FILES);
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int count, char **arguments) {
    restart_with_better_settings(arguments);
    take_signals();
    reuse_freed_memory();
    allow_many_files();
    const cellarbor_status status = dispatch(count, arguments);
    cellarbor_stop();
    return (int)status;
}
