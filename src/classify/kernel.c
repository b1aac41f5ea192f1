#include "classify/discriminant.h"

#include "classify/settings.h"
#include <math.h>

/* Cells whose affinities are held at once. */
enum { CHUNK = 512 };

/* With a squared length and a 1 beside the axes, a squared distance is one dot product. */
enum { SQUARE = CA_KERNEL_AXES, ONE, WIDTH };

/* Added in length to a cell's variance. */
static const double LEAST_VARIANCE = 1e-9;

/* What keeps the regression solvable when landmarks coincide. */
static const double JITTER = 1e-3;

/* On the device. */
typedef struct {
    ca_device *device;
    ca_matrix64 landmarks, cells, affinities;
    ca_matrix64 staged; /* the cells, on the host */
} workspace;

static ca_status open_workspace(ca_device *device, ca_arena *arena, const ca_kernel *kernel,
                                int64_t cells, workspace *self) {
    CA_ARENA(scratch, device->error);
    const int64_t rows = ca_min(cells, CHUNK);
    ca_matrix64 host;
    CA_TRY(ca_host_new(&scratch, kernel->landmarks, WIDTH, &host));
    for (int64_t landmark = 0; landmark < host.rows; landmark++) {
        double *own = ca_row(host, landmark);
        for (int64_t axis = 0; axis < CA_KERNEL_AXES; axis++)
            own[axis] = 2 * (double)kernel->coordinates[landmark * CA_KERNEL_AXES + axis];
        own[SQUARE] = -1;
        own[ONE] = -ca_dot64(own, own, CA_KERNEL_AXES) / 4;
    }
    self->device = device;
    CA_TRY(ca_matrix64_new(device, arena, host.rows, WIDTH, host.data, &self->landmarks));
    CA_TRY(ca_matrix64_new(device, arena, rows, WIDTH, NULL, &self->cells));
    CA_TRY(ca_matrix64_new(device, arena, rows, host.rows, NULL, &self->affinities));
    return ca_host_new(arena, rows, WIDTH, &self->staged);
}

/* Those of the chunk that starts at `first`, times the cells' scales unless these are NULL. */
static ca_status find_affinities(const workspace *self, ca_matrix64 coordinates,
                                 const double *scales, int64_t first, ca_matrix64 *affinities) {
    const int64_t rows = ca_min(CHUNK, coordinates.rows - first);
    for (int64_t row = 0; row < rows; row++) {
        double *own = ca_row(self->staged, row);
        for (int64_t axis = 0; axis < CA_KERNEL_AXES; axis++)
            own[axis] = ca_row(coordinates, first + row)[axis];
        own[SQUARE] = ca_dot64(own, own, CA_KERNEL_AXES) - (scales ? log(scales[first + row]) : 0);
        own[ONE] = 1;
    }
    *affinities = CA_ROWS(self->affinities, 0, rows);
    CA_TRY(CA_PUT(self->device, self->cells, self->staged.data, rows * WIDTH));
    CA_TRY(ca_gemm64(self->device, 1, CA_ROWS(self->cells, 0, rows), CA_AS_IS, self->landmarks,
                     CA_TRANSPOSED, 0, *affinities));
    return ca_exponentiate(self->device, *affinities);
}

ca_status ca_kernel_votes(ca_device *device, ca_arena *arena, const ca_kernel *kernel,
                          int64_t types, ca_matrix64 coordinates, ca_matrix64 *votes) {
    CA_ARENA(scratch, device->error);
    workspace space;
    ca_matrix64 weights, found, affinities;
    CA_TRY(open_workspace(device, &scratch, kernel, coordinates.rows, &space));
    CA_TRY(ca_host_widen(&scratch, kernel->weights, types, kernel->landmarks, &weights));
    CA_TRY(ca_matrix64_new(device, &scratch, types, weights.cols, weights.data, &weights));
    CA_TRY(ca_matrix64_new(device, &scratch, coordinates.rows, types, NULL, &found));
    for (int64_t first = 0; first < coordinates.rows; first += CHUNK) {
        CA_TRY(find_affinities(&space, coordinates, NULL, first, &affinities));
        CA_TRY(ca_gemm64(device, 1, affinities, CA_AS_IS, weights, CA_TRANSPOSED, 0,
                         CA_ROWS(found, first, affinities.rows)));
    }
    CA_TRY(ca_host_new(arena, coordinates.rows, types, votes));
    return CA_GET(device, votes->data, found, coordinates.rows * types);
}

typedef struct {
    const ca_context *context;
    const ca_kernel_training *training;
    ca_kernel *kernel;
    double *scales, cells; /* by type: the root of a cell's weight, which is 1 on average */
} regression;

