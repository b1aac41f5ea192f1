#include "classify/sample_models.h"

#include "base/random.h"
#include "comm/sample.h"

/* Of each large sample, so many cells are tried. It has more. */
enum { TRIED_CELLS = 200 };

/* So many large samples can all have models, at little cost. */
enum { FEW_SAMPLES = 16 };

/* The share of a sample that must be of known types other than its commonest. */
static const double OTHER_TYPES = 0.25;

/* A sample differs from its batch if its share of new cells is greater by this much. */
static const double MORE_NEW = 0.05;

/* Chances are summed in whole units, so that the order of the ranks does not show. */
enum { CHANCE_UNIT = 1 << 10 };

/* A tally has the sum of its cells' doubts beyond the batch's, and then its known cells by type. */
enum { DOUBT, KNOWN };

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    ca_batch_models *plan;
    int64_t count, width;  /* of the large samples, and of a tally */
    int32_t *candidate_of; /* each part's number among those, or -1 */
    int32_t *tallies;
} choice;

static ca_status find_candidates(ca_arena *arena, int64_t cells, choice *self) {
    const ca_batch_models *plan = self->plan;
    int64_t *sizes;
    CA_NEW(arena, sizes, plan->parts);
    CA_NEW_UNSET(arena, self->candidate_of, plan->parts);
    for (int64_t cell = 0; cell < cells; cell++)
        if (plan->part_of[cell] >= 0)
            sizes[plan->part_of[cell]]++;
    for (int64_t part = 0; part < plan->parts; part++) {
        const bool is_large = sizes[part] >= self->classifier->trained.settings->batches.own_cells;
        self->candidate_of[part] =
            is_large && plan->is_mixed[plan->part_models[part]] ? (int32_t)self->count++ : -1;
    }
    return CA_OK;
}

static ca_status tally_block(void *state, int64_t number, ca_unit_cells block) {
    const choice *self = state;
    CA_ARENA(scratch, self->context->error);
    const ca_batch_model *model = &self->plan->models[number];
    ca_block_calls found;
    if (!model->summary)
        return CA_OK;
    CA_TRY(ca_call_cells(self->context->device, &scratch, self->classifier, model, block, &found));
    for (int64_t row = 0; row < block.x.rows; row++) {
        const ca_cell_call call = found.calls[row];
        int32_t *tally =
            self->tallies + self->candidate_of[self->plan->part_of[block.cells[row]]] * self->width;
        tally[DOUBT] += (int32_t)lroundf(CHANCE_UNIT * (call.known_share - 1 / (1 + call.novelty)));
        ca_host_add(CA_ROWS(found.adapted, row, 1), call.own_share, CA_ROWS(found.own, row, 1));
        tally[KNOWN + ca_greatest(ca_row(found.adapted, row), found.adapted.cols)] +=
            call.novelty < 1;
    }
    return CA_OK;
}

static ca_status tally_candidates(ca_arena *arena, const ca_cell_source *whole, choice *self) {
    const ca_batch_models *plan = self->plan;
    const ca_trained *trained = &self->classifier->trained;
    const ca_cell_source source = {whole->values, whole->cells, trained->columns,
                                   .genes = trained->fitted->genes};
    ca_sample tried;
    int32_t *model_of;
    CA_NEW(arena, self->tallies, self->count * self->width);
    CA_NEW_UNSET(arena, model_of, source.cells.total);
    CA_TRY(ca_sample_groups(arena, ca_random_key(self->context->seed, "tried cells"), plan->part_of,
                            source.cells.total, plan->parts, TRIED_CELLS, &tried));
    for (int64_t cell = 0; cell < source.cells.total; cell++)
        model_of[cell] = -1;
    for (const int64_t *cell = tried.cells; cell < tried.cells + tried.count; cell++)
        if (self->candidate_of[plan->part_of[*cell]] >= 0)
            model_of[*cell] = plan->model_of[*cell];
    CA_TRY(ca_rows_visit(self->context, &source, model_of, plan->count, tally_block, self));
    return ca_comm_all(self->context->comm, CA_SUM, self->tallies, self->count * self->width);
}

static bool earns_model(const choice *self, int32_t candidate) {
    const int32_t *tally = self->tallies + candidate * self->width;
    int64_t known = 0, commonest = 0;
    for (int64_t at = KNOWN; at < self->width; at++) {
        known += tally[at];
        commonest = ca_max(commonest, tally[at]);
    }
    return (double)(known - commonest) >= OTHER_TYPES * TRIED_CELLS &&
           (self->count <= FEW_SAMPLES || tally[DOUBT] >= MORE_NEW * TRIED_CELLS * CHANCE_UNIT);
}

ca_status ca_choose_sample_models(const ca_context *context, const ca_classifier *classifier,
                                  const ca_cell_source *source, ca_batch_models *plan) {
    CA_ARENA(scratch, context->error);
    choice self = {context, classifier, plan, .width = KNOWN + classifier->solution.means.rows};
    bool *is_used;
    CA_TRY(find_candidates(&scratch, source->cells.total, &self));
    if (!self.count)
        return CA_OK;
    CA_TRY(tally_candidates(&scratch, source, &self));
    CA_NEW(&scratch, is_used, plan->count + self.count);
    for (int64_t part = 0; part < plan->parts; part++) {
        if (self.candidate_of[part] >= 0 && earns_model(&self, self.candidate_of[part]))
            plan->part_models[part] = (int32_t)plan->count++;
        is_used[plan->part_models[part]] = true;
    }
    for (int64_t cell = 0; cell < source->cells.total; cell++)
        if (plan->part_of[cell] >= 0)
            plan->model_of[cell] = plan->part_models[plan->part_of[cell]];
    for (int64_t model = 0; model < plan->count; model++)
        if (!is_used[model])
            plan->models[model] = (ca_batch_model){0};
    return CA_OK;
}
