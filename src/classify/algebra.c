#include "classify/algebra.h"

#include <math.h>

/* Of a matrix with a diagonal of ones. Inputs were floats, so anything less is rounding. */
static const double LEAST_EIGENVALUE = 1e-7;

/* A score this far below the greatest gets no less, which keeps subnormal numbers away. */
static const double WIDEST_GAP = 80;

ca_status ca_host_whiten(ca_device *device, ca_arena *arena, ca_matrix64 m, ca_matrix64 *t) {
    CA_ARENA(scratch, device->error);
    double *scales, *values;
    ca_matrix64 scaled;
    CA_NEW(&scratch, scales, m.rows);
    CA_TRY(ca_host_new(&scratch, m.rows, m.rows, &scaled));
    for (int64_t row = 0; row < m.rows; row++)
        scales[row] = ca_row(m, row)[row] > 0 ? 1 / sqrt(ca_row(m, row)[row]) : 0;
    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t col = 0; col < m.rows; col++)
            ca_row(scaled, row)[col] = ca_row(m, row)[col] * scales[row] * scales[col];
    CA_TRY(ca_host_eigen(device, arena, scaled, m.rows, &values, t));
    for (t->rows = 0; t->rows < m.rows && values[t->rows] > LEAST_EIGENVALUE; t->rows++)
        for (int64_t col = 0; col < m.rows; col++)
            ca_row(*t, t->rows)[col] *= scales[col] / sqrt(values[t->rows]);
    return CA_OK;
}

/* Each column times its item of the diagonal, or divided by it. */
static ca_status by_diagonal(ca_arena *arena, ca_matrix64 vectors, const double *diagonal,
                             bool divides, ca_matrix64 *scaled) {
    CA_TRY(ca_host_new(arena, vectors.rows, vectors.cols, scaled));
    for (int64_t row = 0; row < vectors.rows; row++)
        for (int64_t col = 0; col < vectors.cols; col++)
            ca_row(*scaled, row)[col] =
                ca_row(vectors, row)[col] * (divides ? 1 / diagonal[col] : diagonal[col]);
    return CA_OK;
}

/* By Woodbury's identity. */
ca_status ca_metric_solve(ca_device *device, ca_arena *arena, const ca_metric *metric,
                          ca_matrix64 vectors, ca_matrix64 *solved) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 divided, small, along;
    CA_TRY(by_diagonal(&scratch, metric->factors, metric->diagonal, true, &divided));
    CA_TRY(ca_host_dots(device, &scratch, divided, metric->factors, &small));
    for (int64_t at = 0; at < small.rows; at++)
        ca_row(small, at)[at]++;
    CA_TRY(ca_host_dots(device, &scratch, vectors, divided, &along));
    CA_TRY(ca_host_solve(device, &scratch, small, along, &along));
    CA_TRY(ca_host_product(device, &scratch, along, CA_AS_IS, divided, CA_AS_IS, &along));
    CA_TRY(by_diagonal(arena, vectors, metric->diagonal, true, solved));
    ca_host_add(*solved, -1, along);
    return CA_OK;
}

ca_status ca_host_basis(ca_device *device, ca_arena *arena, ca_matrix64 vectors,
                        const ca_metric *metric, ca_matrix64 *basis) {
    CA_ARENA(scratch, device->error);
    ca_matrix64 scaled = vectors, dots, along, mixing;
    if (metric)
        CA_TRY(by_diagonal(&scratch, vectors, metric->diagonal, false, &scaled));
    CA_TRY(ca_host_dots(device, &scratch, scaled, vectors, &dots));
    if (metric) {
        CA_TRY(ca_host_dots(device, &scratch, vectors, metric->factors, &along));
        CA_TRY(ca_host_dots(device, &scratch, along, along, &along));
        ca_host_add(dots, 1, along);
    }
    CA_TRY(ca_host_whiten(device, &scratch, dots, &mixing));
    return ca_host_product(device, arena, mixing, CA_AS_IS, vectors, CA_AS_IS, basis);
}

int64_t ca_greatest(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t at = 1; at < count; at++)
        best = values[at] > values[best] ? at : best;
    return best;
}

double ca_margin(const double *values, int64_t count) {
    double first = -INFINITY, second = -INFINITY;
    for (int64_t at = 0; at < count; at++) {
        const double lesser = values[at] < first ? values[at] : first;
        second = lesser > second ? lesser : second;
        first = values[at] > first ? values[at] : first;
    }
    return first - second;
}

void ca_softmax(double *scores, int64_t count) {
    const double greatest = scores[ca_greatest(scores, count)];
    double total = 0;
    for (int64_t at = 0; at < count; at++)
        total += scores[at] = exp(fmax(scores[at] - greatest, -WIDEST_GAP));
    for (int64_t at = 0; at < count; at++)
        scores[at] /= total;
}
