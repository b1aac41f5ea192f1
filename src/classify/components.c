#include "classify/components.h"

#include "linalg/eigen.h"

#include <math.h>

/* The share of the mean variance that is added to each gene's, so that rare genes stay small. */
static const double VARIANCE_FLOOR = 0.2;

/* Also for cells that are all alike. A cell's squared length is 1. */
static const double LEAST_TOTAL_VARIANCE = 1e-3;

/* Turns products into the covariance of scaled genes. */
static ca_status standardize(ca_arena *arena, ca_split_matrix products, const double *mean,
                             double cells, double **found) {
    CA_TRY(ca_split_diagonal(arena, products, found));
    const int64_t genes = products.rows.cols;
    double *scales = *found;
    double total = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        total += scales[gene] = fmax(scales[gene] / cells - mean[gene] * mean[gene], 0);
    const double floor = VARIANCE_FLOOR * fmax(total, LEAST_TOTAL_VARIANCE) / (double)genes;
    for (int64_t gene = 0; gene < genes; gene++)
        scales[gene] = 1 / sqrt(scales[gene] + floor);
    for (int64_t row = products.first; row < products.first + products.rows.rows; row++) {
        double *own = ca_row(products.rows, row - products.first);
        for (int64_t col = 0; col < genes; col++)
            own[col] = (own[col] / cells - mean[row] * mean[col]) * scales[row] * scales[col];
    }
    return CA_OK;
}

ca_status ca_components_of(const ca_context *context, ca_arena *arena, ca_split_matrix products,
                           double cells, int64_t most, ca_components *components) {
    CA_ARENA(scratch, context->error);
    double *scales, *values;
    const int64_t genes = products.rows.cols;
    CA_TRY(standardize(&scratch, products, components->mean.data, cells, &scales));
    CA_TRY(ca_randomized_eigen(context, arena, products, most, &values, &components->loadings));
    for (int64_t row = 0; row < components->loadings.rows; row++)
        for (int64_t gene = 0; gene < genes; gene++)
            ca_row(components->loadings, row)[gene] *= scales[gene];
    return CA_OK;
}

ca_status ca_components_find(const ca_context *context, ca_arena *arena, ca_csr x, int64_t most,
                             ca_components *components) {
    CA_ARENA(scratch, context->error);
    ca_matrix64 squares;
    ca_split_matrix products = {0};
    int32_t *one_group;
    CA_NEW(&scratch, one_group, x.rows);
    CA_TRY(ca_cells_moments(context->device, arena, x, one_group, 1, false, &components->mean,
                            &squares));
    for (int64_t gene = 0; gene < x.cols; gene++)
        components->mean.data[gene] /= (double)x.rows;
    CA_TRY(ca_cells_products(context->device, &scratch, x, &products.rows));
    return ca_components_of(context, arena, products, (double)x.rows, most, components);
}
