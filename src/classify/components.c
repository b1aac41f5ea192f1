#include "classify/components.h"

#include "linalg/eigen.h"

#include <math.h>

/* The share of the mean variance that is added to each gene's, so that rare genes stay small. */
static const double VARIANCE_FLOOR = 0.2;

/* Also for cells that are all alike. A cell's squared length is 1. */
static const double LEAST_TOTAL_VARIANCE = 1e-3;

/* Turns the genes' sums of squares into their scales. */
static void find_scales(double *scales, const double *mean, int64_t genes, double cells) {
    double total = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        total += scales[gene] = fmax(scales[gene] / cells - mean[gene] * mean[gene], 0);
    const double floor = VARIANCE_FLOOR * fmax(total, LEAST_TOTAL_VARIANCE) / (double)genes;
    for (int64_t gene = 0; gene < genes; gene++)
        scales[gene] = 1 / sqrt(scales[gene] + floor);
}

static ca_status find_loadings(const ca_context *context, ca_arena *arena,
                               ca_split_matrix covariance, const double *scales, int64_t most,
                               ca_matrix64 *loadings) {
    double *values;
    CA_TRY(ca_randomized_eigen(context, arena, covariance, most, &values, loadings));
    for (int64_t row = 0; row < loadings->rows; row++)
        for (int64_t gene = 0; gene < loadings->cols; gene++)
            ca_row(*loadings, row)[gene] *= scales[gene];
    return CA_OK;
}

ca_status ca_components_of(const ca_context *context, ca_arena *arena, ca_split_matrix products,
                           double cells, int64_t most, ca_components *components) {
    CA_ARENA(scratch, context->error);
    const int64_t genes = products.rows.cols;
    const double *mean = components->mean.data;
    double *scales;
    CA_TRY(ca_split_diagonal(&scratch, products, &scales));
    find_scales(scales, mean, genes, cells);
    CA_TRY(ca_host_new(&scratch, 1, genes, &products.less));
    ca_host_add(products.less, sqrt(cells), components->mean);
    products.scales = scales;
    return find_loadings(context, arena, products, scales, most, &components->loadings);
}

/* Without the matrix of genes by genes. `scales` comes with the sums of squares. */
static ca_status find_of_few(const ca_context *context, ca_arena *arena, ca_csr x, double *scales,
                             int64_t most, ca_components *components) {
    CA_ARENA(scratch, context->error);
    const double *mean = components->mean.data, share = 1 / sqrt((double)x.rows);
    ca_split_matrix root = {{NULL, x.rows, x.cols, x.cols}, .is_root = true};
    if (!context->device->shares_host_memory)
        CA_TRY(ca_csr_download(context->device, &scratch, x, &x));
    CA_NEW(&scratch, root.rows.data, x.rows * x.cols);
    find_scales(scales, mean, x.cols, (double)x.rows);
    for (int64_t row = 0; row < x.rows; row++) {
        double *own = ca_row(root.rows, row);
        for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++)
            own[x.columns[at]] = x.values[at];
        for (int64_t gene = 0; gene < x.cols; gene++)
            own[gene] = (own[gene] - mean[gene]) * scales[gene] * share;
    }
    return find_loadings(context, arena, root, scales, most, &components->loadings);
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
    if (2 * x.rows <= x.cols)
        return find_of_few(context, arena, x, squares.data, most, components);
    CA_TRY(ca_cells_products(context->device, &scratch, x, &products.rows));
    return ca_components_of(context, arena, products, (double)x.rows, most, components);
}
