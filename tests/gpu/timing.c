#include "timing.h"

#include "base/random.h"
#include "device/csr.h"

#include <stdio.h>
#include <time.h>

ca_error error;
ca_device *device;
ca_ints marker;
double scale;
bool on_cpu;
work rates;
double seconds;

int64_t scaled(int64_t full, int64_t least) {
    return ca_max(least, (int64_t)((double)full * scale));
}

int64_t fewer(int64_t full, int64_t on_the_cpu, int64_t least) {
    return on_cpu ? on_the_cpu : scaled(full, least);
}

double now(void) {
    struct timespec time;
    clock_gettime(on_cpu ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void report(const char *name, work done) {
    const double moving = done.bytes / rates.bytes;
    const double computing =
        done.single_flops / rates.single_flops + done.double_flops / rates.double_flops;
    const double least = fmax(moving, computing);
    printf("%-26s %10.3f %10.3f %7.0f%%  %s\n", name, 1e3 * seconds, 1e3 * least,
           100 * least / seconds, moving > computing ? "memory" : "arithmetic");
}

/* Zeros would run faster than real data. */
ca_status random_matrix(ca_arena *arena, int64_t rows, int64_t cols, ca_matrix *view) {
    CA_ARENA(scratch, &error);
    float *host;
    CA_NEW_UNSET(&scratch, host, rows * cols);
#pragma omp parallel for
    for (int64_t at = 0; at < rows * cols; at++)
        host[at] = (float)ca_random_uniform((uint64_t)rows, (uint64_t)at);
    return ca_matrix_new(device, arena, rows, cols, host, view);
}

ca_status random_floats(ca_arena *arena, int64_t count, ca_floats *view) {
    ca_matrix row;
    CA_TRY(random_matrix(arena, 1, count, &row));
    *view = (ca_floats){row.data, count};
    return CA_OK;
}

ca_status rising(ca_arena *arena, int64_t count, int64_t period, int64_t bound, ca_ints *view) {
    int32_t *host;
    CA_NEW_UNSET(arena, host, count);
    for (int64_t at = 0; at < count; at++)
        host[at] =
            (int32_t)(at % period * bound / period +
                      (bound > period ? ca_random_below(1, (uint64_t)at, bound / period) : 0));
    return ca_ints_new(device, arena, count, host, view);
}

/* Each gene's chance of a count, from a log-normal mean. */
static void find_chances(int64_t cols, double density, double *chances) {
    double level = density;
    for (int round = 0; round < 8; round++) {
        double sum = 0;
        for (int64_t gene = 0; gene < cols; gene++)
            sum += chances[gene] = -expm1(-level * exp(0.9 * ca_random_normal(4, (uint64_t)gene)));
        level *= density * (double)cols / sum;
    }
}

/* Returns the row's length, and writes its entries if `x` has room for them. */
static int64_t draw_row(ca_csr x, int64_t row, const double *chances) {
    int64_t length = 0;
    for (int32_t gene = 0; gene < x.cols; gene++) {
        const uint64_t counter = (uint64_t)(row * x.cols + gene);
        const bool is_expressed = ca_random_uniform(5, counter) < chances[gene];
        if (is_expressed && x.values) {
            x.columns[x.offsets[row] + length] = gene;
            x.values[x.offsets[row] + length] = (float)(1 + ca_random_below(2, counter, 20));
        }
        length += is_expressed;
    }
    return length;
}

ca_status expressed_rows(ca_arena *arena, int64_t rows, int64_t cols, double density, ca_csr *x) {
    CA_ARENA(scratch, &error);
    ca_csr host = {.rows = rows, .cols = cols};
    double *chances;
    CA_NEW_UNSET(&scratch, chances, cols);
    CA_NEW(&scratch, host.offsets, rows + 1);
    find_chances(cols, density, chances);
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        host.offsets[row + 1] = draw_row(host, row, chances);
    CA_TRY(ca_csr_allocate_by_lengths(&scratch, &host));
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        draw_row(host, row, chances);
    return ca_csr_upload(device, arena, host, x);
}
