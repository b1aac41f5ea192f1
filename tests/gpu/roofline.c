/*
 * Times each heavy operation on the GPU against its floor: the longer of the times that its bytes
 * and its arithmetic take, at the rates measured here for a copy and for products of matrices.
 * The one argument, from 0 to 1, shrinks the work. With "cpu" instead, it times one thread of the
 * CPU by that thread's own clock, on fewer cells.
 */
#include "timing.h"

#include "base/random.h"
#include "comm/gpu.h"
#include "cpu/cpu.h"
#include "device/dense.h"
#include "device/distance.h"
#include "device/harmony.h"
#include "device/heads.h"
#include "device/members.h"
#include "device/optimizer.h"
#include "device/ranksum.h"
#include "device/silhouette.h"
#include "device/transport.h"

#include <malloc.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static ca_status measure_rates(ca_arena *arena) {
    const int64_t side = scaled(8192, 64), order = fewer(8192, 1536, 64), half = order / 2;
    ca_matrix a, c;
    CA_TRY(random_matrix(arena, side, side, &a));
    CA_TRY(random_matrix(arena, side, side, &c));
    MEASURE(ca_device_copy(device, c.data, a.data, (size_t)(side * side) * sizeof *a.data));
    rates.bytes = 8 * (double)(side * side) / seconds;
    a = (ca_matrix){a.data, order, order, order};
    c = (ca_matrix){c.data, order, order, order};
    MEASURE(ca_gemm(device, 1, a, CA_AS_IS, a, CA_AS_IS, 0, c));
    rates.single_flops = 2 * pow((double)order, 3) / seconds;
    /* Two floats below 1 make a double below 1. */
    const ca_matrix64 wide = {(double *)a.data, half, half, half},
                      product = {(double *)c.data, half, half, half};
    MEASURE(ca_gemm64(device, 1, wide, CA_AS_IS, wide, CA_AS_IS, 0, product));
    rates.double_flops = 2 * pow((double)half, 3) / seconds;
    printf("%s: %.0f GB/s, %.0f GFLOP/s in float, %.0f in double\n", device->name,
           rates.bytes / 1e9, rates.single_flops / 1e9, rates.double_flops / 1e9);
    printf("%-26s %10s %10s %8s  %s\n", "operation", "ms", "floor ms", "reached", "bound by");
    return CA_OK;
}

static ca_status rank_genes(ca_csr x, ca_ints groups, ca_ints starts, ca_ints cursors,
                            ca_rank_entries entries, ca_matrix64 z) {
    CA_TRY(ca_device_copy(device, cursors.data, starts.data, (size_t)x.cols * sizeof *starts.data));
    CA_TRY(ca_ranksum_deal(device, x, groups, 0, cursors, entries));
    const ca_doubles sizes = {z.data + z.rows * z.stride, z.cols};
    return ca_ranksum_test(device, entries, starts, sizes, x.rows, z);
}

static ca_status time_ranksum(ca_arena *arena) {
    ca_csr x;
    ca_ints groups, cursors, starts;
    ca_matrix64 z;
    int32_t *sums;
    CA_TRY(expressed_rows(arena, fewer(1 << 17, 1 << 12, 64), scaled(2000, 40), 0.2, &x));
    CA_TRY(rising(arena, x.rows, TYPES, TYPES, &groups));
    CA_TRY(ca_ints_new(device, arena, x.cols, NULL, &cursors));
    CA_TRY(ca_matrix64_new(device, arena, x.cols + 1, TYPES, NULL, &z));
    CA_TRY(ca_ranksum_count(device, x, groups, cursors));
    CA_NEW(arena, sums, x.cols + 1);
    CA_TRY(CA_GET(device, sums + 1, cursors, x.cols));
    for (int64_t gene = 0; gene < x.cols; gene++)
        sums[gene + 1] += sums[gene];
    CA_TRY(ca_ints_new(device, arena, x.cols + 1, sums, &starts));
    ca_rank_entries entries = {NULL, x.nonzeros};
    CA_DEVICE_NEW_UNSET(device, arena, entries.data, entries.count);
    TIME("ranksum deal and test",
         rank_genes(x, groups, starts, cursors, entries, CA_ROWS(z, 0, x.cols)),
         .bytes = 24 * (double)x.nonzeros);
    return CA_OK;
}

