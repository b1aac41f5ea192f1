/* The program's second start. */
#ifndef CA_CLI_RESTART_H
#define CA_CLI_RESTART_H

/*
 * OpenMP and OpenBLAS read their settings only as they load, so this starts the program again if
 * either has chosen badly. A setting that the user has made stays.
 */
void restart_with_better_settings(char **arguments);

#endif
