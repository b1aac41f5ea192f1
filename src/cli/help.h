/* What --help prints. */
#ifndef CA_CLI_HELP_H
#define CA_CLI_HELP_H

#include "cellarbor.h"

#include <stdio.h>

void print_overview(FILE *stream);
void print_command_help(FILE *stream, const cellarbor_command *command);

#endif
