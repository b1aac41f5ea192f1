#include "align/label_transfer.h"

#include "align/settings.h"
#include "base/order.h"
#include "device/dense.h"
#include "device/distance.h"
#include "kernels/math.h"

#include <float.h>

enum { NEAR_SUBCLUSTERS = 4 }; /* that a cell may be given to */

static const double LEAST_SHARE = 1e-3; /* that is worth unmixing */

static double unbiased(const ca_space *space, double square, int64_t cells, int64_t other_cells) {
    return fmax(0, square / space->noise - 1 / (double)cells - 1 / (double)other_cells);
}

static int64_t label_of_subcluster(const ca_batch *batch, int64_t subcluster) {
    return batch->space->subclusters.annotation_of[batch->subclusters.first + subcluster] -
           batch->labels.first;
}

static int64_t cells_of_subcluster(const ca_batch *batch, int64_t subcluster) {
    return ca_subcluster_cells(&batch->space->subclusters, batch->subclusters.first + subcluster);
}

static int64_t cells_of_label(const ca_batch *batch, int64_t label) {
    return ca_sampled_cells(batch->space->labelled, batch->labels.first + label);
}

static ca_points means_of(const ca_batch *batch) {
    const ca_points all = batch->space->subcluster_means;
    return (ca_points){ca_point(all, batch->subclusters.first), batch->subclusters.count, all.cols};
}

/* A mean of few cells is nearer than it seems. In its own, a cell may be left out. */
static float closeness(const ca_batch *to, int64_t subcluster, float square, float least,
                       bool left_out) {
    const float unit = (float)(1 / to->space->noise),
                cells = (float)cells_of_subcluster(to, subcluster);
    if (!left_out)
        return unit * (least - square) + 1 / cells;
    const float rest = cells - 1;
    return rest > 0 ? unit * (least - square * cells * cells / (rest * rest)) + 1 / rest
                    : -INFINITY;
}

/* For each cell of one batch, the k nearest subclusters of another, or of its own. */
typedef struct {
    const ca_batch *from, *to;
    int64_t k;
    int32_t *subclusters;
    float *squares;
} near_subclusters;

static ca_status find_near_subclusters(ca_device *device, ca_arena *arena, const ca_batch *from,
                                       const ca_batch *to, near_subclusters *near) {
    *near = (near_subclusters){from, to, .k = ca_min(NEAR_SUBCLUSTERS, to->subclusters.count)};
    CA_NEW_UNSET(arena, near->subclusters, from->cells.rows * near->k);
    CA_NEW_UNSET(arena, near->squares, from->cells.rows * near->k);
    return ca_nearest_on_host(device, from->cells, to->means, near->k, near->subclusters,
                              near->squares);
}

/* Gives each cell to those subclusters. */
static ca_status classify(ca_arena *arena, const near_subclusters *near, bool leaving_out,
                          double **shares) {
    const ca_batch *from = near->from, *to = near->to;
    const int64_t k = near->k;
    const int32_t *subclusters = near->subclusters;
    const float *squares = near->squares;
    CA_NEW(arena, *shares, from->labels.count * to->labels.count);
    const float steepness = (float)(1 / ca_align_defaults.transfer.softness);
    const int64_t *starts = from->space->subclusters.starts + from->subclusters.first;
    for (int64_t label = 0, row = starts[0], own = 0; label < from->labels.count; label++) {
        const int64_t cells = cells_of_label(from, label);
        for (int64_t cell = 0; cell < cells; cell++, subclusters += k, squares += k) {
            float weights[NEAR_SUBCLUSTERS], total = FLT_MIN;
            own += row++ == starts[own + 1];
            for (int64_t at = 0; at < k; at++)
                total += weights[at] =
                    ca_exp(steepness * closeness(to, subclusters[at], squares[at], squares[0],
                                                 leaving_out && subclusters[at] == own));
            for (int64_t at = 0; at < k; at++)
                (*shares)[label * to->labels.count + label_of_subcluster(to, subclusters[at])] +=
                    weights[at] / total / (double)cells;
        }
    }
    return CA_OK;
}

