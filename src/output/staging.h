/*
 * The hidden folder in which rank 0 prepares an output. Its name follows from the output's, so that
 * a second run finds it locked, and a later one finds what a dead run left.
 */
#ifndef CA_OUTPUT_STAGING_H
#define CA_OUTPUT_STAGING_H

#include "base/arena.h"

#include <glib.h>

#define CA_HIDDEN_PREFIX ".cellarbor"

/* What it may hold, besides its lock. */
#define CA_CHECKPOINTS "checkpoints"
#define CA_READY "ready" /* a whole result on its way into a folder that exists */

typedef struct {
    char *target; /* the output's absolute path */
    char *path;
    char *unfinished; /* the folder in it that this run writes to */
    int lock;
    int new_parents;        /* that were made for it */
    bool found_checkpoints; /* of an earlier run */
} ca_staging;

/*
 * Makes and locks the staging folder of the output that the user calls `name`. Clearing the arena
 * removes it, but for checkpoints and a ready result.
 */
CA_CHECKED ca_status ca_staging_open(ca_arena *arena, const char *name, bool is_folder,
                                     ca_staging **place);

/* Holds off ca_staging_abandon while the result lives. */
GMutexLocker *ca_staging_hold(void);

/*
 * From another thread, just before the process ends. Removes the open staging folder, but for
 * checkpoints that were there before the run, and blocks the job from publishing or ending.
 */
void ca_staging_abandon(void);

/* publish.c puts a finished output in its place. A function that returns false has set errno. */

/* The unfinished output's one file, where the output is a file. */
#define CA_ONE_FILE "output"

/*
 * Syncs the unfinished output, moves it and removes the checkpoints. `stale` names, up to a NULL,
 * the files of an earlier result that are to go with it; `edited` has pairs of an old name and a
 * new one. A file takes over the permissions of the one that it replaces.
 */
bool ca_publish(const ca_staging *place, bool is_folder, char **stale, char **edited);

/* Completes the move of a run that was killed in it, and says whether there was one. */
bool ca_publish_recover(const ca_staging *place, bool *recovered);

#endif
