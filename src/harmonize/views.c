#include "harmonize/views.h"

#include "expression/overlaps.h"
#include "integrate/bridge.h"

#include <string.h>

typedef struct {
    ca_run *run;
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

static ca_status integrate(ca_run *run, const ca_dataset *dataset, const int32_t *embedded,
                           const ca_expression *expression, ca_view_visitor visitor,
                           ca_view *view) {
    CA_TRY(ca_embed(run, dataset, embedded, expression, &view->embedding,
                    visitor.visit ? &view->plain : NULL));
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
    CA_ARENA(scratch, self->run->context->error);
    const ca_dataset *dataset = self->dataset;
    int32_t *bridge_of;
    bool *is_carried;
    CA_NEW_UNSET(&scratch, bridge_of, dataset->cells.total);
    CA_NEW_UNSET(&scratch, is_carried, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const int32_t assay = expression->assays.assay_of[cell];
        const bool is_in_view = overlap->has_assay[assay];
        const bool is_usable = !expression->is_empty[cell] && !ca_is_excluded(dataset, cell);
        is_carried[cell] = is_in_view && !self->is_placed[assay];
        bridge_of[cell] = is_in_view && is_usable && self->is_placed[assay] ? 0 : -1;
    }
    for (int64_t assay = 0; assay < expression->assays.count; assay++)
        self->is_placed[assay] |= overlap->has_assay[assay];
    return ca_bridge_cells(self->run->context, dataset->cells, bridge_of, is_carried, from,
                           self->embedding);
}

/* Its stages count as one, and it says and records nothing that the core has not. */
static ca_status add_view(const viewer *self, int64_t index) {
    CA_ARENA(memory, self->run->context->error);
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
    ca_context context = *self->run->context;
    ca_run run = *self->run;
    context.progress = &(ca_progress){0};
    run.context = &context;
    run.arena = &memory;
    json_auto_t *record = run.record = json_object();
    ca_expression_settings reading;
    ca_expression expression;
    ca_options_fill(&ca_expression_options, run.values, &reading);
    ca_progress_stage(self->run->context->progress, "Integrating studies of fewer genes");
    CA_TRY(ca_expression_of_overlap(&run, dataset, self->joined, reading.total_genes, overlap,
                                    &expression));
    CA_TRY(ca_embed_choose_genes(&run, dataset, embedded, &expression));
    ca_dataset parted = *dataset;
    CA_TRY(part_strata(&memory, &expression.assays, &parted));
    CA_TRY(integrate(&run, &parted, embedded, &expression, self->visitor, &view));
    return unplaced ? place_assays(self, overlap, &expression, view.embedding) : CA_OK;
}

static void record_overlaps(const viewer *self) {
    json_t *recorded = json_array();
    for (int64_t at = 0; at < self->overlaps.count; at++) {
        const ca_overlap *overlap = &self->overlaps.items[at];
        json_t *names = json_array();
        for (int64_t batch = 0; batch < self->dataset->batches.count; batch++)
            if (overlap->has_assay[batch])
                json_array_append_new(names, ca_json_text(self->dataset->batches.items[batch]));
        json_array_append_new(
            recorded, json_pack("{sI so}", "genes", (json_int_t)overlap->genes, "batches", names));
    }
    json_object_set_new(self->run->record, "gene_overlaps", recorded);
}

ca_status ca_embed_views(ca_run *run, const ca_dataset *dataset, int32_t *fitted,
                         const ca_expression *joined, const ca_expression *chosen,
                         ca_view_visitor visitor, ca_matrix *embedding) {
    CA_ARENA(scratch, run->context->error);
    const int64_t batches = dataset->batches.count;
    viewer self = {run, dataset, fitted, joined, .visitor = visitor};
    CA_NEW_UNSET(&scratch, self.to_compare, batches * batches);
    memset(self.to_compare, true, (size_t)(batches * batches));
    ca_view first = {fitted, .to_compare = self.to_compare};
    int32_t *embedded = fitted;
    if (!ca_embedding_is_given(run)) {
        CA_TRY(ca_overlaps_plan(&scratch, &joined->assays, &self.overlaps));
        CA_TRY(start_view(&scratch, &self, 0, &first, &embedded));
        CA_NEW_UNSET(&scratch, self.is_placed, joined->assays.count);
        memcpy(self.is_placed, joined->assays.core.has_assay, (size_t)joined->assays.count);
        record_overlaps(&self);
    }
    CA_TRY(integrate(run, dataset, embedded, chosen, visitor, &first));
    *embedding = self.embedding = first.embedding;
    for (int64_t index = 1; index < self.overlaps.count; index++)
        CA_TRY(add_view(&self, index));
    return ca_record_mixing(run, dataset, fitted, *embedding);
}
