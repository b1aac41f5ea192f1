#include "align/markers.h"

#include "base/order.h"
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

/* A tree's annotations by batch and then in pre-order, so that a batch's part of a subtree is a
 * run. */
struct ca_marker_index {
    const ca_tree *tree;
    const ca_labelled *labelled;
    ca_outline outline;
    int32_t *annotations, *places; /* the latter of their nodes */
    pool *batches;                 /* all of each one's cells */
};

typedef struct {
    const ca_marker_index *index;
    const ca_profiles *profiles;
    int64_t all_genes;
    int64_t genes, *gene_of; /* those that may still mark the node; the arrays below follow them */
    pool inside, outside;
    double *effects, *totals, *least;
    int64_t *studies;
} finder;

/* Adds its cells on some genes or, if `gene_of` is NULL, on all; or takes them away. */
CA_VECTORIZED static void add_annotation(const ca_profiles *profiles, int64_t annotation,
                                         double sign, const int64_t *gene_of, int64_t genes,
                                         pool *to) {
    const double cells = (double)profiles->cells[annotation];
    const double *means = profiles->means + annotation * profiles->genes;
    const double *variances = profiles->variances + annotation * profiles->genes;
    to->cells += sign * cells;
#pragma omp simd
    for (int64_t gene = 0; gene < genes; gene++) {
        const int64_t at = gene_of ? gene_of[gene] : gene;
        to->sums[gene] += sign * cells * means[at];
        to->squares[gene] += sign * ((cells - 1) * variances[at] + cells * means[at] * means[at]);
    }
}

/* Where a batch's annotations begin whose nodes are at a place of the pre-order, or later. */
static int64_t first_from(const ca_marker_index *index, int64_t batch, int32_t place) {
    const int64_t *range = index->labelled->batch_starts + batch;
    return ca_first_at_least(index->places, range[0], range[1], place);
}

/* Of a batch's annotations, those of the nodes from one place of the pre-order up to another. */
static void add_places(const finder *f, int64_t batch, int32_t first, int32_t end, double sign,
                       pool *to) {
    const ca_marker_index *index = f->index;
    for (int64_t at = first_from(index, batch, first);
         at < index->labelled->batch_starts[batch + 1] && index->places[at] < end; at++)
        add_annotation(f->profiles, index->annotations[at], sign, f->gene_of, f->genes, to);
}

static void empty(const finder *f, pool *p) {
    p->cells = 0;
    memset(p->sums, 0, (size_t)f->genes * sizeof *p->sums);
    memset(p->squares, 0, (size_t)f->genes * sizeof *p->squares);
}

/* Labels above the node may hold its cells too, so they are on neither side. */
static bool pool_others(finder *f, int32_t node, int64_t batch) {
    const ca_marker_index *index = f->index;
    const int32_t *place = index->outline.place, end = place[node] + index->outline.size[node];
    if (first_from(index, batch, place[node]) == first_from(index, batch, end))
        return false;
    const pool *all = &index->batches[batch];
    empty(f, &f->inside);
    add_places(f, batch, place[node], end, 1, &f->inside);
    f->outside.cells = all->cells - f->inside.cells;
    for (int64_t gene = 0; gene < f->genes; gene++) {
        f->outside.sums[gene] = all->sums[f->gene_of[gene]] - f->inside.sums[gene];
        f->outside.squares[gene] = all->squares[f->gene_of[gene]] - f->inside.squares[gene];
    }
    for (int32_t above = index->tree->parent[node]; above > CA_ROOT;
         above = index->tree->parent[above])
        add_places(f, batch, place[above], place[above] + 1, -1, &f->outside);
    return f->inside.cells >= FEWEST_CELLS && f->outside.cells >= FEWEST_CELLS;
}

static bool pool_siblings(finder *f, int32_t node, int64_t batch) {
    const int32_t *place = f->index->outline.place, *size = f->index->outline.size;
    const int32_t parent = f->index->tree->parent[node];
    if (parent == CA_ROOT)
        return false;
    empty(f, &f->outside);
    add_places(f, batch, place[parent] + 1, place[node], 1, &f->outside);
    add_places(f, batch, place[node] + size[node], place[parent] + size[parent], 1, &f->outside);
    return f->outside.cells >= FEWEST_CELLS;
}

