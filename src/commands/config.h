/* Settles a command's options: defaults, then a preset, then a config file, then flags. */
#ifndef CA_COMMANDS_CONFIG_H
#define CA_COMMANDS_CONFIG_H

#include "runtime/command.h"

/* The files of configs/, which the build embeds. The list ends in a NULL name. */
typedef struct {
    const char *name, *text;
} ca_preset;

extern const ca_preset ca_presets[];

/* Adds checked values to `values`, which owns its keys and values. Not collective. */
CA_CHECKED ca_status ca_config_resolve(const ca_command *command, GHashTable *flags,
                                       GHashTable *values, ca_error *error);

#endif
