#include "pipeline/matrix/overlaps.h"

#include "base/order.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Two batches meet on at least this share of the genes that they have in common. */
static const double LEAST_KEPT = 0.5;

/* Each overlap costs an integration. Past this many, pairs make do with ever fewer of their genes.
 */
enum { MANY_OVERLAPS = 16 };

/* Fewer shared genes place nothing. The more are needed unless they are half of a panel. */
enum { FEWEST_OF_PANEL = 20, FEWEST_SHARED = 50 };

/* A smaller batch does not decide which genes the others are embedded on. */
enum { FEWEST_CELLS = 50 };

static int64_t fewest_shared(int64_t one, int64_t other) {
    return ca_min(CLAMP(ca_min(one, other) / 2, FEWEST_OF_PANEL, FEWEST_SHARED),
                  ca_div_up(ca_max(one, other), 2));
}

static int64_t fewest_kept(int64_t shared, double share) {
    return (int64_t)ceil(share * (double)ca_min(shared, CA_AMPLE_GENES));
}

static ca_status overlap_new(ca_arena *arena, const ca_batch_genes *all, int64_t first,
                             ca_overlap *overlap) {
    CA_NEW(arena, overlap->has_batch, all->batches);
    CA_NEW_UNSET(arena, overlap->has_gene, all->genes);
    memcpy(overlap->has_gene, all->genes_of[first], (size_t)all->genes);
    overlap->has_batch[first] = true;
    overlap->genes = ca_count_genes(overlap->has_gene, all->genes);
    return CA_OK;
}

/* Adds a batch, unless that leaves too few genes. */
static void offer(ca_overlap *overlap, const ca_batch_genes *all, int64_t batch, int64_t fewest) {
    const int64_t left = ca_count_shared_genes(overlap->has_gene, all->genes_of[batch], all->genes);
    if (left < fewest)
        return;
    ca_intersect_genes(overlap->has_gene, all->genes_of[batch], all->genes);
    overlap->has_batch[batch] = true;
    overlap->genes = left;
}

ca_status ca_genes_of_batches(ca_arena *arena, const ca_studies *studies,
                              const ca_coverage *coverage, const bool ***genes_of) {
    CA_ARENA(scratch, arena->error);
    int32_t *latest; /* each batch's set */
    bool **own;      /* each batch's genes, once it has had two sets */
    CA_NEW(&scratch, latest, studies->batches.count);
    CA_NEW(&scratch, own, studies->batches.count);
    CA_NEW(arena, *genes_of, studies->batches.count);
    for (int64_t cell = 0; cell < studies->cells.total; cell++) {
        const int32_t batch = studies->batch_of[cell], set = coverage->set_of[cell];
        if (batch < 0 || ca_is_excluded(studies, cell))
            continue;
        const bool **genes = *genes_of + batch;
        if (!*genes) {
            *genes = ca_gene_set(coverage, set);
        } else if (latest[batch] != set) {
            if (!own[batch]) {
                CA_NEW_UNSET(arena, own[batch], coverage->genes);
                *genes = memcpy(own[batch], *genes, (size_t)coverage->genes);
            }
            ca_intersect_genes(own[batch], ca_gene_set(coverage, set), coverage->genes);
        }
        latest[batch] = set;
    }
    return CA_OK;
}

static ca_status order_by_genes(ca_arena *arena, const ca_batch_genes *all, int64_t **order) {
    CA_ARENA(scratch, arena->error);
    double *keys;
    CA_NEW_UNSET(&scratch, keys, all->batches);
    CA_NEW_UNSET(arena, *order, all->batches);
    for (int64_t batch = 0; batch < all->batches; batch++)
        keys[batch] = -(double)ca_count_genes(all->genes_of[batch], all->genes);
    ca_order_rising(keys, all->batches, *order);
    return CA_OK;
}

