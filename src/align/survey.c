#include "align/survey.h"

#include "base/order.h"
#include "device/dense.h"
#include "device/distance.h"
#include "kernels/math.h"

#include <float.h>
#include <string.h>

enum {
    NEAR_PARTS = 4, /* that a cell may be given to */
    UNMIXINGS = 20, /* steps of expectation maximization */
    MOVERS = 100,   /* cells of a label that transport moves */
};

/* Squared distances, in units of the noise. */
static const double RESOLUTION = 0.05; /* below which two means count as one */
static const double SOFTNESS = 0.04;   /* over which a cell's choice of a part falls by e */

static const double LEAST_SHARE = 1e-3;

static double unbiased(const ca_space *space, double square, int64_t cells, int64_t other_cells) {
    return fmax(0, square / space->noise - 1 / (double)cells - 1 / (double)other_cells);
}

static int64_t label_of_part(const ca_batch *batch, int64_t part) {
    return batch->space->parts.annotation_of[batch->parts.first + part] - batch->labels.first;
}

static int64_t cells_of_part(const ca_batch *batch, int64_t part) {
    return ca_part_cells(&batch->space->parts, batch->parts.first + part);
}

static int64_t cells_of_label(const ca_batch *batch, int64_t label) {
    return ca_sampled_cells(batch->space->labelled, batch->labels.first + label);
}

static ca_points means_of(const ca_batch *batch) {
    const ca_points all = batch->space->part_means;
    return (ca_points){ca_point(all, batch->parts.first), batch->parts.count, all.cols};
}

/* A mean of few cells is nearer than it seems. In its own, a cell may be left out. */
static float closeness(const ca_batch *to, int64_t part, float square, float least, bool left_out) {
    const float unit = (float)(1 / to->space->noise), cells = (float)cells_of_part(to, part);
    if (!left_out)
        return unit * (least - square) + 1 / cells;
    const float rest = cells - 1;
    return rest > 0 ? unit * (least - square * cells * cells / (rest * rest)) + 1 / rest
                    : -INFINITY;
}

/* For each cell of one batch, the k nearest parts of another, or of its own. */
typedef struct {
    const ca_batch *from, *to;
    int64_t k;
    int32_t *parts;
    float *squares;
} near_parts;

static ca_status find_near_parts(ca_device *device, ca_arena *arena, const ca_batch *from,
                                 const ca_batch *to, near_parts *near) {
    *near = (near_parts){from, to, .k = ca_min(NEAR_PARTS, to->parts.count)};
    CA_NEW_UNSET(arena, near->parts, from->cells.rows * near->k);
    CA_NEW_UNSET(arena, near->squares, from->cells.rows * near->k);
    return ca_nearest_on_host(device, from->cells, to->means, near->k, near->parts, near->squares);
}

