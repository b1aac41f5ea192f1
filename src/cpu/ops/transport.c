/*
 * Few offers matter, so the CPU computes the costs once and keeps, for each source, only the
 * segments of CA_LANES targets that hold a near one. It starts again when the price or the scalings
 * have moved so far that something left out could matter.
 */
#include "device/transport.h"

#include "cpu/ops/lanes.h"
#include "cpu/ops/panels.h"

#include <stdlib.h>

enum {
    NEGLIGIBLE = 14, /* entropies above the price, where an offer is below 1e-6 */
    HEADROOM = 4,    /* entropies that the price may rise by */
    FLOOR = -45,     /* the log of the smallest weight kept, so that no product is denormal */
};
#define MOST_SPREAD 1e14         /* between scalings, relative to those that the weights hold */
#define MOST_BYTES (512LL << 20) /* of weights; strips past this are computed in every sweep */

/* A strip of sources. Each row's weights are its offers at price 0, over the largest of them. */
typedef struct {
    int32_t count[CA_STRIP]; /* of segments */
    float peak[CA_STRIP];    /* the log of that largest offer */
    float *weights[CA_STRIP];
    int32_t *firsts[CA_STRIP]; /* each segment's first target */
    void *memory;              /* NULL if the strip is not kept */
} offers;

typedef struct {
    const ca_transport_problem *problem;
    ca_packed targets;
    offers *strips;
    int64_t strip_count, bytes;
    double reach; /* the cost up to which offers were kept */
    double *base; /* the scalings then */
    float *log_base, *ratios;
} kernel;

struct ca_transport_state {
    kernel *kernels;
    int64_t count;
};

static void forget(void *resource) {
    kernel *k = resource;
    for (int64_t at = 0; at < k->strip_count; at++) {
        free(k->strips[at].memory);
        k->strips[at].memory = NULL;
    }
    k->bytes = 0;
}

static ca_status open_problems(ca_device *device, ca_arena *arena,
                               const ca_transport_problem *problems, int64_t count,
                               ca_transport_state **state) {
    (void)device;
    CA_NEW(arena, *state, 1);
    CA_NEW(arena, (*state)->kernels, count);
    (*state)->count = count;
    for (int64_t at = 0; at < count; at++) {
        kernel *k = &(*state)->kernels[at];
        *k = (kernel){&problems[at], .strip_count = ca_div_up(problems[at].sources.rows, CA_STRIP),
                      .reach = -INFINITY};
        CA_TRY(ca_pack_points(arena, problems[at].targets, &k->targets));
        CA_NEW(arena, k->strips, k->strip_count);
        CA_NEW(arena, k->base, k->targets.padded);
        CA_NEW(arena, k->log_base, k->targets.padded);
        CA_NEW(arena, k->ratios, k->targets.padded);
        CA_TRY(ca_arena_own(arena, k, forget));
    }
    return CA_OK;
}

/* Turns one row's squared distances into weights, and returns its peak. */
CA_SHARED float weigh(const kernel *k, ca_cost cost, float norm, float *weights,
                      const int32_t *firsts, int64_t count) {
    const float steepness = (float)(1 / k->problem->entropy);
    ca_vector peaks = ca_splat(-INFINITY);
    for (int64_t at = 0; at < count; at++) {
        float *segment = weights + at * CA_LANES;
        const float *log_base = k->log_base + firsts[at];
#pragma omp simd
        for (int lane = 0; lane < CA_LANES; lane++)
            segment[lane] = log_base[lane] - ca_cost_of(cost, segment[lane] + norm) * steepness;
        peaks = ca_choose(ca_load(segment) > peaks, ca_load(segment), peaks);
    }
    float peak = -INFINITY;
    for (int lane = 0; lane < CA_LANES; lane++)
        peak = ca_maxf(peak, peaks[lane]);
#pragma omp simd
    for (int64_t at = 0; at < count * CA_LANES; at++) {
        const float exponent = weights[at] - peak;
        weights[at] = exponent < (float)FLOOR ? 0 : ca_exp(exponent);
    }
    return peak;
}

