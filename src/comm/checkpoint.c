#include "comm/checkpoint.h"

#include "base/stop.h"
#include "comm/checkpoint_file.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* A run's checkpoints as a whole: where they are, and which of an earlier run's can be trusted. */
struct ca_checkpoints {
    const ca_comm *comm;
    char *folder;                      /* NULL while they are idle */
    double seconds;                    /* between saves */
    GString *circumstances[CA_PHASES]; /* lines of "<what>\t<value>" */
    GHashTable *opened;                /* paths, of the stages so far */
    bool holds_work;                   /* on rank 0: this run has saved or restored a stage */
};

static void release_checkpoints(void *resource) {
    ca_checkpoints *self = resource;
    g_free(self->folder);
    for (int phase = 0; phase < CA_PHASES; phase++)
        g_string_free(self->circumstances[phase], true);
    g_hash_table_unref(self->opened);
}

ca_status ca_checkpoints_new(ca_arena *arena, const ca_comm *comm, ca_checkpoints **checkpoints) {
    CA_NEW(arena, *checkpoints, 1);
    **checkpoints = (ca_checkpoints){
        comm, .opened = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (int phase = 0; phase < CA_PHASES; phase++)
        (*checkpoints)->circumstances[phase] = g_string_new("");
    return ca_arena_own(arena, *checkpoints, release_checkpoints);
}

void ca_checkpoints_start(const ca_context *context, const char *folder, double seconds) {
    ca_checkpoints *self = context->checkpoints;
    if (self && !self->folder) {
        self->folder = g_strdup(folder);
        self->seconds = seconds;
    }
}

void ca_checkpoints_note_kept(const ca_context *context) {
    const ca_checkpoints *self = context->checkpoints;
    if (self && self->holds_work && g_file_test(self->folder, G_FILE_TEST_IS_DIR))
        ca_progress_note(context->progress,
                         "the long stages so far are kept in %s; a run with the same --output "
                         "resumes from them",
                         self->folder);
}

void ca_checkpoints_depend_on(const ca_context *context, ca_phase first, const char *what,
                              const char *format, ...) {
    if (!context->checkpoints)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *value = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *name = g_strdelimit(g_strdup(what), "\t\n", ' ');
    g_autofree char *escaped = g_strescape(value, NULL);
    for (int phase = first; phase < CA_PHASES; phase++)
        g_string_append_printf(context->checkpoints->circumstances[phase], "%s\t%s\n", name,
                               escaped);
}

static void depend_on_file(const ca_context *context, ca_phase first, const char *path) {
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISDIR(file.st_mode))
        ca_checkpoints_depend_on(context, first, path, "%lld bytes at %lld.%09ld",
                                 (long long)file.st_size, (long long)file.st_mtim.tv_sec,
                                 file.st_mtim.tv_nsec);
}

void ca_checkpoints_depend_on_path(const ca_context *context, ca_phase first, const char *path) {
    if (context->comm->rank != 0)
        return;
    depend_on_file(context, first, path);
    g_autoptr(GPtrArray) names = ca_folder_names(path);
    for (guint at = 0; at < names->len; at++) {
        CA_PATH(member, path, names->pdata[at]);
        depend_on_file(context, first, member);
    }
}

/* The path for the next stage of this name. The checkpoints own it. */
static const char *next_path(ca_checkpoints *checkpoints, const char *name) {
    g_autofree char *plain = g_strcanon(g_ascii_strdown(name, -1), G_CSET_a_2_z G_CSET_DIGITS, '-');
    for (int turn = 1;; turn++) {
        char *path = g_strdup_printf("%s/%s-%d", checkpoints->folder, plain, turn);
        if (!g_hash_table_contains(checkpoints->opened, path)) {
            g_hash_table_add(checkpoints->opened, path);
            return path;
        }
        g_free(path);
    }
}

/* Names the first line that differs, in a string that the caller owns. The texts are not equal. */
static char *first_change(const char *before, const char *now) {
    size_t start = 0;
    for (size_t at = 0; now[at] && before[at] == now[at]; at++)
        start = now[at] == '\n' ? at + 1 : start;
    const char *line = now[start] ? now + start : before + start;
    return g_strndup(line, strcspn(line, "\t"));
}

static void remove_from(const ca_checkpoints *self, const char *first) {
    ca_path_remove(first);
    g_autoptr(GPtrArray) names = ca_folder_names(self->folder);
    for (guint at = 0; at < names->len; at++) {
        CA_PATH(path, self->folder, names->pdata[at]);
        if (!g_hash_table_contains(self->opened, path))
            ca_path_remove(path);
    }
}

/*
 * For rank 0. Opens a stage's file and reads past its circumstances. If it is damaged or they
 * differ, says so and removes it, with those of the later stages, which may rest on it.
 */
