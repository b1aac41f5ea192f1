/*
 * The operations on sparse rows. On the CPU, their shapes and densities are those of one call in a
 * run on 200,000 cells of `simulate atlas --genes 20000 --depth 0.4`.
 */
#include "timing.h"

#include "base/order.h"
#include "base/random.h"
#include "device/sparse.h"

enum { SLAB_ROWS = 2688, MODEL_GENES = 1536, VARIABLE_GENES = 2000, MODEL_TYPES = 40 };

static ca_status select_genes(ca_csr x, ca_ints new_column, int64_t cols, int64_t *kept) {
    CA_ARENA(scratch, &error);
    CA_TRY(ca_sparse_select(device, &scratch, x, new_column, cols, &x));
    *kept = x.nonzeros;
    return CA_OK;
}

static ca_status time_selection(ca_arena *arena, ca_csr x) {
    enum { EVERY = 5 };
    int32_t *host;
    int64_t kept = 0;
    ca_ints new_column;
    CA_NEW(arena, host, x.cols);
    for (int32_t column = 0; column < x.cols; column++)
        host[column] = column % EVERY ? -1 : column / EVERY;
    CA_TRY(ca_ints_new(device, arena, x.cols, host, &new_column));
    TIME("sparse select", select_genes(x, new_column, ca_div_up(x.cols, EVERY), &kept),
         .bytes = 8 * (double)(x.nonzeros + kept));
    return CA_OK;
}

/* Sums are taken over a sample of the cells. A slab has one batch, but every type. */
static ca_status time_moments(ca_arena *arena, const char *name, ca_csr x, int64_t count) {
    int32_t *host;
    ca_ints groups;
    ca_matrix64 sums;
    CA_NEW_UNSET(arena, host, x.rows);
    for (int64_t row = 0; row < x.rows; row++)
        host[row] = (int32_t)ca_random_below(6, (uint64_t)row, count);
    CA_TRY(ca_ints_new(device, arena, x.rows, host, &groups));
    CA_TRY(ca_matrix64_new(device, arena, 2 * count, x.cols, NULL, &sums));
    TIME(name,
         ca_sparse_moments(device, x, groups, false, CA_ROWS(sums, 0, count),
                           CA_ROWS(sums, count, count)),
         .bytes = 8 * (double)x.nonzeros);
    return CA_OK;
}

/* What is done to all 20,000 genes. */
ca_status time_reading(ca_arena *arena) {
    const int64_t rows = fewer(1 << 15, SLAB_ROWS, 64), cols = scaled(20000, 80);
    ca_csr x, sample;
    ca_floats factors;
    ca_matrix64 facts;
    CA_TRY(expressed_rows(arena, rows, cols, 0.083, &x));
    CA_TRY(expressed_rows(arena, rows / 4, cols, 0.083, &sample));
    CA_TRY(random_floats(arena, x.rows, &factors));
    CA_TRY(ca_matrix64_new(device, arena, x.rows, CA_ROW_FACTS, NULL, &facts));
    CA_TRY(time_selection(arena, x));
    CA_TRY(time_moments(arena, "sparse moments, one batch", sample, 1));
    CA_TRY(time_moments(arena, "sparse moments, by type", sample, MODEL_TYPES));
    /* With every column counted, only the values need be read. */
    TIME("sparse profile", ca_sparse_profile(device, x, x.cols, facts),
         .bytes = 4 * (double)x.nonzeros);
    TIME("sparse map", ca_sparse_map(device, x, CA_MAP_LOG1P, factors),
         .bytes = 8 * (double)x.nonzeros);
    return CA_OK;
}

/* For each pair of columns, a product with each non-zero of the sparser. `x` is on the CPU. */
static ca_status count_products(ca_csr x, double *products) {
    CA_ARENA(scratch, &error);
    double *counts;
    int64_t *order;
    CA_NEW(&scratch, counts, x.cols);
    CA_NEW(&scratch, order, x.cols);
    for (int64_t at = 0; at < x.nonzeros; at++)
        counts[x.columns[at]]++;
    ca_order_rising(counts, x.cols, order);
    for (int64_t rank = 0; rank < x.cols; rank++)
        *products += counts[order[rank]] * (double)(x.cols - rank);
    return CA_OK;
}

/* The GPU multiplies dense tiles, in double. */
static ca_status time_gram(ca_arena *arena, const char *name, int64_t rows, int64_t genes,
                           double density) {
    ca_csr x;
    ca_matrix64 gram;
    double products = 0;
    CA_TRY(expressed_rows(arena, fewer(1 << 17, rows, 64), scaled(genes, 40), density, &x));
    CA_TRY(ca_matrix64_new(device, arena, x.cols, x.cols, NULL, &gram));
    if (on_cpu)
        CA_TRY(count_products(x, &products));
    TIME(name, ca_sparse_gram(device, x, gram), 8 * (double)x.nonzeros, 2 * products,
         on_cpu ? 0 : (double)(x.rows * x.cols * x.cols));
    return CA_OK;
}

static ca_status time_product(ca_arena *arena, const char *name, int64_t genes, double density,
                              int64_t width) {
    ca_csr x;
    ca_floats shift;
    ca_matrix b, product;
    CA_TRY(expressed_rows(arena, fewer(1 << 17, SLAB_ROWS, 64), scaled(genes, 40), density, &x));
    CA_TRY(random_floats(arena, width, &shift));
    CA_TRY(random_matrix(arena, x.cols, width, &b));
    CA_TRY(ca_matrix_new(device, arena, x.rows, width, NULL, &product));
    TIME(name, ca_sparse_product(device, x, b, shift, product), 8 * (double)x.nonzeros,
         .single_flops = 2 * (double)(width * x.nonzeros));
    return CA_OK;
}

ca_status time_sparse(ca_arena *arena) {
    CA_TRY(time_gram(arena, "sparse gram, for PCA", 52800, VARIABLE_GENES, 0.1));
    CA_TRY(time_gram(arena, "sparse gram, for a model", 9650, MODEL_GENES, 0.25));
    CA_TRY(time_product(arena, "sparse product, for PCA", VARIABLE_GENES, 0.1, DEPTH));
    return time_product(arena, "sparse product, to label", MODEL_GENES, 0.25, 248);
}
