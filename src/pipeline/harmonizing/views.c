#include "pipeline/harmonizing/views.h"

#include "integrate/bridge.h"

#include <string.h>

typedef struct {
    ca_run *run;
    const ca_studies *studies;
    const int32_t *fitted;
    const ca_expression *joined;
    ca_view_visitor visitor;
    ca_overlaps overlaps;
    bool *to_compare, *is_placed;
    ca_matrix embedding;
} viewer;

static ca_status start_view(ca_arena *arena, const viewer *self, int64_t index, ca_view *view) {
    const int64_t batches = self->studies->batches.count;
    const ca_overlap *overlap = &self->overlaps.items[index];
    for (int64_t pair = 0; pair < batches * batches; pair++)
        self->to_compare[pair] = self->overlaps.of_pair[pair] == index;
    *view = (ca_view){.to_compare = self->to_compare, .genes = overlap->genes};
    return ca_fitted_within(arena, self->studies, self->fitted, overlap->has_batch, &view->fitted);
}

static ca_status integrate(ca_run *run, const ca_studies *studies, const ca_expression *expression,
                           ca_view_visitor visitor, ca_view *view) {
    CA_TRY(ca_embed(run, studies, view->fitted, expression, &view->embedding,
                    visitor.visit ? &view->plain : NULL));
    return visitor.visit ? visitor.visit(visitor.state, view) : CA_OK;
}

static ca_status place_batches(const viewer *self, const ca_overlap *overlap,
                               const ca_expression *expression, ca_matrix from) {
    CA_ARENA(scratch, self->run->context->error);
    const ca_studies *studies = self->studies;
    int32_t *bridge_of;
    bool *is_carried;
    CA_NEW_UNSET(&scratch, bridge_of, studies->cells.total);
    CA_NEW_UNSET(&scratch, is_carried, studies->cells.total);
    for (int64_t cell = 0; cell < studies->cells.total; cell++) {
        const int32_t batch = studies->batch_of[cell];
        const bool is_in_view = batch >= 0 && overlap->has_batch[batch];
        const bool is_usable = !expression->is_empty[cell] && !ca_is_excluded(studies, cell);
        is_carried[cell] = is_in_view && !self->is_placed[batch];
        bridge_of[cell] = is_in_view && is_usable && self->is_placed[batch] ? 0 : -1;
    }
    for (int64_t batch = 0; batch < studies->batches.count; batch++)
        self->is_placed[batch] |= overlap->has_batch[batch];
    return ca_bridge_cells(self->run->context, studies->cells, bridge_of, is_carried, from,
                           self->embedding);
}

/* Its stages count as one, and it says and records nothing that the core has not. */
static ca_status add_view(const viewer *self, int64_t index) {
    CA_ARENA(memory, self->run->context->error);
    const ca_studies *studies = self->studies;
    const ca_overlap *overlap = &self->overlaps.items[index];
    ca_view view;
    int64_t unplaced = 0, cells = 0;
    CA_TRY(start_view(&memory, self, index, &view));
    for (int64_t batch = 0; batch < studies->batches.count; batch++)
        unplaced += overlap->has_batch[batch] && !self->is_placed[batch];
    for (int64_t cell = 0; cell < studies->cells.total; cell++)
        cells += view.fitted[cell] >= 0 && self->joined->is_sampled[cell];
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
    CA_TRY(ca_expression_of_overlap(&run, studies, self->joined, reading.total_genes, overlap,
                                    &expression));
    CA_TRY(ca_embed_choose_genes(&run, studies, view.fitted, &expression));
    CA_TRY(integrate(&run, studies, &expression, self->visitor, &view));
    return unplaced ? place_batches(self, overlap, &expression, view.embedding) : CA_OK;
}

static void record_overlaps(const viewer *self) {
    json_t *recorded = json_array();
    for (int64_t at = 0; at < self->overlaps.count; at++) {
        const ca_overlap *overlap = &self->overlaps.items[at];
        json_t *names = json_array();
        for (int64_t batch = 0; batch < self->studies->batches.count; batch++)
            if (overlap->has_batch[batch])
                json_array_append_new(names, ca_json_text(self->studies->batches.items[batch]));
        json_array_append_new(
            recorded, json_pack("{sI so}", "genes", (json_int_t)overlap->genes, "batches", names));
    }
    json_object_set_new(self->run->record, "gene_overlaps", recorded);
}

ca_status ca_embed_views(ca_run *run, const ca_studies *studies, int32_t *fitted,
                         const ca_expression *joined, const ca_expression *chosen,
                         ca_view_visitor visitor, ca_matrix *embedding) {
    CA_ARENA(scratch, run->context->error);
    const int64_t batches = studies->batches.count;
    viewer self = {run, studies, fitted, joined, .visitor = visitor};
    CA_NEW_UNSET(&scratch, self.to_compare, batches * batches);
    memset(self.to_compare, true, (size_t)(batches * batches));
    ca_view first = {fitted, .to_compare = self.to_compare};
    if (!ca_embedding_is_given(run)) {
        CA_TRY(ca_overlaps_plan(&scratch, &joined->batches, &self.overlaps));
        CA_TRY(start_view(&scratch, &self, 0, &first));
        CA_NEW_UNSET(&scratch, self.is_placed, batches);
        memcpy(self.is_placed, joined->batches.core.has_batch, (size_t)batches);
        record_overlaps(&self);
    }
    CA_TRY(integrate(run, studies, chosen, visitor, &first));
    *embedding = self.embedding = first.embedding;
    for (int64_t index = 1; index < self.overlaps.count; index++)
        CA_TRY(add_view(&self, index));
    return ca_record_mixing(run, studies, fitted, *embedding);
}
