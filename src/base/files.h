/* What it takes to keep files safe. A function that returns false has set errno. */
#ifndef CA_BASE_FILES_H
#define CA_BASE_FILES_H

#include "base/sizes.h"
#include "base/status.h"

#include <glib.h>

/* Points `name` at a joined path, which is freed when it goes out of scope. */
#define CA_PATH(name, ...) g_autofree char *name = g_build_filename(__VA_ARGS__, NULL)

/* The names in a folder, sorted; none if it cannot be read. The caller owns the list. */
GPtrArray *ca_folder_names(const char *path);

/* Removes a file, or a folder with all in it, as far as it can. It follows no link. */
void ca_path_remove(const char *path);

/* Waits until a file, or a folder's list of names, is on the disk. */
bool ca_path_sync(const char *path);

/*
 * Gives a file the mode, access list, group and, where it may, owner of another, if that exists.
 * If it cannot have the group, its own gets no more than everybody does.
 */
bool ca_file_copy_access(const char *from, const char *to);

/* It opens the file. On NFS, stat may give the size from before other nodes wrote to it. */
bool ca_file_size(const char *path, int64_t *bytes);

/* Takes a reader's flock without waiting, and lets it go. */
bool ca_file_try_lock(const char *path);

bool ca_write_at(int descriptor, int64_t offset, const void *data, int64_t bytes);

/* `cause` is an errno. */
#define ca_fail_to_write(error, path, cause)                                                       \
    ca_fail(error, "%s: cannot write it (%s)", path, g_strerror(cause))

/* A CRC-32, as in zlib, and how many bytes it is of. */
typedef struct {
    int64_t bytes;
    uint32_t value;
} ca_checksum;

/* Of one's bytes followed by the other's. */
ca_checksum ca_checksum_join(ca_checksum one, ca_checksum other);

/* Of up to `most` bytes of a file, from `first`. It uses all threads. */
bool ca_file_checksum(const char *path, int64_t first, int64_t most, ca_checksum *checksum);

#endif
