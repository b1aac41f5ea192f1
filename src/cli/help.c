/* What --help prints. */
#include "cli/cli.h"

#include <glib.h>
#include <string.h>

enum { HELP_COLUMN = 28, LINE_WIDTH = 100 };

void print_overview(FILE *stream) {
    fputs("cellarbor aligns the cell-type labels of single-cell studies into one tree, and labels "
          "new cells.\n\nUsage: cellarbor COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n",
          stream);
    cellarbor_command command;
    for (int at = 0; cellarbor_describe_command(at, &command); at++)
        fprintf(stream, "  %-11s%s\n", command.name, command.summary);
    fputs("\nExamples:\n"
          "  cellarbor harmonize a.h5ad b.h5ad c.h5ad --label-key cell_type -o tree\n"
          "  cellarbor train a.h5ad --label-key cell_type -o model.h5\n"
          "  mpirun -np 2 cellarbor annotate d.h5ad --model model.h5 -o labels\n"
          "\n'cellarbor COMMAND --help' lists a command's options; --version gives the version.\n",
          stream);
}

static void print_option(FILE *stream, const cellarbor_option *option) {
    int column =
        option->letter ? fprintf(stream, "  -%c, ", option->letter) : fprintf(stream, "  ");
    column += fprintf(stream, "--%s", option->name);
    if (option->placeholder)
        column += fprintf(stream, " %s", option->placeholder);
    g_autofree char *text = option->initial
                                ? g_strdup_printf("%s (default %s)", option->help, option->initial)
                                : g_strdup(option->help);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (int at = 0; words[at]; at++) {
        if (at == 0 ? column >= HELP_COLUMN - 1 : column + (int)strlen(words[at]) >= LINE_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        column += fprintf(stream, "%*s%s", MAX(1, HELP_COLUMN - column), "", words[at]);
    }
    fputc('\n', stream);
}

void print_command_help(FILE *stream, const cellarbor_command *command) {
    fprintf(stream, "%s.\n\nUsage: cellarbor %s %s [OPTIONS]\n", command->summary, command->name,
            command->usage);
    const char *topic = "";
    cellarbor_option option;
    for (int at = 0; cellarbor_describe_option(command->name, at, &option) && option.topic; at++) {
        if (strcmp(option.topic, topic) != 0)
            fprintf(stream, "\n%s:\n", topic = option.topic);
        print_option(stream, &option);
    }
    fputs("\nExamples:\n", stream);
    g_auto(GStrv) lines = g_strsplit(command->examples, "\n", -1);
    for (int at = 0; lines[at] && *lines[at]; at++)
        fprintf(stream, "  %s\n", lines[at]);
}
