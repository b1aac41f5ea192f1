#include "base/progress.h"

#include <glib.h>
#include <stdarg.h>
#include <sys/resource.h>

double ca_seconds(void) {
    return (double)g_get_monotonic_time() * 1e-6;
}

void ca_progress_note(ca_progress *progress, const char *format, ...) {
    if (!progress->stream && !progress->listen)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (progress->stream)
        fprintf(progress->stream, "  %s\n", text);
    if (progress->listen)
        progress->listen(progress->listener, progress->stage, text, 0);
}

void ca_progress_finish(ca_progress *progress) {
    if (!progress->running)
        return;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    ca_stage *stage = &progress->stages[progress->count - 1];
    stage->seconds = ca_seconds() - progress->started;
    stage->peak_bytes = 1024 * (double)usage.ru_maxrss;
    progress->running = false;
}

void ca_progress_stage(ca_progress *progress, const char *name) {
    ca_progress_finish(progress);
    if (progress->stream)
        fprintf(progress->stream, "%s\n", name);
    progress->stage = name;
    if (progress->listen)
        progress->listen(progress->listener, name, NULL, 0);
    progress->started = ca_seconds();
    progress->last_share = 0;
    if (progress->count < CA_MOST_STAGES) {
        progress->stages[progress->count++] = (ca_stage){.name = name};
        progress->running = true;
    }
}

void ca_progress_advance(ca_progress *progress, int64_t done, int64_t total) {
    if (done <= 0 || done >= total)
        return;
    const double share = (double)done / (double)total;
    if (progress->listen)
        progress->listen(progress->listener, progress->stage, NULL, share);
    if (!progress->stream)
        return;
    const double now = ca_seconds();
    /* What came before a pass's first step, such as setting up, says nothing of its pace. */
    if (progress->last_share == 0 || share < progress->last_share) {
        progress->pace_since = progress->last_shown = now;
        progress->first_share = share;
    }
    progress->last_share = share;
    /* Lines grow rarer as a pass goes on, so that a job's log stays short. */
    const double spent = now - progress->pace_since;
    if (share == progress->first_share || now - progress->last_shown < MAX(2.0, spent / 5))
        return;
    progress->last_shown = now;
    const double left = spent * (1 - share) / (share - progress->first_share);
    const bool long_wait = left > 120;
    ca_progress_note(progress, "%.0f%% done, about %.0f %s left", 100 * share,
                     MAX(1.0, long_wait ? left / 60 : left), long_wait ? "min" : "s");
}
