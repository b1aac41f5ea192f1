#include "align/label_transfer.h"

#include "align/settings.h"
#include "base/order.h"
#include "device/dense.h"
#include "kernels/math.h"
#include "transport/near_points.h"

#include <float.h>

enum {
    NEAR_SUBCLUSTERS = 4, /* that a cell may be given to */
    NEAR_MEANS = 16       /* among which a mean's nearest is sought, once noise is allowed for */
};

/* A label that its own cells seldom choose must still account for something. */
static const double KEPT_SHARE = 0.1;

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
    return ca_find_near(device, from->cells, to->means, to->labels.count, near->k,
                        near->subclusters, near->squares);
}

/* Gives each cell to those subclusters. */
static ca_status classify(ca_arena *arena, const near_subclusters *near, bool leaving_out,
                          ca_shares *shares) {
    CA_ARENA(scratch, arena->error);
    const ca_batch *from = near->from, *to = near->to;
    const int64_t k = near->k;
    const int32_t *subclusters = near->subclusters;
    const float *squares = near->squares;
    ca_share_tally tally;
    CA_TRY(ca_share_tally_new(&scratch, from->labels.count, to->labels.count, from->cells.rows * k,
                              &tally));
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
                ca_share_add(&tally, label_of_subcluster(to, subclusters[at]),
                             weights[at] / total / (double)cells);
        }
        ca_share_next_row(&tally);
    }
    return ca_shares_copy(arena, &tally.shares, shares);
}

double ca_purity(const ca_batch *batch, int64_t label) {
    return (1 - KEPT_SHARE) * ca_share_at(&batch->own_choice, label, label) + KEPT_SHARE;
}

/* The share of one entry of a row that its batch would classify as another. */
typedef struct {
    int64_t source, seen;
    double share;
} confusion;

/* Among those entries of a row that are worth unmixing. */
static int64_t list_confusions(const ca_batch *to, const int32_t *labels, const double *shares,
                               int64_t count, confusion *list) {
    const ca_shares *own = &to->own_choice;
    int64_t listed = 0;
    for (int64_t source = 0; source < count; source++) {
        if (shares[source] < LEAST_SHARE)
            continue;
        list[listed++] = (confusion){source, source, KEPT_SHARE};
        for (int64_t at = own->starts[labels[source]]; at < own->starts[labels[source] + 1]; at++) {
            const int64_t seen = ca_find_rising(labels, count, own->col_of[at]);
            if (seen >= 0 && shares[seen] >= LEAST_SHARE)
                list[listed++] = (confusion){source, seen, (1 - KEPT_SHARE) * own->values[at]};
        }
    }
    return listed;
}

/* For each row, the likeliest mixture of a batch's labels to be classified as its cells were. */
static ca_status unmix(ca_arena *arena, const ca_batch *to, ca_transfer *transfer) {
    CA_ARENA(scratch, arena->error);
    const ca_shares *chosen = &transfer->chosen;
    confusion *list;
    double *expected, *factors;
    CA_TRY(ca_shares_copy(arena, chosen, &transfer->shares));
    CA_NEW_UNSET(&scratch, list, to->own_choice.starts[chosen->cols] + chosen->cols);
    CA_NEW_UNSET(&scratch, expected, chosen->cols);
    CA_NEW_UNSET(&scratch, factors, chosen->cols);
    for (const int64_t *range = chosen->starts; range < chosen->starts + chosen->rows; range++) {
        const int64_t count = range[1] - range[0];
        const double *observed = chosen->values + range[0];
        double *shares = transfer->shares.values + range[0];
        const confusion *end =
            list + list_confusions(to, chosen->col_of + range[0], observed, count, list);
        for (int step = 0; step < ca_align_defaults.transfer.unmixings; step++) {
            for (int64_t at = 0; at < count; at++) {
                expected[at] = 1e-12;
                factors[at] = observed[at] < LEAST_SHARE;
            }
            for (const confusion *c = list; c < end; c++)
                expected[c->seen] += shares[c->source] * c->share;
            for (const confusion *c = list; c < end; c++)
                factors[c->source] += observed[c->seen] / expected[c->seen] * c->share;
            for (int64_t at = 0; at < count; at++)
                shares[at] *= factors[at];
        }
    }
    return CA_OK;
}

