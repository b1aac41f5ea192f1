/* Puts a finished output in its place. */
#include "output/staging.h"

#include "base/files.h"
#include "output/run_json.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

/* In `ready`: ca_publish's lists of names, joined by slashes, which no name holds. */
#define STALE ".stale"
#define EDITED ".edited"

static bool move(const char *from_folder, const char *to_folder, const char *name) {
    CA_PATH(from, from_folder, name);
    CA_PATH(to, to_folder, name);
    return g_rename(from, to) == 0;
}

static bool remove_member(const char *folder, const char *name) {
    CA_PATH(path, folder, name);
    return g_unlink(path) == 0 || errno == ENOENT;
}

static bool sync_all(const char *folder) {
    g_autoptr(GPtrArray) names = ca_folder_names(folder);
    for (guint at = 0; at < names->len; at++) {
        CA_PATH(path, folder, names->pdata[at]);
        if (!ca_path_sync(path))
            return false;
    }
    return ca_path_sync(folder);
}

static bool write_list(const char *folder, const char *list, char **names) {
    CA_PATH(path, folder, list);
    g_autofree char *text = g_strjoinv("/", names);
    return g_file_set_contents(path, text, -1, NULL);
}

static char **read_list(const char *folder, const char *list) {
    CA_PATH(path, folder, list);
    g_autofree char *text = NULL;
    return g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "/", -1);
}

static bool remove_stale(const char *ready, const char *target) {
    g_auto(GStrv) names = read_list(ready, STALE);
    for (char **name = names; *name; name++)
        if (**name && !remove_member(target, *name))
            return false;
    return remove_member(ready, STALE);
}

static bool set_edited_aside(const char *ready, const char *target) {
    g_auto(GStrv) names = read_list(ready, EDITED);
    for (char **pair = names; pair[0] && pair[1]; pair += 2) {
        CA_PATH(from, target, pair[0]);
        CA_PATH(to, target, pair[1]);
        if (g_rename(from, to) != 0 && errno != ENOENT)
            return false;
    }
    return remove_member(ready, EDITED);
}

static bool fill_folder(const char *ready, const char *target) {
    if (!remove_member(target, CA_RECORD) || !remove_stale(ready, target) ||
        !set_edited_aside(ready, target))
        return false;
    g_autoptr(GPtrArray) names = ca_folder_names(ready);
    for (guint at = 0; at < names->len; at++)
        if (!remove_member(target, names->pdata[at]))
            return false;
    for (guint at = 0; at < names->len; at++)
        if (strcmp(names->pdata[at], CA_RECORD) != 0 && !move(ready, target, names->pdata[at]))
            return false;
    return ca_path_sync(target) && move(ready, target, CA_RECORD) && ca_path_sync(target);
}

static void clear_after(const ca_staging *place) {
    CA_PATH(checkpoints, place->path, CA_CHECKPOINTS);
    CA_PATH(ready, place->path, CA_READY);
    ca_path_remove(checkpoints);
    ca_path_remove(ready);
}

static bool take_over_access(const ca_staging *place) {
    g_autoptr(GPtrArray) names = ca_folder_names(place->unfinished);
    for (guint at = 0; at < names->len; at++) {
        CA_PATH(old, place->target, names->pdata[at]);
        CA_PATH(fresh, place->unfinished, names->pdata[at]);
        if (!ca_file_copy_access(old, fresh))
            return false;
    }
    return true;
}

static bool publish_by_files(const ca_staging *place, char **stale, char **edited) {
    CA_PATH(ready, place->path, CA_READY);
    return take_over_access(place) && write_list(place->unfinished, STALE, stale) &&
           write_list(place->unfinished, EDITED, edited) && sync_all(place->unfinished) &&
           g_rename(place->unfinished, ready) == 0 && ca_path_sync(place->path) &&
           fill_folder(ready, place->target);
}

static bool publish_at_once(const ca_staging *place, bool is_folder) {
    CA_PATH(from, place->unfinished, is_folder ? NULL : CA_ONE_FILE);
    if (!ca_file_copy_access(place->target, from) || !sync_all(place->unfinished) ||
        g_rename(from, place->target) != 0)
        return false;
    /* The parent may be one that we can write to but not read. */
    g_autofree char *parent = g_path_get_dirname(place->target);
    (void)ca_path_sync(parent);
    return true;
}

bool ca_publish(const ca_staging *place, bool is_folder, char **stale, char **edited) {
    g_autoptr(GMutexLocker) held = ca_staging_hold();
    const bool by_files = is_folder && g_file_test(place->target, G_FILE_TEST_EXISTS);
    if (!(by_files ? publish_by_files(place, stale, edited) : publish_at_once(place, is_folder)))
        return false;
    clear_after(place);
    return true;
}

bool ca_publish_recover(const ca_staging *place, bool *recovered) {
    g_autoptr(GMutexLocker) held = ca_staging_hold();
    CA_PATH(ready, place->path, CA_READY);
    CA_PATH(record, ready, CA_RECORD);
    *recovered =
        g_file_test(record, G_FILE_TEST_EXISTS) && g_file_test(place->target, G_FILE_TEST_IS_DIR);
    if (*recovered && !fill_folder(ready, place->target))
        return false;
    if (g_file_test(ready, G_FILE_TEST_EXISTS))
        clear_after(place);
    return true;
}
