/* An outer join of dense matrices leaves NaN in the same genes of every cell of a study. */
#include "expression/measured_genes.h"

#include "dataset/dataset.h"

#include <inttypes.h>
#include <string.h>

/* Over a batch's cells on all ranks. The last two are negated, so that one reduction finds all. */
enum { GREATEST_HASH, LEAST_HASH, FIRST_WITH_GAPS, EXTREMES };

static ca_status find_extremes(const ca_context *context, ca_arena *arena, ca_share cells,
                               const ca_file_batches *batches, const uint64_t *gaps,
                               int64_t **extremes) {
    CA_NEW_UNSET(arena, *extremes, EXTREMES * batches->count);
    for (int64_t at = 0; at < EXTREMES * batches->count; at++)
        (*extremes)[at] = -INT64_MAX;
    for (int64_t row = 0; row < cells.count; row++) {
        int64_t *own = *extremes + EXTREMES * (int64_t)batches->number_of[cells.first + row];
        const int64_t hash = (int64_t)(gaps[row] >> 1);
        own[GREATEST_HASH] = ca_max(own[GREATEST_HASH], hash);
        own[LEAST_HASH] = ca_max(own[LEAST_HASH], -hash);
        if (hash)
            own[FIRST_WITH_GAPS] = ca_max(own[FIRST_WITH_GAPS], -(cells.first + row));
    }
    return ca_comm_all(context->comm, CA_MAX, *extremes, EXTREMES * batches->count);
}

static ca_status drop_rows(void *taker, ca_csr block, ca_arena *memory) {
    (void)taker, (void)block, (void)memory;
    return CA_OK;
}

/* Reads the batch's first cell again, to see where its gaps are. */
static ca_status clear_gaps(const ca_file_batch *batch, const ca_gene_map *map, bool *measured) {
    const ca_study_file *file = batch->file;
    CA_ARENA(scratch, file->source->error);
    ca_row_request request = {batch->first_cell - file->first, 1, .take = drop_rows};
    CA_NEW(&scratch, request.is_gap, file->layer.genes.rows);
    CA_TRY(file->layer.read(&file->layer, &request));
    for (int64_t column = 0; column < file->layer.genes.rows; column++)
        if (request.is_gap[column] && map->gene_of[column] >= 0)
            measured[map->gene_of[column]] = false;
    return CA_OK;
}

static ca_status add_sets(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                          const ca_gene_map *maps, const ca_file_batches *batches,
                          const int64_t *extremes, ca_coverage *coverage) {
    const ca_coverage listed = *coverage;
    int64_t count = 0;
    coverage->sets += batches->count;
    CA_NEW(arena, coverage->measured, coverage->sets * coverage->genes);
    memcpy(coverage->measured, listed.measured, (size_t)(listed.sets * listed.genes));
    for (int64_t at = 0; at < batches->count; at++) {
        const ca_file_batch *batch = &batches->items[at];
        bool *own = ca_gene_set(coverage, listed.sets + at);
        const bool is_like_previous =
            at > batch->first_of_file && extremes[EXTREMES * at + GREATEST_HASH] ==
                                             extremes[EXTREMES * (at - 1) + GREATEST_HASH];
        if (!extremes[EXTREMES * at + GREATEST_HASH])
            continue;
        count++;
        memcpy(own,
               is_like_previous ? own - listed.genes
                                : ca_gene_set(&listed, listed.set_of[batch->first_cell]),
               (size_t)listed.genes);
        if (!is_like_previous)
            CA_TRY(clear_gaps(batch, &maps[batch->file - dataset->files], own));
    }
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (extremes[EXTREMES * (int64_t)batches->number_of[cell] + GREATEST_HASH])
            coverage->set_of[cell] = (int32_t)listed.sets + batches->number_of[cell];
    ca_progress_note(
        context->progress,
        "batches with genes that are NaN in every cell, and count as unmeasured: %" PRId64, count);
    return ca_coverage_tidy(coverage, dataset->cells.total, context->error);
}

ca_status ca_gaps_remove(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                         const ca_gene_map *maps, const uint64_t *gaps, ca_coverage *coverage,
                         bool *has_changed) {
    CA_ARENA(scratch, context->error);
    int64_t with_gaps = 0, *extremes;
    ca_file_batches batches;
    for (int64_t row = 0; row < dataset->cells.count; row++)
        with_gaps += gaps[row] != 0;
    CA_TRY(ca_comm_all(context->comm, CA_SUM, &with_gaps, 1));
    *has_changed = with_gaps;
    if (!with_gaps)
        return CA_OK;
    CA_TRY(ca_file_batches_find(&scratch, dataset, &batches));
    CA_TRY(find_extremes(context, &scratch, dataset->cells, &batches, gaps, &extremes));
    for (int64_t at = 0; at < batches.count; at++) {
        const int64_t *own = extremes + EXTREMES * at;
        const ca_study_file *file = batches.items[at].file;
        if (own[GREATEST_HASH] != -own[LEAST_HASH])
            return ca_fail(scratch.error,
                           "%s: %s: cell %" PRId64
                           " has a value that is NaN, where others of its batch have none; "
                           "if NaN marks the genes that a study lacks, name the column of studies "
                           "with --batch-key",
                           file->path, file->layer.name, 1 - own[FIRST_WITH_GAPS] - file->first);
    }
    return coverage ? add_sets(context, arena, dataset, maps, &batches, extremes, coverage) : CA_OK;
}
