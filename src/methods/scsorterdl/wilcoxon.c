#include "methods/scsorterdl/fit.h"

#include "base/order.h"
#include "device/ranksum.h"

#include <string.h>

enum { MOST_ROUNDS = 8, LARGEST_PIECE = 1 << 28 };

typedef struct {
    const ca_context *context;
    const ca_reference *reference;
    int64_t genes, cells;
    ca_ints type_of;
    ca_doubles sizes;
    int32_t *counts;         /* of each gene's entries on this rank */
    int64_t *before, *total; /* entries of earlier genes, on this rank and on all */
    int64_t rounds, *bounds; /* in round i, rank r tests genes from bounds[i * ranks + r] */
} screening;

static ca_status count_entries(ca_arena *arena, screening *self) {
    ca_device *device = self->context->device;
    ca_slabs *values = self->reference->values;
    ca_ints counts;
    CA_TRY(ca_ints_new(device, arena, self->genes, NULL, &counts));
    for (int64_t index = 0; index < ca_slabs_count(values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ, &slab));
        CA_TRY(ca_ranksum_count(device, slab.x, CA_SLICE(self->type_of, slab.first, slab.x.rows),
                                counts));
    }
    CA_NEW(arena, self->before, self->genes + 1);
    CA_NEW(arena, self->total, self->genes + 1);
    CA_FETCH(device, arena, self->counts, counts, self->genes);
    for (int64_t gene = 0; gene < self->genes; gene++)
        self->total[gene + 1] = self->before[gene + 1] = self->before[gene] + self->counts[gene];
    return ca_comm_all(self->context->comm, CA_SUM, self->total, self->genes + 1);
}

static ca_status cut_pieces(ca_arena *arena, screening *self, int64_t piece) {
    const int64_t ranks = self->context->comm->ranks, entries = self->total[self->genes];
    self->rounds = ca_max(ca_min(ca_div_up(entries, ranks * piece), MOST_ROUNDS),
                          ca_div_up(entries, ranks * LARGEST_PIECE));
    const int64_t pieces = self->rounds * ranks;
    CA_NEW(arena, self->bounds, pieces + 1);
    for (int64_t at = 1, gene = 0; at <= pieces; at++) {
        while (gene < self->genes && self->total[gene] < ca_div_up(entries, pieces) * at)
            gene++;
        self->bounds[at] = gene;
    }
    return CA_OK;
}

/* Where each of some genes starts among their entries, and where the last ends. */
static ca_status upload_starts(ca_device *device, ca_arena *arena, const int64_t *before,
                               int64_t genes, ca_ints *starts) {
    int32_t *host;
    CA_NEW_UNSET(arena, host, genes + 1);
    for (int64_t gene = 0; gene <= genes; gene++)
        host[gene] = (int32_t)(before[gene] - before[0]);
    return ca_ints_new(device, arena, genes + 1, host, starts);
}

static ca_status deal_entries(const screening *self, int64_t first, int64_t genes,
                              ca_rank_entries entries) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    ca_slabs *values = self->reference->values;
    ca_ints cursors;
    CA_TRY(upload_starts(device, &scratch, self->before + first, genes, &cursors));
    for (int64_t index = 0; index < ca_slabs_count(values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ, &slab));
        CA_TRY(ca_ranksum_deal(device, slab.x, CA_SLICE(self->type_of, slab.first, slab.x.rows),
                               first, CA_SLICE(cursors, 0, genes), entries));
    }
    return CA_OK;
}

/* Sends each gene's entries to the rank that tests it, and replaces them with those received. */
static ca_status exchange_entries(const screening *self, const int64_t *bounds,
                                  ca_rank_entries *entries) {
    CA_ARENA(scratch, self->context->error);
    ca_comm *comm = self->context->comm;
    const int64_t first = bounds[comm->rank], genes = bounds[comm->rank + 1] - first;
    const int64_t received = self->total[first + genes] - self->total[first];
    const int64_t size = sizeof(ca_rank_entry);
    int64_t *count_starts, *entry_starts;
    ca_rank_entry *host;
    CA_NEW(&scratch, count_starts, comm->ranks + 1);
    CA_NEW(&scratch, entry_starts, comm->ranks + 1);
    CA_NEW_UNSET(&scratch, host, ca_max(entries->count, received));
    for (int rank = 0; rank <= comm->ranks; rank++) {
        count_starts[rank] = bounds[rank] * (int64_t)sizeof *self->counts;
        entry_starts[rank] = (self->before[bounds[rank]] - self->before[bounds[0]]) * size;
    }
    ca_received counts, parts;
    CA_TRY(CA_GET(self->context->device, host, *entries, entries->count));
    CA_TRY(ca_comm_exchange(comm, &scratch, self->counts, count_starts, &counts));
    CA_TRY(ca_comm_exchange(comm, &scratch, host, entry_starts, &parts));
    for (int64_t gene = 0, at = 0; gene < genes; gene++)
        for (int rank = 0; rank < comm->ranks; rank++) {
            const int64_t count = ((const int32_t *)counts.data)[rank * genes + gene];
            memcpy(host + at, (char *)parts.data + parts.starts[rank], (size_t)(count * size));
            parts.starts[rank] += count * size;
            at += count;
        }
    entries->count = received;
    return CA_PUT(self->context->device, *entries, host, received);
}

