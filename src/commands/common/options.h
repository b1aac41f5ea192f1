/*
 * Options. One row describes each, and drives parsing, presets, config files, --help and run.json.
 * Rows come in groups; a group fills one settings struct.
 */
#ifndef CA_COMMANDS_COMMON_OPTIONS_H
#define CA_COMMANDS_COMMON_OPTIONS_H

#include "comm/checkpoint.h"
#include "io/json.h"

#include <glib.h>

/* With the type of the field that each fills. */
typedef enum {
    CA_FLAG,    /* bool */
    CA_INTEGER, /* int64_t */
    CA_REAL,    /* double */
    CA_TEXT,    /* const char *, NULL when it is not given */
    CA_CHOICE,  /* an enum: the value's place in the placeholder "a|b|c" */

    /* These are text too. */
    CA_INPUT,   /* a file or a folder that is read: no output replaces it, and checkpoints follow it
                 */
    CA_COLUMN,  /* of obs */
    CA_COLUMNS, /* parted by commas */
    CA_CONDITION, /* on a column, such as COLUMN=VALUE */
} ca_option_kind;

typedef struct {
    const char *name;
    ca_option_kind kind;
    size_t offset;
    const char *placeholder;
    const char *initial; /* as a user would type it; without one the field is 0 or NULL */
    const char *help;
    double least, most; /* for numbers */
    char letter;
    bool required;
    bool common;       /* every command accepts it, so that scripts can pass it to all */
    bool repeats;      /* it may be given several times; its text then has a line for each */
    bool is_idle;      /* it says only where and how to run, so that no result depends on it */
    bool is_for_files; /* it has no meaning for a call in memory */
    ca_phase phase;    /* the first that reads it, if that is later than its group's */
} ca_option;

typedef struct {
    const char *topic;
    const ca_option *options;
    int count;
    size_t size;    /* of its settings */
    ca_phase phase; /* the first that reads it; the checkpoints of earlier ones outlast a change */
} ca_option_group;

#define CA_OPTION_GROUP_FROM(phase, topic, options, settings)                                      \
    { topic, options, CA_COUNT(options), sizeof(settings), phase }
#define CA_OPTION_GROUP(topic, options, settings)                                                  \
    CA_OPTION_GROUP_FROM(CA_PHASE_EMBED, topic, options, settings)

/* Heads a loop over the options of a list of groups that ends in NULL. */
#define CA_EACH_OPTION(option, groups)                                                             \
    for (const ca_option_group *const *group = groups; *group; group++)                            \
        for (const ca_option *(option) = (*group)->options;                                        \
             (option) < (*group)->options + (*group)->count; (option)++)

/* Finds an option in such a list. */
const ca_option *ca_option_find(const ca_option_group *const *groups, const char *name);

/* Checks one value. The message starts after the option's name. */
CA_CHECKED ca_status ca_option_check(const ca_option *option, const char *text, ca_error *error);

/* Fills a group's settings from `values`, a table of checked text by name, or from defaults. */
void ca_options_fill(const ca_option_group *group, GHashTable *values, void *settings);

/* The same for settings that several groups share: it leaves the other fields as they are. */
void ca_options_add(const ca_option_group *group, GHashTable *values, void *settings);

/* An empty table of that kind, which the caller owns. */
GHashTable *ca_option_table_new(void);

/* Gives an option a value in such a table or, if it repeats, one more. */
void ca_option_set(GHashTable *values, const char *name, const char *text, bool repeats);

/* The values in the text of an option that repeats, which may be NULL. The caller frees them. */
char **ca_option_values(const char *text);

/* The same values as a JSON object, which the caller owns. */
json_t *ca_options_json(const ca_option_group *const *groups, GHashTable *values);

#endif