/* A cell weighs as the inverse root of its type's size. */
static void weigh_types(regression *self) {
    const ca_kernel_training *training = self->training;
    double total = 0;
    for (int64_t type = 0; type < training->types; type++) {
        self->cells += training->counts[type];
        total += sqrt((double)training->counts[type]);
    }
    for (int64_t type = 0; type < training->types; type++)
        self->scales[type] = sqrt(self->cells / total / sqrt((double)training->counts[type]));
}

static ca_status add_scatter(const regression *self, ca_unit_cells block, ca_matrix64 centres,
                             ca_matrix64 scatter) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    ca_matrix64 apart, own;
    CA_TRY(ca_cells_project(device, &scratch, block.x, self->training->loadings, &apart));
    for (int64_t row = 0; row < apart.rows; row++) {
        const int32_t type = self->training->type_of[block.cells[row]];
        for (int64_t axis = 0; axis < apart.cols; axis++)
            ca_row(apart, row)[axis] =
                (ca_row(apart, row)[axis] - ca_row(centres, type)[axis]) * self->scales[type];
    }
    CA_TRY(ca_host_product(device, &scratch, apart, CA_TRANSPOSED, apart, CA_AS_IS, &own));
    ca_host_add(scatter, 1 / self->cells, own);
    return CA_OK;
}

/* Whitens the components within types, so that two cells of a type lie about 1 apart. */
static ca_status find_axes(const regression *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_kernel_training *training = self->training;
    ca_device *device = self->context->device;
    const int64_t count = training->loadings.rows;
    ca_matrix64 centres, scatter, axes;
    CA_TRY(ca_host_dots(device, &scratch, training->means, training->loadings, &centres));
    CA_TRY(ca_host_new(&scratch, count, count, &scatter));
    for (int64_t group = 0; group < training->group_count; group++)
        CA_TRY(add_scatter(self, training->groups[group], centres, scatter));
    CA_TRY(ca_comm_all(self->context->comm, CA_SUM, scatter.data, count * count));
    for (int64_t row = 0; row < count; row++) {
        const double *loadings = ca_row(training->loadings, row);
        ca_row(scatter, row)[row] +=
            ca_classify_defaults.fitting.axis_ridge * ca_row(scatter, row)[row] +
            LEAST_VARIANCE * ca_dot64(loadings, loadings, training->loadings.cols);
        for (int64_t col = 0; col < count; col++)
            ca_row(scatter, row)[col] *= 2 * (double)count;
    }
    CA_TRY(ca_host_whiten(device, &scratch, scatter, &axes));
    CA_TRY(ca_host_product(device, &scratch, axes, CA_AS_IS, training->loadings, CA_AS_IS, &axes));
    ca_host_narrow(axes, self->kernel->axes);
    return CA_OK;
}

/* Gives each group's coordinates, and fills in the landmarks'. */
static ca_status place_cells(ca_arena *arena, const regression *self, ca_matrix64 *coordinates) {
    CA_ARENA(scratch, self->context->error);
    const ca_kernel_training *training = self->training;
    ca_matrix64 axes;
    CA_TRY(
        ca_host_widen(&scratch, self->kernel->axes, CA_KERNEL_AXES, training->means.cols, &axes));
    for (int64_t group = 0; group < training->group_count; group++) {
        const ca_unit_cells block = training->groups[group];
        CA_TRY(ca_cells_project(self->context->device, arena, block.x, axes, coordinates + group));
        for (int64_t row = 0; row < block.x.rows; row++) {
            const int64_t landmark = training->landmark_of[block.cells[row]];
            if (landmark >= 0)
                ca_host_narrow(CA_ROWS(coordinates[group], row, 1),
                               self->kernel->coordinates + landmark * CA_KERNEL_AXES);
        }
    }
    return ca_comm_all(self->context->comm, CA_SUM, self->kernel->coordinates,
                       training->landmarks * CA_KERNEL_AXES);
}