/* The likeliest mixture of a batch's labels to be classified as `shares` says, in place. */
static void unmix(const ca_batch *to, double *shares, int64_t *seen, double *room) {
    const int64_t labels = to->labels.count;
    double *observed = room, *ratios = room + labels;
    int64_t count = 0;
    for (int64_t label = 0; label < labels; label++)
        if (shares[label] >= LEAST_SHARE) {
            observed[count] = shares[label];
            seen[count++] = label;
        }
    for (int step = 0; step < ca_align_defaults.transfer.unmixings; step++) {
        for (int64_t at = 0; at < count; at++) {
            double expected = 1e-12;
            for (int64_t source = 0; source < count; source++)
                expected += shares[seen[source]] * to->confusion[seen[source] * labels + seen[at]];
            ratios[at] = observed[at] / expected;
        }
        for (int64_t source = 0; source < count; source++) {
            double factor = 0;
            for (int64_t at = 0; at < count; at++)
                factor += ratios[at] * to->confusion[seen[source] * labels + seen[at]];
            shares[seen[source]] *= factor;
        }
    }
}

/* The unbiased squared distances between two batches' subclusters, in units of the noise. */
static ca_status subcluster_distances(ca_device *device, ca_arena *arena, const ca_batch *from,
                                      const ca_batch *to, ca_points *squares) {
    CA_ARENA(scratch, device->error);
    const ca_points rows = means_of(from), cols = means_of(to);
    float *norms;
    CA_TRY(ca_points_project(device, arena, rows, cols, squares));
    CA_NEW_UNSET(&scratch, norms, cols.rows);
    for (int64_t col = 0; col < cols.rows; col++)
        norms[col] = ca_dot(ca_point(cols, col), ca_point(cols, col), cols.cols);
    for (int64_t row = 0; row < rows.rows; row++) {
        const float norm = ca_dot(ca_point(rows, row), ca_point(rows, row), rows.cols);
        float *found = ca_point(*squares, row);
        for (int64_t col = 0; col < cols.rows; col++)
            found[col] =
                (float)unbiased(from->space, norm + norms[col] - 2 * found[col],
                                cells_of_subcluster(from, row), cells_of_subcluster(to, col));
    }
    return CA_OK;
}

/* Those distances, read by rows or by columns. `closest` gets each of `from`'s nearest subcluster.
 */
static ca_status summarize(ca_arena *arena, const ca_batch *from, const ca_batch *to,
                           const float *squares, const int64_t steps[2], int64_t *closest,
                           ca_transfer *transfer) {
    const int64_t *firsts = to->space->subclusters.firsts + to->labels.first;
    const int64_t size = from->labels.count * to->labels.count;
    *transfer = (ca_transfer){from->labels.count, .cols = to->labels.count};
    CA_NEW(arena, transfer->farthest, size);
    CA_NEW(arena, transfer->nearest, size);
    for (int64_t at = 0; at < size; at++)
        transfer->nearest[at] = -(transfer->farthest[at] = -INFINITY);
    for (int64_t subcluster = 0; subcluster < from->subclusters.count; subcluster++) {
        const float *row = squares + subcluster * steps[0];
        const int64_t label = label_of_subcluster(from, subcluster);
        closest[subcluster] = 0;
        for (int64_t col = 0; col < transfer->cols; col++) {
            float least = INFINITY;
            for (int64_t at = firsts[col] - firsts[0]; at < firsts[col + 1] - firsts[0]; at++) {
                least = ca_minf(least, row[at * steps[1]]);
                if (row[at * steps[1]] < row[closest[subcluster] * steps[1]])
                    closest[subcluster] = at;
            }
            const double distance = log(least + ca_align_defaults.transfer.resolution);
            const int64_t at = label * transfer->cols + col;
            transfer->farthest[at] = fmax(transfer->farthest[at], distance);
            transfer->nearest[at] = fmin(transfer->nearest[at], distance);
        }
    }
    return CA_OK;
}