static ca_status test_round(const screening *self, const int64_t *bounds, ca_rank_entry *space,
                            double *z) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const ca_comm *comm = self->context->comm;
    ca_rank_entries entries = {space, self->before[bounds[comm->ranks]] - self->before[bounds[0]]};
    CA_TRY(deal_entries(self, bounds[0], bounds[comm->ranks] - bounds[0], entries));
    if (comm->ranks > 1)
        CA_TRY(exchange_entries(self, bounds, &entries));
    const int64_t first = bounds[comm->rank], genes = bounds[comm->rank + 1] - first;
    ca_ints starts;
    ca_matrix64 found;
    CA_TRY(upload_starts(device, &scratch, self->total + first, genes, &starts));
    CA_TRY(ca_matrix64_new(device, &scratch, genes, self->sizes.count, NULL, &found));
    CA_TRY(ca_ranksum_test(device, entries, starts, self->sizes, self->cells, found));
    return CA_GET(device, z + first * found.cols, found, genes * found.cols);
}

/* The most entries that this rank sends or receives in a round. */
static int64_t most_entries(const screening *self) {
    const ca_comm *comm = self->context->comm;
    int64_t most = 0;
    for (int64_t round = 0; round < self->rounds; round++) {
        const int64_t *bounds = self->bounds + round * comm->ranks;
        most = ca_max(most, self->before[bounds[comm->ranks]] - self->before[bounds[0]]);
        most = ca_max(most, self->total[bounds[comm->rank + 1]] - self->total[bounds[comm->rank]]);
    }
    return most;
}

ca_status ca_wilcoxon(const ca_context *context, const ca_reference *reference, int64_t piece,
                      double *z) {
    CA_ARENA(scratch, context->error);
    screening self = {
        .context = context, .reference = reference, .genes = ca_slabs_cols(reference->values)};
    double *sizes;
    CA_NEW(&scratch, sizes, reference->types);
    for (int64_t type = 0; type < reference->types; type++) {
        sizes[type] = (double)reference->sizes[type];
        self.cells += reference->sizes[type];
    }
    CA_TRY(ca_doubles_new(context->device, &scratch, reference->types, sizes, &self.sizes));
    CA_TRY(ca_ints_new(context->device, &scratch, reference->cells.count,
                       reference->type_of + reference->cells.first, &self.type_of));
    CA_TRY(count_entries(&scratch, &self));
    CA_TRY(cut_pieces(&scratch, &self, piece));
    ca_rank_entry *space;
    CA_DEVICE_NEW_UNSET(context->device, &scratch, space, most_entries(&self));
    memset(z, 0, (size_t)(self.genes * reference->types) * sizeof *z);
    for (int64_t round = 0; round < self.rounds; round++) {
        CA_TRY(test_round(&self, self.bounds + round * context->comm->ranks, space, z));
        ca_progress_advance(context->progress, round + 1, self.rounds);
    }
    return ca_comm_all(context->comm, CA_SUM, z, self.genes * reference->types);
}

/* The bin of a |z|. Bins rise with it, so that only the top few need sorting. */
enum { BINS = 1024 };

static int64_t bin_of(double z) {
    return (int64_t)((BINS - 1) * fabs(z) / (fabs(z) + 4));
}

ca_status ca_wilcoxon_choose(ca_error *error, const double *z, int64_t genes, int64_t types,
                             int64_t wanted, bool *chosen) {
    CA_ARENA(scratch, error);
    double *keys;
    int64_t *candidates, *order;
    CA_NEW_UNSET(&scratch, keys, genes);
    CA_NEW_UNSET(&scratch, candidates, genes);
    CA_NEW_UNSET(&scratch, order, genes);
    for (int64_t type = 0; type < types; type++) {
        int64_t filled[BINS] = {0}, lowest = BINS, count = 0;
        for (int64_t gene = 0; gene < genes; gene++)
            filled[bin_of(z[gene * types + type])]++;
        for (int64_t above = 0; lowest > 0 && above < wanted;)
            above += filled[--lowest];
        for (int64_t gene = 0; gene < genes; gene++) {
            const double own = z[gene * types + type];
            if (own != 0 && bin_of(own) >= lowest) {
                keys[count] = -fabs(own);
                candidates[count++] = gene;
            }
        }
        ca_order_rising(keys, count, order);
        for (int64_t at = 0; at < ca_min(wanted, count); at++)
            chosen[candidates[order[at]]] = true;
    }
    return CA_OK;
}
