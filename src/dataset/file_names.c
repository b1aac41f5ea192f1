/* What messages and reports call a data set's files. */
#include "dataset/dataset.h"

#include <inttypes.h>
#include <string.h>

void ca_blame_dataset(ca_error *error, const ca_dataset *dataset) {
    const ca_names given = dataset->settings.arguments;
    ca_error_prefix(error, "%s", given.count == 1 ? given.items[0] : CA_PREVIEW(given, 3, 512));
}

ca_status ca_file_names_find(ca_arena *arena, const ca_dataset *dataset, ca_file_names *files) {
    CA_ARENA(scratch, arena->error);
    const ca_earlier_files earlier = dataset->settings.earlier_files;
    const int64_t own = dataset->file_count, count = own + earlier.count;
    ca_dictionary *endings;
    int64_t *uses;
    *files = (ca_file_names){0};
    CA_TRY(ca_dictionary_new(arena, &files->paths));
    CA_TRY(ca_dictionary_new(&scratch, &endings));
    CA_NEW(arena, files->names.items, count);
    CA_NEW(&scratch, uses, count);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t at = 0; at < count; at++) {
            const ca_earlier_file file =
                at < own ? (ca_earlier_file){dataset->files[at].path, dataset->files[at].cells}
                         : earlier.items[at - own];
            g_autofree char *path = g_utf8_make_valid(file.path, -1);
            g_autofree char *ending = g_path_get_basename(path);
            int64_t *alike = &uses[ca_dictionary_add(endings, ending)];
            *alike += !pass;
            if (!pass || ca_dictionary_add(files->paths, path) < files->names.count)
                continue;
            const char **name = &files->names.items[files->names.count++];
            if (*alike > 1 && strchr(path, '/'))
                CA_FORMAT(arena, *name, "%s (file %d, %" PRId64 " cells)", ending, (int)at + 1,
                          file.cells);
            else
                CA_FORMAT(arena, *name, "%s", ending);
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
