/* Bisecting k-means: the part of greatest scatter is cut across its principal axis. */
#include "align/subclusters.h"

#include "base/order.h"
#include "integrate/kmeans.h"

#include <math.h>
#include <string.h>

enum { CELLS_A_PART = 25, MOST_PARTS = 12, FEWEST_TO_CUT = 10, POWER_STEPS = 4, LLOYD_STEPS = 2 };

/* One annotation's cells. */
typedef struct {
    ca_points cells;
    int32_t *part_of;
    int32_t count;
    float *means, *axis, *next; /* a row for each part, and two more */
    int64_t sizes[MOST_PARTS];
    double scatters[MOST_PARTS];
} clustering;

static float *mean_of(const clustering *c, int32_t part) {
    return c->means + part * c->cells.cols;
}

static void find_means(clustering *c) {
    const int64_t cols = c->cells.cols;
    memset(c->means, 0, (size_t)(c->count * cols) * sizeof *c->means);
    memset(c->sizes, 0, sizeof c->sizes);
    for (int64_t row = 0; row < c->cells.rows; row++)
        c->sizes[c->part_of[row]]++;
    for (int64_t row = 0; row < c->cells.rows; row++)
        ca_add_scaled(mean_of(c, c->part_of[row]), 1 / (float)c->sizes[c->part_of[row]],
                      ca_point(c->cells, row), cols);
}

/* Moves cells to their nearest means: all of them, or those of part `only` and of the last. */
static void reassign(clustering *c, int32_t only) {
    memset(c->scatters, 0, sizeof c->scatters);
    for (int64_t row = 0; row < c->cells.rows; row++) {
        const int32_t own = c->part_of[row], last = c->count - 1;
        const bool cut = own == only || own == last;
        float least = INFINITY;
        for (int32_t part = 0; part < c->count; part++) {
            if (!c->sizes[part] ||
                (only >= 0 && part != own && !(cut && (part == only || part == last))))
                continue;
            const float square =
                ca_squared_distance(ca_point(c->cells, row), mean_of(c, part), c->cells.cols);
            if (square < least) {
                least = square;
                c->part_of[row] = part;
            }
        }
        c->scatters[c->part_of[row]] += least;
    }
}

/* Power iteration, from the part's farthest cell. */
static void find_axis(clustering *c, int32_t part) {
    const int64_t cols = c->cells.cols;
    const float *mean = mean_of(c, part);
    float most = -1;
    for (int64_t row = 0; row < c->cells.rows; row++) {
        const float *cell = ca_point(c->cells, row);
        const float square = c->part_of[row] == part ? ca_squared_distance(cell, mean, cols) : -1;
        if (square > most) {
            most = square;
            memcpy(c->axis, cell, (size_t)cols * sizeof *cell);
        }
    }
    ca_add_scaled(c->axis, -1, mean, cols);
    for (int step = 0; step < POWER_STEPS; step++) {
        ca_unit_length(c->axis, cols);
        const float middle = ca_dot(mean, c->axis, cols);
        memset(c->next, 0, (size_t)cols * sizeof *c->next);
        for (int64_t row = 0; row < c->cells.rows; row++) {
            const float *cell = ca_point(c->cells, row);
            if (c->part_of[row] != part)
                continue;
            const float along = ca_dot(cell, c->axis, cols) - middle;
            ca_add_scaled(c->next, along, cell, cols);
        }
        memcpy(c->axis, c->next, (size_t)cols * sizeof *c->next);
    }
}

static void cut(clustering *c, int32_t part) {
    find_axis(c, part);
    const float middle = ca_dot(mean_of(c, part), c->axis, c->cells.cols);
    for (int64_t row = 0; row < c->cells.rows; row++)
        if (c->part_of[row] == part &&
            ca_dot(ca_point(c->cells, row), c->axis, c->cells.cols) > middle)
            c->part_of[row] = c->count;
    c->count++;
    for (int step = 0; step < LLOYD_STEPS; step++) {
        find_means(c);
        reassign(c, step ? -1 : part);
    }
    find_means(c);
}

static void cluster(clustering *c) {
    const int64_t wanted = ca_min(MOST_PARTS, c->cells.rows / CELLS_A_PART);
    find_means(c);
    while (c->count < wanted) {
        int32_t widest = -1;
        for (int32_t part = 0; part < c->count; part++)
            if (c->sizes[part] >= FEWEST_TO_CUT &&
                (widest < 0 || c->scatters[part] > c->scatters[widest]))
                widest = part;
        cut(c, widest);
    }
}

/* Numbers each cell's part within its annotation. */
static ca_status cluster_all(const ca_context *context, const ca_labelled *labelled,
                             ca_points cells, int32_t *part_of) {
    CA_ARENA(scratch, context->error);
    ca_points room;
    CA_TRY(ca_points_new(&scratch, labelled->count, (MOST_PARTS + 2) * cells.cols, &room));
#pragma omp parallel for schedule(dynamic)
    for (int32_t at = context->comm->rank; at < labelled->count; at += context->comm->ranks) {
        const int64_t first = labelled->starts[at];
        float *axis = ca_point(room, at);
        cluster(&(clustering){{ca_point(cells, first), ca_sampled_cells(labelled, at), cells.cols},
                              part_of + first,
                              1,
                              .means = axis + 2 * cells.cols,
                              .axis = axis,
                              .next = axis + cells.cols});
    }
    return ca_comm_all(context->comm, CA_SUM, part_of, cells.rows);
}

ca_status ca_parts_find(const ca_context *context, ca_arena *arena, const ca_labelled *labelled,
                        ca_points cells, ca_parts *parts) {
    CA_ARENA(scratch, context->error);
    const int64_t most = (int64_t)labelled->count * MOST_PARTS;
    int32_t *part_of;
    CA_NEW(&scratch, part_of, cells.rows);
    CA_TRY(cluster_all(context, labelled, cells, part_of));
    *parts = (ca_parts){0};
    CA_NEW(arena, parts->firsts, (int64_t)labelled->count + 1);
    CA_NEW(arena, parts->starts, most + 1);
    CA_NEW(arena, parts->rows, cells.rows);
    CA_NEW(arena, parts->annotation_of, most);
    CA_NEW(arena, parts->batch_of, most);
    for (int32_t at = 0; at < labelled->count; at++) {
        int32_t numbers[MOST_PARTS] = {0}; /* plus 1; a part may have ended up empty */
        for (int64_t row = labelled->starts[at]; row < labelled->starts[at + 1]; row++) {
            if (!numbers[part_of[row]]) {
                parts->annotation_of[parts->count] = at;
                parts->batch_of[parts->count] = labelled->batch_of[at];
                numbers[part_of[row]] = (int32_t)++parts->count;
            }
            part_of[row] = numbers[part_of[row]] - 1;
        }
        parts->firsts[at + 1] = parts->count;
    }
    ca_order_by_group(part_of, cells.rows, parts->count, parts->starts, parts->rows);
    return CA_OK;
}

ca_status ca_parts_sort(ca_arena *arena, const ca_parts *parts, ca_points cells,
                        ca_points *sorted) {
    CA_TRY(ca_points_new(arena, cells.rows, cells.cols, sorted));
    for (int64_t row = 0; row < cells.rows; row++)
        memcpy(ca_point(*sorted, row), ca_point(cells, parts->rows[row]),
               (size_t)cells.cols * sizeof(float));
    return CA_OK;
}
