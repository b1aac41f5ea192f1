#include "align/markers.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum { FEWEST_CELLS = 3 };
static const double LEAST_EFFECT = 0.25;  /* in every study */
static const double ADDED_VARIANCE = 0.1; /* so that a gene seen in a handful of cells cannot win */

/* The cells of some annotations, as sums by gene. */
typedef struct {
    double cells, *sums, *squares;
} pool;

enum { INSIDE, OTHERS, SIBLINGS, POOLS };

typedef struct {
    const ca_tree *tree;
    const ca_labelled *labelled;
    const ca_profiles *profiles;
    int64_t all_genes;
    int64_t genes, *gene_of; /* those that may still mark the node; the arrays below follow them */
    pool pools[POOLS];
    double *effects, *totals, *least;
    int64_t *studies;
} finder;

static void add_annotation(const finder *f, int64_t annotation, pool *to) {
    const double cells = (double)f->profiles->cells[annotation];
    const double *means = f->profiles->means + annotation * f->all_genes;
    const double *variances = f->profiles->variances + annotation * f->all_genes;
    to->cells += cells;
#pragma omp simd
    for (int64_t gene = 0; gene < f->genes; gene++) {
        const double mean = means[f->gene_of[gene]];
        to->sums[gene] += cells * mean;
        to->squares[gene] += (cells - 1) * variances[f->gene_of[gene]] + cells * mean * mean;
    }
}

/* Labels above the node may hold its cells too, so they are on neither side. */
static bool fill_pools(finder *f, int32_t node, int64_t batch) {
    const int64_t first = f->labelled->batch_starts[batch],
                  end = f->labelled->batch_starts[batch + 1];
    int64_t inside = 0;
    for (int64_t at = first; at < end; at++)
        inside +=
            ca_tree_contains(f->tree, node, f->tree->node_of[at]) ? f->profiles->cells[at] : 0;
    if (inside < FEWEST_CELLS)
        return false;
    for (pool *p = f->pools; p < f->pools + POOLS; p++) {
        p->cells = 0;
        memset(p->sums, 0, (size_t)f->genes * sizeof *p->sums);
        memset(p->squares, 0, (size_t)f->genes * sizeof *p->squares);
    }
    for (int64_t at = first; at < end; at++) {
        const int32_t own = f->tree->node_of[at], parent = f->tree->parent[node];
        if (ca_tree_contains(f->tree, node, own)) {
            add_annotation(f, at, &f->pools[INSIDE]);
        } else if (!ca_tree_contains(f->tree, own, node)) {
            add_annotation(f, at, &f->pools[OTHERS]);
            if (parent != CA_ROOT && ca_tree_contains(f->tree, parent, own))
                add_annotation(f, at, &f->pools[SIBLINGS]);
        }
    }
    return f->pools[OTHERS].cells >= FEWEST_CELLS;
}

/* Lowers each gene's effect to that against one pool. */
static void contrast(const finder *f, const pool *out) {
    const pool *in = &f->pools[INSIDE];
#pragma omp simd
    for (int64_t gene = 0; gene < f->genes; gene++) {
        const double high = in->sums[gene] / in->cells, low = out->sums[gene] / out->cells;
        const double spread = in->squares[gene] / in->cells - high * high +
                              out->squares[gene] / out->cells - low * low;
        const double effect = (high - low) / sqrt(spread / 2 + ADDED_VARIANCE);
        f->effects[gene] = effect < f->effects[gene] ? effect : f->effects[gene];
    }
}

/* Rounding keeps the order of equal genes the same on any number of ranks. */
static void offer(ca_node_markers *found, ca_marker marker) {
    marker.effect = round(marker.effect * 1e4) / 1e4;
    marker.least_effect = round(marker.least_effect * 1e4) / 1e4;
    int32_t at = found->count < CA_MOST_MARKERS ? found->count++ : CA_MOST_MARKERS;
    for (; at > 0 && found->markers[at - 1].effect < marker.effect; at--)
        if (at < CA_MOST_MARKERS)
            found->markers[at] = found->markers[at - 1];
    if (at < CA_MOST_MARKERS)
        found->markers[at] = marker;
}

