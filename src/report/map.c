#include "report/page.h"

#include "base/order.h"
#include "base/random.h"
#include "classify/components.h"
#include "device/distance.h"
#include "linalg/matrix.h"
#include "linalg/points.h"
#include "preprocess/preprocess.h"

enum { DEGREE = 12, FEWEST_CELLS = 4 };

/* A search costs the square of the sample, so the sample grows as the root of the cells. */
enum { SAMPLE_PER_ROOT = 25, LEAST_SAMPLE = 1000, LARGEST_SAMPLE = 10000 };

/* The share of the sample that is dealt evenly to the groups, and the least that one gets. */
static const double EVEN_SHARE = 0.3, LEAST_EACH = 2;

/* The start only orders the clusters, so rough components of a few cells do. */
enum { START_CELLS = 400, START_ROUNDS = 8 };

ca_status ca_map_draw(ca_arena *arena, int64_t seed, const int32_t *group_of, int64_t cells,
                      int64_t groups, int64_t wanted, ca_map *map) {
    CA_ARENA(scratch, arena->error);
    const uint64_t key = ca_random_key(seed, "cells on the map");
    double *sizes, all = 0, present = 0;
    *map = (ca_map){0};
    CA_NEW(&scratch, sizes, groups);
    CA_NEW_UNSET(arena, map->cells, ca_min(cells, CA_MOST_MAP_CELLS));
    CA_NEW_UNSET(arena, map->weights, ca_min(cells, CA_MOST_MAP_CELLS));
    for (int64_t cell = 0; cell < cells; cell++)
        if (group_of[cell] >= 0) {
            present += ++sizes[group_of[cell]] == 1;
            all++;
        }
    const double fitting = fmax(LEAST_SAMPLE, fmin(SAMPLE_PER_ROOT * sqrt(all), LARGEST_SAMPLE));
    const double drawn = wanted ? (double)wanted : fitting;
    const double each = fmax(EVEN_SHARE * drawn / fmax(present, 1), LEAST_EACH);
    const double plain = drawn >= all ? 1 : (1 - EVEN_SHARE) * drawn / all;
    uint64_t draws = 0; /* so that cells of no group have no say */
    for (int64_t cell = 0; cell < cells && map->count < CA_MOST_MAP_CELLS; cell++) {
        if (group_of[cell] < 0)
            continue;
        const double rate = plain + each / sizes[group_of[cell]];
        if (ca_random_uniform(key, draws++) < rate) {
            map->weights[map->count] = (float)fmax(1 / rate, 1);
            map->cells[map->count++] = cell;
        }
    }
    return CA_OK;
}

static double along(const float *point, const double *direction, int64_t axes) {
    double sum = 0;
    for (int64_t axis = 0; axis < axes; axis++)
        sum += point[axis] * direction[axis];
    return sum;
}

/* Scales the vector to length 1, once its part along a unit vector is gone. */
static void set_apart(double *vector, const double *other, int64_t axes) {
    double shared = 0, square = 1e-300;
    for (int64_t axis = 0; other && axis < axes; axis++)
        shared += vector[axis] * other[axis];
    for (int64_t axis = 0; axis < axes; axis++) {
        vector[axis] -= other ? shared * other[axis] : 0;
        square += vector[axis] * vector[axis];
    }
    for (int64_t axis = 0; axis < axes; axis++)
        vector[axis] /= sqrt(square);
}

/* Power iteration from a fixed mix of the points, so that the signs of their axes do not matter. */
static ca_status find_direction(ca_arena *arena, const float *points, int64_t count, int64_t axes,
                                const double *earlier, double **direction) {
    for (int round = 0; round < START_ROUNDS; round++) {
        double *next;
        CA_NEW(arena, next, axes);
        for (int64_t row = 0; row < count; row += ca_div_up(count, START_CELLS)) {
            const double place = round ? along(points + row * axes, *direction, axes)
                                       : ca_random_uniform(earlier != NULL, (uint64_t)row) - 0.5;
            for (int64_t axis = 0; axis < axes; axis++)
                next[axis] += place * points[row * axes + axis];
        }
        set_apart(next, earlier, axes);
        *direction = next;
    }
    return CA_OK;
}

static ca_status find_start(ca_arena *arena, const float *points, int64_t axes, ca_map *map) {
    CA_ARENA(scratch, arena->error);
    double *direction = NULL, *places;
    CA_NEW_UNSET(arena, map->start, 2 * map->count);
    CA_NEW_UNSET(&scratch, places, map->count);
    for (int side = 0; side < 2; side++) {
        double square = 1e-300;
        CA_TRY(find_direction(&scratch, points, map->count, axes, direction, &direction));
        for (int64_t row = 0; row < map->count; row++) {
            places[row] = along(points + row * axes, direction, axes);
            square += places[row] * places[row] / (double)map->count;
        }
        /* Four deviations each way fill a byte. */
        for (int64_t row = 0; row < map->count; row++)
            map->start[2 * row + side] =
                (int8_t)lround(fmax(-127, fmin(127, 32 * places[row] / sqrt(square))));
    }
    return CA_OK;
}

/* Without the cell itself, and by number, so that near ties among them do not show. */
static void list_neighbours(const int32_t *nearest, int64_t own, int64_t degree, uint16_t *list) {
    for (int64_t taken = 0; taken < degree; taken++, nearest++) {
        nearest += *nearest == own;
        int64_t at = taken;
        for (; at > 0 && list[at - 1] > *nearest; at--)
            list[at] = list[at - 1];
        list[at] = (uint16_t)*nearest;
    }
}