static ca_status time_harmony(ca_arena *arena) {
    const int64_t count = fewer(1 << 20, 1 << 17, 64);
    const double all = (double)count, bytes = 4 * all * (DEPTH + CLUSTERS),
                 flops = 2 * all * DEPTH * CLUSTERS;
    ca_matrix cells, corrected, shifts, penalties, memberships;
    ca_matrix64 totals, sums;
    ca_ints groups;
    CA_TRY(random_matrix(arena, count, DEPTH, &cells));
    CA_TRY(random_matrix(arena, (int64_t)GROUPS * CLUSTERS, DEPTH, &shifts));
    CA_TRY(random_matrix(arena, GROUPS, CLUSTERS, &penalties));
    CA_TRY(rising(arena, count, count, GROUPS, &groups));
    CA_TRY(ca_matrix_new(device, arena, count, DEPTH, NULL, &corrected));
    CA_TRY(ca_matrix_new(device, arena, count, CLUSTERS, NULL, &memberships));
    CA_TRY(ca_matrix64_new(device, arena, GROUPS, CLUSTERS + 1, NULL, &totals));
    CA_TRY(ca_matrix64_new(device, arena, shifts.rows, DEPTH, NULL, &sums));
    TIME("harmony affinities",
         ca_harmony_affinities(device, cells, CA_ROWS(shifts, 0, CLUSTERS), 1, memberships), bytes,
         .single_flops = flops);
    TIME("harmony assign", ca_harmony_assign(device, memberships, groups, penalties, false, totals),
         .bytes = 4 * all * CLUSTERS);
    TIME("harmony sums", ca_harmony_sums(device, memberships, groups, cells, sums), bytes,
         .double_flops = flops);
    TIME("harmony correct",
         ca_harmony_correct(device, memberships, groups, cells, shifts, corrected),
         bytes + 4 * all * DEPTH, .single_flops = flops);
    return CA_OK;
}

/* Points that come in the order of their types, as a batch's sample does. */
static ca_status time_neighbours(ca_arena *arena) {
    enum { NEIGHBOURS = 16 };
    const int64_t count = fewer(1 << 15, 2600, 64);
    float *host;
    ca_matrix points, squares;
    ca_ints indices;
    CA_NEW_UNSET(arena, host, count * DEPTH);
    for (int64_t at = 0; at < count * DEPTH; at++) {
        const uint64_t type = (uint64_t)(at / DEPTH * TYPES / count);
        host[at] = (float)(2 * ca_random_normal(7, type * DEPTH + (uint64_t)(at % DEPTH)) +
                           ca_random_normal(8, (uint64_t)at));
    }
    CA_TRY(ca_matrix_new(device, arena, count, DEPTH, host, &points));
    CA_TRY(ca_matrix_new(device, arena, count, NEIGHBOURS, NULL, &squares));
    CA_TRY(ca_ints_new(device, arena, count * NEIGHBOURS, NULL, &indices));
    TIME("nearest neighbours", ca_nearest(device, points, points, indices, squares),
         .single_flops = 2 * DEPTH * (double)(count * count));
    return CA_OK;
}

/* The price is so high that no tile is skipped. */
static ca_status time_transport(ca_arena *arena) {
    const int64_t count = fewer(1 << 15, 1 << 12, 64), starts[] = {0, count};
    const double flops = 2 * DEPTH * (double)(count * count);
    ca_matrix points;
    double *scalings, *received;
    CA_TRY(random_matrix(arena, count, DEPTH, &points));
    CA_NEW(arena, scalings, count);
    CA_NEW(arena, received, count);
    for (int64_t at = 0; at < count; at++)
        scalings[at] = ca_random_uniform(1, (uint64_t)at);
    ca_transport_problem *problem;
    ca_transport_state *state;
    CA_NEW(arena, problem, 1);
    *problem = (ca_transport_problem){points,
                                      points,
                                      CA_COST_EUCLIDEAN,
                                      1,
                                      starts,
                                      1,
                                      .price = 10,
                                      .scalings = scalings,
                                      .received = received};
    CA_TRY(ca_transport_open(device, arena, problem, 1, &state));
    TIME("transport, two passes", ca_transport_sweep(device, state), .single_flops = 2 * flops);
    return CA_OK;
}

