#include "device/sparse.h"

#include "device/slabs.h"
#include "support/support.h"

static const struct {
    int64_t rows, cols;
    double density;
} shapes[] = {{0, 5, 0.5},    {3, 0, 0.5},    {1, 1, 1},       {7, 33, 0},
              {19, 131, 0.9}, {600, 70, 0.2}, {37, 3300, 0.03}};

#define EACH_SHAPE(x)                                                                              \
    for (int shape = 0;                                                                            \
         shape < CA_COUNT(shapes) &&                                                               \
         ((x) = random_csr(shapes[shape].rows, shapes[shape].cols, shapes[shape].density), true);  \
         shape++)

static double *dense_from_device(ca_csr x) {
    ca_csr host;
    OK(ca_csr_download(test.device, &test_arena, x, &host));
    assert_int_equal(host.offsets[host.rows], host.nonzeros);
    return dense_of(host);
}

static void profiles_and_sums_rows(void **state) {
    (void)state;
    ca_csr x;
    EACH_SHAPE(x) {
        for (int64_t at = 0; at < x.nonzeros; at += at < x.nonzeros / 2 ? 3 : 1)
            x.values[at] = (float)(below(5) - 1);
        const ca_matrix64 facts = put_matrix64(NULL, x.rows, CA_ROW_FACTS);
        const ca_doubles sums = put_doubles(NULL, x.rows);
        const int64_t counted = shape % 2 ? x.cols : x.cols / 2;
        OK(ca_sparse_profile(test.device, put_csr(x), counted, facts));
        OK(ca_sparse_row_sums(test.device, put_csr(x), sums));
        const double *found = GET_MATRIX(facts), *found_sums = GET(sums);
        for (int64_t row = 0; row < x.rows; row++) {
            double want[CA_ROW_FACTS] = {0};
            for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++) {
                const double value = x.values[at];
                if (value == 0)
                    continue;
                const bool first = want[CA_ROW_NONZEROS]++ == 0;
                want[CA_ROW_LEAST] = first ? value : fmin(value, want[CA_ROW_LEAST]);
                want[CA_ROW_GREATEST] = first ? value : fmax(value, want[CA_ROW_GREATEST]);
                want[CA_ROW_FRACTIONS] += value != round(value);
                const double linear[] = {value, expm1(value), exp2(value) - 1, pow(10, value) - 1};
                for (int base = 0; base < CA_BASES; base++) {
                    want[CA_ROW_SUMS + base] += linear[base];
                    want[CA_ROW_COUNTED_SUMS + base] += x.columns[at] < counted ? linear[base] : 0;
                }
            }
            if (want[CA_ROW_FRACTIONS] == 0)
                for (int first = CA_ROW_SUMS; first < CA_ROW_FACTS; first += CA_BASES)
                    want[first + CA_BASE_E] = want[first + CA_BASE_10] = 0;
            for (int fact = 0; fact < CA_ROW_FACTS; fact++)
                CLOSE(found[row * CA_ROW_FACTS + fact], want[fact], 1e-6);
            CLOSE(found_sums[row], want[CA_ROW_SUMS], 1e-12);
        }
    }
}

static void maps_values(void **state) {
    (void)state;
    ca_csr x;
    EACH_SHAPE(x) {
        float *factors = HOST(float, x.rows);
        for (int64_t row = 0; row < x.rows; row++)
            factors[row] = row % 4 == 3 ? 0 : (float)(2 * uniform());
        const double *before = dense_of(x);
        for (ca_row_map map = CA_MAP_SCALE; map <= CA_MAP_SQUARE; map++) {
            const ca_csr mapped = put_csr(x);
            OK(ca_sparse_map(test.device, mapped, map, put_floats(factors, x.rows)));
            const double *after = dense_from_device(mapped);
            for (int64_t at = 0; at < x.rows * x.cols; at++) {
                const double factor = factors[at / x.cols], scaled = factor * before[at];
                const double want[] = {scaled, log1p(scaled),
                                       factor == 0 ? before[at] : expm1(scaled),
                                       scaled * before[at]};
                CLOSE(after[at], want[map], 1e-6);
            }
        }
    }
}

