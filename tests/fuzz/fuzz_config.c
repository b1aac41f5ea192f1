/* Config files, and the values of options. */
#include "commands/common/command.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GHashTable) flags = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const ca_command *command = ca_command_find("harmonize");
    ca_error error = {""};
    g_hash_table_insert(flags, "config", "run.ini");
    g_hash_table_insert(flags, "output", "out");
    fuzz_write("run.ini", data, size);
    if (fuzz_check(ca_config_resolve(command, flags, values, false, &error), &error))
        json_decref(ca_options_json(command->groups, values));
    return 0;
}