static ca_status find_core(ca_arena *arena, const int64_t *sizes, ca_batch_genes *found) {
    CA_ARENA(scratch, arena->error);
    int64_t *order, largest = 0, first = 0;
    CA_TRY(order_by_genes(&scratch, found, &order));
    for (int64_t batch = 0; batch < found->batches; batch++)
        largest = ca_max(largest, sizes[batch]);
    while (sizes[order[first]] < ca_min(largest, FEWEST_CELLS))
        first++;
    CA_TRY(overlap_new(arena, found, order[first], &found->core));
    const int64_t fewest = fewest_kept(found->core.genes, LEAST_KEPT);
    for (int64_t at = 0; at < found->batches; at++)
        offer(&found->core, found, order[at], fewest);
    return CA_OK;
}

static ca_status refuse_batch(const ca_studies *studies, int64_t batch, int64_t shared,
                              int64_t needed, ca_error *error) {
    int64_t cell = 0;
    while (studies->batch_of[cell] != batch)
        cell++;
    const ca_study_file *file = studies->files;
    while (cell < file->first || cell >= file->first + file->cells)
        file++;
    return ca_fail(error,
                   "%s: the study '%s' shares only %" PRId64 " genes with the widest studies, and "
                   "needs %" PRId64
                   " to be placed; check that they name genes alike, or leave it out",
                   file->path, studies->batches.items[batch], shared, needed);
}

ca_status ca_batch_genes_find(ca_arena *arena, const ca_studies *studies,
                              const ca_coverage *coverage, ca_batch_genes *found) {
    CA_ARENA(scratch, arena->error);
    int64_t *sizes;
    *found = (ca_batch_genes){studies->batches.count, .genes = coverage->genes};
    if (!found->batches) {
        found->core = (ca_overlap){.has_gene = ca_gene_set(coverage, coverage->set_of[0])};
        found->core.genes = ca_count_genes(found->core.has_gene, found->genes);
        return CA_OK;
    }
    CA_NEW(&scratch, sizes, found->batches);
    for (int64_t cell = 0; cell < studies->cells.total; cell++)
        if (studies->batch_of[cell] >= 0 && !ca_is_excluded(studies, cell))
            sizes[studies->batch_of[cell]] +=
                !studies->labels.count || studies->label_of[cell] >= 0;
    CA_TRY(ca_genes_of_batches(arena, studies, coverage, &found->genes_of));
    CA_TRY(find_core(arena, sizes, found));
    const ca_overlap *core = &found->core;
    for (int64_t batch = 0; batch < found->batches; batch++) {
        const bool *own = found->genes_of[batch];
        const int64_t shared = ca_count_shared_genes(own, core->has_gene, found->genes);
        const int64_t needed = fewest_shared(ca_count_genes(own, found->genes), core->genes);
        if (!shared || (shared < needed && !core->has_batch[batch]))
            return refuse_batch(studies, batch, shared, needed, arena->error);
    }
    return CA_OK;
}

typedef struct {
    const ca_batch_genes *all;
    ca_overlaps *overlaps;
    int64_t *order;  /* of the batches, widest first */
    int64_t *shared; /* batches by batches; 0 for a pair that has met, or cannot */
    int64_t *sizes;
    bool *is_placed;
} planner;

static double share_to_keep(const planner *self) {
    return LEAST_KEPT * exp2(-(double)ca_max(0, self->overlaps->count - MANY_OVERLAPS) / 4);
}

/*
 * Lets the pairs of the latest overlap meet in it, if it has enough of their genes. A batch meets
 * itself where it first has company, as the tree's weights were fitted so.
 */
static void settle(const planner *self, double share) {
    const int64_t batches = self->all->batches, latest = self->overlaps->count - 1;
    const ca_overlap *overlap = &self->overlaps->items[latest];
    const bool is_core_alone = ca_count_genes(self->all->core.has_batch, batches) == 1;
    for (int64_t a = 0; a < batches; a++) {
        if (!overlap->has_batch[a])
            continue;
        int32_t *itself = &self->overlaps->of_pair[a * batches + a];
        if (!self->is_placed[a] || (*itself == 0 && is_core_alone))
            *itself = (int32_t)latest;
        self->is_placed[a] = true;
        for (int64_t b = 0, pair = a * batches; b < batches; b++, pair++)
            if (overlap->has_batch[b] && self->shared[pair] &&
                overlap->genes >= fewest_kept(self->shared[pair], share)) {
                self->overlaps->of_pair[pair] = (int32_t)latest;
                self->shared[pair] = 0;
            }
    }
}

