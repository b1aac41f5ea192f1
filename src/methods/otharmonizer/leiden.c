/* Counts each batch's Leiden clusters, which tell how coarse its labels are. */
#include "base/random.h"
#include "comm/sample.h"
#include "device/distance.h"
#include "kernels/math.h"
#include "methods/otharmonizer/otharmonizer.h"

#include <igraph.h>

/* igraph 1.0 returns views by value, and takes a second set of weights for directed graphs. */
#if IGRAPH_VERSION_MAJOR >= 1
#define VIEW(type, view, data, count) (*(view) = type##_view(data, count), view)
#define NODE_WEIGHTS(weights) weights, NULL
#else
#define VIEW(type, view, data, count) type##_view(view, data, count)
#define NODE_WEIGHTS(weights) weights
#endif

enum { NEIGHBOURS = 15, ITERATIONS = 2, CHUNK = 16384 }; /* a point is its own first neighbour */

typedef struct {
    int32_t to[NEIGHBOURS];
    float weights[NEIGHBOURS];
} links;

/* UMAP's weights (McInnes 2018): 1 for the nearest, falling at a rate that makes their sum log2 k.
 */
static void weigh(const int32_t *to, const float *squares, int64_t k, int64_t self, links *row) {
    float gaps[NEIGHBOURS + 1], nearest = 0, mean = 0;
    for (int64_t at = 0; at < k; at++)
        if (to[at] != self && nearest == 0)
            nearest = sqrtf(squares[at]);
    for (int64_t at = 0; at <= NEIGHBOURS; at++) {
        const bool counts = at < k && to[at] != self;
        gaps[at] = counts ? ca_maxf(0, sqrtf(squares[at]) - nearest) : INFINITY;
        mean += counts ? gaps[at] / (float)k : 0;
    }
    /* The sum is convex in the rate, so Newton's method from 0 climbs to it. */
    float rate = 0, weights[NEIGHBOURS + 1];
    const float target = log2f((float)k), steepest = mean > 0 ? 1e3F / mean : 0;
    for (int step = 0; step < 12; step++) {
        float excess = -target, slope = 0;
#pragma omp simd reduction(+ : excess, slope)
        for (int at = 0; at <= NEIGHBOURS; at++) {
            const float gap = gaps[at] < INFINITY ? gaps[at] : 0;
            weights[at] = gaps[at] < INFINITY ? ca_exp(-rate * gap) : 0;
            excess += weights[at];
            slope += weights[at] * gap;
        }
        if (excess < 1e-3F || slope <= 0)
            break;
        rate = ca_minf(steepest, rate + excess / slope);
    }
    for (int64_t at = 0; at < NEIGHBOURS; at++) {
        row->to[at] = at < k && to[at] != self ? to[at] : -1;
        row->weights[at] = weights[at];
    }
}

static ca_status find_links(const ca_context *context, ca_arena *arena, ca_matrix points,
                            ca_received *all) {
    CA_ARENA(scratch, context->error);
    const ca_share own = ca_share_of(points.rows, 1, context->comm->rank, context->comm->ranks);
    const int64_t k = ca_min(NEIGHBOURS, points.rows);
    links *rows;
    int32_t *to;
    float *squares;
    CA_NEW_UNSET(&scratch, rows, own.count);
    CA_NEW_UNSET(&scratch, to, CHUNK * k);
    CA_NEW_UNSET(&scratch, squares, CHUNK * k);
    for (int64_t done = 0; done < own.count; done += CHUNK) {
        const int64_t count = ca_min(CHUNK, own.count - done), first = own.first + done;
        CA_TRY(ca_nearest_on_host(context->device, CA_ROWS(points, first, count), points, k, to,
                                  squares));
#pragma omp parallel for
        for (int64_t at = 0; at < count; at++)
            weigh(to + at * k, squares + at * k, k, first + at, &rows[done + at]);
        ca_progress_advance(context->progress, done + count, own.count);
    }
    return ca_comm_gather(context->comm, arena, rows, own.count * (int64_t)sizeof *rows, 0, all);
}

/* Lists each edge once, with the fuzzy union of its two directions. Returns how many there are. */
static int64_t list_edges(const links *rows, int64_t count, igraph_integer_t *ends, double *weights,
                          double *strengths) {
    int64_t edges = 0;
    for (int64_t from = 0; from < count; from++)
        for (int at = 0; at < NEIGHBOURS; at++) {
            const int64_t to = rows[from].to[at];
            int back = 0;
            while (to >= 0 && back < NEIGHBOURS && rows[to].to[back] != from)
                back++;
            if (to < 0 || (back < NEIGHBOURS && to < from))
                continue;
            const double forth = rows[from].weights[at];
            weights[edges] = forth + (back < NEIGHBOURS ? (1 - forth) * rows[to].weights[back] : 0);
            strengths[from] += weights[edges];
            strengths[to] += weights[edges];
            ends[2 * edges] = from;
            ends[2 * edges++ + 1] = to;
        }
    return edges;
}

