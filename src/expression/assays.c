#include "expression/assays.h"

#include "base/order.h"

#include <inttypes.h>
#include <string.h>

/* Fewer shared genes place nothing. The more are needed unless they are half of a panel. */
enum { FEWEST_OF_PANEL = 20, FEWEST_SHARED = 50 };

/* Fewer cells do not decide which genes the others are embedded on. */
enum { FEWEST_CELLS = 50 };

int64_t ca_fewest_shared(int64_t one, int64_t other) {
    return ca_min(CLAMP(ca_min(one, other) / 2, FEWEST_OF_PANEL, FEWEST_SHARED),
                  ca_max(1, ca_div_up(ca_max(one, other), 2)));
}

int64_t ca_fewest_kept(int64_t shared) {
    return ca_div_up(ca_min(shared, CA_AMPLE_GENES), 2);
}

ca_status ca_overlap_new(ca_arena *arena, const ca_assays *assays, int64_t first,
                         ca_overlap *overlap) {
    CA_NEW(arena, overlap->has_assay, assays->count);
    CA_NEW_UNSET(arena, overlap->has_gene, assays->genes);
    memcpy(overlap->has_gene, assays->genes_of[first], (size_t)assays->genes);
    overlap->has_assay[first] = true;
    overlap->genes = ca_count_genes(overlap->has_gene, assays->genes);
    return CA_OK;
}

void ca_overlap_offer(ca_overlap *overlap, const ca_assays *assays, int64_t assay, int64_t fewest) {
    const int64_t left =
        ca_count_shared_genes(overlap->has_gene, assays->genes_of[assay], assays->genes);
    if (left < fewest)
        return;
    ca_intersect_genes(overlap->has_gene, assays->genes_of[assay], assays->genes);
    overlap->has_assay[assay] = true;
    overlap->genes = left;
}

ca_status ca_assays_by_genes(ca_arena *arena, const ca_assays *assays, int64_t **order) {
    CA_ARENA(scratch, arena->error);
    double *keys;
    CA_NEW_UNSET(&scratch, keys, assays->count);
    CA_NEW_UNSET(arena, *order, assays->count);
    for (int64_t at = 0; at < assays->count; at++)
        keys[at] = -(double)ca_count_genes(assays->genes_of[at], assays->genes);
    ca_order_rising(keys, assays->count, *order);
    return CA_OK;
}

/* The widest that has cells enough, and all that leave it half of its genes. -1 cells bar one. */
static ca_status find_widest(ca_arena *arena, const ca_assays *some, const int64_t *sizes,
                             ca_overlap *widest) {
    CA_ARENA(scratch, arena->error);
    int64_t *order, largest = -1, first = 0;
    CA_TRY(ca_assays_by_genes(&scratch, some, &order));
    for (int64_t at = 0; at < some->count; at++)
        largest = ca_max(largest, sizes[at]);
    while (sizes[order[first]] < ca_min(largest, FEWEST_CELLS))
        first++;
    CA_TRY(ca_overlap_new(arena, some, order[first], widest));
    const int64_t fewest = ca_fewest_kept(widest->genes);
    for (int64_t at = 0; at < some->count; at++)
        if (sizes[order[at]] >= 0)
            ca_overlap_offer(widest, some, order[at], fewest);
    return CA_OK;
}

static bool can_be_fitted(const ca_dataset *dataset, int64_t cell) {
    return !ca_is_excluded(dataset, cell) &&
           (!dataset->labels.count || dataset->label_of[cell] >= 0);
}

typedef struct {
    const ca_dataset *dataset;
    const ca_coverage *coverage;
    ca_assays *found;
    int64_t *sizes;    /* of the assays, as find_widest takes them */
    int32_t *place_of; /* each set's among those of the batch in hand, from 1; 0 between batches */
    int32_t *sets;     /* those sets */
} sorter;

/* Gives a batch its genes, and its assay the cells that have them all. */
static ca_status settle_batch(ca_arena *arena, const sorter *self, int32_t batch,
                              const int64_t *cells, int64_t count) {
    CA_ARENA(scratch, arena->error);
    const ca_coverage *coverage = self->coverage;
    ca_assays parts = {.genes = coverage->genes};
    int64_t *sizes;
    for (const int64_t *cell = cells; cell < cells + count; cell++)
        if (!self->place_of[coverage->set_of[*cell]]) {
            self->sets[parts.count] = coverage->set_of[*cell];
            self->place_of[coverage->set_of[*cell]] = (int32_t)++parts.count;
        }
    CA_NEW_UNSET(&scratch, sizes, parts.count);
    CA_NEW_UNSET(&scratch, parts.genes_of, parts.count);
    for (int64_t at = 0; at < parts.count; at++) {
        sizes[at] = -1;
        parts.genes_of[at] = ca_gene_set(coverage, self->sets[at]);
    }
    for (const int64_t *cell = cells; cell < cells + count; cell++) {
        int64_t *size = &sizes[self->place_of[coverage->set_of[*cell]] - 1];
        if (!ca_is_excluded(self->dataset, *cell))
            *size = ca_max(*size, 0) + can_be_fitted(self->dataset, *cell);
    }
    ca_overlap widest = {&(bool){true}, .has_gene = ca_gene_set(coverage, self->sets[0])};
    if (parts.count > 1)
        CA_TRY(find_widest(arena, &parts, sizes, &widest));
    for (int64_t at = 0; parts.count > 1 && at < parts.count; at++)
        ca_overlap_offer(&widest, &parts, at, widest.genes);
    self->found->genes_of[batch] = widest.has_gene;
    for (const int64_t *cell = cells; cell < cells + count; cell++)
        if (widest.has_assay[self->place_of[coverage->set_of[*cell]] - 1]) {
            self->found->assay_of[*cell] = batch;
            self->sizes[batch] += can_be_fitted(self->dataset, *cell);
        }
    for (int64_t at = 0; at < parts.count; at++)
        self->place_of[self->sets[at]] = 0;
    return CA_OK;
}