void ca_subcluster_distances(const ca_space *space, int64_t own, int64_t other, double *nearest,
                             double *farthest) {
    const ca_subclusters *all = &space->subclusters;
    const ca_points means = space->subcluster_means;
    double least = INFINITY, most = 0;
    for (int64_t row = all->firsts[own]; row < all->firsts[own + 1]; row++) {
        double found = INFINITY;
        for (int64_t col = all->firsts[other]; col < all->firsts[other + 1]; col++) {
            const float square =
                ca_squared_distance(ca_point(means, row), ca_point(means, col), means.cols);
            found = fmin(found, unbiased(space, square, ca_subcluster_cells(all, row),
                                         ca_subcluster_cells(all, col)));
        }
        least = fmin(least, found);
        most = fmax(most, found);
    }
    *nearest = log(least + ca_align_defaults.transfer.resolution);
    *farthest = log(most + ca_align_defaults.transfer.resolution);
}

/* Each subcluster's nearest in another batch, the first among equals, and its unbiased square. */
static ca_status match_subclusters(ca_device *device, ca_arena *arena, const ca_batch *from,
                                   const ca_batch *to, int32_t **closest, double **least) {
    CA_ARENA(scratch, device->error);
    const int64_t rows = from->subclusters.count, k = ca_min(NEAR_MEANS, to->subclusters.count);
    int32_t *near;
    float *squares;
    CA_NEW(arena, *closest, rows);
    CA_NEW_UNSET(arena, *least, rows);
    CA_NEW_UNSET(&scratch, near, rows * k);
    CA_NEW_UNSET(&scratch, squares, rows * k);
    CA_TRY(ca_find_near(device, from->means, to->means, to->labels.count, k, near, squares));
    for (int64_t at = 0; at < rows * k; at++) {
        const int64_t row = at / k;
        const double square = unbiased(from->space, squares[at], cells_of_subcluster(from, row),
                                       cells_of_subcluster(to, near[at]));
        if (at % k == 0 || square < (*least)[row] ||
            (square == (*least)[row] && near[at] < (*closest)[row])) {
            (*least)[row] = square;
            (*closest)[row] = near[at];
        }
    }
    return CA_OK;
}

ca_status ca_usual_distance(ca_device *device, const ca_batch *batches[2], double *usual) {
    CA_ARENA(scratch, device->error);
    int32_t *closest[2];
    double *squares[2];
    int64_t count = 0;
    for (int way = 0; way < 2; way++)
        CA_TRY(match_subclusters(device, &scratch, batches[way], batches[1 - way], &closest[way],
                                 &squares[way]));
    for (int64_t subcluster = 0; subcluster < batches[0]->subclusters.count; subcluster++)
        if (closest[1][closest[0][subcluster]] == subcluster)
            squares[0][count++] = squares[0][subcluster];
    *usual =
        log(ca_quantile(squares[0], ca_max(1, count), 0.5) + ca_align_defaults.transfer.resolution);
    return CA_OK;
}

static ca_status find_near_labels(ca_device *device, ca_arena *arena, const ca_batch *from,
                                  const ca_batch *to, ca_transfer *transfer) {
    CA_ARENA(scratch, device->error);
    const int64_t k = transfer->near_count = ca_min(NEAR_MEANS, to->labels.count);
    float *squares;
    CA_NEW_UNSET(arena, transfer->near, from->labels.count * k);
    CA_NEW_UNSET(&scratch, squares, from->labels.count * k);
    return ca_find_near(device, from->label_means, to->label_means, to->labels.count, k,
                        transfer->near, squares);
}

