#include "dataset/file_names.h"

#include <string.h>

ca_status ca_file_names_find(const ca_run *run, ca_file_names *files) {
    CA_ARENA(scratch, run->context->error);
    json_auto_t *listed = json_array();
    json_array_extend(listed, json_object_get(run->record, "files"));
    json_array_extend(listed, json_object_get(run->record, CA_EARLIER_FILES));
    const int64_t count = (int64_t)json_array_size(listed);
    ca_dictionary *endings;
    int64_t *uses;
    *files = (ca_file_names){0};
    CA_TRY(ca_dictionary_new(run->arena, &files->paths));
    CA_TRY(ca_dictionary_new(&scratch, &endings));
    CA_NEW(run->arena, files->names.items, count);
    CA_NEW(&scratch, uses, count);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t at = 0; at < count; at++) {
            const json_t *file = json_array_get(listed, at);
            const char *path = json_string_value(json_object_get(file, "path"));
            g_autofree char *ending = g_path_get_basename(path ? path : "");
            int64_t *alike = &uses[ca_dictionary_add(endings, ending)];
            *alike += !pass;
            if (!pass || !path || ca_dictionary_add(files->paths, path) < files->names.count)
                continue;
            const char **name = &files->names.items[files->names.count++];
            if (*alike > 1 && strchr(path, '/'))
                CA_FORMAT(run->arena, *name, "%s (file %d, %lld cells)", ending, (int)at + 1,
                          json_integer_value(json_object_get(file, "cells")));
            else
                CA_FORMAT(run->arena, *name, "%s", ending);
        }
    return CA_OK;
}

const char *ca_file_name_of(const ca_file_names *files, const char *path) {
    const int32_t found = ca_dictionary_find(files->paths, path);
    return found < 0 ? path : files->names.items[found];
}

const char *ca_file_path_of(const ca_file_names *files, const char *name) {
    const int64_t found = ca_names_find(files->names, name);
    return found < 0 ? name : ca_dictionary_names(files->paths).items[found];
}