static ca_status time_heads(ca_arena *arena, int64_t members, ca_matrix scores) {
    const int64_t minibatch = ca_min(200, scores.rows), size = scores.cols;
    const double products = (double)(size * TYPES), cells = (double)scores.rows,
                 step = (double)minibatch;
    ca_heads heads = {.members = members, .types = TYPES, .inputs = TYPES};
    ca_matrix votes;
    ca_ints labels, rows;
    ca_doubles gradients, loss;
    CA_TRY(random_floats(arena, size * (CA_HEAD_WEIGHTS + TYPES), &heads.parameters));
    CA_TRY(random_floats(arena, size, &heads.offsets));
    CA_TRY(ca_matrix_new(device, arena, scores.rows, TYPES, NULL, &votes));
    CA_TRY(rising(arena, scores.rows, TYPES, TYPES, &labels));
    CA_TRY(rising(arena, minibatch, minibatch, scores.rows, &rows));
    CA_TRY(ca_doubles_new(device, arena, heads.parameters.count, NULL, &gradients));
    CA_TRY(ca_doubles_new(device, arena, 1, NULL, &loss));
    TIME("heads vote", ca_heads_vote(device, heads, scores, votes), 4 * cells * (double)size,
         .single_flops = 2 * cells * products);
    TIME("heads learn, one step",
         ca_heads_learn(device, heads, scores, labels, rows, 1, gradients, loss),
         4 * step * (double)size + 20 * products, 2 * step * products, 2 * step * products);
    TIME("optimizer", ca_optimizer_sgd(device, heads.parameters, gradients, 0.01),
         .bytes = 24 * (double)gradients.count);
    return CA_OK;
}

static ca_status time_solve(ca_arena *arena, const char *name, int64_t members, int64_t width,
                            ca_discriminants *solved) {
    ca_member_moments moments;
    CA_TRY(random_matrix(arena, members, TYPES, &moments.counts));
    CA_TRY(random_matrix(arena, members, TYPES * width, &moments.means));
    CA_TRY(random_matrix(arena, members, ca_triangle(width), &moments.covariances));
    CA_TRY(rising(arena, members * width, width, width, &moments.measured)); /* all but one */
    CA_TRY(random_matrix(arena, members, TYPES * width, &solved->coefficients));
    CA_TRY(random_matrix(arena, members, TYPES, &solved->shifts));
    CA_TRY(random_matrix(arena, members, TYPES, &solved->offsets));
    CA_TRY(random_matrix(arena, members, TYPES, &solved->spreads));
    /* This much shrinkage makes the random covariances positive definite. */
    TIME(name, ca_members_solve(device, moments, (ca_penalty){CA_SHRINKAGE, 0.99}, *solved),
         .double_flops = (double)(members * width * width) * ((double)width / 3 + 2 * TYPES));
    return CA_OK;
}

static ca_status time_swarm(ca_arena *arena) {
    ca_csr x;
    ca_ints rows;
    ca_discriminants solved;
    ca_matrix scores;
    CA_TRY(expressed_rows(arena, fewer(1 << 14, 1 << 10, 32), scaled(2000, 40), 0.2, &x));
    ca_member_genes genes = {.members = CA_MEMBER_BLOCK * scaled(19, 1), .width = scaled(125, 8)};
    const int64_t members = genes.members, width = genes.width;
    CA_TRY(rising(arena, members * width, width, x.cols, &genes.columns));
    CA_TRY(rising(arena, x.rows, x.rows, x.rows, &rows));
    CA_TRY(ca_matrix_new(device, arena, x.rows, members * TYPES, NULL, &scores));
    CA_TRY(time_solve(arena, "members solve", members, width, &solved));
    const double outputs = (double)(x.rows * scores.cols);
    TIME("members score",
         ca_members_score(device, x, rows, genes, solved.coefficients, solved.shifts, scores),
         4 * outputs, .single_flops = 2 * outputs * (double)width);
    return time_heads(arena, members, scores);
}