/* The normal equations of a group: a row for each landmark, and then each type's right side. */
static ca_status sum_equations(ca_arena *arena, const regression *self, ca_unit_cells block,
                               ca_matrix64 coordinates, ca_matrix64 *equations) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const int64_t landmarks = self->training->landmarks, types = self->training->types;
    workspace space;
    double *scales;
    ca_matrix64 sums, affinities;
    CA_NEW_UNSET(&scratch, scales, coordinates.rows);
    for (int64_t row = 0; row < coordinates.rows; row++)
        scales[row] = self->scales[self->training->type_of[block.cells[row]]];
    CA_TRY(open_workspace(device, &scratch, self->kernel, coordinates.rows, &space));
    CA_TRY(ca_matrix64_new(device, &scratch, landmarks + types, landmarks, NULL, &sums));
    for (int64_t first = 0; first < coordinates.rows; first += CHUNK) {
        CA_ARENA(memory, self->context->error);
        ca_matrix64 targets;
        CA_TRY(find_affinities(&space, coordinates, scales, first, &affinities));
        CA_TRY(ca_host_new(&memory, affinities.rows, types, &targets));
        for (int64_t row = 0; row < targets.rows; row++)
            ca_row(targets, row)[self->training->type_of[block.cells[first + row]]] =
                scales[first + row];
        CA_TRY(ca_matrix64_new(device, &memory, targets.rows, types, targets.data, &targets));
        CA_TRY(ca_gemm64(device, 1, affinities, CA_TRANSPOSED, affinities, CA_AS_IS, 1,
                         CA_ROWS(sums, 0, landmarks)));
        CA_TRY(ca_gemm64(device, 1, targets, CA_TRANSPOSED, affinities, CA_AS_IS, 1,
                         CA_ROWS(sums, landmarks, types)));
    }
    CA_TRY(ca_comm_sum_device(self->context->comm, device, sums.data, sums.rows * sums.cols));
    CA_TRY(ca_host_new(arena, sums.rows, sums.cols, equations));
    return CA_GET(device, equations->data, sums, sums.rows * sums.cols);
}

/* Equations that hold the penalty alone. */
static ca_status start_equations(ca_arena *arena, const regression *self, ca_matrix64 *equations) {
    CA_ARENA(scratch, self->context->error);
    const int64_t landmarks = self->training->landmarks;
    workspace space;
    ca_matrix64 coordinates, affinities;
    CA_TRY(ca_host_new(arena, landmarks + self->training->types, landmarks, equations));
    CA_TRY(ca_host_widen(&scratch, self->kernel->coordinates, landmarks, CA_KERNEL_AXES,
                         &coordinates));
    CA_TRY(open_workspace(self->context->device, &scratch, self->kernel, landmarks, &space));
    for (int64_t first = 0; first < landmarks; first += CHUNK) {
        CA_TRY(find_affinities(&space, coordinates, NULL, first, &affinities));
        CA_TRY(CA_GET(space.device, ca_row(*equations, first), affinities,
                      affinities.rows * landmarks));
    }
    for (int64_t at = 0; at < landmarks * landmarks; at++)
        equations->data[at] = ca_classify_defaults.fitting.ridge *
                              (equations->data[at] + JITTER * (at % (landmarks + 1) == 0));
    return CA_OK;
}

static ca_status solve(ca_arena *arena, const regression *self, ca_matrix64 equations,
                       ca_kernel *kernel) {
    CA_ARENA(scratch, self->context->error);
    const int64_t landmarks = self->training->landmarks, types = self->training->types;
    ca_matrix64 weights;
    CA_TRY(ca_host_solve(self->context->device, &scratch, CA_ROWS(equations, 0, landmarks),
                         CA_ROWS(equations, landmarks, types), &weights));
    CA_NEW_UNSET(arena, kernel->weights, types * landmarks);
    ca_host_narrow(weights, kernel->weights);
    return CA_OK;
}

ca_status ca_kernel_fit(const ca_context *context, ca_arena *arena,
                        const ca_kernel_training *training, ca_kernel *kernel, ca_kernel *without) {
    CA_ARENA(scratch, context->error);
    regression self = {context, training, .kernel = kernel};
    ca_matrix64 *coordinates, *equations, all;
    kernel->landmarks = training->landmarks;
    CA_NEW(arena, kernel->axes, CA_KERNEL_AXES * training->means.cols);
    CA_NEW(arena, kernel->coordinates, training->landmarks * CA_KERNEL_AXES);
    CA_NEW(&scratch, self.scales, training->types);
    CA_NEW(&scratch, coordinates, training->group_count);
    CA_NEW(&scratch, equations, training->group_count);
    weigh_types(&self);
    CA_TRY(find_axes(&self));
    CA_TRY(place_cells(&scratch, &self, coordinates));
    CA_TRY(start_equations(&scratch, &self, &all));
    for (int64_t at = 0; at < training->group_count; at++) {
        CA_TRY(
            sum_equations(&scratch, &self, training->groups[at], coordinates[at], equations + at));
        ca_host_add(all, 1, equations[at]);
    }
    CA_TRY(solve(arena, &self, all, kernel));
    for (int64_t fold = 0; fold < training->folds; fold++) {
        without[fold] = *kernel;
        ca_host_add(all, -1, equations[fold]);
        CA_TRY(solve(arena, &self, all, without + fold));
        ca_host_add(all, 1, equations[fold]);
    }
    return CA_OK;
}
