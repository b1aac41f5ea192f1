#include "io/rows.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

struct ca_temp_file {
    int descriptor;
    const char *input;
    ca_error *error;
};

static ca_status fail(const ca_temp_file *file, int cause) {
    return ca_fail(file->error,
                   "%s: its matrix is too large for memory and is not stored by rows, and a copy "
                   "in %s failed: %s; set TMPDIR to a disk with room, or store it as CSR",
                   file->input, g_get_tmp_dir(), g_strerror(cause));
}

static void close_file(void *file) {
    close(((ca_temp_file *)file)->descriptor);
}

ca_status ca_temp_file_new(ca_arena *arena, const char *input, ca_temp_file **file) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "cellarbor-XXXXXX", NULL);
    CA_NEW(arena, *file, 1);
    **file = (ca_temp_file){g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600), input, arena->error};
    if ((*file)->descriptor < 0)
        return fail(*file, errno);
    unlink(path);
    return ca_arena_own(arena, *file, close_file);
}

ca_status ca_temp_file_write(ca_temp_file *file, int64_t offset, const void *data, int64_t bytes) {
    return ca_write_at(file->descriptor, offset, data, bytes) ? CA_OK : fail(file, errno);
}

ca_status ca_temp_file_read(ca_temp_file *file, int64_t offset, void *data, int64_t bytes) {
    return ca_read_at(file->descriptor, offset, data, bytes) ? CA_OK : fail(file, errno);
}