static ca_status solve_copy(ca_matrix64 given, ca_matrix64 copy) {
    CA_TRY(ca_device_copy(device, copy.data, given.data,
                          (size_t)(given.rows * given.cols) * sizeof *given.data));
    return ca_solve_positive(device, CA_COLUMNS(copy, 0, copy.rows),
                             CA_COLUMNS(copy, copy.rows, TYPES));
}

/* The columns stand beside a matrix that its diagonal makes positive definite. */
static ca_status time_wide_solves(ca_arena *arena) {
    const int64_t order = scaled(2048, 8), cols = order + TYPES;
    double *host;
    ca_matrix64 given, copy;
    CA_NEW_UNSET(arena, host, order * cols);
    for (int64_t row = 0; row < order; row++)
        for (int64_t col = 0; col < cols; col++)
            host[row * cols + col] =
                row == col ? (double)order : ca_random_uniform(3, (uint64_t)(row * col));
    CA_TRY(ca_matrix64_new(device, arena, order, cols, host, &given));
    CA_TRY(ca_matrix64_new(device, arena, order, cols, NULL, &copy));
    TIME("positive solve", solve_copy(given, copy),
         .double_flops = (double)(order * order) * ((double)order / 3 + 2 * TYPES));
    return time_solve(arena, "wide members solve", scaled(64, 1), scaled(320, 8),
                      &(ca_discriminants){0});
}

static ca_status time_silhouettes(ca_arena *arena) {
    const int64_t count = GROUPS * scaled(256, 4);
    int32_t *host;
    ca_matrix points;
    ca_ints sizes;
    ca_floats widths;
    CA_NEW(arena, host, count);
    for (int64_t at = 0; at < count; at++)
        host[at] = (int32_t)(count / GROUPS);
    CA_TRY(ca_ints_new(device, arena, count, host, &sizes));
    CA_TRY(random_matrix(arena, count, DEPTH, &points));
    CA_TRY(random_floats(arena, count, &widths));
    TIME("silhouettes", ca_silhouettes(device, points, sizes, widths),
         .single_flops = 2 * DEPTH * (double)(count * count));
    return CA_OK;
}

static ca_status run(void) {
    ca_status (*const parts[])(ca_arena *) = {measure_rates,  time_reading, time_sparse,
                                              time_ranksum,   time_harmony, time_neighbours,
                                              time_transport, time_swarm,   time_wide_solves,
                                              time_networks,  time_scvi,    time_silhouettes};
    CA_ARENA(arena, &error);
    ca_gpu_identity identity;
    if (!on_cpu && ca_gpu_open(&arena, 0, &device, &identity) != CA_GPU_READY)
        return CA_FAILED;
    CA_TRY(on_cpu ? ca_cpu_open(&arena, NULL, &device) : ca_gpu_share(device, 1));
    CA_TRY(ca_ints_new(device, &arena, 1, NULL, &marker));
    for (int part = 0; part < CA_COUNT(parts); part++) {
        CA_ARENA(scratch, &error);
        CA_TRY(parts[part](&scratch));
    }
    return CA_OK;
}

int main(int count, char **arguments) {
    on_cpu = count > 1 && strcmp(arguments[1], "cpu") == 0;
    if (on_cpu)
        omp_set_num_threads(1);
    /* As the program does, so that results do not lie in new pages. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
    scale = count > 1 && !on_cpu ? fmin(1, strtod(arguments[1], NULL)) : 1;
    if (run() == CA_OK)
        return 0;
    (void)fprintf(stderr, "%s\n", error.message);
    return 1;
}
