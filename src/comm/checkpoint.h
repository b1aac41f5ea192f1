/*
 * Checkpoints. A long stage lists its state in one function, a keeper, which serves both to save
 * and to restore it:
 *
 *     static ca_status keep(ca_checkpoint *checkpoint, void *state) {
 *         solver *self = state;
 *         CA_TRY(CA_KEEP(checkpoint, &self->round, 1));
 *         return CA_KEEP_DEVICE(checkpoint, self->weights.data, self->weights.count);
 *     }
 *
 *     CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_FIT, "solver", keep, &self,
 * &checkpoint)); for (; self.round < rounds; self.round++) {
 *         CA_TRY(ca_checkpoint_pass(checkpoint));
 *         ...
 *     }
 *     CA_TRY(ca_checkpoint_finish(checkpoint));
 *
 * A stage that keeps only its result never passes, and skips its work if it was restored.
 *
 * Every function here that returns a status is collective, and only rank 0 touches files. In a
 * context without checkpoints, or with another comm than theirs, nothing is saved or restored.
 */
#ifndef CA_COMM_CHECKPOINT_H
#define CA_COMM_CHECKPOINT_H

#include "comm/context.h"

/* The parts of a run, in order. A stage depends on what its own and the earlier ones read. */
typedef enum {
    CA_PHASE_EMBED, /* with reading */
    CA_PHASE_TREE,
    CA_PHASE_FIT,
    CA_PHASE_LABEL,
    CA_PHASE_WRITE,
    CA_PHASES
} ca_phase;

typedef struct ca_checkpoint ca_checkpoint;
typedef ca_status (*ca_keeper)(ca_checkpoint *checkpoint, void *state);

/*
 * Restores the stage's state, if an earlier run saved it. A stage is known by its name and by how
 * often that name was opened before, so a stage inside one that may be skipped needs its own name.
 */
CA_CHECKED ca_status ca_checkpoint_open(const ca_context *context, ca_arena *arena, ca_phase phase,
                                        const char *name, ca_keeper keeper, void *state,
                                        ca_checkpoint **checkpoint);

bool ca_checkpoint_was_restored(const ca_checkpoint *checkpoint);

/*
 * Marks a point at which the state is whole. Saves it if that is due; if any rank was asked to
 * stop, saves it and fails. From the first pass until the stage finishes, nothing else stops the
 * job. Where there was a collective since the last pass, it takes no communication.
 */
CA_CHECKED ca_status ca_checkpoint_pass(ca_checkpoint *checkpoint);

/* Saves the final state, unless little work would be lost without it. */
CA_CHECKED ca_status ca_checkpoint_finish(ca_checkpoint *checkpoint);

/* The same after each of a stage's steps, if they are too long for a stop to wait for them. */
CA_CHECKED ca_status ca_checkpoint_mark(ca_checkpoint *checkpoint);

/*
 * For ranks that work apart, with no collective. All pass once. Each then pauses wherever its own
 * state is whole, as often as it likes, and joins the others at its end. From then on,
 * anything may stop the job again.
 */
CA_CHECKED ca_status ca_checkpoint_pause(ca_checkpoint *checkpoint);
CA_CHECKED ca_status ca_checkpoint_join(ca_checkpoint *checkpoint);

/* For a keeper, which may have to allocate an array once it has restored its size. */
bool ca_checkpoint_is_restoring(const ca_checkpoint *checkpoint);

/* An array is on the host and the same on every rank, unless these say otherwise. */
enum {
    CA_ON_DEVICE = 1,
    CA_SPLIT = 2 /* each rank has a run of it, in the order of ranks; their number may change */
};

/* For a keeper: saves or restores one array. */
CA_CHECKED ca_status ca_keep(ca_checkpoint *checkpoint, const char *name, void *data, int64_t bytes,
                             int where);

#define CA_KEEP_AS(checkpoint, data, count, where)                                                 \
    ca_keep(checkpoint, #data, data, (count) * (int64_t)sizeof *(data), where)
#define CA_KEEP(checkpoint, data, count) CA_KEEP_AS(checkpoint, data, count, 0)
#define CA_KEEP_DEVICE(checkpoint, data, count) CA_KEEP_AS(checkpoint, data, count, CA_ON_DEVICE)

/*
 * Not collective. Adds to what the stages of a phase and the later ones depend on, if they are
 * opened from now on. If the value differs from that of the run that saved one, the user reads
 * "<what> has changed" and the stage starts afresh. Inputs, options and the version are there
 * already.
 */
void ca_checkpoints_depend_on(const ca_context *context, ca_phase first, const char *what,
                              const char *format, ...) CA_PRINTF(4);

/* The same, for a file or the files of a folder: their sizes and times of change. */
void ca_checkpoints_depend_on_path(const ca_context *context, ca_phase first, const char *path);

/* Not collective. A run's checkpoints, for its context. They are idle until they are started. */
CA_CHECKED ca_status ca_checkpoints_new(ca_arena *arena, const ca_comm *comm,
                                        ca_checkpoints **checkpoints);

/* For every rank. They go to `folder`, which is made when needed, about every `seconds`. */
void ca_checkpoints_start(const ca_context *context, const char *folder, double seconds);

/* Not collective. After a failure, tells the user of any checkpoints that the run leaves. */
void ca_checkpoints_note_kept(const ca_context *context);

#endif