ca_status ca_transfer_labels(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                             ca_transfer transfers[2]) {
    const bool is_one = batches[0] == batches[1];
    for (int way = 0; way < 2 - is_one; way++) {
        CA_ARENA(scratch, device->error);
        const ca_batch *from = batches[way], *to = batches[1 - way];
        near_subclusters near;
        transfers[way] = (ca_transfer){.chosen = from->own_choice};
        if (!is_one) {
            CA_TRY(find_near_subclusters(device, &scratch, from, to, &near));
            CA_TRY(classify(arena, &near, false, &transfers[way].chosen));
        }
        CA_TRY(unmix(arena, to, &transfers[way]));
        if (ca_max(from->labels.count, to->labels.count) > CA_FEW_LABELS)
            CA_TRY(find_near_labels(device, arena, from, to, &transfers[way]));
    }
    if (!is_one)
        return ca_transport_priced(
            device, arena, (const ca_scaled_side *[]){&batches[0]->movers, &batches[1]->movers},
            (ca_shares *[]){&transfers[0].moved, &transfers[1].moved});
    transfers[0].moved.rows = transfers[0].moved.cols = batches[0]->labels.count;
    CA_NEW(arena, transfers[0].moved.starts, batches[0]->labels.count + 1);
    CA_NEW(arena, transfers[0].moved.col_of, 0);
    transfers[1] = transfers[0];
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
    ca_shares left_out;
    near_subclusters near;
    CA_TRY(ca_scale_side(device, arena, batch->movers.side, &batch->movers));
    CA_TRY(find_near_subclusters(device, &scratch, batch, batch, &near));
    CA_TRY(classify(&scratch, &near, true, &left_out));
    CA_NEW_UNSET(arena, batch->distinctness, labels);
    /* A handful of cells may all choose their label by chance. */
    for (int64_t at = 0; at < labels; at++) {
        const double cells = (double)cells_of_label(batch, at);
        batch->distinctness[at] = ca_share_at(&left_out, at, at) * cells / (cells + 2);
    }
    return classify(arena, &near, false, &batch->own_choice);
}

/* Gives every rank what label_itself found on one. */
static ca_status share_own_labels(ca_comm *comm, ca_arena *arena, int root, ca_batch *batch) {
    const int64_t labels = batch->labels.count;
    ca_shares *own = &batch->own_choice;
    own->rows = own->cols = labels;
    CA_COMM_SHARE(comm, arena, batch->movers.scales, batch->movers.side.points.rows, root);
    CA_COMM_SHARE(comm, arena, batch->distinctness, labels, root);
    CA_COMM_SHARE(comm, arena, own->starts, labels + 1, root);
    CA_COMM_SHARE(comm, arena, own->col_of, own->starts[labels], root);
    CA_COMM_SHARE(comm, arena, own->values, own->starts[labels], root);
    return CA_OK;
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
    CA_TRY(ca_matrix_new(device, arena, end - first, means.cols,
                         ca_point(space->label_means, first), &batch->label_means));
    double cells = 0;
    CA_NEW_UNSET(arena, batch->abundances, end - first);
    for (int64_t at = first; at < end; at++)
        cells += (double)labelled->annotations[at].cells;
    for (int64_t at = first; at < end; at++)
        batch->abundances[at - first] = (double)labelled->annotations[at].cells / cells;
    return choose_movers(device, arena, batch);
}

ca_status ca_batches_new(const ca_context *context, ca_arena *arena, const ca_space *space,
                         ca_batch **batches) {
    ca_comm *comm = context->comm;
    const int64_t count = space->labelled->batches;
    CA_NEW(arena, *batches, count);
    for (int64_t at = 0; at < count; at++)
        if (ca_sampled_labels(space->labelled, at))
            CA_TRY(start_batch(context->device, arena, space, at, *batches + at));
    for (int64_t at = comm->rank; at < count; at += comm->ranks)
        if ((*batches)[at].space)
            CA_TRY(label_itself(context->device, arena, *batches + at));
    for (int64_t at = 0; at < count; at++)
        if ((*batches)[at].space)
            CA_TRY(share_own_labels(comm, arena, (int)(at % comm->ranks), *batches + at));
    return CA_OK;
}
