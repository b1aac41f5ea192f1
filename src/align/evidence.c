#include "align/evidence.h"

#include "align/cell_features.h"
#include "comm/checkpoint.h"

#include <omp.h>

/* Two batches with few labels and cells take little memory, and cannot keep several threads busy.
 */
enum { SMALL_LABELS = 128, SMALL_CELLS = 1 << 15, PAIRS_A_THREAD = 8 };

typedef struct {
    ca_comm *comm;
    int64_t batch_pairs;
    int32_t *is_compared; /* for each of those */
    GArray *found;        /* this rank's pairs; rank 0 takes over those of an earlier run */
} findings;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    const findings *so_far = state;
    GArray *found = so_far->found;
    int64_t count = found->len;
    CA_TRY(ca_comm_all(so_far->comm, CA_MAX, so_far->is_compared, so_far->batch_pairs));
    CA_TRY(ca_comm_all(so_far->comm, CA_SUM, &count, 1));
    CA_TRY(CA_KEEP(checkpoint, so_far->is_compared, so_far->batch_pairs));
    CA_TRY(CA_KEEP(checkpoint, &count, 1));
    if (ca_checkpoint_is_restoring(checkpoint) && so_far->comm->rank == 0)
        g_array_set_size(found, (guint)count);
    ca_label_pair *pairs = (ca_label_pair *)found->data;
    return CA_KEEP_AS(checkpoint, pairs, found->len, CA_SPLIT);
}

static int by_batches_and_labels(const void *one, const void *other, void *batch_of) {
    const int32_t *a = ((const ca_label_pair *)one)->annotations, *batches = batch_of;
    const int32_t *b = ((const ca_label_pair *)other)->annotations;
    for (int side = 0; side < 2; side++)
        if (batches[a[side]] != batches[b[side]])
            return batches[a[side]] - batches[b[side]];
    return a[0] != b[0] ? a[0] - b[0] : a[1] - b[1];
}

typedef struct {
    const ca_batch *a, *b; /* the earlier and the later */
    int64_t place, work;
    GArray *found;
} meeting;

/* What a study's levels say of each other is known already. */
static bool needs_comparing(const ca_batch *a, const ca_batch *b) {
    if (!a->space || !b->space || b < a)
        return false;
    const ca_labelled *labelled = b->space->labelled;
    const ca_wanted_pairs *wanted = &labelled->wanted;
    const int64_t one = wanted->study_of[a->labels.first],
                  other = wanted->study_of[b->labels.first];
    return b->labels.first >= labelled->compared && (a == b || one != other) &&
           wanted->is_wanted[one * wanted->studies + other];
}

/* About in distances between cells. A batch's own cells were classified before. */
static int64_t work_of(const ca_batch *a, const ca_batch *b) {
    const int64_t rows = a->movers.side.points.rows, cols = b->movers.side.points.rows;
    const int64_t for_labels = 2000 * (a->labels.count + b->labels.count);
    return a == b ? for_labels / 4 : for_labels + ca_min(rows * cols, 2000 * (rows + cols));
}

/* Gives each meeting to the rank with least work so far, and keeps this rank's that are open. */
static ca_status deal(ca_arena *arena, const ca_batch *batches, const ca_partners *partners,
                      const findings *so_far, meeting **own, int64_t *count) {
    int64_t *loads;
    CA_NEW(arena, loads, so_far->comm->ranks);
    CA_NEW_UNSET(arena, *own, so_far->batch_pairs);
    *count = 0;
    for (int64_t batch = 0; batch < partners->studies; batch++)
        for (int64_t at = partners->starts[batch]; at < partners->starts[batch + 1]; at++) {
            const ca_batch *a = batches + batch, *b = batches + partners->items[at];
            if (!needs_comparing(a, b) || so_far->is_compared[at])
                continue;
            int idlest = 0;
            for (int rank = 1; rank < so_far->comm->ranks; rank++)
                idlest = loads[rank] < loads[idlest] ? rank : idlest;
            loads[idlest] += work_of(a, b);
            if (idlest == so_far->comm->rank)
                (*own)[(*count)++] = (meeting){a, b, at, .work = work_of(a, b)};
        }
    return CA_OK;
}