static void count_pairs(const planner *self) {
    const ca_batch_genes *all = self->all;
    for (int64_t a = 0; a < all->batches; a++)
        self->sizes[a] = ca_count_genes(all->genes_of[a], all->genes);
#pragma omp parallel for schedule(dynamic)
    for (int64_t a = 0; a < all->batches; a++)
        for (int64_t b = 0; b < a; b++) {
            const int64_t shared =
                all->core.has_batch[a] && all->core.has_batch[b] ? all->core.genes
                : all->genes_of[a] == all->genes_of[b]
                    ? self->sizes[a]
                    : ca_count_shared_genes(all->genes_of[a], all->genes_of[b], all->genes);
            const bool can_meet = all->core.has_batch[a] || all->core.has_batch[b] ||
                                  shared >= fewest_shared(self->sizes[a], self->sizes[b]);
            self->shared[a * all->batches + b] = self->shared[b * all->batches + a] =
                can_meet ? shared : 0;
        }
}

/* Of the pairs that have yet to meet and have a placed batch, the one with most genes; or -1. */
static int64_t next_pair(const planner *self) {
    const int64_t batches = self->all->batches;
    int64_t best = -1;
    for (int64_t pair = 0; pair < batches * batches; pair++)
        if (self->is_placed[pair / batches] &&
            self->shared[pair] > (best < 0 ? 0 : self->shared[best]))
            best = pair;
    return best;
}

static bool has_yet_to_meet(const planner *self, int64_t batch, const ca_overlap *overlap) {
    for (int64_t other = 0; other < self->all->batches; other++)
        if (overlap->has_batch[other] && self->shared[batch * self->all->batches + other])
            return true;
    return false;
}

static ca_status add_overlap(ca_arena *arena, const planner *self, int64_t pair) {
    const ca_batch_genes *all = self->all;
    const double share = share_to_keep(self);
    const int64_t fewest =
        ca_max(fewest_kept(self->shared[pair], share), ca_min(self->shared[pair], FEWEST_SHARED));
    ca_overlap *overlap = &self->overlaps->items[self->overlaps->count++];
    CA_TRY(overlap_new(arena, all, pair / all->batches, overlap));
    offer(overlap, all, pair % all->batches, 0);
    for (const int64_t *batch = self->order; batch < self->order + all->batches; batch++)
        if (!overlap->has_batch[*batch] && has_yet_to_meet(self, *batch, overlap))
            offer(overlap, all, *batch, fewest);
    settle(self, share);
    return CA_OK;
}

ca_status ca_overlaps_plan(ca_arena *arena, const ca_batch_genes *batches, ca_overlaps *overlaps) {
    CA_ARENA(scratch, arena->error);
    const int64_t pairs = batches->batches * batches->batches;
    planner self = {batches, .overlaps = overlaps};
    *overlaps = (ca_overlaps){.count = 1};
    CA_NEW_UNSET(arena, overlaps->items, 1 + pairs / 2);
    CA_NEW_UNSET(arena, overlaps->of_pair, pairs);
    memset(overlaps->of_pair, -1, (size_t)pairs * sizeof *overlaps->of_pair);
    CA_NEW(&scratch, self.shared, pairs);
    CA_NEW(&scratch, self.sizes, batches->batches);
    CA_NEW(&scratch, self.is_placed, batches->batches);
    CA_TRY(order_by_genes(&scratch, batches, &self.order));
    count_pairs(&self);
    overlaps->items[0] = batches->core;
    settle(&self, 0);
    for (int64_t pair; (pair = next_pair(&self)) >= 0;)
        CA_TRY(add_overlap(arena, &self, pair));
    return CA_OK;
}