static void selects_and_scales_columns(void **state) {
    (void)state;
    ca_csr x;
    EACH_SHAPE(x) {
        const int64_t cols = ca_div_up(x.cols, 3);
        int32_t *map = HOST(int32_t, x.cols);
        float *scales = HOST(float, cols), *limits = HOST(float, cols);
        for (int64_t column = 0; column < x.cols; column++)
            map[column] = column % 3 ? -1 : (int32_t)(cols - 1 - column / 3);
        for (int64_t column = 0; column < cols; column++) {
            scales[column] = (float)uniform();
            limits[column] = (float)(3 * uniform());
        }
        ca_csr selected;
        OK(ca_sparse_select(test.device, &test_arena, put_csr(x), put_ints(map, x.cols), cols,
                            &selected));
        OK(ca_sparse_scale_columns(test.device, selected, put_floats(scales, cols),
                                   put_floats(limits, cols)));
        const double *before = dense_of(x), *after = dense_from_device(selected);
        for (int64_t row = 0; row < x.rows; row++)
            for (int64_t column = 0; column < x.cols; column += 3)
                CLOSE(
                    after[row * cols + map[column]],
                    fmin(before[row * x.cols + column] * scales[map[column]], limits[map[column]]),
                    1e-6);
    }
}

static void adds_moments_by_group(void **state) {
    (void)state;
    enum { GROUPS = 4 };
    ca_csr x;
    for (int unlog = 0; unlog < 2; unlog++)
        EACH_SHAPE(x) {
            int32_t *groups = HOST(int32_t, x.rows);
            double *want = HOST(double, GROUPS *x.cols), *squared = HOST(double, GROUPS *x.cols);
            for (int64_t at = 0; at < GROUPS * x.cols; at++)
                want[at] = squared[at] = 1;
            const ca_matrix64 sums = put_matrix64(want, GROUPS, x.cols);
            const ca_matrix64 squares = put_matrix64(want, GROUPS, x.cols);
            for (int64_t row = 0; row < x.rows; row++) {
                groups[row] = (int32_t)below(GROUPS + 1) - 1;
                for (int64_t at = x.offsets[row]; groups[row] >= 0 && at < x.offsets[row + 1];
                     at++) {
                    const double value = unlog ? expm1((double)x.values[at]) : x.values[at];
                    want[groups[row] * x.cols + x.columns[at]] += value;
                    squared[groups[row] * x.cols + x.columns[at]] += value * value;
                }
            }
            OK(ca_sparse_moments(test.device, put_csr(x), put_ints(groups, x.rows), unlog, sums,
                                 squares));
            const double *found = GET_MATRIX(sums), *found_squares = GET_MATRIX(squares);
            for (int64_t at = 0; at < GROUPS * x.cols; at++) {
                CLOSE(found[at], want[at], 1e-6);
                CLOSE(found_squares[at], squared[at], 1e-6);
            }
        }
}

static void adds_gram_matrices(void **state) {
    (void)state;
    ca_csr x;
    EACH_SHAPE(x) {
        if (x.cols > 1000)
            continue;
        const ca_matrix64 gram = put_matrix64(HOST(double, x.cols *x.cols), x.cols, x.cols);
        OK(ca_sparse_gram(test.device, put_csr(x), gram));
        OK(ca_sparse_gram(test.device, put_csr(x), gram));
        const double *dense = dense_of(x), *found = GET_MATRIX(gram);
        for (int64_t i = 0; i < x.cols; i++)
            for (int64_t j = 0; j <= i; j++) {
                double want = 0;
                for (int64_t row = 0; row < x.rows; row++)
                    want += 2 * dense[row * x.cols + i] * dense[row * x.cols + j];
                CLOSE(found[i * x.cols + j], want, 2e-6);
            }
    }
}

static ca_csr rows_of(ca_csr x, int64_t first, int64_t count) {
    int32_t *rows = HOST(int32_t, count);
    for (int64_t row = 0; row < count; row++)
        rows[row] = (int32_t)(first + row);
    OK(ca_sparse_take(test.device, &test_arena, put_csr(x), put_ints(rows, count), &x));
    return x;
}