/* Computes a strip's offers in `space`, which has room for every target. */
static offers compute(const kernel *k, int64_t index, float *space) {
    const ca_transport_problem *p = k->problem;
    const ca_strip strip = ca_strip_of(p->sources, index * CA_STRIP, p->sources.rows);
    const int64_t padded = k->targets.padded;
    const double reach = p->cost == CA_COST_SQUARED ? k->reach : k->reach * fabs(k->reach);
    offers made = {0};
    float norms[CA_STRIP], bounds[CA_STRIP];
    for (int64_t row = 0; row < CA_STRIP; row++) {
        norms[row] = ca_squared_norm(strip.rows[row], p->sources.cols);
        bounds[row] = row < strip.count ? (float)reach - norms[row] : -INFINITY;
        made.weights[row] = space + row * padded;
        made.firsts[row] = (int32_t *)(space + CA_STRIP * padded) + row * padded / CA_LANES;
    }
    for (int64_t first = 0; first < padded; first += CA_PANEL) {
        const ca_block block = ca_panel_distances(&strip, &k->targets, first);
        CA_UNROLL
        for (int row = 0; row < CA_STRIP; row++) {
            int64_t count = made.count[row];
            CA_UNROLL
            for (int64_t part = 0; part < CA_PANEL_VECTORS; part++) {
                ca_store(made.weights[row] + count * CA_LANES, block.at[row][part]);
                made.firsts[row][count] = (int32_t)(first + part * CA_LANES);
                count += ca_lanes_below(block.at[row][part], bounds[row]) != 0;
            }
            made.count[row] = (int32_t)count;
        }
    }
    for (int row = 0; row < CA_STRIP; row++)
        made.peak[row] = p->cost == CA_COST_SQUARED
                             ? weigh(k, CA_COST_SQUARED, norms[row], made.weights[row],
                                     made.firsts[row], made.count[row])
                             : weigh(k, CA_COST_EUCLIDEAN, norms[row], made.weights[row],
                                     made.firsts[row], made.count[row]);
    return made;
}

/* Moves a strip's offers to memory of their own, if there is room. */
static void keep(kernel *k, offers *strip) {
    int64_t segments = 0, total;
    for (int row = 0; row < CA_STRIP; row++)
        segments += strip->count[row];
    const int64_t bytes = ca_round_up(1 + segments * (CA_LANES + 1) * 4, 64);
#pragma omp atomic capture
    total = k->bytes += bytes;
    if (total > MOST_BYTES || !(strip->memory = aligned_alloc(64, (size_t)bytes)))
        return;
    float *weights = strip->memory;
    int32_t *firsts = (int32_t *)(weights + segments * CA_LANES);
    for (int row = 0; row < CA_STRIP; row++) {
        const size_t count = (size_t)strip->count[row];
        strip->weights[row] = memcpy(weights, strip->weights[row], count * sizeof(ca_vector));
        strip->firsts[row] = memcpy(firsts, strip->firsts[row], count * sizeof *firsts);
        weights += count * CA_LANES;
        firsts += count;
    }
}

/* Sets the ratios of the scalings to their base, and forgets the offers if they are stale. */
static void follow(kernel *k) {
    const ca_transport_problem *p = k->problem;
    bool stale = p->price + NEGLIGIBLE * p->entropy > k->reach;
    if (!stale) {
        double least = 1, most = 1;
#pragma omp simd reduction(min : least) reduction(max : most)
        for (int64_t at = 0; at < p->targets.rows; at++) {
            const double ratio = p->scalings[at] / k->base[at];
            least = ratio < least ? ratio : least;
            most = ratio > most ? ratio : most;
            k->ratios[at] = (float)ratio;
        }
        stale = most > MOST_SPREAD * least;
    }
    if (!stale)
        return;
    forget(k);
    k->reach = p->price + (NEGLIGIBLE + HEADROOM) * p->entropy;
    for (int64_t at = 0; at < p->targets.rows; at++) {
        k->base[at] = p->scalings[at];
        k->log_base[at] = p->scalings[at] < 1 ? (float)log(p->scalings[at]) : 0;
        k->ratios[at] = 1;
    }
}

