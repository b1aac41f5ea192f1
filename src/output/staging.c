#include "output/staging.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define LOCK "lock"

/* For a run that was killed a moment ago to let go: so many tries, so many microseconds apart. */
enum { LOCK_TRIES = 50, LOCK_PAUSE = 20000 };

static GMutex mutex;
static ca_staging *current;

GMutexLocker *ca_staging_hold(void) {
    return g_mutex_locker_new(&mutex);
}

static ca_status cannot_write(ca_error *error, const char *name) {
    return ca_fail(error, "%s: cannot write there (%s)", name, g_strerror(errno));
}

/* Follows every link, even to a place that is yet to be made, and counts the parts that are. */
static bool resolve_target(ca_staging *place, const char *name, int *absent) {
    g_autofree char *existing = g_strdup(name), *rest = g_strdup("");
    char resolved[PATH_MAX];
    while (!realpath(existing, resolved)) {
        if (errno != ENOENT || strcmp(existing, ".") == 0)
            return false;
        for (size_t end = strlen(existing); end > 1 && existing[end - 1] == '/'; end--)
            existing[end - 1] = '\0';
        g_autofree char *old = existing, *parent = g_path_get_dirname(old);
        g_autofree char *link = g_file_read_link(old, NULL);
        if (link) {
            existing = g_build_filename(g_path_is_absolute(link) ? "/" : parent, link, NULL);
            continue;
        }
        g_autofree char *last = g_path_get_basename(old), *old_rest = rest;
        rest = g_build_filename(last, old_rest, NULL);
        existing = g_steal_pointer(&parent);
    }
    g_autofree char *target = g_canonicalize_filename(rest, resolved);
    place->target = g_strdup(target);
    for (*absent = 0; *target && !g_file_test(target, G_FILE_TEST_EXISTS); ++*absent)
        *strrchr(target, '/') = '\0';
    errno = ENAMETOOLONG;
    return strlen(place->target) < PATH_MAX - 128;
}

/* A folder that exists may be a mount point, or in a parent that is not ours, so we work inside. */
static char *choose_path(const char *target, bool is_folder) {
    g_autofree char *parent = g_path_get_dirname(target), *name = g_path_get_basename(target);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, name, -1);
    g_autofree char *hidden =
        g_strconcat(CA_HIDDEN_PREFIX "-", strlen(name) < 100 ? name : digest, NULL);
    CA_PATH(beside, parent, hidden);
    if (is_folder && g_file_test(target, G_FILE_TEST_IS_DIR) &&
        !g_file_test(beside, G_FILE_TEST_EXISTS))
        return g_build_filename(target, CA_HIDDEN_PREFIX, NULL);
    return g_steal_pointer(&beside);
}

/*
 * Sets errno to EWOULDBLOCK or ENOENT if another run holds the lock or is just removing it. Where
 * a file system has no locks, the later run removes the earlier one's unfinished output, which
 * fails that run.
 */
static bool try_lock(ca_staging *place) {
    CA_PATH(path, place->path, LOCK);
    struct stat folder, held, named;
    if (g_mkdir_with_parents(place->path, 0777) != 0 || lstat(place->path, &folder) != 0)
        return false;
    errno = ENOTDIR;
    const int lock =
        S_ISDIR(folder.st_mode) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666) : -1;
    if (lock < 0)
        return false;
    if ((flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(lock, &held) == 0 &&
        stat(path, &named) == 0 && held.st_ino == named.st_ino) {
        place->lock = lock;
        return true;
    }
    (void)g_close(lock, NULL);
    errno = EWOULDBLOCK;
    return false;
}

static ca_status take_lock(ca_staging *place, const char *name, bool is_folder, ca_error *error) {
    for (int tries = 1;; tries++) {
        g_free(place->path);
        place->path = choose_path(place->target, is_folder);
        if (try_lock(place))
            return CA_OK;
        if (errno == EWOULDBLOCK && tries == LOCK_TRIES)
            return ca_fail(error, "%s: another run is writing it; wait, or give another --output",
                           name);
        if ((errno != EWOULDBLOCK && errno != ENOENT) || tries == LOCK_TRIES)
            return cannot_write(error, name);
        g_usleep(LOCK_PAUSE);
    }
}

/* Renames first, so that a job that is still writing there cannot add to what is being removed. */
static void discard(const char *path) {
    g_autofree char *aside = g_strconcat(path, "-discarded", NULL);
    ca_path_remove(g_rename(path, aside) == 0 ? aside : path);
}

static void remove_unfinished(const ca_staging *place) {
    const char *const kept[] = {LOCK, CA_CHECKPOINTS, CA_READY, NULL};
    g_autoptr(GPtrArray) names = ca_folder_names(place->path);
    for (guint at = 0; at < names->len; at++) {
        CA_PATH(path, place->path, names->pdata[at]);
        if (!g_strv_contains(kept, names->pdata[at]))
            ca_path_remove(path);
    }
}

/* A folder that holds anything is not removed, so the parents of a published output stay. */
static void leave(const ca_staging *place) {
    if (place->lock >= 0) {
        CA_PATH(checkpoints, place->path, CA_CHECKPOINTS);
        CA_PATH(lock, place->path, LOCK);
        if (place->unfinished)
            discard(place->unfinished);
        (void)g_rmdir(checkpoints);
        (void)g_unlink(lock);
        (void)g_close(place->lock, NULL);
        (void)g_rmdir(place->path);
    }
    g_autofree char *parent = g_strdup(place->target);
    for (int level = 0; level < place->new_parents; level++) {
        *strrchr(parent, '/') = '\0';
        (void)g_rmdir(parent);
    }
}

static void release(void *resource) {
    ca_staging *place = resource;
    g_autoptr(GMutexLocker) held = ca_staging_hold();
    current = NULL;
    leave(place);
    g_free(place->target);
    g_free(place->path);
    g_free(place->unfinished);
}

void ca_staging_abandon(void) {
    g_mutex_lock(&mutex);
    if (!current)
        return;
    CA_PATH(checkpoints, current->path, CA_CHECKPOINTS);
    if (!current->found_checkpoints)
        discard(checkpoints);
    leave(current);
}

ca_status ca_staging_open(ca_arena *arena, const char *name, bool is_folder, ca_staging **place) {
    ca_staging *self;
    CA_NEW(arena, self, 1);
    self->lock = -1;
    CA_TRY(ca_arena_own(arena, self, release));
    g_autoptr(GMutexLocker) held = ca_staging_hold();
    int absent = 0;
    if (!resolve_target(self, name, &absent))
        return cannot_write(arena->error, name);
    self->new_parents = absent - 1;
    CA_TRY(take_lock(self, name, is_folder, arena->error));
    remove_unfinished(self);
    CA_PATH(checkpoints, self->path, CA_CHECKPOINTS);
    CA_PATH(unfinished, self->path, "unfinished-XXXXXX");
    self->found_checkpoints = g_file_test(checkpoints, G_FILE_TEST_EXISTS);
    /* Only a new folder is the unfinished output itself. Any other result may be replacing private
     * files. */
    if (!g_mkdtemp_full(unfinished, is_folder && absent ? 0777 : 0700))
        return cannot_write(arena->error, name);
    self->unfinished = g_steal_pointer(&unfinished);
    *place = current = self;
    return CA_OK;
}
