/*
 * The hidden folder in which rank 0 prepares an output. Its name follows from the output's, so that
 * a second run finds it locked, and a later one finds what a dead run left.
 */
#ifndef CA_OUTPUT_WORKPLACE_H
#define CA_OUTPUT_WORKPLACE_H

#include "base/arena.h"

#include <glib.h>

#define CA_HIDDEN_PREFIX ".cellarbor"

/* What it may hold, besides its lock. */
#define CA_CHECKPOINTS "checkpoints"
#define CA_READY "ready" /* a whole result on its way into a folder that exists */

typedef struct {
    char *target; /* the output's absolute path */
    char *path;
    char *draft; /* the folder in it that this run writes to */
    int lock;
    int new_parents;        /* that were made for it */
    bool found_checkpoints; /* of an earlier run */
} ca_workplace;

/*
 * Makes and locks the workplace of the output that the user calls `name`. Clearing the arena
 * removes it, but for checkpoints and a ready result.
 */
CA_CHECKED ca_status ca_workplace_open(ca_arena *arena, const char *name, bool is_folder,
                                       ca_workplace **place);

/* Holds off ca_workplace_abandon while the result lives. */
GMutexLocker *ca_workplace_hold(void);

/*
 * From another thread, just before the process ends. Removes the open workplace, but for
 * checkpoints that were there before the run, and blocks the job from publishing or ending.
 */
void ca_workplace_abandon(void);

#endif