/* What each row's weights are multiplied by: as much as the price asks, or as its capacity allows.
 */
static void find_factors(const kernel *k, const offers *strip, float *factors) {
    const float price = (float)(k->problem->price / k->problem->entropy);
    float offered[CA_STRIP];
    for (int row = 0; row < CA_STRIP; row++) {
        ca_vector sum = {0};
        for (int64_t at = 0; at < strip->count[row]; at++)
            sum += ca_load(strip->weights[row] + at * CA_LANES) *
                   ca_load(k->ratios + strip->firsts[row][at]);
        offered[row] = ca_lanes_sum(sum);
    }
    for (int row = 0; row < CA_STRIP; row++)
        factors[row] = ca_minf(ca_exp(price + strip->peak[row]), 1 / offered[row]);
}

/* Adds a thread's sums to a row of the result, and clears them. */
static void deliver(const kernel *k, int64_t group, double *sums) {
    const int64_t targets = k->problem->targets.rows;
    double *received = k->problem->received + group * targets;
#pragma omp critical(ca_transport)
    for (int64_t at = 0; at < targets; at++)
        received[at] += sums[at] * k->ratios[at];
    memset(sums, 0, (size_t)k->targets.padded * sizeof *sums);
}

static void sweep_thread(kernel *k, double *sums, float *space) {
    const ca_transport_problem *p = k->problem;
    int64_t group = 0;
    memset(sums, 0, (size_t)k->targets.padded * sizeof *sums);
    /* A static schedule leaves each strip in one core's cache from sweep to sweep. */
#pragma omp for schedule(static, 4) nowait
    for (int64_t index = 0; index < k->strip_count; index++) {
        offers *strip = &k->strips[index];
        if (!strip->memory) {
            *strip = compute(k, index, space);
            keep(k, strip);
        }
        float factors[CA_STRIP];
        find_factors(k, strip, factors);
        for (int64_t row = 0; row < CA_STRIP; row++) {
            while (p->by_group && strip->count[row] &&
                   index * CA_STRIP + row >= p->starts[group + 1])
                deliver(k, group++, sums);
            const double factor = factors[row];
            for (int64_t at = 0; at < strip->count[row]; at++) {
                const float *weights = strip->weights[row] + at * CA_LANES;
                double *sum = sums + strip->firsts[row][at];
#pragma omp simd
                for (int lane = 0; lane < CA_LANES; lane++)
                    sum[lane] += factor * weights[lane];
            }
        }
    }
    deliver(k, group, sums);
}

static ca_status sweep(ca_device *device, ca_transport_state *state) {
    for (kernel *k = state->kernels; k < state->kernels + state->count; k++) {
        const ca_transport_problem *p = k->problem;
        if (!p->received)
            continue;
        memset(p->received, 0,
               (size_t)((p->by_group ? p->groups : 1) * p->targets.rows) * sizeof *p->received);
        if (!p->sources.rows)
            continue;
        const int64_t padded = k->targets.padded;
        int64_t stride;
        char *space;
        CA_ASSIGN(space, ca_cpu_workspace(device, padded * (8 + CA_STRIP * 5), &stride));
        follow(k);
#pragma omp parallel
        {
            double *sums = (double *)(space + omp_get_thread_num() * stride);
            sweep_thread(k, sums, (float *)(sums + padded));
        }
    }
    return CA_OK;
}

CA_CPU_OPS(transport) = {1, open_problems, sweep};
