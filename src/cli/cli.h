/* The parts of the program. */
#ifndef CA_CLI_CLI_H
#define CA_CLI_CLI_H

#include "cellarbor.h"

#include <stdio.h>

/* What --help prints. */
void print_overview(FILE *stream);
void print_command_help(FILE *stream, const cellarbor_command *command);

/*
 * OpenMP and OpenBLAS read their settings only as they load, so this starts the program again if
 * either has chosen badly. A setting that the user has made stays.
 */
void restart_with_better_settings(char **arguments);

/* SIGTERM, SIGUSR1 and SIGHUP then stop a job in good order, and SIGINT abandons it. */
void take_signals(void);

#endif
