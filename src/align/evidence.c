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
    int32_t *is_compared; /* for each pair of batches */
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

/* 0 for a pair that needs no comparing. `b` is the later batch. */
static int64_t work_of(const ca_batch *a, const ca_batch *b) {
    const ca_labelled *labelled = b->space->labelled;
    const ca_wanted_pairs *wanted = &labelled->wanted;
    const int64_t pair =
        wanted->study_of[a->labels.first] * wanted->studies + wanted->study_of[b->labels.first];
    return b->labels.first < labelled->compared || !wanted->is_wanted[pair]
               ? 0
               : a->movers.side.points.rows * b->movers.side.points.rows;
}

typedef struct {
    const ca_batch *a, *b;
    int32_t *is_compared;
    GArray *found;
} batch_pair;

static bool is_small(const ca_batch *a, const ca_batch *b) {
    return a->labels.count + b->labels.count <= SMALL_LABELS &&
           a->cells.rows + b->cells.rows <= SMALL_CELLS;
}

static void release_found(void *found) {
    g_array_unref(found);
}

static ca_status compare_pair(void *pairs, ca_device *device, ca_arena *kept, int64_t number) {
    batch_pair *pair = (batch_pair *)pairs + number;
    pair->found = g_array_new(false, false, sizeof(ca_label_pair));
    CA_TRY(ca_arena_own(kept, pair->found, release_found));
    return ca_compare_batches(device, pair->a, pair->b, pair->found);
}

static ca_status compare_pairs(ca_device *device, batch_pair *pairs, int64_t count, GArray *found) {
    CA_ARENA(scratch, device->error);
    CA_TRY(ca_device_run_jobs(device, &scratch, count, compare_pair, pairs));
    for (const batch_pair *pair = pairs; pair < pairs + count; pair++) {
        g_array_append_vals(found, pair->found->data, pair->found->len);
        *pair->is_compared = true;
    }
    return CA_OK;
}

/* Each rank takes a run of the pairs with about the same work. */
static ca_status compare_own(const ca_context *context, const ca_batch *batches, int64_t count,
                             GArray *found) {
    CA_ARENA(scratch, context->error);
    findings so_far = {context->comm, count * (count + 1) / 2, .found = found};
    ca_checkpoint *checkpoint;
    CA_NEW(&scratch, so_far.is_compared, so_far.batch_pairs);
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_TREE, "comparisons", keep, &so_far,
                              &checkpoint));
    CA_TRY(ca_checkpoint_pass(checkpoint));
    int32_t *is_compared = so_far.is_compared;
    int64_t total = 0, done = 0;
    for (const ca_batch *a = batches; a < batches + count; a++)
        for (const ca_batch *b = a; b < batches + count; b++)
            total += work_of(a, b);
    const ca_share own = ca_share_of(total, 1, context->comm->rank, context->comm->ranks);
    const int64_t room =
        context->device->split ? (int64_t)PAIRS_A_THREAD * omp_get_max_threads() : 1;
    batch_pair *small;
    int64_t waiting = 0;
    CA_NEW_UNSET(&scratch, small, room);
    for (const ca_batch *a = batches; a < batches + count; a++)
        for (const ca_batch *b = a; b < batches + count; b++, is_compared++) {
            const int64_t work = work_of(a, b), middle = done + work / 2;
            batch_pair pair = {a, b, .is_compared = is_compared};
            done += work;
            if (!work || !ca_share_holds(own, middle) || *is_compared)
                continue;
            if (is_small(a, b)) {
                small[waiting++] = pair;
                if (waiting < room)
                    continue;
                CA_TRY(compare_pairs(context->device, small, waiting, found));
                waiting = 0;
            } else {
                CA_TRY(compare_pairs(context->device, &pair, 1, found));
            }
            ca_progress_advance(context->progress, ca_min(done, own.count), own.count);
            CA_TRY(ca_checkpoint_pause(checkpoint));
        }
    CA_TRY(compare_pairs(context->device, small, waiting, found));
    CA_TRY(ca_checkpoint_join(checkpoint));
    return ca_checkpoint_finish(checkpoint);
}

ca_status ca_evidence_gather(const ca_context *context, ca_arena *arena, const ca_space *space,
                             ca_evidence *evidence) {
    CA_ARENA(scratch, context->error);
    ca_batch *batches;
    int64_t count;
    CA_TRY(ca_batches_new(context, &scratch, space, &batches, &count));
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(ca_label_pair));
    CA_TRY(compare_own(context, batches, count, found));
    ca_received all;
    const int64_t size = sizeof(ca_label_pair);
    CA_TRY(ca_comm_gather(context->comm, arena, found->data, found->len * size, 0, &all));
    *evidence = (ca_evidence){all.data, all.starts[context->comm->ranks] / size};
    if (evidence->count)
        qsort_r(all.data, (size_t)evidence->count, size, by_batches_and_labels,
                (void *)space->labelled->batch_of);
    return CA_OK;
}
