/* Bisecting k-means: the subcluster of greatest scatter is cut across its principal axis. */
#include "align/subclusters.h"

#include "align/settings.h"
#include "base/order.h"

#include <math.h>
#include <string.h>

enum { MOST_SUBCLUSTERS = 12 }; /* of a label */

/* One annotation's cells. */
typedef struct {
    ca_points cells;
    int32_t *subcluster_of;
    int32_t count;
    float *means, *axis, *next; /* a row for each subcluster, and two more */
    int64_t sizes[MOST_SUBCLUSTERS];
    double scatters[MOST_SUBCLUSTERS];
} clustering;

static float *mean_of(const clustering *c, int32_t subcluster) {
    return c->means + subcluster * c->cells.cols;
}

static void find_means(clustering *c) {
    const int64_t cols = c->cells.cols;
    memset(c->means, 0, (size_t)(c->count * cols) * sizeof *c->means);
    memset(c->sizes, 0, sizeof c->sizes);
    for (int64_t row = 0; row < c->cells.rows; row++)
        c->sizes[c->subcluster_of[row]]++;
    for (int64_t row = 0; row < c->cells.rows; row++)
        ca_add_scaled(mean_of(c, c->subcluster_of[row]), 1 / (float)c->sizes[c->subcluster_of[row]],
                      ca_point(c->cells, row), cols);
}

/* Moves cells to their nearest means: all of them, or those of subcluster `only` and of the last.
 */
static void reassign(clustering *c, int32_t only) {
    memset(c->scatters, 0, sizeof c->scatters);
    for (int64_t row = 0; row < c->cells.rows; row++) {
        const int32_t own = c->subcluster_of[row], last = c->count - 1;
        const bool cut = own == only || own == last;
        float least = INFINITY;
        for (int32_t subcluster = 0; subcluster < c->count; subcluster++) {
            if (!c->sizes[subcluster] || (only >= 0 && subcluster != own &&
                                          !(cut && (subcluster == only || subcluster == last))))
                continue;
            const float square =
                ca_squared_distance(ca_point(c->cells, row), mean_of(c, subcluster), c->cells.cols);
            if (square < least) {
                least = square;
                c->subcluster_of[row] = subcluster;
            }
        }
        c->scatters[c->subcluster_of[row]] += least;
    }
}

/* Power iteration, from the subcluster's farthest cell. */
static void find_axis(clustering *c, int32_t subcluster) {
    const int64_t cols = c->cells.cols;
    const float *mean = mean_of(c, subcluster);
    float most = -1;
    for (int64_t row = 0; row < c->cells.rows; row++) {
        const float *cell = ca_point(c->cells, row);
        const float square =
            c->subcluster_of[row] == subcluster ? ca_squared_distance(cell, mean, cols) : -1;
        if (square > most) {
            most = square;
            memcpy(c->axis, cell, (size_t)cols * sizeof *cell);
        }
    }
    ca_add_scaled(c->axis, -1, mean, cols);
    for (int step = 0; step < ca_align_defaults.subclusters.power_steps; step++) {
        ca_unit_length(c->axis, cols);
        const float middle = ca_dot(mean, c->axis, cols);
        memset(c->next, 0, (size_t)cols * sizeof *c->next);
        for (int64_t row = 0; row < c->cells.rows; row++) {
            const float *cell = ca_point(c->cells, row);
            if (c->subcluster_of[row] != subcluster)
                continue;
            const float along = ca_dot(cell, c->axis, cols) - middle;
            ca_add_scaled(c->next, along, cell, cols);
        }
        memcpy(c->axis, c->next, (size_t)cols * sizeof *c->next);
    }
}

static void cut(clustering *c, int32_t subcluster) {
    find_axis(c, subcluster);
    const float middle = ca_dot(mean_of(c, subcluster), c->axis, c->cells.cols);
    for (int64_t row = 0; row < c->cells.rows; row++)
        if (c->subcluster_of[row] == subcluster &&
            ca_dot(ca_point(c->cells, row), c->axis, c->cells.cols) > middle)
            c->subcluster_of[row] = c->count;
    c->count++;
    for (int step = 0; step < ca_align_defaults.subclusters.lloyd_steps; step++) {
        find_means(c);
        reassign(c, step ? -1 : subcluster);
    }
    find_means(c);
}

