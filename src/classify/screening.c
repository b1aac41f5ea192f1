#include "classify/reference.h"

#include "base/order.h"
#include "classify/settings.h"
#include "linalg/matrix.h"
#include "preprocess/preprocess.h"

/* Means closer than this differ only by rounding. */
static const double LEAST_DIFFERENCE = 1e-5;

/* A study of few genes gets at least one in so many of the places for its own best. */
enum { NARROW_ONE_IN = 64 };

typedef struct {
    const ca_reference *reference;
    ca_matrix64 means, variances; /* types by columns */
    double *sizes;                /* likewise, the cells that measured it; NULL if all did */
    double *mean, *variance;      /* over the types that did, each counting once */
    double *weight;               /* less for a gene that few types measured */
} profiles;

static double size_of(const profiles *self, int64_t type, int64_t column) {
    return self->sizes ? self->sizes[type * self->means.cols + column]
                       : (double)self->reference->sizes[type];
}

/* Turns sums into means and variances, and returns the variance within all types. */
static double describe(const profiles *self, int64_t column) {
    double pooled = 0, cells = 0, types = 0;
    for (int64_t type = 0; type < self->means.rows; type++) {
        const double size = size_of(self, type, column);
        double *mean = ca_row(self->means, type) + column;
        double *scatter = ca_row(self->variances, type) + column;
        *mean /= fmax(size, 1);
        pooled += *scatter = fmax(*scatter - size * *mean * *mean, 0);
        cells += size;
        types += size > 0;
    }
    pooled /= fmax(cells, 1);
    for (int64_t type = 0; type < self->means.rows; type++) {
        const double size = size_of(self, type, column);
        double *variance = ca_row(self->variances, type) + column;
        *variance = (*variance + ca_classify_defaults.fitting.borrowed_cells * pooled) /
                    (size + ca_classify_defaults.fitting.borrowed_cells);
        self->mean[column] += size > 0 ? ca_row(self->means, type)[column] / types : 0;
        self->variance[column] += size > 0 ? *variance / types : 0;
    }
    self->weight[column] = types / (double)self->means.rows;
    return pooled;
}

/* Lowers each column's `turn` to the type's, if that comes to it sooner. */
static ca_status rank_genes(ca_error *error, const profiles *self, int64_t type, double floor,
                            int64_t most, double *turn) {
    CA_ARENA(scratch, error);
    const int64_t columns = self->means.cols;
    double *keys;
    int64_t *order;
    CA_NEW_UNSET(&scratch, keys, columns);
    CA_NEW_UNSET(&scratch, order, columns);
    for (int64_t column = 0; column < columns; column++) {
        const double weight = size_of(self, type, column) > 0 ? self->weight[column] : 0;
        const double apart = weight * fabs(ca_row(self->means, type)[column] - self->mean[column]);
        const double variance = ca_row(self->variances, type)[column] + self->variance[column];
        /* As a float, so that the order in which ranks summed breaks no tie. */
        keys[column] = apart < LEAST_DIFFERENCE ? 0 : (float)(-apart / sqrt(variance + 2 * floor));
    }
    ca_order_least(keys, columns, most, order);
    for (int64_t at = 0; at < most && keys[order[at]] < 0; at++)
        turn[order[at]] = fmin(turn[order[at]], (double)at);
    return CA_OK;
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
    double *turn, sum = LEAST_DIFFERENCE, squares = LEAST_DIFFERENCE * LEAST_DIFFERENCE;
    int64_t *order;
    bool *chosen;
    CA_NEW(&scratch, self.mean, width);
    CA_NEW(&scratch, self.variance, width);
    CA_NEW(&scratch, self.weight, width);
    CA_NEW_UNSET(&scratch, turn, width);
    CA_NEW_UNSET(&scratch, order, width);
    CA_NEW(&scratch, chosen, width);
    for (int64_t column = 0; column < width; column++) {
        const double pooled = describe(&self, column);
        sum += pooled;
        squares += pooled * pooled;
        turn[column] = (double)width;
    }
    for (int64_t type = context->comm->rank; type < types; type += context->comm->ranks)
        CA_TRY(rank_genes(context->error, &self, type,
                          ca_classify_defaults.fitting.variance_floor * squares / sum, listed,
                          turn));
    CA_TRY(ca_comm_all(context->comm, CA_MIN, turn, width));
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