static bool is_small(const meeting *m) {
    return m->a->labels.count + m->b->labels.count <= SMALL_LABELS &&
           m->a->cells.rows + m->b->cells.rows <= SMALL_CELLS;
}

static ca_status compare_pair(void *meetings, ca_device *device, ca_arena *kept, int64_t number) {
    meeting *m = (meeting *)meetings + number;
    CA_TRY(ca_arena_list(kept, sizeof(ca_label_pair), &m->found));
    return ca_compare_batches(device, m->a, m->b, m->found);
}

static ca_status compare_pairs(ca_device *device, meeting *meetings, int64_t count, GArray *found) {
    CA_ARENA(scratch, device->error);
    CA_TRY(ca_device_run_jobs(device, &scratch, count, compare_pair, meetings));
    for (const meeting *m = meetings; m < meetings + count; m++)
        g_array_append_vals(found, m->found->data, m->found->len);
    return CA_OK;
}

static ca_status compare_own(const ca_context *context, const ca_space *space, GArray *found) {
    CA_ARENA(scratch, context->error);
    const ca_partners *partners = &space->labelled->wanted.partners;
    const int64_t wave =
        context->device->split ? (int64_t)PAIRS_A_THREAD * omp_get_max_threads() : 1;
    findings so_far = {context->comm, partners->starts[partners->studies], .found = found};
    ca_checkpoint *checkpoint;
    ca_batch *batches;
    meeting *own;
    int64_t count, total = 0, done = 0;
    CA_TRY(ca_batches_new(context, &scratch, space, &batches));
    CA_NEW(&scratch, so_far.is_compared, so_far.batch_pairs);
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_TREE, "comparisons", keep, &so_far,
                              &checkpoint));
    CA_TRY(ca_checkpoint_pass(checkpoint));
    CA_TRY(deal(&scratch, batches, partners, &so_far, &own, &count));
    for (int64_t at = 0; at < count; at++)
        total += own[at].work;
    for (int64_t at = 0; at < count;) {
        int64_t end = at + 1;
        while (end < ca_min(count, at + wave) && is_small(own + at) && is_small(own + end))
            end++;
        CA_TRY(compare_pairs(context->device, own + at, end - at, found));
        for (; at < end; at++) {
            so_far.is_compared[own[at].place] = true;
            done += own[at].work;
        }
        ca_progress_advance(context->progress, done, total);
        CA_TRY(ca_checkpoint_pause(checkpoint));
    }
    CA_TRY(ca_checkpoint_join(checkpoint));
    return ca_checkpoint_finish(checkpoint);
}

/* Rank 0 adds the others' pairs to its own, which are most of its memory. */
ca_status ca_evidence_gather(const ca_context *context, ca_arena *arena, const ca_space *space,
                             ca_evidence *evidence) {
    CA_ARENA(scratch, context->error);
    const bool is_first = context->comm->rank == 0;
    const int64_t size = sizeof(ca_label_pair);
    GArray *found;
    ca_received others;
    CA_TRY(ca_arena_list(is_first ? arena : &scratch, size, &found));
    CA_TRY(compare_own(context, space, found));
    CA_TRY(ca_comm_gather(context->comm, &scratch, found->data, is_first ? 0 : found->len * size, 0,
                          &others));
    *evidence = (ca_evidence){0};
    if (!is_first)
        return CA_OK;
    g_array_append_vals(found, others.data, (guint)(others.starts[context->comm->ranks] / size));
    *evidence = (ca_evidence){(ca_label_pair *)found->data, .count = found->len};
    if (evidence->count)
        qsort_r(found->data, found->len, size, by_batches_and_labels,
                (void *)space->labelled->batch_of);
    return CA_OK;
}