static void cluster(clustering *c) {
    const int64_t wanted =
        ca_min(MOST_SUBCLUSTERS, c->cells.rows / ca_align_defaults.subclusters.cells);
    find_means(c);
    while (c->count < wanted) {
        int32_t widest = -1;
        for (int32_t subcluster = 0; subcluster < c->count; subcluster++)
            if (c->sizes[subcluster] >= ca_align_defaults.subclusters.fewest_to_cut &&
                (widest < 0 || c->scatters[subcluster] > c->scatters[widest]))
                widest = subcluster;
        cut(c, widest);
    }
}

/* Numbers each cell's subcluster within its annotation. */
static ca_status cluster_all(const ca_context *context, const ca_labelled *labelled,
                             ca_points cells, int32_t *subcluster_of) {
    CA_ARENA(scratch, context->error);
    ca_points room;
    CA_TRY(ca_points_new(&scratch, labelled->count, (MOST_SUBCLUSTERS + 2) * cells.cols, &room));
#pragma omp parallel for schedule(dynamic)
    for (int32_t at = context->comm->rank; at < labelled->count; at += context->comm->ranks) {
        const int64_t first = labelled->starts[at];
        float *axis = ca_point(room, at);
        cluster(&(clustering){{ca_point(cells, first), ca_sampled_cells(labelled, at), cells.cols},
                              subcluster_of + first,
                              1,
                              .means = axis + 2 * cells.cols,
                              .axis = axis,
                              .next = axis + cells.cols});
    }
    return ca_comm_all(context->comm, CA_SUM, subcluster_of, cells.rows);
}

ca_status ca_subclusters_find(const ca_context *context, ca_arena *arena,
                              const ca_labelled *labelled, ca_points cells,
                              ca_subclusters *subclusters) {
    CA_ARENA(scratch, context->error);
    const int64_t most = (int64_t)labelled->count * MOST_SUBCLUSTERS;
    int32_t *subcluster_of;
    CA_NEW(&scratch, subcluster_of, cells.rows);
    CA_TRY(cluster_all(context, labelled, cells, subcluster_of));
    *subclusters = (ca_subclusters){0};
    CA_NEW(arena, subclusters->firsts, (int64_t)labelled->count + 1);
    CA_NEW(arena, subclusters->annotation_of, most);
    CA_NEW(arena, subclusters->batch_of, most);
    for (int32_t at = 0; at < labelled->count; at++) {
        int32_t numbers[MOST_SUBCLUSTERS] = {0}; /* plus 1; a subcluster may have ended up empty */
        for (int64_t row = labelled->starts[at]; row < labelled->starts[at + 1]; row++) {
            if (!numbers[subcluster_of[row]]) {
                subclusters->annotation_of[subclusters->count] = at;
                subclusters->batch_of[subclusters->count] = labelled->batch_of[at];
                numbers[subcluster_of[row]] = (int32_t)++subclusters->count;
            }
            subcluster_of[row] = numbers[subcluster_of[row]] - 1;
        }
        subclusters->firsts[at + 1] = subclusters->count;
    }
    return ca_list_by_group(arena, subcluster_of, cells.rows, subclusters->count,
                            &subclusters->starts, &subclusters->rows);
}

ca_status ca_subclusters_sort(ca_arena *arena, const ca_subclusters *subclusters, ca_points cells,
                              ca_points *sorted) {
    CA_TRY(ca_points_new(arena, cells.rows, cells.cols, sorted));
    for (int64_t row = 0; row < cells.rows; row++)
        memcpy(ca_point(*sorted, row), ca_point(cells, subclusters->rows[row]),
               (size_t)cells.cols * sizeof(float));
    return CA_OK;
}