static ca_status measure(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                         ca_transfer transfers[2]) {
    CA_ARENA(scratch, device->error);
    ca_points squares;
    int64_t *closest[2], count = 0;
    double *matched;
    CA_TRY(subcluster_distances(device, &scratch, batches[0], batches[1], &squares));
    for (int way = 0; way < 2; way++) {
        const int64_t steps[] = {way ? 1 : squares.cols, way ? squares.cols : 1};
        CA_NEW_UNSET(&scratch, closest[way], batches[way]->subclusters.count);
        CA_TRY(summarize(arena, batches[way], batches[1 - way], squares.data, steps, closest[way],
                         &transfers[way]));
    }
    CA_NEW_UNSET(&scratch, matched, squares.rows);
    for (int64_t subcluster = 0; subcluster < squares.rows; subcluster++)
        if (closest[1][closest[0][subcluster]] == subcluster)
            matched[count++] = ca_point(squares, subcluster)[closest[0][subcluster]];
    transfers[0].usual = transfers[1].usual =
        log(ca_quantile(matched, count, 0.5) + ca_align_defaults.transfer.resolution);
    return CA_OK;
}

ca_status ca_transfer_labels(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                             ca_transfer transfers[2]) {
    CA_ARENA(scratch, device->error);
    CA_TRY(measure(device, arena, batches, transfers));
    for (int way = 0; way < 2; way++) {
        ca_transfer *transfer = &transfers[way];
        int64_t *seen;
        double *room;
        CA_NEW_UNSET(&scratch, seen, transfer->cols);
        CA_NEW_UNSET(&scratch, room, 2 * transfer->cols);
        near_subclusters near;
        CA_TRY(find_near_subclusters(device, &scratch, batches[way], batches[1 - way], &near));
        CA_TRY(classify(arena, &near, false, &transfer->chosen));
        CA_NEW_COPY(arena, transfer->shares, transfer->chosen, transfer->rows * transfer->cols);
        for (int64_t row = 0; row < transfer->rows; row++)
            unmix(batches[1 - way], transfer->shares + row * transfer->cols, seen, room);
    }
    return CA_OK;
}

/* Evenly spaced cells, which are sorted by subcluster, give every subcluster its due. */
static ca_status choose_movers(ca_device *device, ca_arena *arena, ca_batch *batch) {
    CA_ARENA(scratch, device->error);
    int64_t *starts, count = 0;
    int32_t *rows;
    CA_NEW(arena, starts, batch->labels.count + 1);
    CA_NEW_UNSET(&scratch, rows, batch->cells.rows);
    for (int64_t label = 0, first = 0; label < batch->labels.count; label++) {
        const int64_t cells = cells_of_label(batch, label),
                      taken = ca_min(ca_align_defaults.transfer.movers, cells);
        for (int64_t at = 0; at < taken; at++)
            rows[count++] = (int32_t)(first + (2 * at + 1) * cells / (2 * taken));
        starts[label + 1] = count;
        first += cells;
    }
    ca_ints chosen;
    ca_side side = {.starts = starts, .groups = batch->labels.count};
    CA_TRY(ca_ints_new(device, &scratch, count, rows, &chosen));
    CA_TRY(ca_matrix_new(device, arena, count, batch->cells.cols, NULL, &side.points));
    batch->movers.side = side;
    return ca_gather_rows(device, batch->cells, chosen, side.points);
}

