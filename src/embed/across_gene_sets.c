/*
 * Studies with different genes are integrated once for each overlap of their genes: a view. The
 * core's embedding takes in the cells of the others, and does not change by that.
 */
#include "embed/embed.h"

#include "expression/assays.h"
#include "integrate/integrate.h"

#include <string.h>

typedef struct {
    const ca_context *context;
    const ca_embed_settings *settings;
    const ca_dataset *dataset;
    const int32_t *fitted;
    const ca_expression *joined;
    ca_view_visitor visitor;
    ca_overlaps overlaps;
    bool *to_compare, *is_placed;
    ca_matrix embedding;
} viewer;

/* `embedded` is the view's fitted cells, with those that are left over. */
static ca_status start_view(ca_arena *arena, const viewer *self, int64_t index, ca_view *view,
                            int32_t **embedded) {
    const ca_assays *assays = &self->joined->assays;
    const ca_overlap *overlap = &self->overlaps.items[index];
    const int64_t batches = assays->batches, cells = self->dataset->cells.total;
    for (int64_t a = 0; a < batches; a++)
        for (int64_t b = 0; b < batches; b++)
            self->to_compare[a * batches + b] =
                self->overlaps.of_pair[a * assays->count + b] == index;
    *view = (ca_view){.to_compare = self->to_compare, .genes = overlap->genes};
    CA_TRY(ca_groups_within(arena, assays, assays->count, overlap->has_assay, self->fitted, cells,
                            embedded));
    return ca_groups_within(arena, assays, batches, NULL, *embedded, cells, &view->fitted);
}

static ca_status integrate(const ca_context *context, ca_arena *arena, const viewer *self,
                           const ca_dataset *dataset, const int32_t *embedded,
                           const ca_expression *expression, ca_view *view, ca_embedding *result) {
    const ca_view_visitor visitor = self->visitor;
    CA_TRY(ca_embed_view(context, arena, self->settings, dataset, embedded, expression,
                         visitor.visit, result));
    view->embedding = result->rows;
    view->plain = result->plain;
    return visitor.visit ? visitor.visit(visitor.state, view) : CA_OK;
}

/* The cells that are left over from a batch come from another platform, whose effect is removed
 * too. */
static ca_status part_strata(ca_arena *arena, const ca_assays *assays, ca_dataset *dataset) {
    int32_t *stratum_of;
    CA_NEW_UNSET(arena, stratum_of, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int64_t beyond = assays->assay_of[cell] - assays->batches;
        const int32_t own = dataset->strata.group_of[cell];
        stratum_of[cell] = beyond < 0 || own < 0 ? own : (int32_t)(dataset->strata.count + beyond);
    }
    dataset->strata =
        (ca_grouping){stratum_of, dataset->strata.count + assays->count - assays->batches};
    return CA_OK;
}

static ca_status place_assays(const viewer *self, const ca_overlap *overlap,
                              const ca_expression *expression, ca_matrix from) {
    CA_ARENA(scratch, self->context->error);
    const ca_dataset *dataset = self->dataset;
    int32_t *bridge_of;
    bool *is_new;
    CA_NEW_UNSET(&scratch, bridge_of, dataset->cells.total);
    CA_NEW_UNSET(&scratch, is_new, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int32_t assay = expression->assays.assay_of[cell];
        const bool is_in_view = overlap->has_assay[assay];
        const bool is_usable = !expression->is_empty[cell] && !ca_is_excluded(dataset, cell);
        is_new[cell] = is_in_view && !self->is_placed[assay];
        bridge_of[cell] = is_in_view && is_usable && self->is_placed[assay] ? 0 : -1;
    }
    for (int64_t assay = 0; assay < expression->assays.count; assay++)
        self->is_placed[assay] |= overlap->has_assay[assay];
    return ca_bridge_cells(self->context, dataset->cells, bridge_of, is_new, from, self->embedding);
}

/* Its stages count as one, and it says nothing that the core has not. */
static ca_status add_view(const viewer *self, int64_t index) {
    CA_ARENA(memory, self->context->error);
    const ca_dataset *dataset = self->dataset;
    const ca_overlap *overlap = &self->overlaps.items[index];
    ca_view view;
    int64_t unplaced = 0, cells = 0;
    int32_t *embedded;
    CA_TRY(start_view(&memory, self, index, &view, &embedded));
    for (int64_t assay = 0; assay < self->joined->assays.count; assay++)
        unplaced += overlap->has_assay[assay] && !self->is_placed[assay];
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        cells += embedded[cell] >= 0 && self->joined->is_sampled[cell];
    if (cells < 2 || !(unplaced || self->visitor.visit))
        return CA_OK;
    ca_context silent = *self->context;
    silent.progress = &(ca_progress){0};
    ca_expression expression;
    ca_embedding result = {0};
    ca_progress_stage(self->context->progress, "Integrating studies of fewer genes");
    CA_TRY(ca_expression_of_overlap(&silent, &memory, dataset, self->joined,
                                    self->settings->expression.total_genes, overlap, &expression));
    CA_TRY(ca_embed_choose_genes(&silent, &memory, self->settings, dataset, embedded, &expression));
    ca_dataset parted = *dataset;
    CA_TRY(part_strata(&memory, &expression.assays, &parted));
    CA_TRY(integrate(&silent, &memory, self, &parted, embedded, &expression, &view, &result));
    return unplaced ? place_assays(self, overlap, &expression, view.embedding) : CA_OK;
}

static ca_status measure_mixing(const ca_context *context, const ca_dataset *dataset,
                                const int32_t *fitted, ca_embedding *result) {
    ca_progress_stage(context->progress, "Measuring the embedding");
    const ca_grouping labels = {dataset->label_of, dataset->labels.count};
    const ca_grouping batches = {dataset->batch_of, dataset->batches.count};
    CA_TRY(ca_measure_mixing(context, result->rows, dataset->cells, fitted, batches, labels,
                             &result->of_batches));
    if (dataset->donors.count == batches.count)
        return CA_OK;
    return ca_measure_mixing(context, result->rows, dataset->cells, fitted, dataset->donors, labels,
                             &result->of_donors);
}

ca_status ca_embed(const ca_context *context, ca_arena *arena, const ca_embed_settings *settings,
                   const ca_dataset *dataset, int32_t *fitted, const ca_expression *joined,
                   const ca_expression *chosen, ca_view_visitor visitor, ca_embedding *result) {
    CA_ARENA(scratch, context->error);
    const int64_t batches = dataset->batches.count;
    *result = (ca_embedding){.variable_genes = chosen->genes.count};
    viewer self = {context, settings, dataset, fitted, joined, .visitor = visitor};
    CA_NEW_UNSET(&scratch, self.to_compare, batches * batches);
    memset(self.to_compare, true, (size_t)(batches * batches));
    ca_view first = {fitted, .to_compare = self.to_compare};
    int32_t *embedded = fitted;
    if (!settings->given) {
        CA_TRY(ca_overlaps_plan(arena, &joined->assays, &self.overlaps));
        CA_TRY(start_view(&scratch, &self, 0, &first, &embedded));
        CA_NEW_COPY(&scratch, self.is_placed, joined->assays.core.has_assay, joined->assays.count);
        result->overlaps = self.overlaps;
    }
    CA_TRY(integrate(context, arena, &self, dataset, embedded, chosen, &first, result));
    self.embedding = first.embedding;
    for (int64_t index = 1; index < self.overlaps.count; index++)
        CA_TRY(add_view(&self, index));
    return measure_mixing(context, dataset, fitted, result);
}
