#include "io/file_part.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void remember(ca_file_part *part, bool failed) {
    if (failed && !part->failure)
        part->failure = errno ? errno : EIO;
}

void ca_file_part_open(const char *path, int64_t first, int64_t bytes, bool is_shared,
                       ca_file_part *part) {
    *part = (ca_file_part){path, open(path, O_WRONLY | O_CLOEXEC), .is_shared = is_shared};
    remember(part, part->descriptor < 0);
    /*
     * Unless it holds a lock on a range, an NFS client may write whole pages, over a neighbour's
     * bytes. File systems that refuse the lock have no need of it.
     */
    struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = bytes};
    if (is_shared && !part->failure)
        (void)fcntl(part->descriptor, F_OFD_SETLKW, &range);
}

void ca_file_part_put(ca_file_part *part, int64_t at, const void *data, int64_t bytes) {
    remember(part, !part->failure && !ca_write_at(part->descriptor, at, data, bytes));
}

ca_status ca_file_part_close(ca_file_part *part, ca_error *error) {
    /* Rank 0 syncs the result, but cannot reach the caches of other nodes. */
    if (part->is_shared && !part->failure)
        remember(part, fsync(part->descriptor) != 0 && errno != EINVAL);
    remember(part, part->descriptor >= 0 && close(part->descriptor) != 0);
    return part->failure ? ca_fail_to_write(error, part->path, part->failure) : CA_OK;
}
