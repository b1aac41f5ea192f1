/* Plans the overlaps of genes on which assays are compared. */
#include "expression/assays.h"

#include <string.h>

/*
 * Each overlap costs an integration. So after some that keep half of their pairs' genes, there are
 * only those that place an assay, and then a few that compare pairs on whatever all of them share.
 */
typedef enum { BEST_PAIRS, UNPLACED, OTHER_PAIRS, PHASES } phase;
enum { MOST_BEST = 16, MOST_OTHER = 8, FEWEST_FOR_OTHERS = 50 };

typedef struct {
    const ca_assays *all;
    ca_overlaps *overlaps;
    int64_t *order;  /* of the assays, widest first */
    int64_t *shared; /* assays by assays; 0 for a pair that has its overlap, or can have none */
    int64_t *sizes;
    bool *is_placed;
} planner;

/*
 * Gives the latest overlap to its pairs, if it has enough of their genes. A batch is compared with
 * itself where it first has company, as the tree's weights were fitted so.
 */
static void settle(const planner *self, bool takes_any) {
    const int64_t assays = self->all->count, latest = self->overlaps->count - 1;
    const ca_overlap *overlap = &self->overlaps->items[latest];
    const bool is_core_alone = ca_count_genes(self->all->core.has_assay, self->all->batches) == 1;
    for (int64_t a = 0; a < assays; a++) {
        if (!overlap->has_assay[a])
            continue;
        int32_t *itself = &self->overlaps->of_pair[a * assays + a];
        if (!self->is_placed[a] || (*itself == 0 && is_core_alone))
            *itself = (int32_t)latest;
        self->is_placed[a] = true;
        for (int64_t b = 0, pair = a * assays; b < assays; b++, pair++)
            if (overlap->has_assay[b] && self->shared[pair] &&
                (takes_any || overlap->genes >= ca_fewest_kept(self->shared[pair]))) {
                self->overlaps->of_pair[pair] = (int32_t)latest;
                self->shared[pair] = 0;
            }
    }
}

/* Cells that are left over from the batches are compared with the core alone. */
static int64_t genes_to_compare_on(const planner *self, int64_t a, int64_t b) {
    const ca_assays *all = self->all;
    const bool *in_core = all->core.has_assay;
    if (in_core[a] && in_core[b])
        return all->core.genes;
    if (a >= all->batches && (in_core[a] || !in_core[b] || b >= all->batches))
        return 0;
    const int64_t shared = ca_count_shared_genes(all->genes_of[a], all->genes_of[b], all->genes);
    const bool was_checked = a < all->batches && (in_core[a] || in_core[b]);
    return was_checked || shared >= ca_fewest_shared(self->sizes[a], self->sizes[b]) ? shared : 0;
}

static void count_pairs(const planner *self) {
    const ca_assays *all = self->all;
    for (int64_t a = 0; a < all->count; a++)
        self->sizes[a] = ca_count_genes(all->genes_of[a], all->genes);
#pragma omp parallel for schedule(dynamic)
    for (int64_t a = 0; a < all->count; a++)
        for (int64_t b = 0; b < a; b++)
            self->shared[a * all->count + b] = self->shared[b * all->count + a] =
                genes_to_compare_on(self, a, b);
}

/* Of the pairs that lack an overlap and have a placed assay, the one with most genes; or -1. */
static int64_t next_pair(const planner *self, phase now) {
    const int64_t assays = self->all->count;
    int64_t best = -1, most = 0;
    for (int64_t a = 0; a < assays; a++) {
        if (now == UNPLACED ? !self->all->core.has_assay[a] : !self->is_placed[a])
            continue;
        for (int64_t b = 0; b < assays; b++)
            if (self->shared[a * assays + b] > most && !(now == UNPLACED && self->is_placed[b]))
                most = self->shared[best = a * assays + b];
    }
    return best;
}

static bool has_open_pair(const planner *self, int64_t assay, const ca_overlap *overlap) {
    for (int64_t other = 0; other < self->all->count; other++)
        if (overlap->has_assay[other] && self->shared[assay * self->all->count + other])
            return true;
    return false;
}

static ca_status add_overlap(ca_arena *arena, const planner *self, int64_t pair, phase now) {
    const ca_assays *all = self->all;
    const int64_t least = ca_min(self->shared[pair], FEWEST_FOR_OTHERS);
    const int64_t fewest =
        now == OTHER_PAIRS ? least : ca_max(least, ca_fewest_kept(self->shared[pair]));
    ca_overlap *overlap = &self->overlaps->items[self->overlaps->count++];
    CA_TRY(ca_overlap_new(arena, all, pair / all->count, overlap));
    ca_overlap_offer(overlap, all, pair % all->count, 0);
    for (const int64_t *assay = self->order; assay < self->order + all->count; assay++)
        if (!overlap->has_assay[*assay] && has_open_pair(self, *assay, overlap))
            ca_overlap_offer(overlap, all, *assay, fewest);
    settle(self, now == OTHER_PAIRS);
    return CA_OK;
}

ca_status ca_overlaps_plan(ca_arena *arena, const ca_assays *assays, ca_overlaps *overlaps) {
    CA_ARENA(scratch, arena->error);
    const int64_t pairs = assays->count * assays->count;
    const int64_t most[PHASES] = {MOST_BEST, assays->count, MOST_OTHER};
    planner self = {assays, .overlaps = overlaps};
    *overlaps = (ca_overlaps){.count = 1};
    CA_NEW_UNSET(arena, overlaps->items, 1 + MOST_BEST + assays->count + MOST_OTHER);
    CA_NEW_NONE(arena, overlaps->of_pair, pairs);
    CA_NEW(&scratch, self.shared, pairs);
    CA_NEW(&scratch, self.sizes, assays->count);
    CA_NEW(&scratch, self.is_placed, assays->count);
    CA_TRY(ca_assays_by_genes(&scratch, assays, &self.order));
    count_pairs(&self);
    overlaps->items[0] = assays->core;
    settle(&self, true);
    for (phase now = BEST_PAIRS; now < PHASES; now++)
        for (int64_t added = 0, pair; added < most[now] && (pair = next_pair(&self, now)) >= 0;
             added++)
            CA_TRY(add_overlap(arena, &self, pair, now));
    return CA_OK;
}
