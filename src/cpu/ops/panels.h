/*
 * Products of a few rows with a narrow panel, summed in registers. Unlike BLAS, they let a caller
 * use each result where it is made, and round an element alike wherever it stands.
 */
#ifndef CA_CPU_OPS_PANELS_H
#define CA_CPU_OPS_PANELS_H

#include "cpu/ops/simd.h"

enum {
    CA_STRIP = 6,
    CA_PANEL_VECTORS = CA_REGISTERS / 8,
    CA_PANEL = CA_PANEL_VECTORS * CA_LANES,
};

typedef struct {
    ca_vector at[CA_STRIP][CA_PANEL_VECTORS];
} ca_block;

/* Up to CA_STRIP rows. The last stands in for those that are missing. */
typedef struct {
    const float *rows[CA_STRIP];
    int64_t count;
} ca_strip;

CA_SHARED ca_strip ca_strip_of(ca_matrix matrix, int64_t first, int64_t end) {
    ca_strip strip = {.count = ca_min(CA_STRIP, end - first)};
    for (int64_t row = 0; row < CA_STRIP; row++)
        strip.rows[row] = matrix.data + (first + ca_min(row, strip.count - 1)) * matrix.stride;
    return strip;
}

/* The strip times the first vectors of a panel of `depth` rows, each CA_PANEL wide. */
CA_SHARED ca_block ca_multiply_vectors(const ca_strip *strip, const float *panel, int64_t depth,
                                       int vectors) {
    ca_block block = {0};
    for (int64_t step = 0; step < depth; step++) {
        CA_UNROLL
        for (int row = 0; row < CA_STRIP; row++) {
            CA_UNROLL
            for (int64_t part = 0; part < vectors; part++)
                block.at[row][part] +=
                    strip->rows[row][step] * ca_load(panel + step * CA_PANEL + part * CA_LANES);
        }
    }
    return block;
}

CA_SHARED ca_block ca_multiply_panel(const ca_strip *strip, const float *panel, int64_t depth) {
    return ca_multiply_vectors(strip, panel, depth, CA_PANEL_VECTORS);
}

/* Points as panels, each holding CA_PANEL of them coordinate by coordinate. */
typedef struct {
    float *panels;
    float *norms; /* squared; infinite for the padding, which is thus never near */
    int64_t padded, depth;
} ca_packed;

static inline float ca_squared_norm(const float *point, int64_t depth) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t at = 0; at < depth; at++)
        sum += point[at] * point[at];
    return sum;
}

static inline ca_status ca_pack_points(ca_arena *arena, ca_matrix points, ca_packed *packed) {
    *packed = (ca_packed){.padded = ca_round_up(points.rows, CA_PANEL), .depth = points.cols};
    CA_NEW(arena, packed->panels, packed->padded * points.cols);
    CA_NEW_UNSET(arena, packed->norms, packed->padded);
    for (int64_t row = 0; row < points.rows; row++) {
        const float *point = points.data + row * points.stride;
        float *lane = packed->panels + (row - row % CA_PANEL) * points.cols + row % CA_PANEL;
        for (int64_t at = 0; at < points.cols; at++)
            lane[at * CA_PANEL] = point[at];
        packed->norms[row] = ca_squared_norm(point, points.cols);
    }
    for (int64_t row = points.rows; row < packed->padded; row++)
        packed->norms[row] = INFINITY;
    return CA_OK;
}

/* Squared distances from a strip to the panel that starts at point `first`, less the strip's norms.
 */
CA_SHARED ca_block ca_panel_distances(const ca_strip *strip, const ca_packed *points,
                                      int64_t first) {
    ca_block block =
        ca_multiply_panel(strip, points->panels + first * points->depth, points->depth);
    CA_UNROLL
    for (int row = 0; row < CA_STRIP; row++) {
        CA_UNROLL
        for (int64_t part = 0; part < CA_PANEL_VECTORS; part++)
            block.at[row][part] =
                ca_load(points->norms + first + part * CA_LANES) - 2 * block.at[row][part];
    }
    return block;
}

CA_SHARED void ca_store_dots(const ca_strip *strip, const float *panel, int64_t depth, int vectors,
                             float *dots, int64_t stride) {
    const ca_block block = ca_multiply_vectors(strip, panel, depth, vectors);
    CA_UNROLL
    for (int row = 0; row < CA_STRIP; row++) {
        CA_UNROLL
        for (int64_t part = 0; part < vectors; part++)
            ca_store(dots + row * stride + part * CA_LANES, block.at[row][part]);
    }
}

/*
 * CA_STRIP rows of dot products with `count` points, in whole vectors. `first` starts a panel.
 * Inlined, it would share the registers with its caller, and it needs them all.
 */
__attribute__((noinline, unused)) static void ca_strip_dots(const ca_strip *strip,
                                                            const ca_packed *points, int64_t first,
                                                            int64_t count, float *dots,
                                                            int64_t stride) {
    for (int64_t at = 0; at < count; at += CA_PANEL) {
        const int64_t left = ca_min(CA_PANEL_VECTORS, ca_div_up(count - at, CA_LANES));
        CA_UNROLL
        for (int vectors = CA_PANEL_VECTORS; vectors > 0; vectors--)
            if (vectors == left)
                ca_store_dots(strip, points->panels + (first + at) * points->depth, points->depth,
                              vectors, dots + at, stride);
    }
}

#endif
