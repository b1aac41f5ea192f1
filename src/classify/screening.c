#include "classify/reference.h"

#include "base/order.h"
#include "classify/settings.h"
#include "linalg/matrix.h"
#include "preprocess/preprocess.h"

#include <glib.h>
#include <omp.h>

/* Means closer than this differ only by rounding. */
static const double LEAST_DIFFERENCE = 1e-5;

/* A study of few genes gets at least one in so many of the places for its own best. */
enum { NARROW_ONE_IN = 64 };

/* Columns that are described together. */
enum { RUN = 256 };

typedef struct {
    const ca_reference *reference;
    ca_matrix64 means, variances; /* types by columns */
    double *sizes;                /* likewise, the cells that measured it; NULL if all did */
    double *mean, *variance;      /* over the types that did, each counting once */
    double *weight;               /* less for a gene that few types measured */
} profiles;

/* A type's cells that measured each of some columns. `room` is for when all did. */
static const double *sizes_of(const profiles *self, int64_t type, int64_t first, int64_t count,
                              double *room) {
    if (self->sizes)
        return self->sizes + type * self->means.cols + first;
    for (int64_t at = 0; at < count; at++)
        room[at] = (double)self->reference->sizes[type];
    return room;
}

/* Turns some columns' sums into means and variances, and finds their variance within all types. */
CA_VECTORIZED static void describe(const profiles *self, int64_t first, int64_t count,
                                   double *restrict pooled) {
    const double borrowed = ca_classify_defaults.fitting.borrowed_cells;
    double cells[RUN] = {0}, types[RUN] = {0}, room[RUN];
    for (int64_t type = 0; type < self->means.rows; type++) {
        const double *size = sizes_of(self, type, first, count, room);
        double *mean = ca_row(self->means, type) + first;
        double *scatter = ca_row(self->variances, type) + first;
#pragma omp simd
        for (int64_t at = 0; at < count; at++) {
            mean[at] /= MAX(size[at], 1);
            pooled[at] += scatter[at] = MAX(scatter[at] - size[at] * mean[at] * mean[at], 0);
            cells[at] += size[at];
            types[at] += size[at] > 0 ? 1 : 0;
        }
    }
    for (int64_t at = 0; at < count; at++) {
        pooled[at] /= MAX(cells[at], 1);
        self->weight[first + at] = types[at] / (double)self->means.rows;
        types[at] = 1 / MAX(types[at], 1);
    }
    for (int64_t type = 0; type < self->means.rows; type++) {
        const double *size = sizes_of(self, type, first, count, room);
        const double *mean = ca_row(self->means, type) + first;
        double *variance = ca_row(self->variances, type) + first;
#pragma omp simd
        for (int64_t at = 0; at < count; at++) {
            const double share = size[at] > 0 ? types[at] : 0;
            variance[at] = (variance[at] + borrowed * pooled[at]) / (size[at] + borrowed);
            self->mean[first + at] += share * mean[at];
            self->variance[first + at] += share * variance[at];
        }
    }
}

/* Less how many deviations each of the type's means lies from the mean type's. */
CA_VECTORIZED static void find_keys(const profiles *self, int64_t type, double floor,
                                    double *restrict keys) {
    const double *means = ca_row(self->means, type), *variances = ca_row(self->variances, type);
#pragma omp simd
    for (int64_t column = 0; column < self->means.cols; column++) {
        const double apart = self->weight[column] * fabs(means[column] - self->mean[column]);
        const double variance = variances[column] + self->variance[column];
        /* As a float, so that the order in which ranks summed breaks no tie. */
        const double key = (float)(-apart / sqrt(variance + 2 * floor));
        keys[column] = apart < LEAST_DIFFERENCE ? 0 : key;
    }
    for (int64_t column = 0; self->sizes && column < self->means.cols; column++)
        keys[column] *= self->sizes[type * self->means.cols + column] > 0;
}

