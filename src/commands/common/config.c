/* Settles a command's options: defaults, then a preset, then a config file, then flags. */
#include "commands/common/command.h"

#include "io/text_file.h"

#include <string.h>

/* Lines above any heading, or under this one, are for every command that has the option. */
#define EVERY_COMMAND "all"

static void set_default(GHashTable *values, const char *name, const char *text) {
    if (!g_hash_table_contains(values, name))
        g_hash_table_insert(values, g_strdup(name), g_strdup(text));
}

/* A value may be quoted, as in TOML or a shell, and may have a comment after it. */
static char *bare_value(char *text) {
    while (*text && g_unichar_isspace(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    char *closing = *text && strchr("\"'", *text) ? strchr(text + 1, *text) : NULL;
    if (closing && strchr("#;", closing[1 + strspn(closing + 1, " \t")])) {
        *closing = '\0';
        return text + 1;
    }
    for (char *at = text; *at; at++)
        if (g_ascii_isspace(at[0]) && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
    return g_strstrip(text);
}

typedef struct {
    const ca_command *command;
    const char *section;
    GHashTable *own, *common; /* values from the command's section, and from the others for it */
    ca_error *error;
} config_reader;

static ca_status enter_section(config_reader *reader, const char *heading) {
    g_autofree char *name = g_strstrip(g_ascii_strdown(heading, -1));
    const ca_command *command = ca_command_find(name);
    if (!command && strcmp(name, EVERY_COMMAND) != 0)
        return ca_fail_usage(reader->error, "[%s] is neither a command nor [" EVERY_COMMAND "]",
                             heading);
    reader->section = command ? command->about.name : EVERY_COMMAND;
    return CA_OK;
}

static ca_status take_value(const config_reader *reader, const char *key, const char *text) {
    g_autofree char *plain = ca_name_plain(key + strspn(key, "-"));
    g_autofree char *name = g_strdelimit(g_ascii_strdown(plain, -1), "_ ", '-');
    const ca_option *option = ca_option_find(reader->command->groups, name);
    if (!option && !ca_commands_find_option(name))
        return ca_fail_usage(reader->error, "there is no option '%s'", key);
    const bool is_own = strcmp(reader->section, reader->command->about.name) == 0;
    if (!option || (!is_own && strcmp(reader->section, EVERY_COMMAND) != 0))
        return CA_OK;
    CA_TRY_IN(ca_option_check(option, text, reader->error), reader->error, "%s", name);
    GHashTable *values = is_own ? reader->own : reader->common;
    const char *earlier = g_hash_table_lookup(values, name);
    if (earlier && !option->repeats && strcmp(earlier, text) != 0)
        return ca_fail_usage(reader->error, "%s is '%s' here but '%s' above; keep one", name, text,
                             earlier);
    ca_option_set(values, name, text, option->repeats);
    return CA_OK;
}

/* GKeyFile counts no lines, so it gets one at a time, under a heading that none can have. */
static ca_status read_line(config_reader *reader, const char *line) {
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *headed = g_strconcat("[#]\n", line, NULL);
    const bool is_sound = g_key_file_load_from_data(file, headed, (gsize)-1, G_KEY_FILE_NONE, NULL);
    g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);
    if (is_sound && sections[1])
        return enter_section(reader, sections[1]);
    g_auto(GStrv) keys = g_key_file_get_keys(file, "#", NULL, NULL);
    if (!is_sound || !keys || !keys[0])
        return ca_fail_usage(reader->error,
                             "'%s' is not 'name = value', '[command]' or '# comment'", line);
    g_autofree char *value = g_key_file_get_value(file, "#", keys[0], NULL);
    return take_value(reader, keys[0], bare_value(value));
}

static void add_defaults(GHashTable *values, GHashTable *from) {
    GHashTableIter each;
    gpointer name, text;
    for (g_hash_table_iter_init(&each, from); g_hash_table_iter_next(&each, &name, &text);)
        set_default(values, name, text);
}

static ca_status read_text(const ca_command *command, const char *text, GHashTable *values,
                           ca_error *error) {
    g_autoptr(GHashTable) own = ca_option_table_new();
    g_autoptr(GHashTable) common = ca_option_table_new();
    config_reader reader = {command, EVERY_COMMAND, own, common, error};
    g_autofree char *copy = g_strdup(text);
    char *rest = copy;
    for (long long number = 1; *rest; number++) {
        char *line = ca_cut_line(&rest);
        if (!strchr("#;", *line))
            CA_TRY_IN(read_line(&reader, *line == '[' ? bare_value(line) : line), error,
                      "line %lld", number);
    }
    add_defaults(values, own);
    add_defaults(values, common);
    return CA_OK;
}

static ca_status read_preset(const ca_command *command, const char *name, GHashTable *values,
                             ca_error *error) {
    g_autoptr(GString) known = g_string_new("");
    for (const ca_preset *preset = ca_presets; preset->name; preset++) {
        if (g_ascii_strcasecmp(preset->name, name) == 0)
            return read_text(command, preset->text, values, error);
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", preset->name);
    }
    return ca_fail_usage(error, "there is no preset '%s'; the presets are %s", name, known->str);
}

static ca_status read_flags(const ca_command *command, GHashTable *flags, GHashTable *values,
                            bool in_memory, ca_error *error) {
    GHashTableIter each;
    gpointer name, text;
    for (g_hash_table_iter_init(&each, flags); g_hash_table_iter_next(&each, &name, &text);) {
        const ca_option *own = ca_option_find(command->groups, name);
        const ca_option *option = own ? own : ca_commands_find_option(name);
        if (!own && !(option && option->common))
            return ca_fail_usage(error, "%s has no option --%s", command->about.name, (char *)name);
        if (in_memory && option->is_for_files)
            return ca_fail_usage(
                error, "--%s is for a job that reads and writes files, not for a call in memory",
                option->name);
        CA_TRY_IN(ca_option_check(option, text, error), error, "--%s", (char *)name);
        set_default(values, name, text);
    }
    return CA_OK;
}

ca_status ca_config_resolve(const ca_command *command, GHashTable *flags, GHashTable *values,
                            bool in_memory, ca_error *error) {
    CA_TRY(read_flags(command, flags, values, in_memory, error));
    const char *path = g_hash_table_lookup(values, "config");
    if (path) {
        CA_ARENA(scratch, error);
        const char *text;
        CA_TRY(ca_text_read(&scratch, path, &text));
        CA_TRY_IN(read_text(command, text, values, error), error, "%s", path);
    }
    const char *preset = g_hash_table_lookup(values, "preset");
    if (preset)
        CA_TRY(read_preset(command, preset, values, error));
    CA_EACH_OPTION (option, command->groups) {
        if (option->required && !(in_memory && option->is_for_files) &&
            !g_hash_table_contains(values, option->name))
            return ca_fail_usage(error, "%s needs --%s %s", command->about.name, option->name,
                                 option->placeholder);
    }
    return CA_OK;
}
