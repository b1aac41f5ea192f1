#include "integrate/integrate.h"

#include "base/random.h"
#include "comm/sample.h"
#include "device/distance.h"
#include "linalg/matrix.h"

#include <string.h>

enum { BRIDGE_CELLS = 8192, NEIGHBOURS = 30, MOVED_AT_ONCE = 1 << 15 };

typedef struct {
    ca_matrix64 centre;   /* of the bridge cells, where they come from */
    ca_matrix points;     /* those less the centre, on the device */
    ca_matrix64 rotation; /* with its scale */
    ca_matrix64 misses;   /* their true places, less their turned ones */
} bridge;

/* The rotation nearest to the cross products M is M (M'M)^(-1/2), within the rank of M. */
static ca_status find_rotation(ca_device *device, ca_arena *arena, ca_matrix64 x, ca_matrix64 y,
                               ca_matrix64 *rotation) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 cross, squares, axes, turned;
    double *values, fit = 0;
    CA_TRY(ca_host_product(device, &scratch, x, CA_TRANSPOSED, y, CA_AS_IS, &cross));
    CA_TRY(ca_host_product(device, &scratch, cross, CA_TRANSPOSED, cross, CA_AS_IS, &squares));
    const int64_t rank = ca_min(x.cols, y.cols);
    CA_TRY(ca_host_eigen(device, &scratch, squares, rank, &values, &axes));
    CA_TRY(ca_host_dots(device, &scratch, cross, axes, &turned));
    for (int64_t axis = 0; axis < rank; axis++)
        fit += sqrt(fmax(values[axis], 0));
    const double scale = fit / (ca_dot64(x.data, x.data, x.rows * x.cols) + 1e-30);
    for (int64_t row = 0; row < turned.rows; row++)
        for (int64_t axis = 0; axis < rank; axis++)
            ca_row(turned, row)[axis] *=
                values[axis] > 1e-12 * values[0] ? scale / sqrt(values[axis]) : 0;
    return ca_host_product(device, arena, turned, CA_AS_IS, axes, CA_AS_IS, rotation);
}

/* Takes the centre off some rows, in place too. */
static ca_status centre_rows(ca_arena *arena, ca_matrix64 centre, float *rows, int64_t count,
                             ca_matrix64 *centred) {
    CA_TRY(ca_host_widen(arena, rows, count, centre.cols, centred));
    for (int64_t row = 0; row < count; row++)
        ca_host_add(CA_ROWS(*centred, row, 1), -1, centre);
    ca_host_narrow(*centred, rows);
    return CA_OK;
}

static ca_status build(const ca_context *context, ca_arena *arena, ca_share cells,
                       const ca_sample *sample, ca_matrix from, ca_matrix to, bridge *self) {
    CA_ARENA(scratch, context->error);
    float *starts, *ends;
    ca_matrix64 x, turned;
    CA_TRY(ca_sample_rows(context, &scratch, from, cells, sample, &starts));
    CA_TRY(ca_sample_rows(context, &scratch, to, cells, sample, &ends));
    CA_TRY(ca_host_new(arena, 1, from.cols, &self->centre));
    for (int64_t at = 0; at < sample->count * from.cols; at++)
        self->centre.data[at % from.cols] += starts[at] / (double)sample->count;
    CA_TRY(centre_rows(&scratch, self->centre, starts, sample->count, &x));
    CA_TRY(ca_matrix_new(context->device, arena, x.rows, x.cols, starts, &self->points));
    CA_TRY(ca_host_widen(arena, ends, sample->count, to.cols, &self->misses));
    CA_TRY(find_rotation(context->device, arena, x, self->misses, &self->rotation));
    CA_TRY(
        ca_host_product(context->device, &scratch, x, CA_AS_IS, self->rotation, CA_AS_IS, &turned));
    ca_host_add(self->misses, -1, turned);
    return CA_OK;
}

/* The farthest neighbour weighs nothing, so rounding that swaps it for the next moves no cell. */
static void add_misses(const bridge *self, const int32_t *nearest, const float *squares,
                       int64_t count, ca_matrix64 place) {
    const double edge = squares[count - 1] + 1e-6;
    double total = 0;
    for (int64_t at = 0; at < count; at++)
        total += edge - squares[at];
    for (int64_t at = 0; at < count; at++)
        ca_host_add(place, (edge - squares[at]) / total, CA_ROWS(self->misses, nearest[at], 1));
}

/* For a run of cells. */
static ca_status move_cells(ca_device *device, const bridge *self, const bool *is_moved,
                            ca_matrix from, ca_matrix to) {
    CA_ARENA(scratch, device->error);
    const int64_t neighbours = ca_min(NEIGHBOURS, self->points.rows);
    float *starts, *ends, *squares;
    int32_t *nearest;
    ca_matrix queries;
    ca_matrix64 x, turned;
    CA_NEW_UNSET(&scratch, nearest, from.rows * neighbours);
    CA_NEW_UNSET(&scratch, squares, from.rows * neighbours);
    CA_FETCH(device, &scratch, starts, from, from.rows * from.cols);
    CA_FETCH(device, &scratch, ends, to, to.rows * to.cols);
    int64_t count = 0;
    for (int64_t row = 0; row < from.rows; row++)
        if (is_moved[row])
            memmove(starts + count++ * from.cols, starts + row * from.cols,
                    (size_t)from.cols * sizeof *starts);
    CA_TRY(centre_rows(&scratch, self->centre, starts, count, &x));
    CA_TRY(ca_matrix_new(device, &scratch, count, x.cols, starts, &queries));
    CA_TRY(ca_nearest_on_host(device, queries, self->points, neighbours, nearest, squares));
    CA_TRY(ca_host_product(device, &scratch, x, CA_AS_IS, self->rotation, CA_AS_IS, &turned));
    for (int64_t row = 0, at = 0; row < to.rows; row++) {
        if (!is_moved[row])
            continue;
        const ca_matrix64 place = CA_ROWS(turned, at, 1);
        add_misses(self, nearest + at * neighbours, squares + at * neighbours, neighbours, place);
        at++;
        ca_host_narrow(place, ends + row * to.cols);
    }
    return CA_PUT(device, to, ends, to.rows * to.cols);
}

ca_status ca_bridge_cells(const ca_context *context, ca_share cells, const int32_t *bridge_of,
                          const bool *is_moved, ca_matrix from, ca_matrix to) {
    CA_ARENA(scratch, context->error);
    ca_sample sample;
    bridge self;
    CA_TRY(ca_sample_pooled(&scratch, ca_random_key(context->seed, "bridge cells"), bridge_of,
                            cells.total, BRIDGE_CELLS, &sample));
    if (!sample.count)
        return CA_OK;
    CA_TRY(build(context, &scratch, cells, &sample, from, to, &self));
    for (int64_t row = 0; row < cells.count; row += MOVED_AT_ONCE) {
        const int64_t count = ca_min(MOVED_AT_ONCE, cells.count - row);
        const bool *flags = is_moved + cells.first + row;
        if (memchr(flags, true, (size_t)count))
            CA_TRY(move_cells(context->device, &self, flags, CA_ROWS(from, row, count),
                              CA_ROWS(to, row, count)));
    }
    return CA_OK;
}