ca_status ca_map_connect(ca_comm *comm, ca_device *device, ca_arena *arena, float *points,
                         int64_t axes, ca_map *map) {
    CA_ARENA(scratch, device->error);
    CA_REQUIRE(device->error, map->count <= CA_MOST_MAP_CELLS);
    if (map->count < FEWEST_CELLS || !axes) {
        map->count = 0;
        return CA_OK;
    }
    map->degree = ca_min(DEGREE, map->count / 2);
    const int64_t found = map->degree + 1;
    ca_matrix uploaded;
    const ca_share own = ca_share_of(map->count, 1, comm->rank, comm->ranks);
    int32_t *nearest;
    float *squares;
    ca_received all;
    CA_TRY(ca_points_centre((ca_points){points, map->count, axes}, device->error));
    CA_TRY(ca_matrix_new(device, &scratch, map->count, axes, points, &uploaded));
    CA_NEW_UNSET(&scratch, nearest, own.count * found);
    CA_NEW_UNSET(&scratch, squares, own.count * found);
    CA_TRY(ca_nearest_on_host(device, CA_ROWS(uploaded, own.first, own.count), uploaded, found,
                              nearest, squares));
    CA_TRY(ca_comm_gather(comm, &scratch, nearest, own.count * found * (int64_t)sizeof *nearest, 0,
                          &all));
    if (comm->rank != 0)
        return CA_OK;
    nearest = all.data;
    CA_NEW_UNSET(arena, map->neighbours, map->count * map->degree);
    for (int64_t row = 0; row < map->count; row++)
        list_neighbours(nearest + row * found, row, map->degree,
                        map->neighbours + row * map->degree);
    return find_start(arena, points, axes, map);
}

enum { MOST_GENES = 320, AXES = 22, SIMILAR_GENES = 50 };

/* Minus each gene's variance beyond the usual one of genes with a similar mean, as in scran. */
static ca_status rank_genes(ca_arena *arena, const ca_moments *moments, int64_t genes,
                            double *keys) {
    int64_t *order;
    CA_NEW_UNSET(arena, order, genes);
    ca_order_rising(moments->means, genes, order);
    for (int64_t first = 0; first < genes; first += SIMILAR_GENES) {
        const int64_t count = ca_min(SIMILAR_GENES, genes - first), *own = order + first;
        double variances[SIMILAR_GENES];
        for (int64_t at = 0; at < count; at++)
            variances[at] = moments->variances[own[at]];
        const double usual = ca_quantile(variances, count, 0.25);
        for (int64_t at = 0; at < count; at++)
            keys[own[at]] = usual - moments->variances[own[at]];
    }
    return CA_OK;
}

static ca_status choose_genes(const ca_context *context, ca_arena *arena, const int32_t *group_of,
                              const bool *usable, ca_cell_source *source) {
    CA_ARENA(scratch, context->error);
    const int64_t genes = ca_slabs_cols(source->values);
    ca_moments moments;
    double *keys;
    int64_t *order;
    bool *is_chosen;
    int32_t *columns;
    CA_TRY(ca_gene_moments(context, &scratch, source->values, group_of + source->cells.first, 1,
                           false, &moments));
    CA_NEW_UNSET(&scratch, keys, genes);
    CA_NEW_UNSET(&scratch, order, genes);
    CA_NEW(&scratch, is_chosen, genes);
    CA_NEW_UNSET(arena, columns, MOST_GENES);
    CA_TRY(rank_genes(&scratch, &moments, genes, keys));
    ca_order_rising(keys, genes, order);
    for (int64_t at = 0, chosen = 0; at < genes && chosen < MOST_GENES; at++)
        chosen += is_chosen[order[at]] = usable[order[at]] && moments.variances[order[at]] > 0;
    for (int32_t gene = 0; gene < genes; gene++)
        if (is_chosen[gene])
            columns[source->genes++] = gene;
    source->columns = columns;
    return CA_OK;
}

static ca_status connect(const ca_context *context, ca_arena *arena, const ca_rows *rows,
                         ca_map *map) {
    CA_ARENA(scratch, context->error);
    ca_unit_cells block;
    ca_components components;
    ca_matrix64 places = {0};
    float *points;
    CA_TRY(ca_rows_block(context->device, &scratch, rows, 0, &block));
    CA_TRY(ca_components_find(context, &scratch, block.x, AXES, &components));
    if (components.loadings.rows)
        CA_TRY(ca_cells_project(context->device, &scratch, block.x, components.loadings, &places));
    CA_NEW_UNSET(&scratch, points, places.rows * places.cols);
    ca_host_narrow(places, points);
    ca_comm alone = ca_comm_alone(context->error);
    return ca_map_connect(&alone, context->device, arena, points, places.cols, map);
}

ca_status ca_map_connect_by_genes(const ca_context *context, ca_arena *arena, ca_slabs *values,
                                  ca_share cells, const bool *usable, ca_map *map) {
    CA_ARENA(scratch, context->error);
    ca_cell_source source = {.values = values, .cells = cells};
    int32_t *group_of;
    ca_rows rows;
    CA_NEW_NONE(&scratch, group_of, cells.total);
    for (int64_t at = 0; at < map->count; at++)
        group_of[map->cells[at]] = 0;
    CA_TRY(choose_genes(context, &scratch, group_of, usable, &source));
    if (!source.genes) {
        map->count = 0;
        return CA_OK;
    }
    CA_TRY(ca_rows_gather(context, &scratch, &source, group_of, 1, (const int32_t[]){0}, &rows));
    return context->comm->rank == 0 ? connect(context, arena, &rows, map) : CA_OK;
}
