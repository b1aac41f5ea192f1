#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libdeflate.h>
#include <linux/limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

enum { PIECE_BYTES = 4 << 20 }; /* that a thread sums at a time */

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

bool ca_write_at(int descriptor, int64_t offset, const void *data, int64_t bytes) {
    for (int64_t done = 0, put; done < bytes; done += put) {
        put = pwrite(descriptor, (const char *)data + done, bytes - done, offset + done);
        if (put <= 0)
            return false;
    }
    return true;
}

ca_checksum ca_checksum_join(ca_checksum one, ca_checksum other) {
    return (ca_checksum){one.bytes + other.bytes,
                         (uint32_t)crc32_combine(one.value, other.value, other.bytes)};
}

/* Gives an errno, or 0. */
static int sum_piece(int descriptor, int64_t first, int64_t bytes, ca_checksum *sum) {
    char block[1 << 17];
    ssize_t got;
    while ((got = pread(descriptor, block, (size_t)ca_min(sizeof block, bytes - sum->bytes),
                        first + sum->bytes)) > 0)
        *sum = (ca_checksum){sum->bytes + got, libdeflate_crc32(sum->value, block, (size_t)got)};
    return got < 0 ? errno : 0;
}

bool ca_file_checksum(const char *path, int64_t first, int64_t most, ca_checksum *checksum) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file;
    if (descriptor < 0)
        return false;
    if (fstat(descriptor, &file) != 0)
        return close_after(descriptor, false);
    const int64_t bytes = ca_min(most, file.st_size - first);
    int failure = 0;
    *checksum = (ca_checksum){0};
#pragma omp parallel for ordered schedule(dynamic) if (bytes > PIECE_BYTES)
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        ca_checksum piece = {0};
        const int cause =
            sum_piece(descriptor, first + at, ca_min(PIECE_BYTES, bytes - at), &piece);
#pragma omp ordered
        {
            failure = cause ? cause : failure;
            *checksum = ca_checksum_join(*checksum, piece);
        }
    }
    errno = failure;
    return close_after(descriptor, !failure);
}