/* Lowers each gene's effect to that against the outside, and drops the genes that fall short. */
static void contrast(finder *f, const bool *measured) {
    const pool *in = &f->inside, *out = &f->outside;
#pragma omp simd
    for (int64_t gene = 0; gene < f->genes; gene++) {
        const double high = in->sums[gene] / in->cells, low = out->sums[gene] / out->cells;
        const double spread = in->squares[gene] / in->cells - high * high +
                              out->squares[gene] / out->cells - low * low;
        const double effect = (high - low) / sqrt(spread / 2 + ADDED_VARIANCE);
        f->effects[gene] = effect < f->effects[gene] ? effect : f->effects[gene];
    }
    int64_t left = 0;
    for (int64_t gene = 0; gene < f->genes; gene++) {
        if (measured[f->gene_of[gene]] && f->effects[gene] < LEAST_EFFECT)
            continue;
        double *columns[] = {in->sums, in->squares, f->effects, f->totals, f->least};
        for (int64_t at = 0; at < CA_COUNT(columns); at++)
            columns[at][left] = columns[at][gene];
        f->studies[left] = f->studies[gene];
        f->gene_of[left++] = f->gene_of[gene];
    }
    f->genes = left;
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
    const ca_labelled *labelled = f->index->labelled;
    for (int64_t batch = 0; batch < labelled->batches && f->genes; batch++) {
        if (!pool_others(f, node, batch))
            continue;
        const bool *measured = f->profiles->measured[labelled->batch_starts[batch]];
        for (int64_t gene = 0; gene < f->genes; gene++)
            f->effects[gene] = INFINITY;
        contrast(f, measured);
        if (pool_siblings(f, node, batch))
            contrast(f, measured);
        for (int64_t gene = 0; gene < f->genes; gene++)
            if (measured[f->gene_of[gene]]) {
                f->studies[gene]++;
                f->totals[gene] += f->effects[gene];
                f->least[gene] = fmin(f->least[gene], f->effects[gene]);
            }
    }
    for (int64_t gene = 0; gene < f->genes; gene++)
        if (f->studies[gene])
            offer(found, (ca_marker){f->gene_of[gene], f->totals[gene] / (double)f->studies[gene],
                                     f->least[gene], f->studies[gene]});
}

static ca_status pool_new(ca_arena *arena, int64_t genes, pool *p) {
    CA_NEW(arena, p->sums, 2 * genes);
    p->squares = p->sums + genes;
    return CA_OK;
}

ca_status ca_marker_index_new(ca_arena *arena, const ca_tree *tree, const ca_labelled *labelled,
                              ca_marker_index **index) {
    CA_ARENA(scratch, arena->error);
    const ca_profiles *profiles = &labelled->profiles;
    ca_marker_index *self;
    int64_t *next;
    CA_NEW(arena, self, 1);
    *self = (ca_marker_index){tree, .labelled = labelled};
    CA_TRY(ca_outline_new(arena, tree, NULL, &self->outline));
    CA_NEW_UNSET(arena, self->annotations, labelled->count);
    CA_NEW_UNSET(arena, self->places, labelled->count);
    CA_NEW(arena, self->batches, labelled->batches);
    CA_NEW_COPY(&scratch, next, labelled->batch_starts, labelled->batches);
    for (int32_t place = 0; place < tree->nodes; place++) {
        const int64_t *range = self->outline.starts + self->outline.order[place];
        for (const int64_t *own = self->outline.members + range[0];
             own < self->outline.members + range[1]; own++) {
            const int64_t at = next[labelled->batch_of[*own]]++;
            self->annotations[at] = (int32_t)*own;
            self->places[at] = place;
        }
    }
    for (int64_t batch = 0; batch < labelled->batches; batch++)
        CA_TRY(pool_new(arena, profiles->genes, &self->batches[batch]));
    for (int32_t at = 0; at < labelled->count && profiles->genes; at++)
        add_annotation(profiles, at, 1, NULL, profiles->genes,
                       &self->batches[labelled->batch_of[at]]);
    *index = self;
    return CA_OK;
}

static ca_status finder_new(ca_arena *arena, const ca_marker_index *index, finder *f) {
    const ca_profiles *profiles = &index->labelled->profiles;
    *f = (finder){index, profiles, .all_genes = profiles->genes};
    CA_TRY(pool_new(arena, f->all_genes, &f->inside));
    CA_TRY(pool_new(arena, f->all_genes, &f->outside));
    CA_NEW_UNSET(arena, f->gene_of, f->all_genes);
    CA_NEW_UNSET(arena, f->effects, f->all_genes);
    CA_NEW_UNSET(arena, f->totals, f->all_genes);
    CA_NEW_UNSET(arena, f->least, f->all_genes);
    CA_NEW_UNSET(arena, f->studies, f->all_genes);
    return CA_OK;
}

ca_status ca_find_node_markers(const ca_marker_index *index, int32_t node, ca_node_markers *markers,
                               ca_error *error) {
    CA_ARENA(scratch, error);
    finder f;
    CA_TRY(finder_new(&scratch, index, &f));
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
    ca_marker_index *index;
    CA_TRY(ca_marker_index_new(&scratch, tree, labelled, &index));
    CA_NEW(&scratch, own, nodes.count);
    CA_NEW(&scratch, finders, omp_get_max_threads());
    for (int thread = 0; thread < omp_get_max_threads(); thread++)
        CA_TRY(finder_new(&scratch, index, &finders[thread]));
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