static ca_status label_itself(ca_device *device, ca_arena *arena, ca_batch *batch) {
    const int64_t labels = batch->labels.count;
    CA_ARENA(scratch, device->error);
    double *left_out;
    near_subclusters near;
    CA_TRY(ca_scale_side(device, arena, batch->movers.side, &batch->movers));
    CA_TRY(find_near_subclusters(device, &scratch, batch, batch, &near));
    CA_TRY(classify(&scratch, &near, true, &left_out));
    CA_NEW_UNSET(arena, batch->distinctness, labels);
    /* A handful of cells may all choose their label by chance. */
    for (int64_t at = 0; at < labels; at++) {
        const double cells = (double)cells_of_label(batch, at);
        batch->distinctness[at] = left_out[at * (labels + 1)] * cells / (cells + 2);
    }
    CA_TRY(classify(arena, &near, false, &batch->confusion));
    /* A label that its own cells seldom choose must still account for something. */
    for (int64_t at = 0; at < labels * labels; at++)
        batch->confusion[at] = 0.9 * batch->confusion[at] + (at % (labels + 1) ? 0 : 0.1);
    return CA_OK;
}

/* Gives every rank what label_itself found on one. */
static ca_status share_own_labels(ca_comm *comm, ca_arena *arena, int root, ca_batch *batch) {
    const int64_t labels = batch->labels.count, movers = batch->movers.side.points.rows;
    if (comm->rank != root) {
        CA_NEW_UNSET(arena, batch->movers.scales, movers);
        CA_NEW_UNSET(arena, batch->distinctness, labels);
        CA_NEW_UNSET(arena, batch->confusion, labels * labels);
    }
    CA_TRY(ca_comm_broadcast(comm, batch->movers.scales, movers * (int64_t)sizeof(float), root));
    CA_TRY(ca_comm_broadcast(comm, batch->distinctness, labels * (int64_t)sizeof(double), root));
    return ca_comm_broadcast(comm, batch->confusion, labels * labels * (int64_t)sizeof(double),
                             root);
}

static ca_status start_batch(ca_device *device, ca_arena *arena, const ca_space *space,
                             int64_t index, ca_batch *batch) {
    const ca_labelled *labelled = space->labelled;
    const int64_t first = labelled->batch_starts[index], end = labelled->batch_starts[index + 1];
    *batch =
        (ca_batch){space,
                   {first, end - first, labelled->count},
                   .subclusters = ca_subclusters_of_batch(&space->subclusters, labelled, index),
                   .sampled_labels = ca_sampled_labels(labelled, index)};
    const ca_points means = means_of(batch);
    CA_TRY(ca_matrix_new(device, arena, means.rows, means.cols, means.data, &batch->means));
    CA_TRY(ca_matrix_new(device, arena, labelled->starts[end] - labelled->starts[first], means.cols,
                         ca_point(space->cells, labelled->starts[first]), &batch->cells));
    double cells = 0;
    CA_NEW_UNSET(arena, batch->abundances, end - first);
    for (int64_t at = first; at < end; at++)
        cells += (double)labelled->annotations[at].cells;
    for (int64_t at = first; at < end; at++)
        batch->abundances[at - first] = (double)labelled->annotations[at].cells / cells;
    return choose_movers(device, arena, batch);
}

ca_status ca_batches_new(const ca_context *context, ca_arena *arena, const ca_space *space,
                         ca_batch **batches, int64_t *count) {
    ca_comm *comm = context->comm;
    *count = 0;
    CA_NEW(arena, *batches, space->labelled->batches);
    for (int64_t at = 0; at < space->labelled->batches; at++)
        if (ca_subclusters_of_batch(&space->subclusters, space->labelled, at).count)
            CA_TRY(start_batch(context->device, arena, space, at, *batches + (*count)++));
    for (int64_t at = comm->rank; at < *count; at += comm->ranks)
        CA_TRY(label_itself(context->device, arena, *batches + at));
    for (int64_t at = 0; at < *count; at++)
        CA_TRY(share_own_labels(comm, arena, (int)(at % comm->ranks), *batches + at));
    return CA_OK;
}