/* Lowers each column's `turn` to the first at which a type comes to it, within so many turns. */
static ca_status take_turns(ca_comm *comm, const profiles *self, double floor, int64_t turns,
                            double *turn) {
    CA_ARENA(scratch, comm->error);
    const int64_t columns = self->means.cols;
    double *all_keys;
    int64_t *orders;
    CA_NEW_UNSET(&scratch, all_keys, columns * omp_get_max_threads());
    CA_NEW_UNSET(&scratch, orders, turns * omp_get_max_threads());
#pragma omp parallel for
    for (int64_t type = comm->rank; type < self->means.rows; type += comm->ranks) {
        double *keys = all_keys + columns * omp_get_thread_num();
        int64_t *order = orders + turns * omp_get_thread_num();
        find_keys(self, type, floor, keys);
        ca_order_least(keys, columns, turns, order);
#pragma omp critical(ca_turns)
        for (int64_t at = 0; at < turns && keys[order[at]] < 0; at++)
            turn[order[at]] = MIN(turn[order[at]], (double)at);
    }
    return ca_comm_all(comm, CA_MIN, turn, columns);
}

/* Goes on for more turns until so many columns have been taken. Few do, if types are many. */
static ca_status take_columns(ca_comm *comm, const profiles *self, double floor, int64_t wanted,
                              double *turn) {
    const int64_t columns = self->means.cols;
    for (int64_t turns = ca_div_up(4 * wanted, self->means.rows);; turns *= 4) {
        int64_t taken = 0;
        CA_TRY(take_turns(comm, self, floor, ca_min(turns, wanted), turn));
        for (int64_t column = 0; column < columns; column++)
            taken += turn[column] < (double)columns;
        if (taken >= wanted || turns >= wanted)
            return CA_OK;
    }
}

/* Turns the types' turns into places, and moves each gene set's best up. */
static void share_places(const ca_coverage *coverage, int64_t width, double *turn, int64_t *order) {
    int64_t useful = 0;
    for (; useful < width && turn[order[useful]] < (double)width; useful++)
        turn[order[useful]] = (double)useful;
    for (int64_t set = 0; set < coverage->sets; set++)
        for (int64_t at = 0, place = 0; at < useful; at++)
            if (ca_gene_set(coverage, set)[order[at]])
                turn[order[at]] = fmin(turn[order[at]], (double)(NARROW_ONE_IN * place++));
    ca_order_rising(turn, width, order);
}

ca_status ca_screen_genes(const ca_context *context, ca_arena *arena, const ca_reference *reference,
                          int64_t most, int32_t **columns, int64_t *count) {
    CA_ARENA(scratch, context->error);
    const int64_t types = reference->types, width = ca_slabs_cols(reference->values);
    const ca_grouped_cells cells = {reference->values, reference->type_of + reference->cells.first,
                                    .groups = types};
    ca_matrix64 both;
    CA_TRY(ca_gene_sums(context, &scratch, cells, &both));
    profiles self = {reference, CA_ROWS(both, 0, types), .variances = CA_ROWS(both, types, types)};
    const ca_coverage *coverage = &reference->coverage;
    const int64_t listed = ca_coverage_is_whole(coverage) ? ca_min(most, width) : width;
    if (!ca_coverage_is_whole(coverage))
        CA_TRY(ca_coverage_count(&scratch, coverage, reference->type_of, reference->cells.total,
                                 types, &self.sizes));
    double *turn, *pooled, sum = LEAST_DIFFERENCE, squares = LEAST_DIFFERENCE * LEAST_DIFFERENCE;
    int64_t *order;
    bool *chosen;
    CA_NEW(&scratch, self.mean, width);
    CA_NEW(&scratch, self.variance, width);
    CA_NEW(&scratch, self.weight, width);
    CA_NEW_UNSET(&scratch, turn, width);
    CA_NEW_UNSET(&scratch, order, width);
    CA_NEW(&scratch, chosen, width);
    CA_NEW(&scratch, pooled, width);
#pragma omp parallel for
    for (int64_t first = 0; first < width; first += RUN)
        describe(&self, first, ca_min(RUN, width - first), pooled + first);
    for (int64_t column = 0; column < width; column++) {
        sum += pooled[column];
        squares += pooled[column] * pooled[column];
        turn[column] = (double)width;
    }
    CA_TRY(take_columns(context->comm, &self,
                        ca_classify_defaults.fitting.variance_floor * squares / sum, listed, turn));
    ca_order_rising(turn, width, order);
    if (self.sizes)
        share_places(coverage, width, turn, order);
    for (int64_t at = 0; at < ca_min(most, width); at++)
        chosen[order[at]] = turn[order[at]] < (double)width;
    CA_NEW(arena, *columns, ca_min(most, width));
    *count = 0;
    for (int32_t column = 0; column < width; column++)
        if (chosen[column])
            (*columns)[(*count)++] = column;
    return CA_OK;
}
