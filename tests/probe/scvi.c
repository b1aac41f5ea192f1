#include "methods/scvi/scvi.h"
#include "probe/probe.h"

#include <string.h>

/* Copies one parameter between a block that is laid out like them and a list without gaps. */
static float *move(const ca_scvi_model *model, ca_floats block, bool to_list, ca_matrix parameter,
                   float *list) {
    const int64_t count = parameter.rows * parameter.cols;
    float *place = ca_gradient_of((ca_gradients){model->parameters.values, block}, parameter).data;
    memcpy(to_list ? list : place, to_list ? place : list, (size_t)count * sizeof *list);
    return list + count;
}

static void move_all(const ca_scvi_model *model, ca_floats block, bool to_list, float *list) {
    const ca_stack stacks[] = {model->encoder, model->decoder};
    for (int at = 0; at < CA_COUNT(stacks); at++)
        for (const ca_hidden_layer *layer = stacks[at].first; layer <= stacks[at].last; layer++) {
            list = move(model, block, to_list, layer->linear.weights, list);
            list = move(model, block, to_list, layer->linear.shifts, list);
            list = move(model, block, to_list, layer->norm.parameters, list);
        }
    const ca_matrix rest[] = {model->to_posterior.weights, model->to_posterior.shifts,
                              model->gene_weights, model->gene_biases, model->log_thetas};
    for (int at = 0; at < CA_COUNT(rest); at++)
        list = move(model, block, to_list, rest[at], list);
}

static ca_status read_cells(const ca_context *context, ca_arena *arena, ca_csr logs,
                            const int32_t *batch_of, ca_scvi_counts *counts, ca_minibatch *cells) {
    CA_ARENA(nothing, context->error);
    ca_slabs *slabs;
    ca_count_scale *scales;
    CA_TRY(ca_slabs_new(context->device, arena, logs.cols, &slabs));
    CA_TRY(ca_slabs_append(slabs, logs, &nothing));
    CA_NEW(arena, scales, logs.rows);
    for (int64_t cell = 0; cell < logs.rows; cell++)
        scales[cell] = (ca_count_scale){1, .is_counts = true};
    CA_TRY(ca_scvi_counts_recover(context, arena, slabs, (ca_share){0, logs.rows, logs.rows},
                                  scales, counts));
    *cells = (ca_minibatch){counts->examples, {NULL, logs.rows}};
    CA_NEW(arena, cells->rows.data, logs.rows);
    for (int32_t cell = 0; cell < logs.rows; cell++) {
        cells->rows.data[cell] = cell;
        counts->examples[cell].batch = batch_of[cell];
    }
    return CA_OK;
}

/*
 * Learns from log1p(counts), then evaluates and embeds them. `normals` and `losses` have a part for
 * each of the first two, and `parameters` become their gradients.
 */
PROBE(scvi_step, int64_t count, int64_t genes, int64_t *offsets, int32_t *columns, float *logs,
      const int32_t *batch_of, int64_t batches, int64_t layers, int64_t units, int64_t latents,
      int64_t likelihood, int64_t dispersion, double weight, float *masks, float *normals,
      float *parameters, double *losses, float *means) {
    PROBE_BEGIN;
    ca_scvi_counts counts;
    ca_minibatch cells;
    CA_TRY(read_cells(&context, &arena,
                      (ca_csr){count, genes, offsets[count], offsets, columns, logs}, batch_of,
                      &counts, &cells));
    const ca_scvi_shape shape = {
        layers, units, latents, 0.1, (ca_likelihood)likelihood, (ca_dispersion)dispersion};
    ca_scvi_model model;
    ca_floats gradients;
    CA_TRY(ca_scvi_model_new(&context, &arena, shape,
                             (ca_scvi_data){counts.on_device, genes, batches, count}, &model));
    CA_TRY(ca_floats_new(context.device, &arena, model.parameters.values.count, NULL, &gradients));
    move_all(&model, model.parameters.values, false, parameters);
    for (int64_t layer = 0; layer < layers; layer++)
        model.encoder.first[layer].norm.masks.data = masks + layer * count * units;
    model.latents.divergence_weight.data[0] = (float)weight;
    model.latents.normals.data = normals;
    CA_TRY(ca_scvi_learn(&context, &model, cells, (ca_doubles){losses, 1}, gradients));
    move_all(&model, gradients, true, parameters);
    model.latents.normals.data += count * latents;
    CA_TRY(ca_scvi_evaluate(&context, &model, cells, (ca_doubles){losses + 1, 1}));
    return ca_scvi_embed(&context, &model, cells, (ca_matrix){means, count, latents, latents});
}

/* Marks the cells that a run with the default seed and share holds out. */
PROBE(scvi_held_out, int64_t cells, bool *is_held_out) {
    CA_ARENA(arena, &probe_error);
    int32_t *fitted;
    ca_sample sample;
    CA_NEW(&arena, fitted, cells);
    CA_TRY(ca_scvi_hold_out(&arena, 0, 0.1, fitted, cells, &sample));
    for (int64_t at = 0; at < sample.count; at++)
        is_held_out[sample.cells[at]] = true;
    return CA_OK;
}
