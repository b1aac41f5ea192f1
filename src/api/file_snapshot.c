#include "api/in_memory.h"

#include <glib/gstdio.h>

static ca_status fail_with(ca_error *error, GError *cause) {
    ca_error_set(error, "%s", cause->message);
    g_error_free(cause);
    return CA_FAILED;
}

static void remove_file(void *path) {
    g_unlink(path);
    g_free(path);
}

ca_status ca_snapshot_path(ca_arena *arena, const char **path) {
    GError *cause = NULL;
    char *name;
    const int descriptor = g_file_open_tmp("cellarbor-XXXXXX", &name, &cause);
    if (descriptor < 0)
        return fail_with(arena->error, cause);
    g_close(descriptor, NULL);
    *path = name;
    return ca_arena_own(arena, name, remove_file);
}

ca_status ca_snapshot_take(ca_arena *arena, const char *path, ca_snapshot *snapshot) {
    GError *cause = NULL;
    gsize size;
    if (!g_file_get_contents(path, &snapshot->bytes, &size, &cause))
        return fail_with(arena->error, cause);
    snapshot->size = (int64_t)size;
    return ca_arena_own(arena, snapshot->bytes, g_free);
}

ca_status ca_snapshot_share(ca_comm *comm, ca_arena *arena, const char *path,
                            ca_snapshot *snapshot) {
    CA_ARENA(scratch, comm->error);
    if (comm->rank == 0)
        CA_TRY(ca_snapshot_take(arena, path, snapshot));
    ca_snapshot copy = *snapshot;
    CA_TRY(ca_comm_broadcast(comm, &copy.size, sizeof copy.size, 0));
    if (comm->rank != 0)
        CA_NEW_UNSET(&scratch, copy.bytes, copy.size);
    CA_TRY(ca_comm_broadcast(comm, copy.bytes, copy.size, 0));
    return comm->rank == 0 ? CA_OK : ca_snapshot_save(copy, path, comm->error);
}

ca_status ca_snapshot_save(ca_snapshot snapshot, const char *path, ca_error *error) {
    GError *cause = NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return ca_fail(error, "%s: it is not a regular file, and cannot be replaced", path);
    g_autofree char *linked = realpath(path, NULL);
    struct stat old;
    const int mode = stat(path, &old) == 0 ? (int)(old.st_mode & 0777) : 0666;
    return g_file_set_contents_full(linked ? linked : path, snapshot.bytes, snapshot.size,
                                    G_FILE_SET_CONTENTS_CONSISTENT, mode, &cause)
               ? CA_OK
               : fail_with(error, cause);
}
