/* An atlas's reference.h5ad. */
#include "atlas/atlas.h"

#include "base/random.h"
#include "comm/message.h"
#include "comm/sample.h"
#include "dataset/dataset.h"
#include "expression/measured_genes.h"
#include "io/h5ad_writer.h"
#include "kernels/math.h"

#include <string.h>

enum { FEWEST_KEPT = 50 }; /* of an annotation, however many annotations there are */
enum { MESSAGE_ENTRIES = 1 << 21 };

typedef struct {
    const ca_context *context;
    const ca_expression *expression;
    ca_share cells;
    int32_t *is_kept; /* for every cell */
    const char *path;
    ca_h5ad_writer *writer; /* on rank 0 */
} kept_writer;

/* Only cells that stay in memory for fitting are drawn, so that none has to be read again. */
static ca_status choose(kept_writer *self, ca_arena *arena, const ca_harmonized *atlas,
                        int64_t most_cells, ca_sample *sample) {
    const int64_t cells = self->cells.total, annotations = atlas->annotations.labelled.count;
    int32_t *eligible;
    CA_NEW_UNSET(arena, eligible, cells);
    CA_NEW(arena, self->is_kept, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        eligible[cell] = !self->expression || self->expression->is_sampled[cell]
                             ? atlas->annotations.fitted[cell]
                             : -1;
    const int64_t each =
        ca_min(atlas->settings.tree.group_cells, ca_max(FEWEST_KEPT, most_cells / annotations));
    CA_TRY(ca_sample_groups(arena, ca_random_key(self->context->seed, "cells to keep"), eligible,
                            cells, annotations, each, sample));
    for (int64_t at = 0; at < sample->count; at++)
        self->is_kept[sample->cells[at]] = 1;
    return CA_OK;
}

static ca_status add_levels(ca_h5ad_writer *writer, const ca_dataset *dataset, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *codes;
    CA_NEW_UNSET(&scratch, codes, dataset->levels > 1 ? dataset->cells.total : 0);
    for (int depth = 0; depth + 1 < dataset->levels; depth++) {
        g_autofree char *name = g_strdup_printf(CA_KEPT_LEVEL "%d", depth + 1);
        for (int64_t cell = 0; cell < dataset->cells.total; cell++)
            codes[cell] = depth + 1 < ca_path_length(&dataset->paths, cell)
                              ? ca_path_label(&dataset->paths, cell, depth)
                              : -1;
        CA_TRY(ca_h5ad_add_categories(writer, name, dataset->labels, codes));
    }
    return CA_OK;
}

/* Numbers stand for the values, since they only have to tell the groups apart. */
static ca_status add_groups(ca_h5ad_writer *writer, const char *column, ca_grouping groups,
                            ca_error *error) {
    CA_ARENA(scratch, error);
    ca_names names = {.count = groups.count};
    CA_NEW(&scratch, names.items, names.count);
    for (int at = 0; at < names.count; at++)
        CA_FORMAT(&scratch, names.items[at], "%s%d", column, at + 1);
    return ca_h5ad_add_categories(writer, column, names, groups.group_of);
}

static ca_status start_file(kept_writer *self, ca_comm *writers, ca_arena *arena,
                            const ca_dataset *dataset) {
    const ca_share rows = ca_share_of(self->cells.total, CA_TILE, writers->rank, writers->ranks);
    ca_names own;
    CA_TRY(ca_dataset_names(dataset, arena, CA_BY_NUMBER, rows, &own));
    return ca_h5ad_create_shared(arena, writers, self->path, own,
                                 self->expression ? self->expression->genes : (ca_names){0},
                                 &self->writer);
}

static ca_status add_columns(kept_writer *self, ca_arena *arena, const ca_dataset *dataset) {
    const char *answers[] = {"no", CA_KEPT_VALUE};
    if (self->expression)
        CA_TRY(ca_h5ad_name_genes(self->writer, "alias", self->expression->aliases));
    CA_TRY(ca_h5ad_add_categories(self->writer, "batch", dataset->shown.batches,
                                  dataset->shown.batch_of));
    if (self->expression && !ca_coverage_is_whole(&self->expression->coverage))
        CA_TRY(ca_measured_store(self->writer, &self->expression->coverage, arena->error));
    CA_TRY(add_levels(self->writer, dataset, arena->error));
    CA_TRY(ca_h5ad_add_categories(self->writer, "label", dataset->shown.labels,
                                  dataset->shown.label_of));
    if (ca_has_covariates(dataset)) {
        CA_TRY(add_groups(self->writer, CA_KEPT_DONOR, dataset->donors, arena->error));
        CA_TRY(add_groups(self->writer, CA_KEPT_STRATUM, dataset->strata, arena->error));
    }
    if (dataset->exclusion_of)
        CA_TRY(ca_h5ad_add_categories(self->writer, CA_EXCLUDED_COLUMN, dataset->exclusions,
                                      dataset->exclusion_of));
    return ca_h5ad_add_categories(self->writer, CA_KEPT_COLUMN, (ca_names){answers, 2},
                                  self->is_kept);
}

/* One slab, with the kept cells' values as their files had them, and no others. */
static ca_status add_counts(const kept_writer *self, int64_t index, ca_row_message *message,
                            int64_t *entries) {
    CA_ARENA(scratch, self->context->error);
    CA_ARENA(memory, self->context->error);
    const ca_expression *expression = self->expression;
    ca_slab slab;
    ca_csr x;
    bool *omitted;
    CA_TRY(ca_slabs_open_some(expression->values, index, expression->sample, &slab));
    CA_TRY(ca_csr_download(self->context->device, &memory, slab.x, &x));
    CA_NEW_UNSET(&scratch, omitted, x.rows);
    for (int64_t row = 0; row < x.rows; row++)
        omitted[row] = !self->is_kept[self->cells.first + slab.first + row];
    CA_TRY(ca_csr_omit_rows(&memory, omitted, &x));
#pragma omp parallel for schedule(dynamic, 64)
    for (int64_t row = 0; row < x.rows; row++) {
        const float scale = (float)(expression->totals[slab.first + row] / CA_TARGET_TOTAL);
        const bool whole = expression->kinds[slab.first + row] == CA_VALUES_COUNTS;
        for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++) {
            const float value = ca_expm1(x.values[at]) * scale;
            x.values[at] = whole ? roundf(value) : value;
        }
    }
    ca_row_message_add(message, x, 0, x.rows);
    *entries += x.rows + x.nonzeros;
    return CA_OK;
}