/* Half of the columns are sparse. The CPU reorders them for the whole, and not for a tile. */
static void gram_matrices_do_not_depend_on_slabs(void **state) {
    (void)state;
    enum { TILES = 12, ROWS = TILES * CA_TILE, COLS = 70, SIZE = COLS * COLS };
    ca_csr x = random_csr(ROWS, COLS, 0.9);
    for (int64_t row = 0, at = x.nonzeros = 0; row < ROWS; x.offsets[++row] = x.nonzeros)
        for (; at < x.offsets[row + 1]; at++)
            if (x.columns[at] > COLS / 2 + row / CA_TILE || uniform() < 0.1) {
                x.columns[x.nonzeros] = x.columns[at];
                x.values[x.nonzeros++] = x.values[at];
            }
    const ca_matrix64 whole = put_matrix64(HOST(double, SIZE), COLS, COLS);
    const ca_matrix64 parted = put_matrix64(HOST(double, SIZE), COLS, COLS);
    OK(ca_sparse_gram(test.device, put_csr(x), whole));
    for (int64_t tile = 0; tile < TILES; tile++)
        OK(ca_sparse_gram(test.device, rows_of(x, tile * CA_TILE, CA_TILE), parted));
    const double *want = GET_MATRIX(whole), *found = GET_MATRIX(parted);
    for (int64_t i = 0; i < COLS; i++)
        for (int64_t j = 0; j <= i; j++)
            CLOSE(found[i * COLS + j], want[i * COLS + j], 1e-13);
}

static void check_product(ca_csr x, int64_t width) {
    const float *b = random_floats(x.cols * width), *shift = random_floats(width);
    const ca_matrix product = put_matrix(NULL, x.rows, width);
    OK(ca_sparse_product(test.device, put_csr(x), put_matrix(b, x.cols, width),
                         put_floats(shift, width), product));
    const float *found = GET_MATRIX(product);
    for (int64_t at = 0; at < x.rows * width; at++) {
        double want = shift[at % width];
        for (int64_t entry = x.offsets[at / width]; entry < x.offsets[at / width + 1]; entry++)
            want += (double)x.values[entry] * b[x.columns[entry] * width + at % width];
        CLOSE(found[at], want, 5e-5);
    }
}

static void multiplies_by_dense(void **state) {
    (void)state;
    ca_csr x;
    for (int64_t width = 1; width < 150; width += 49)
        EACH_SHAPE(x) {
            check_product(x, width);
        }
}

static void multiplies_rows_in_any_order_at_every_width(void **state) {
    (void)state;
    const ca_csr turned = random_csr(7, 500, 0.5);
    ca_csr rising = turned;
    rising.columns = HOST(int32_t, rising.nonzeros);
    for (int64_t row = 0; row < rising.rows; row++)
        for (int64_t at = rising.offsets[row]; at < rising.offsets[row + 1]; at++)
            rising.columns[at] = (int32_t)(3 * (at - rising.offsets[row]) / 2 + row);
    for (int64_t width = 3; width < 300; width += width < 50 ? 4 : 15) {
        check_product(turned, width);
        check_product(rising, width);
    }
}

static void takes_rows(void **state) {
    (void)state;
    ca_csr x, taken;
    EACH_SHAPE(x) {
        const int64_t count = x.rows ? below(2 * x.rows) : 0;
        int32_t *rows = HOST(int32_t, count);
        for (int64_t row = 0; row < count; row++)
            rows[row] = (int32_t)below(x.rows);
        OK(ca_sparse_take(test.device, &test_arena, put_csr(x), put_ints(rows, count), &taken));
        assert_int_equal(taken.rows, count);
        const double *before = dense_of(x), *after = dense_from_device(taken);
        for (int64_t at = 0; at < count * x.cols; at++)
            CLOSE(after[at], before[rows[at / x.cols] * x.cols + at % x.cols], 0);
    }
}

static void refuses_shapes_that_do_not_fit(void **state) {
    (void)state;
    FAILS(ca_sparse_row_sums(test.device, put_csr(random_csr(3, 3, 1)), put_doubles(NULL, 2)),
          "sums.count == x.rows");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(profiles_and_sums_rows),
        cmocka_unit_test(maps_values),
        cmocka_unit_test(selects_and_scales_columns),
        cmocka_unit_test(takes_rows),
        cmocka_unit_test(adds_moments_by_group),
        cmocka_unit_test(adds_gram_matrices),
        cmocka_unit_test(gram_matrices_do_not_depend_on_slabs),
        cmocka_unit_test(multiplies_by_dense),
        cmocka_unit_test(multiplies_rows_in_any_order_at_every_width),
        cmocka_unit_test(refuses_shapes_that_do_not_fit)};
    return RUN_ON_EVERY_DEVICE(tests);
}
