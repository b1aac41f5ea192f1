/* Tells the user what is going on, and keeps each stage's time and memory for run.json. */
#ifndef CA_BASE_PROGRESS_H
#define CA_BASE_PROGRESS_H

#include "base/sizes.h"
#include "base/status.h"

#include <stdio.h>

enum { CA_MOST_STAGES = 32 };

typedef struct {
    const char *name;
    double seconds;
    double peak_bytes; /* of this process, from its start to the end of the stage */
} ca_stage;

/* Hears of a stage's start, of a note, or else of the share of a pass that is done. */
typedef void (*ca_listener)(void *state, const char *stage, const char *note, double share);

/* All zeros is a silent one. */
typedef struct {
    FILE *stream;       /* or NULL */
    ca_listener listen; /* likewise */
    void *listener;
    const char *stage;
    ca_stage stages[CA_MOST_STAGES];
    int count;
    bool running;
    double started, last_shown;
    double pace_since, first_share, last_share; /* of a pass, which ends when the share falls */
} ca_progress;

double ca_seconds(void);

/* Ends the running stage and starts another. Every rank calls it, with a string literal. */
void ca_progress_stage(ca_progress *progress, const char *name);

/* Ends the running stage, if there is one. */
void ca_progress_finish(ca_progress *progress);

/* Says how far the stage has come. Now and then a long stage prints that, with the time left. */
void ca_progress_advance(ca_progress *progress, int64_t done, int64_t total);

void ca_progress_note(ca_progress *progress, const char *format, ...) CA_PRINTF(2);

#endif