/* Gives each cell to those parts. */
static ca_status classify(ca_arena *arena, const near_parts *near, bool leaving_out,
                          double **shares) {
    const ca_batch *from = near->from, *to = near->to;
    const int64_t k = near->k;
    const int32_t *parts = near->parts;
    const float *squares = near->squares;
    CA_NEW(arena, *shares, from->labels.count * to->labels.count);
    const float steepness = (float)(1 / SOFTNESS);
    const int64_t *starts = from->space->parts.starts + from->parts.first;
    for (int64_t label = 0, row = starts[0], own = 0; label < from->labels.count; label++) {
        const int64_t cells = cells_of_label(from, label);
        for (int64_t cell = 0; cell < cells; cell++, parts += k, squares += k) {
            float weights[NEAR_PARTS], total = FLT_MIN;
            own += row++ == starts[own + 1];
            for (int64_t at = 0; at < k; at++)
                total += weights[at] =
                    ca_exp(steepness * closeness(to, parts[at], squares[at], squares[0],
                                                 leaving_out && parts[at] == own));
            for (int64_t at = 0; at < k; at++)
                (*shares)[label * to->labels.count + label_of_part(to, parts[at])] +=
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
    for (int step = 0; step < UNMIXINGS; step++) {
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

/* The unbiased squared distances between two batches' parts, in units of the noise. */
static ca_status part_distances(ca_device *device, ca_arena *arena, const ca_batch *from,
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
            found[col] = (float)unbiased(from->space, norm + norms[col] - 2 * found[col],
                                         cells_of_part(from, row), cells_of_part(to, col));
    }
    return CA_OK;
}

/* Those distances, read by rows or by columns. `closest` gets each of `from`'s nearest part. */
static ca_status summarize(ca_arena *arena, const ca_batch *from, const ca_batch *to,
                           const float *squares, const int64_t steps[2], int64_t *closest,
                           ca_survey *survey) {
    const int64_t *firsts = to->space->parts.firsts + to->labels.first;
    const int64_t size = from->labels.count * to->labels.count;
    *survey = (ca_survey){from->labels.count, .cols = to->labels.count};
    CA_NEW(arena, survey->typical, size);
    CA_NEW(arena, survey->farthest, size);
    CA_NEW(arena, survey->nearest, size);
    for (int64_t at = 0; at < size; at++)
        survey->nearest[at] = -(survey->farthest[at] = -INFINITY);
    for (int64_t part = 0; part < from->parts.count; part++) {
        const float *row = squares + part * steps[0];
        const int64_t label = label_of_part(from, part);
        const double weight =
            (double)cells_of_part(from, part) / (double)cells_of_label(from, label);
        closest[part] = 0;
        for (int64_t col = 0; col < survey->cols; col++) {
            float least = INFINITY;
            for (int64_t at = firsts[col] - firsts[0]; at < firsts[col + 1] - firsts[0]; at++) {
                least = ca_minf(least, row[at * steps[1]]);
                if (row[at * steps[1]] < row[closest[part] * steps[1]])
                    closest[part] = at;
            }
            const double distance = log(least + RESOLUTION);
            const int64_t at = label * survey->cols + col;
            survey->typical[at] += weight * distance;
            survey->farthest[at] = fmax(survey->farthest[at], distance);
            survey->nearest[at] = fmin(survey->nearest[at], distance);
        }
    }
    return CA_OK;
}

static ca_status measure(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                         ca_survey surveys[2]) {
    CA_ARENA(scratch, device->error);
    ca_points squares;
    int64_t *closest[2], count = 0;
    double *matched;
    CA_TRY(part_distances(device, &scratch, batches[0], batches[1], &squares));
    for (int way = 0; way < 2; way++) {
        const int64_t steps[] = {way ? 1 : squares.cols, way ? squares.cols : 1};
        CA_NEW_UNSET(&scratch, closest[way], batches[way]->parts.count);
        CA_TRY(summarize(arena, batches[way], batches[1 - way], squares.data, steps, closest[way],
                         &surveys[way]));
    }
    CA_NEW_UNSET(&scratch, matched, squares.rows);
    for (int64_t part = 0; part < squares.rows; part++)
        if (closest[1][closest[0][part]] == part)
            matched[count++] = ca_point(squares, part)[closest[0][part]];
    surveys[0].usual = surveys[1].usual = log(ca_quantile(matched, count, 0.5) + RESOLUTION);
    return CA_OK;
}

ca_status ca_survey_pair(ca_device *device, ca_arena *arena, const ca_batch *batches[2],
                         ca_survey surveys[2]) {
    CA_ARENA(scratch, device->error);
    CA_TRY(measure(device, arena, batches, surveys));
    for (int way = 0; way < 2; way++) {
        ca_survey *survey = &surveys[way];
        int64_t *seen;
        double *room;
        CA_NEW_UNSET(&scratch, seen, survey->cols);
        CA_NEW_UNSET(&scratch, room, 2 * survey->cols);
        near_parts near;
        CA_TRY(find_near_parts(device, &scratch, batches[way], batches[1 - way], &near));
        CA_TRY(classify(arena, &near, false, &survey->chosen));
        CA_NEW_UNSET(arena, survey->shares, survey->rows * survey->cols);
        memcpy(survey->shares, survey->chosen,
               (size_t)(survey->rows * survey->cols) * sizeof(double));
        for (int64_t row = 0; row < survey->rows; row++)
            unmix(batches[1 - way], survey->shares + row * survey->cols, seen, room);
    }
    return CA_OK;
}

/* Evenly spaced cells, which are sorted by part, give every part its due. */
static ca_status choose_movers(ca_device *device, ca_arena *arena, ca_batch *batch) {
    CA_ARENA(scratch, device->error);
    int64_t *starts, count = 0;
    int32_t *rows;
    CA_NEW(arena, starts, batch->labels.count + 1);
    CA_NEW_UNSET(&scratch, rows, batch->cells.rows);
    for (int64_t label = 0, first = 0; label < batch->labels.count; label++) {
        const int64_t cells = cells_of_label(batch, label), taken = ca_min(MOVERS, cells);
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

static ca_status survey_itself(ca_device *device, ca_arena *arena, ca_batch *batch) {
    const int64_t labels = batch->labels.count;
    CA_ARENA(scratch, device->error);
    double *left_out;
    near_parts near;
    CA_TRY(ca_scale_side(device, arena, batch->movers.side, &batch->movers));
    CA_TRY(find_near_parts(device, &scratch, batch, batch, &near));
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

/* Gives every rank what survey_itself found on one. */
static ca_status share_survey(ca_comm *comm, ca_arena *arena, int root, ca_batch *batch) {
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
    *batch = (ca_batch){space,
                        {first, end - first, labelled->count},
                        .parts = ca_parts_of_batch(&space->parts, labelled, index),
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
    CA_TRY(choose_movers(device, arena, batch));
    return ca_signatures_new(arena, space, index, &batch->signatures);
}

ca_status ca_batches_new(const ca_context *context, ca_arena *arena, const ca_space *space,
                         ca_batch **batches, int64_t *count) {
    ca_comm *comm = context->comm;
    *count = 0;
    CA_NEW(arena, *batches, space->labelled->batches);
    for (int64_t at = 0; at < space->labelled->batches; at++)
        if (ca_parts_of_batch(&space->parts, space->labelled, at).count)
            CA_TRY(start_batch(context->device, arena, space, at, *batches + (*count)++));
    for (int64_t at = comm->rank; at < *count; at += comm->ranks)
        CA_TRY(survey_itself(context->device, arena, *batches + at));
    for (int64_t at = 0; at < *count; at++)
        CA_TRY(share_survey(comm, arena, (int)(at % comm->ranks), *batches + at));
    return CA_OK;
}