static igraph_error_t cluster(igraph_integer_t count, const igraph_vector_int_t *ends,
                              const igraph_vector_t *weights, const igraph_vector_t *strengths,
                              int32_t *cluster_of, igraph_integer_t *clusters) {
    igraph_t graph;
    igraph_vector_int_t membership;
    igraph_error_t status = igraph_create(&graph, ends, count, IGRAPH_UNDIRECTED);
    if (status)
        return status;
    status = igraph_vector_int_init(&membership, 0);
    if (!status) {
        /* With strengths as node weights, this resolution makes the objective modularity. */
        const double resolution = 1 / fmax(1e-30, igraph_vector_sum(strengths));
        status = igraph_community_leiden(&graph, weights, NODE_WEIGHTS(strengths), resolution, 0.01,
                                         false, ITERATIONS, &membership, clusters, NULL);
        for (igraph_integer_t at = 0; !status && at < count; at++)
            cluster_of[at] = (int32_t)VECTOR(membership)[at];
        igraph_vector_int_destroy(&membership);
    }
    igraph_destroy(&graph);
    return status;
}

ca_status ca_leiden(const ca_context *context, ca_matrix points, int32_t *cluster_of,
                    int64_t *clusters) {
    CA_ARENA(scratch, context->error);
    ca_received rows;
    CA_TRY(find_links(context, &scratch, points, &rows));
    if (context->comm->rank != 0)
        return CA_OK;
    igraph_integer_t *ends, found = 0;
    double *weights, *strengths;
    CA_NEW_UNSET(&scratch, ends, points.rows * NEIGHBOURS * 2);
    CA_NEW_UNSET(&scratch, weights, points.rows * NEIGHBOURS);
    CA_NEW(&scratch, strengths, points.rows);
    const int64_t edges = list_edges(rows.data, points.rows, ends, weights, strengths);

    /* igraph's own handler would abort the process. */
    igraph_error_handler_t *handler = igraph_set_error_handler(igraph_error_handler_ignore);
    igraph_rng_seed(igraph_rng_default(), ca_random_key(context->seed, "leiden"));
    igraph_vector_int_t end_view;
    igraph_vector_t weight_view, strength_view;
    const igraph_error_t status =
        cluster(points.rows, VIEW(igraph_vector_int, &end_view, ends, 2 * edges),
                VIEW(igraph_vector, &weight_view, weights, edges),
                VIEW(igraph_vector, &strength_view, strengths, points.rows), cluster_of, &found);
    igraph_set_error_handler(handler);
    *clusters = found;
    return status ? ca_fail(context->error, "Leiden clustering: %s", igraph_strerror(status))
                  : CA_OK;
}

ca_status ca_count_clusters(const ca_context *context, const ca_labelled *labelled,
                            ca_matrix embedding, ca_share cells, const int32_t *annotation_of,
                            int64_t most_cells, int64_t *clusters_in) {
    CA_ARENA(scratch, context->error);
    int32_t *batch_of, *cluster_of;
    CA_NEW_UNSET(&scratch, batch_of, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++)
        batch_of[cell] = annotation_of[cell] < 0 ? -1 : labelled->batch_of[annotation_of[cell]];
    ca_sample sample;
    ca_matrix points;
    int64_t clusters = 0;
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(context->seed, "cells to cluster"), batch_of,
                            cells.total, labelled->batches, most_cells, &sample));
    CA_TRY(ca_sample_points(context, &scratch, embedding, cells, &sample, &points));
    CA_NEW(&scratch, cluster_of, sample.count);
    CA_TRY(ca_leiden(context, points, cluster_of, &clusters));
    int64_t *last_batch; /* seen in each cluster, plus 1 */
    CA_NEW(&scratch, last_batch, clusters);
    for (int64_t batch = 0; clusters && batch < labelled->batches; batch++) {
        clusters_in[batch] = 0;
        for (int64_t at = sample.starts[batch]; at < sample.starts[batch + 1]; at++) {
            clusters_in[batch] += last_batch[cluster_of[at]] != batch + 1;
            last_batch[cluster_of[at]] = batch + 1;
        }
    }
    return CA_OK;
}
