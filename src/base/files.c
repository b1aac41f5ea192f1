#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static int compare_names(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

GPtrArray *ca_folder_names(const char *path) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place) {
    (void)file;
    (void)kind;
    (void)place;
    (void)remove(path);
    return 0;
}

void ca_path_remove(const char *path) {
    (void)nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static bool close_after(int descriptor, bool succeeded) {
    const int cause = errno;
    (void)close(descriptor);
    errno = cause;
    return succeeded;
}

bool ca_path_sync(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL is from a file system that has nothing to sync. */
    return descriptor >= 0 && close_after(descriptor, fsync(descriptor) == 0 || errno == EINVAL);
}

static bool copy_access_list(const char *from, const char *to) {
    const char *name = "system.posix_acl_access";
    g_autofree char *list = g_malloc(XATTR_SIZE_MAX);
    const ssize_t bytes = getxattr(from, name, list, XATTR_SIZE_MAX);
    if (bytes > 0)
        return setxattr(to, name, list, (size_t)bytes, 0) == 0;
    (void)removexattr(to, name);
    return true;
}

bool ca_file_copy_access(const char *from, const char *to) {
    struct stat old, fresh;
    if (stat(from, &old) != 0)
        return true;
    if (stat(to, &fresh) != 0)
        return false;
    const bool has_group = chown(to, old.st_uid, old.st_gid) == 0 ||
                           chown(to, (uid_t)-1, old.st_gid) == 0 || fresh.st_gid == old.st_gid;
    mode_t mode = old.st_mode & ACCESSPERMS;
    if (!copy_access_list(from, to) || !has_group)
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    /* Some file systems have one mode for all files, and refuse to set it. */
    return chmod(to, mode) == 0 || !(fresh.st_mode & ACCESSPERMS & ~mode);
}

bool ca_file_size(const char *path, int64_t *bytes) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return descriptor >= 0 &&
           close_after(descriptor, (*bytes = lseek(descriptor, 0, SEEK_END)) >= 0);
}

bool ca_file_try_lock(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return descriptor >= 0 && close_after(descriptor, flock(descriptor, LOCK_SH | LOCK_NB) == 0);
}

bool ca_read_at(int descriptor, int64_t offset, void *data, int64_t bytes) {
    for (int64_t done = 0, got; done < bytes; done += got)
        if ((got = pread(descriptor, (char *)data + done, bytes - done, offset + done)) <= 0) {
            errno = got ? errno : EIO;
            return false;
        }
    return true;
}

bool ca_write_at(int descriptor, int64_t offset, const void *data, int64_t bytes) {
    for (int64_t done = 0, put; done < bytes; done += put) {
        put = pwrite(descriptor, (const char *)data + done, bytes - done, offset + done);
        if (put <= 0)
            return false;
    }
    return true;
}

ca_status ca_stream_close(FILE *stream, const char *path, ca_error *error) {
    const bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? ca_fail_to_write(error, path, errno) : CA_OK;
}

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

ca_status ca_path_enter_folder(ca_arena *arena, const char *name, const char **path) {
    if (!g_file_test(*path, G_FILE_TEST_IS_DIR))
        return CA_OK;
    CA_PATH(inside, *path, name);
    CA_FORMAT(arena, *path, "%s", inside);
    return CA_OK;
}