static bool open_saved(const ca_context *context, const char *path, const GString *circumstances,
                       ca_checkpoint_file *file) {
    const ca_checkpoints *self = context->checkpoints;
    g_autoptr(GString) before = g_string_new("");
    ca_checkpoint_file_open(file, path);
    ca_checkpoint_file_text(file, before);
    if (file->failure == ENOENT)
        return false;
    if (file->failure) {
        ca_progress_note(context->progress, "%s is damaged; starting afresh", path);
    } else if (!g_string_equal(before, circumstances)) {
        g_autofree char *what = first_change(before->str, circumstances->str);
        ca_progress_note(context->progress, "%s has changed since the checkpoint; starting afresh",
                         what);
    } else {
        return true;
    }
    remove_from(self, path);
    return false;
}

/* Arrays pass through rank 0 in pieces, so that saving takes little memory. */
enum { PIECE = 16 << 20 };

/* A finished stage is saved if it holds this many seconds of unsaved work. */
enum { WORTH_SAVING = 20 };

/* Ranks that work apart check in this often, to hear of a stop that only some were asked for. */
enum { CHECK_IN_SECONDS = 5 };

struct ca_checkpoint {
    const ca_context *context;
    const char *name, *path; /* no path if nothing is kept */
    ca_keeper keeper;
    void *state;
    GString *circumstances;
    ca_checkpoint_file file; /* on rank 0, while the keeper runs */
    bool restoring, restored;
    bool changed;       /* perhaps, since it was restored */
    int64_t agreements; /* at the last pass */
    double passed;      /* when that was */
    double saved;       /* or opened, by the comm's clock */
    ca_arena delay;     /* of any stop, while the stage passes */
};

bool ca_checkpoint_was_restored(const ca_checkpoint *checkpoint) {
    return checkpoint->restored;
}

bool ca_checkpoint_is_restoring(const ca_checkpoint *checkpoint) {
    return checkpoint->restoring;
}

/* Moves a piece between the file and the rank that owns it, or every rank. */
static ca_status keep_piece(ca_checkpoint *self, int owner, char *data, int64_t bytes,
                            bool on_device) {
    ca_comm *comm = self->context->comm;
    ca_device *device = self->context->device;
    CA_ARENA(scratch, comm->error);
    const bool is_mine = owner == comm->rank || (owner == CA_ALL_RANKS && self->restoring) ||
                         (owner == CA_ALL_RANKS && comm->rank == 0);
    char *host = data;
    if (on_device || !is_mine)
        CA_NEW_UNSET(&scratch, host, bytes);
    if (!self->restoring && on_device && is_mine)
        CA_TRY(ca_download(device, host, data, (size_t)bytes));
    if (!self->restoring && owner > 0)
        CA_TRY(ca_comm_broadcast(comm, host, bytes, owner));
    if (comm->rank == 0)
        ca_checkpoint_file_bytes(&self->file, host, bytes);
    if (!self->restoring)
        return CA_OK;
    if (self->file.failure) {
        ca_path_remove(self->path);
        return ca_fail(comm->error, "%s: does not fit this run, and was removed; run it again",
                       self->path);
    }
    if (owner != 0)
        CA_TRY(ca_comm_broadcast(comm, host, bytes, 0));
    return on_device && is_mine ? ca_upload(device, data, host, (size_t)bytes) : CA_OK;
}

static ca_status keep_run(ca_checkpoint *self, int owner, char *data, int64_t bytes, int where) {
    const bool is_here = owner == CA_ALL_RANKS || owner == self->context->comm->rank;
    for (int64_t at = 0; at < bytes; at += PIECE)
        CA_TRY(keep_piece(self, owner, is_here ? data + at : NULL, ca_min(PIECE, bytes - at),
                          where & CA_ON_DEVICE));
    return CA_OK;
}

ca_status ca_keep(ca_checkpoint *checkpoint, const char *name, void *data, int64_t bytes,
                  int where) {
    ca_comm *comm = checkpoint->context->comm;
    CA_ARENA(scratch, comm->error);
    int64_t *runs, total = bytes;
    if (where & CA_SPLIT)
        CA_TRY(ca_comm_all(comm, CA_SUM, &total, 1));
    if (comm->rank == 0)
        ca_checkpoint_file_heading(&checkpoint->file, name, total);
    if (!(where & CA_SPLIT))
        return keep_run(checkpoint, CA_ALL_RANKS, data, bytes, where);
    CA_NEW(&scratch, runs, comm->ranks);
    runs[comm->rank] = bytes;
    CA_TRY(ca_comm_all(comm, CA_SUM, runs, comm->ranks));
    for (int rank = 0; rank < comm->ranks; rank++)
        CA_TRY(keep_run(checkpoint, rank, data, runs[rank], where));
    return CA_OK;
}

static void release(void *resource) {
    ca_checkpoint *self = resource;
    ca_checkpoint_file_close(&self->file);
    ca_arena_clear(&self->delay);
}

