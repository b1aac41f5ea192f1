/*
 * Keeping a sorted list costs more than a distance does, and points that come in the order of
 * their types would enter it by the hundred. So a query first has its distances to a whole stretch
 * of points. Their minima over interleaved sets bound its k-th nearest, and few pass that bound.
 */
#include "device/distance.h"

#include "cpu/ops/lanes.h"
#include "cpu/ops/panels.h"

#include <float.h>

/* A band of queries meets a stretch of points while that is in the second-level cache. */
enum { BAND = 8 * CA_STRIP, STRETCH = 3072, WORD = 64 };

/* Rows of squares lie a line more than a stretch apart, or they would share sets of the cache. */
enum { STRIDE = STRETCH + 16, MOST_VECTORS = CA_MOST_NEIGHBOURS / CA_LANES };

/* A query's nearest so far, in rising order. The indices are integers, moved as if floats. */
typedef struct {
    struct {
        ca_vector squares, indices;
    } parts[MOST_VECTORS];
} shortlist;

/* Turns dot products into squared distances, less the query's norm. Finds the sets' minima. */
CA_SHARED void find_squares(float *restrict dots, const float *restrict norms, int64_t count,
                            int64_t vectors, ca_vector *restrict minima) {
    for (int64_t part = 0; part < vectors; part++) {
        ca_vector least = ca_splat(INFINITY);
        for (int64_t at = part * CA_LANES; at < count; at += vectors * CA_LANES) {
            const ca_vector squares = ca_load(norms + at) - 2 * ca_load(dots + at);
            ca_store(dots + at, squares);
            least = ca_lesser(squares, least);
        }
        minima[part] = least;
    }
    for (int64_t at = ca_round_up(count, CA_LANES); at % WORD; at += CA_LANES)
        ca_store(dots + at, ca_splat(INFINITY));
}

/* A little more than the k-th least of some values. */
CA_SHARED float bound_of(const ca_vector *values, int64_t vectors, int64_t k) {
    ca_vector most = ca_splat(-FLT_MAX);
    for (int64_t part = 0; part < vectors; part++) {
        ca_mask ranks = {0};
        for (int64_t other = 0; other < vectors; other++) {
            CA_UNROLL
            for (int lane = 0; lane < CA_LANES; lane++)
                ranks -= values[part] > values[other][lane];
        }
        most = ca_choose(ranks < (int32_t)k, ca_greater(values[part], most), most);
    }
    const float bound = ca_lanes_greatest(most);
    return bound + (fabsf(bound) * FLT_EPSILON + FLT_MIN);
}

/* Lists the places of the squares below a bound. Most words have none, and few have several. */
CA_SHARED int64_t find_near(const float *squares, int64_t count, float bound, int32_t *near) {
    int64_t found = 0;
    for (int32_t first = 0; first < count; first += WORD) {
        uint64_t lanes = 0;
        CA_UNROLL
        for (int at = 0; at < WORD; at += CA_LANES)
            lanes |= (uint64_t)ca_lanes_below(ca_load(squares + first + at), bound) << at;
        do {
            CA_UNROLL
            for (int taken = 0; taken < 2; taken++, lanes &= lanes - 1) {
                near[found] = first + __builtin_ctzll(lanes | 1ULL << (WORD - 1));
                found += lanes != 0;
            }
        } while (lanes);
    }
    return found;
}

/* Inserts points without a branch, since none could be foreseen. */
CA_SHARED void admit(shortlist *restrict list, int64_t vectors, const float *restrict squares,
                     const int32_t *restrict near, int64_t count, int64_t first) {
    for (const int32_t *point = near; point < near + count; point++) {
        const ca_vector square = ca_splat(squares[*point]);
        const ca_vector index = (ca_vector)((ca_mask){0} + (int32_t)(first + *point));
        ca_vector last_squares = ca_splat(-INFINITY), last_indices = {0};
        for (int64_t at = 0; at < vectors; at++) {
            const ca_vector own = list->parts[at].squares, indices = list->parts[at].indices;
            const ca_vector up = (ca_vector)ca_lanes_up((ca_mask)last_squares, (ca_mask)own);
            const ca_vector moved = (ca_vector)ca_lanes_up((ca_mask)last_indices, (ca_mask)indices);
            list->parts[at].squares = ca_lesser(ca_greater(up, square), own);
            list->parts[at].indices =
                ca_choose(own > square, ca_choose(up > square, moved, index), indices);
            last_squares = own;
            last_indices = indices;
        }
    }
}

static void search(const ca_strip *strip, const ca_packed *points, int64_t first, int64_t count,
                   shortlist *lists, int64_t k) {
    const int64_t last = (k - 1) / CA_LANES, vectors = ca_div_up(2 * k, CA_LANES);
    _Alignas(64) float squares[CA_STRIP][STRIDE];
    ca_vector minima[CA_STRIP][2 * MOST_VECTORS];
    float bounds[CA_STRIP];
    int32_t near[STRETCH + 1];
    ca_strip_dots(strip, points, first, count, squares[0], STRIDE);
    for (int64_t row = 0; row < strip->count; row++)
        find_squares(squares[row], points->norms + first, count, vectors, minima[row]);
    for (int64_t row = 0; row < strip->count; row++)
        bounds[row] = ca_minf(bound_of(minima[row], vectors, k),
                              lists[row].parts[last].squares[(k - 1) % CA_LANES]);
    for (int64_t row = 0; row < strip->count; row++) {
        const int64_t found = find_near(squares[row], count, bounds[row], near);
        if (last == 0)
            admit(&lists[row], 1, squares[row], near, found, first);
        else
            admit(&lists[row], last + 1, squares[row], near, found, first);
    }
}

static ca_status nearest(ca_device *device, ca_matrix queries, ca_matrix points, ca_ints indices,
                         ca_matrix squares) {
    CA_ARENA(scratch, device->error);
    ca_packed packed;
    CA_TRY(ca_pack_points(&scratch, points, &packed));
    const int64_t k = squares.cols;
#pragma omp parallel for schedule(dynamic)
    for (int64_t top = 0; top < queries.rows; top += BAND) {
        const int64_t bottom = ca_min(top + BAND, queries.rows);
        shortlist lists[BAND];
        for (int64_t row = 0; row < bottom - top; row++)
            for (int64_t at = 0; at < ca_div_up(k, CA_LANES); at++) {
                lists[row].parts[at].squares = ca_splat(INFINITY);
                lists[row].parts[at].indices = (ca_vector){0};
            }
        for (int64_t first = 0; first < points.rows; first += STRETCH)
            for (int64_t row = top; row < bottom; row += CA_STRIP) {
                const ca_strip strip = ca_strip_of(queries, row, bottom);
                search(&strip, &packed, first, ca_min(STRETCH, points.rows - first),
                       lists + (row - top), k);
            }
        for (int64_t row = top; row < bottom; row++) {
            const float norm = ca_squared_norm(queries.data + row * queries.stride, queries.cols);
            for (int64_t at = 0; at < k; at++) {
                const __typeof__(*lists->parts) *part = &lists[row - top].parts[at / CA_LANES];
                squares.data[row * squares.stride + at] =
                    ca_maxf(0, part->squares[at % CA_LANES] + norm);
                indices.data[row * k + at] = ((ca_mask)part->indices)[at % CA_LANES];
            }
        }
    }
    return CA_OK;
}

CA_CPU_OPS(distance) = {nearest};