/* Replaces the message with one of this rank's next slabs. */
static ca_status next_message(const kept_writer *self, ca_arena *memory, int64_t *slab,
                              ca_row_message **message) {
    const int64_t slabs = ca_slabs_count(self->expression->values);
    ca_arena_clear(memory);
    CA_TRY(ca_row_message_new(memory, self->expression->genes.count, message));
    for (int64_t entries = 0; entries < MESSAGE_ENTRIES && *slab < slabs; ++*slab)
        CA_TRY(add_counts(self, *slab, *message, &entries));
    return CA_OK;
}

/* Ranks send to rank 0 in turn. They pack their first messages at once; among many, those are all.
 */
static ca_status write_counts(const kept_writer *self) {
    ca_comm *comm = self->context->comm;
    CA_ARENA(packed, comm->error);
    ca_row_message *own;
    int64_t slab = 0;
    CA_TRY(next_message(self, &packed, &slab, &own));
    for (int owner = 0; owner < comm->ranks;) {
        CA_ARENA(memory, comm->error);
        bool is_last = slab == ca_slabs_count(self->expression->values);
        ca_row_message *none;
        ca_csr x;
        CA_TRY(ca_comm_broadcast(comm, &is_last, sizeof is_last, owner));
        CA_TRY(ca_row_message_new(&memory, self->expression->genes.count, &none));
        CA_TRY(ca_row_message_gather(comm, &memory, comm->rank == owner ? own : none, 0, &x));
        if (self->writer)
            CA_TRY(ca_h5ad_append_rows(self->writer, x));
        ca_arena_clear(&memory);
        if (comm->rank == owner)
            CA_TRY(next_message(self, &packed, &slab, &own));
        owner += is_last;
    }
    return CA_OK;
}

/* Rows that are not kept are zeros. Most are never written, and are holes in the file. */
static ca_status write_embedding(const kept_writer *self, const char *key, ca_matrix embedding,
                                 int64_t count) {
    CA_ARENA(scratch, self->context->error);
    const int64_t cols = embedding.cols;
    ca_sample rising = {0};
    float *kept, *block;
    CA_NEW_UNSET(&scratch, rising.cells, count);
    for (int64_t cell = 0; cell < self->cells.total; cell++)
        if (self->is_kept[cell])
            rising.cells[rising.count++] = cell;
    CA_TRY(ca_sample_rows(self->context, &scratch, embedding, self->cells, &rising, &kept));
    if (!self->writer)
        return CA_OK;
    CA_NEW_UNSET(&scratch, block, CA_TILE * cols);
    for (int64_t at = 0; at < count;) {
        const int64_t first = rising.cells[at];
        memset(block, 0, CA_TILE * cols * sizeof *block);
        for (; at < count && rising.cells[at] < first + CA_TILE; at++)
            memcpy(block + (rising.cells[at] - first) * cols, kept + at * cols,
                   cols * sizeof *block);
        CA_TRY(ca_h5ad_put_obsm(self->writer, key, cols, first, rising.cells[at - 1] + 1 - first,
                                block));
    }
    return CA_OK;
}

ca_status ca_output_kept_cells(const ca_context *context, ca_output *output,
                               const ca_harmonized *atlas, const ca_expression *expression,
                               int64_t most_cells, int64_t *kept) {
    CA_ARENA(scratch, context->error);
    kept_writer self = {context, expression, .cells = atlas->dataset.cells};
    ca_sample sample;
    CA_TRY(choose(&self, &scratch, atlas, most_cells, &sample));
    ca_comm *writers;
    CA_TRY(ca_output_path(output, CA_KEPT_FILE, &self.path));
    CA_TRY(ca_output_writers(output, &writers));
    if (writers)
        CA_TRY(start_file(&self, writers, &scratch, &atlas->dataset));
    if (context->comm->rank == 0)
        CA_TRY(add_columns(&self, &scratch, &atlas->dataset));
    if (expression)
        CA_TRY(write_counts(&self));
    const char *key = atlas->settings.embed.given;
    if (key)
        CA_TRY(write_embedding(&self, key, atlas->embedding.rows, sample.count));
    *kept = sample.count;
    return self.writer ? ca_h5ad_close(self.writer) : CA_OK;
}
