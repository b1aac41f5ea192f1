/* What it takes to keep files safe. A function that returns false has set errno. */
#ifndef CA_BASE_FILES_H
#define CA_BASE_FILES_H

#include "base/arena.h"
#include "base/sizes.h"
#include "base/status.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdio.h>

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

/* Also false if the file ends early. */
bool ca_read_at(int descriptor, int64_t offset, void *data, int64_t bytes);

/* `cause` is an errno. */
#define ca_fail_to_write(error, path, cause)                                                       \
    ca_fail(error, "%s: cannot write it (%s)", path, g_strerror(cause))

/* Fails if any write to it did. */
CA_CHECKED ca_status ca_stream_close(FILE *stream, const char *path, ca_error *error);

/* A stretch of a file that exists, written while other ranks write the other stretches. */
typedef struct {
    const char *path;
    int descriptor;
    bool is_shared;
    atomic_int failure; /* an errno, or 0 */
} ca_file_part;

/* With 0 `bytes`, it has no end. Close every part that is opened; only that reports a failure. */
void ca_file_part_open(const char *path, int64_t first, int64_t bytes, bool is_shared,
                       ca_file_part *part);

/* `at` counts from the start of the file. Threads may call this at once. */
void ca_file_part_put(ca_file_part *part, int64_t at, const void *data, int64_t bytes);

CA_CHECKED ca_status ca_file_part_close(ca_file_part *part, ca_error *error);

/* If `*path` is a folder, points it at the file of that name in it. */
CA_CHECKED ca_status ca_path_enter_folder(ca_arena *arena, const char *name, const char **path);

#endif