static void mark_node(finder *f, int32_t node, ca_node_markers *found) {
    f->genes = f->all_genes;
    for (int64_t gene = 0; gene < f->genes; gene++) {
        f->gene_of[gene] = gene;
        f->totals[gene] = 0;
        f->studies[gene] = 0;
        f->least[gene] = INFINITY;
    }
    for (int64_t batch = 0; batch < f->labelled->batches; batch++) {
        if (!fill_pools(f, node, batch))
            continue;
        const bool *measured = f->profiles->measured[f->labelled->batch_starts[batch]];
        for (int64_t gene = 0; gene < f->genes; gene++)
            f->effects[gene] = INFINITY;
        contrast(f, &f->pools[OTHERS]);
        if (f->pools[SIBLINGS].cells >= FEWEST_CELLS)
            contrast(f, &f->pools[SIBLINGS]);
        int64_t left = 0;
        for (int64_t gene = 0; gene < f->genes; gene++) {
            const bool counts = measured[f->gene_of[left] = f->gene_of[gene]];
            f->studies[left] = f->studies[gene] + counts;
            f->totals[left] = f->totals[gene] + (counts ? f->effects[gene] : 0);
            f->least[left] =
                counts && f->effects[gene] < f->least[gene] ? f->effects[gene] : f->least[gene];
            left += f->least[left] >= LEAST_EFFECT;
        }
        f->genes = left;
    }
    for (int64_t gene = 0; gene < f->genes; gene++)
        if (f->studies[gene])
            offer(found, (ca_marker){f->gene_of[gene], f->totals[gene] / (double)f->studies[gene],
                                     f->least[gene], f->studies[gene]});
}

static ca_status finder_new(ca_arena *arena, const ca_tree *tree, const ca_labelled *labelled,
                            finder *f) {
    *f = (finder){tree, labelled, &labelled->profiles, .all_genes = labelled->profiles.genes};
    for (pool *p = f->pools; p < f->pools + POOLS; p++) {
        CA_NEW_UNSET(arena, p->sums, 2 * f->all_genes);
        p->squares = p->sums + f->all_genes;
    }
    CA_NEW_UNSET(arena, f->gene_of, f->all_genes);
    CA_NEW_UNSET(arena, f->effects, f->all_genes);
    CA_NEW_UNSET(arena, f->totals, f->all_genes);
    CA_NEW_UNSET(arena, f->least, f->all_genes);
    CA_NEW_UNSET(arena, f->studies, f->all_genes);
    return CA_OK;
}

ca_status ca_find_node_markers(const ca_tree *tree, const ca_labelled *labelled, int32_t node,
                               ca_node_markers *markers, ca_error *error) {
    CA_ARENA(scratch, error);
    finder f;
    CA_TRY(finder_new(&scratch, tree, labelled, &f));
    markers->count = 0;
    mark_node(&f, node, markers);
    return CA_OK;
}

ca_status ca_find_markers(ca_comm *comm, ca_arena *arena, const ca_tree *tree,
                          const ca_labelled *labelled, ca_node_markers **markers) {
    CA_ARENA(scratch, comm->error);
    const ca_share nodes = ca_share_of(tree->nodes, 1, comm->rank, comm->ranks);
    finder *finders;
    ca_node_markers *own;
    ca_received all;
    CA_NEW(&scratch, own, nodes.count);
    CA_NEW(&scratch, finders, omp_get_max_threads());
    for (int thread = 0; thread < omp_get_max_threads(); thread++)
        CA_TRY(finder_new(&scratch, tree, labelled, &finders[thread]));
#pragma omp parallel for schedule(dynamic)
    for (int64_t node = ca_max(nodes.first, CA_ROOT + 1); node < nodes.first + nodes.count;
         node++) {
        finder f = finders[omp_get_thread_num()];
        mark_node(&f, (int32_t)node, &own[node - nodes.first]);
    }
    CA_TRY(ca_comm_gather(comm, arena, own, nodes.count * (int64_t)sizeof *own, 0, &all));
    *markers = all.data;
    return CA_OK;
}
