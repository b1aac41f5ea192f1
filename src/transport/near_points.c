/* An inverted file, whose centres are searched in the same way if they are many. */
#include "transport/near_points.h"

#include "base/order.h"
#include "device/dense.h"
#include "device/distance.h"
#include "linalg/points.h"

#include <math.h>
#include <string.h>

enum { CELL_POINTS = 160, PROBES = 6, FEW_POINTS = 1536, LLOYD_STEPS = 2 };

static ca_status find_centres(ca_device *device, ca_arena *arena, ca_matrix queries,
                              ca_matrix centres, int64_t k, int32_t **nearest) {
    CA_ARENA(scratch, device->error);
    float *squares;
    CA_NEW_UNSET(arena, *nearest, queries.rows * k);
    CA_NEW_UNSET(&scratch, squares, queries.rows * k);
    return ca_find_near(device, queries, centres, centres.rows, k, *nearest, squares);
}

/* Lloyd's steps from evenly spaced points. A centre that is left without points is dropped. */
ca_status ca_points_in_cells(ca_device *device, ca_arena *arena, ca_matrix points, int64_t size,
                             ca_point_cells *made) {
    CA_ARENA(scratch, device->error);
    ca_points all, means;
    CA_TRY(ca_points_new(&scratch, points.rows, points.cols, &all));
    CA_TRY(ca_points_new(&scratch, points.rows / size, points.cols, &means));
    CA_TRY(CA_GET(device, all.data, points, all.rows * all.cols));
    for (int64_t cell = 0; cell < means.rows; cell++)
        ca_add_scaled(ca_point(means, cell), 1, ca_point(all, cell * size), all.cols);
    for (int step = 0;; step++) {
        ca_arena *home = step == LLOYD_STEPS ? arena : &scratch;
        CA_TRY(ca_matrix_new(device, home, means.rows, means.cols, means.data, &made->centres));
        CA_TRY(find_centres(device, home, points, made->centres, 1, &made->cell_of));
        CA_TRY(ca_list_by_group(home, made->cell_of, all.rows, means.rows, &made->starts,
                                &made->rows));
        if (step == LLOYD_STEPS)
            return CA_OK;
        memset(means.data, 0, (size_t)(means.rows * means.cols) * sizeof(float));
        means.rows = 0;
        for (const int64_t *range = made->starts; *range < all.rows; range++) {
            for (int64_t at = range[0]; at < range[1]; at++)
                ca_add_scaled(ca_point(means, means.rows), 1 / (float)(range[1] - range[0]),
                              ca_point(all, made->rows[at]), all.cols);
            means.rows += range[1] > range[0];
        }
    }
}

/* Each query's k nearest so far, rising. */
typedef struct {
    ca_matrix queries, points;
    int64_t k;
    int32_t *indices;
    float *squares;
} search;

static ca_status gather(ca_device *device, ca_arena *arena, ca_matrix from, const int64_t *rows,
                        int64_t count, ca_matrix *to) {
    int32_t *narrow;
    ca_ints chosen;
    CA_NEW_UNSET(arena, narrow, count);
    for (int64_t at = 0; at < count; at++)
        narrow[at] = (int32_t)rows[at];
    CA_TRY(ca_ints_new(device, arena, count, narrow, &chosen));
    CA_TRY(ca_matrix_new(device, arena, count, from.cols, NULL, to));
    return ca_gather_rows(device, from, chosen, *to);
}

/* Lets some queries meet some points that they have not met. */
static ca_status look(ca_device *device, const search *s, const int64_t *queries, int64_t count,
                      const int64_t *points, int64_t size) {
    CA_ARENA(scratch, device->error);
    const int64_t k = ca_min(s->k, size);
    ca_matrix from, to;
    int32_t *found;
    float *squares;
    if (!count || !size)
        return CA_OK;
    CA_TRY(gather(device, &scratch, s->queries, queries, count, &from));
    CA_TRY(gather(device, &scratch, s->points, points, size, &to));
    CA_NEW_UNSET(&scratch, found, count * k);
    CA_NEW_UNSET(&scratch, squares, count * k);
    CA_TRY(ca_nearest_on_host(device, from, to, k, found, squares));
    for (int64_t row = 0; row < count; row++) {
        int32_t *indices = s->indices + queries[row] * s->k;
        float *best = s->squares + queries[row] * s->k;
        for (int64_t at = row * k; at < (row + 1) * k && squares[at] < best[s->k - 1]; at++) {
            int64_t place = s->k - 1;
            for (; place > 0 && best[place - 1] > squares[at]; place--) {
                best[place] = best[place - 1];
                indices[place] = indices[place - 1];
            }
            best[place] = squares[at];
            indices[place] = (int32_t)points[found[at]];
        }
    }
    return CA_OK;
}

/* The cells of a few queries may hold fewer than k points between them. These look at all. */
static ca_status fill_up(ca_device *device, const search *s, const ca_point_cells *in,
                         int64_t *room) {
    int64_t count = 0;
    for (int64_t row = 0; row < s->queries.rows; row++)
        if (isinf(s->squares[(row + 1) * s->k - 1])) {
            room[count++] = row;
            for (int64_t at = row * s->k; at < (row + 1) * s->k; at++)
                s->squares[at] = INFINITY;
        }
    return look(device, s, room, count, in->rows, s->points.rows);
}

ca_status ca_find_near(ca_device *device, ca_matrix queries, ca_matrix points, int64_t labels,
                       int64_t k, int32_t *indices, float *squares) {
    if (labels <= CA_FEW_LABELS || ca_min(points.rows, queries.rows) <= FEW_POINTS)
        return ca_nearest_on_host(device, queries, points, k, indices, squares);
    CA_ARENA(scratch, device->error);
    const search s = {queries, points, k, indices, squares};
    ca_point_cells in;
    int32_t *probed;
    int64_t *starts, *askers;
    CA_TRY(ca_points_in_cells(device, &scratch, points, CELL_POINTS, &in));
    const int64_t probes = ca_min(PROBES, in.centres.rows), asked = queries.rows * probes;
    CA_TRY(find_centres(device, &scratch, queries, in.centres, probes, &probed));
    CA_TRY(ca_list_by_group(&scratch, probed, asked, in.centres.rows, &starts, &askers));
    for (int64_t at = 0; at < asked; at++)
        askers[at] /= probes;
    for (int64_t at = 0; at < queries.rows * k; at++)
        squares[at] = INFINITY;
    for (int64_t cell = 0; cell < in.centres.rows; cell++)
        CA_TRY(look(device, &s, askers + starts[cell], starts[cell + 1] - starts[cell],
                    in.rows + in.starts[cell], in.starts[cell + 1] - in.starts[cell]));
    return fill_up(device, &s, &in, askers);
}