static ca_status restore(ca_checkpoint *self) {
    const ca_context *context = self->context;
    if (context->comm->rank == 0)
        self->restored = open_saved(context, self->path, self->circumstances, &self->file);
    CA_TRY(ca_comm_broadcast(context->comm, &self->restored, sizeof self->restored, 0));
    if (self->restored) {
        ca_progress_note(context->progress, "resuming from the checkpoint of %s", self->name);
        self->restoring = context->checkpoints->holds_work = true;
        CA_TRY(self->keeper(self, self->state));
        self->restoring = false;
    }
    ca_checkpoint_file_close(&self->file);
    return CA_OK;
}

ca_status ca_checkpoint_open(const ca_context *context, ca_arena *arena, ca_phase phase,
                             const char *name, ca_keeper keeper, void *state,
                             ca_checkpoint **checkpoint) {
    ca_checkpoints *all = context->checkpoints;
    ca_checkpoint *self;
    CA_NEW(arena, self, 1);
    *self = (ca_checkpoint){context, name, NULL, keeper, state, .delay = {context->error, NULL}};
    *checkpoint = self;
    if (!all || !all->folder || all->comm != context->comm)
        return CA_OK;
    CA_TRY(ca_arena_own(arena, self, release));
    self->path = next_path(all, name);
    self->circumstances = all->circumstances[phase];
    CA_TRY(restore(self));
    self->changed = !self->restored;
    CA_TRY(ca_comm_barrier(context->comm));
    self->saved = context->comm->clock;
    return CA_OK;
}

/* A run that cannot save, as on a full disk, may still end well, so it goes on. */
static ca_status save(ca_checkpoint *self) {
    const ca_context *context = self->context;
    ca_checkpoint_file *file = &self->file;
    if (context->comm->rank == 0) {
        ca_checkpoint_file_create(file, self->path);
        ca_checkpoint_file_text(file, self->circumstances);
    }
    CA_TRY(self->keeper(self, self->state));
    if (context->comm->rank == 0)
        ca_checkpoint_file_commit(file, self->path);
    context->checkpoints->holds_work |= !file->failure;
    if (file->failure)
        ca_progress_note(context->progress, "cannot save the checkpoint of %s (%s)", self->name,
                         g_strerror(file->failure));
    ca_checkpoint_file_close(file);
    CA_TRY(ca_comm_barrier(context->comm));
    self->saved = context->comm->clock;
    return CA_OK;
}

/* The ranks decide alike, because they go by what they last agreed on. */
static ca_status save_after(ca_checkpoint *self, double seconds) {
    const ca_context *context = self->context;
    ca_comm *comm = context->comm;
    if (!self->delay.last)
        CA_TRY(ca_stop_put_off(&self->delay));
    if (comm->ranks == 1 || comm->agreements == self->agreements)
        CA_TRY(ca_comm_barrier(comm));
    const bool stopping = comm->stopping;
    if (self->changed && (stopping || comm->clock - self->saved >= seconds))
        CA_TRY(save(self));
    self->agreements = comm->agreements;
    return stopping ? ca_stop_now(context->error) : CA_OK;
}

ca_status ca_checkpoint_pass(ca_checkpoint *checkpoint) {
    if (!checkpoint->path)
        return ca_stop_check(checkpoint->context->error);
    CA_TRY(save_after(checkpoint, checkpoint->context->checkpoints->seconds));
    checkpoint->changed = true;
    checkpoint->passed = ca_seconds();
    return CA_OK;
}

/* Saves if that is due or these seconds are unsaved, and puts off a stop no longer. */
static ca_status let_go(ca_checkpoint *self, double seconds) {
    if (!self->path)
        return CA_OK;
    self->agreements = self->context->comm->agreements;
    CA_TRY(save_after(self, MIN(seconds, self->context->checkpoints->seconds)));
    ca_arena_clear(&self->delay);
    return CA_OK;
}

/* Passes, unless every rank has come for the last time. */
static ca_status check_in(ca_checkpoint *self, int32_t *any_works) {
    CA_TRY(ca_comm_all(self->context->comm, CA_MAX, any_works, 1));
    return *any_works ? ca_checkpoint_pass(self) : CA_OK;
}

ca_status ca_checkpoint_pause(ca_checkpoint *checkpoint) {
    if (!checkpoint->path)
        return ca_stop_check(checkpoint->context->error);
    const double seconds = MIN(CHECK_IN_SECONDS, checkpoint->context->checkpoints->seconds);
    const bool is_due = ca_stop_is_requested() || ca_seconds() - checkpoint->passed >= seconds;
    return is_due ? check_in(checkpoint, &(int32_t){true}) : CA_OK;
}

ca_status ca_checkpoint_join(ca_checkpoint *checkpoint) {
    for (int32_t any_works = checkpoint->path != NULL; any_works;) {
        any_works = false;
        CA_TRY(check_in(checkpoint, &any_works));
    }
    return let_go(checkpoint, INFINITY);
}

ca_status ca_checkpoint_finish(ca_checkpoint *checkpoint) {
    return let_go(checkpoint, WORTH_SAVING);
}

ca_status ca_checkpoint_mark(ca_checkpoint *checkpoint) {
    checkpoint->changed = true;
    return let_go(checkpoint, WORTH_SAVING);
}