static void settle_rest(const sorter *self) {
    ca_assays *found = self->found;
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++) {
        const int32_t set = self->coverage->set_of[cell];
        if (found->assay_of[cell] >= 0)
            continue;
        if (!self->place_of[set]) {
            found->genes_of[found->count] = ca_gene_set(self->coverage, set);
            self->sizes[found->count] = -1;
            self->place_of[set] = (int32_t)++found->count;
        }
        found->assay_of[cell] = self->place_of[set] - 1;
    }
}

static ca_status check_placeable(const ca_dataset *dataset, const ca_assays *assays,
                                 ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_overlap *core = &assays->core;
    bool *is_checked;
    CA_NEW(&scratch, is_checked, assays->count);
    for (ca_study_file **file = dataset->ordered; file < dataset->ordered + dataset->file_count;
         file++)
        for (int64_t cell = (*file)->first; cell < (*file)->first + (*file)->cells; cell++) {
            const int32_t assay = assays->assay_of[cell];
            if (is_checked[assay] || dataset->batch_of[cell] < 0 || ca_is_excluded(dataset, cell))
                continue;
            is_checked[assay] = true;
            const bool *own = assays->genes_of[assay];
            const int64_t shared = ca_count_shared_genes(own, core->has_gene, assays->genes);
            const int64_t needed =
                ca_fewest_shared(ca_count_genes(own, assays->genes), core->genes);
            if (!shared || (shared < needed && !core->has_assay[assay]))
                return ca_fail(
                    error,
                    "%s: the study '%s' shares only %" PRId64 " genes with the widest studies, "
                    "and needs %" PRId64 " to be placed; check that they name genes alike, or "
                    "leave it out",
                    (*file)->path, dataset->batches.items[dataset->batch_of[cell]], shared, needed);
        }
    return CA_OK;
}

ca_status ca_assays_find(ca_arena *arena, const ca_dataset *dataset, const ca_coverage *coverage,
                         ca_assays *assays) {
    CA_ARENA(scratch, arena->error);
    const int64_t batches = dataset->batches.count, cells = dataset->cells.total;
    sorter self = {dataset, coverage, .found = assays};
    int64_t *starts, *order;
    *assays = (ca_assays){batches, batches, .genes = coverage->genes};
    CA_NEW(arena, assays->genes_of, batches + coverage->sets);
    CA_NEW_NONE(arena, assays->assay_of, cells);
    CA_NEW(&scratch, self.sizes, batches + coverage->sets);
    CA_NEW(&scratch, self.place_of, coverage->sets);
    CA_NEW(&scratch, self.sets, coverage->sets);
    CA_NEW(&scratch, starts, batches + 1);
    CA_NEW_UNSET(&scratch, order, cells);
    ca_order_by_group(dataset->batch_of, cells, batches, starts, order);
    for (int32_t batch = 0; batch < batches; batch++)
        CA_TRY(settle_batch(arena, &self, batch, order + starts[batch],
                            starts[batch + 1] - starts[batch]));
    settle_rest(&self);
    ca_overlap *core = &assays->core;
    CA_TRY(find_widest(arena, assays, self.sizes, core));
    /* Cells that are left over have no say in the genes, and do without a tenth of them. */
    for (int64_t at = batches; at < assays->count; at++)
        core->has_assay[at] =
            10 * ca_count_shared_genes(assays->genes_of[at], core->has_gene, assays->genes) >=
            9 * core->genes;
    return check_placeable(dataset, assays, arena->error);
}

ca_status ca_genes_of_batches(ca_arena *arena, const ca_assays *assays, const ca_coverage *coverage,
                              int64_t cells, const bool ***genes_of) {
    CA_ARENA(scratch, arena->error);
    int32_t *latest; /* each batch's set */
    bool **own;      /* each batch's genes, once it has had two sets */
    CA_NEW(&scratch, latest, assays->batches);
    CA_NEW(&scratch, own, assays->batches);
    CA_NEW(arena, *genes_of, assays->batches);
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t batch = assays->assay_of[cell], set = coverage->set_of[cell];
        if (batch >= assays->batches)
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

ca_status ca_groups_within(ca_arena *arena, const ca_assays *assays, int64_t count,
                           const bool *has_assay, const int32_t *groups, int64_t cells,
                           int32_t **within) {
    CA_NEW_UNSET(arena, *within, cells);
    for (int64_t cell = 0; cell < cells; cell++) {
        const int32_t assay = assays->assay_of[cell];
        (*within)[cell] = assay < count && (!has_assay || has_assay[assay]) ? groups[cell] : -1;
    }
    return CA_OK;
}
