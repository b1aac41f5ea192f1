#include "io/scratch.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

struct ca_scratch {
    int descriptor;
    const char *input;
    ca_error *error;
};

static ca_status fail(const ca_scratch *scratch, int cause) {
    return ca_fail(scratch->error,
                   "%s: its matrix is too large for memory and is not stored by rows, and a copy "
                   "in %s failed: %s; set TMPDIR to a disk with room, or store it as CSR",
                   scratch->input, g_get_tmp_dir(), g_strerror(cause));
}

static void close_scratch(void *scratch, void *context) {
    (void)context;
    close(((ca_scratch *)scratch)->descriptor);
}

ca_status ca_scratch_new(ca_arena *arena, const char *input, ca_scratch **scratch) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "cellarbor-XXXXXX", NULL);
    CA_NEW(arena, *scratch, 1);
    **scratch = (ca_scratch){g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600), input, arena->error};
    if ((*scratch)->descriptor < 0)
        return fail(*scratch, errno);
    unlink(path);
    return ca_arena_own(arena, *scratch, close_scratch, NULL);
}

ca_status ca_scratch_write(ca_scratch *scratch, int64_t offset, const void *data, int64_t bytes) {
    return ca_write_at(scratch->descriptor, offset, data, bytes) ? CA_OK : fail(scratch, errno);
}

ca_status ca_scratch_read(ca_scratch *scratch, int64_t offset, void *data, int64_t bytes) {
    for (int64_t done = 0, got; done < bytes; done += got) {
        got = pread(scratch->descriptor, (char *)data + done, bytes - done, offset + done);
        if (got <= 0)
            return fail(scratch, got ? errno : EIO);
    }
    return CA_OK;
}
