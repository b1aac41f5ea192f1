#include "methods/scvi/scvi.h"

static ca_status add_emission(ca_arena *arena, ca_scvi_shape shape, ca_scvi_data data,
                              ca_scvi_model *model) {
    const int64_t outputs = shape.likelihood == CA_ZINB ? 2 * data.genes : data.genes;
    const int64_t thetas = shape.dispersion == CA_BY_GENE ? 1 : data.batches;
    const double spread = 1 / sqrt((double)shape.units);
    CA_TRY(ca_parameters_add(&model->parameters, arena, outputs, shape.units, CA_START_UNIFORM,
                             spread, &model->gene_weights));
    CA_TRY(ca_parameters_add(&model->parameters, arena, 1, outputs, CA_START_UNIFORM, spread,
                             &model->gene_biases));
    return ca_parameters_add(&model->parameters, arena, data.genes, thetas, CA_START_NORMAL, 1,
                             &model->log_thetas);
}

static ca_status make_latents(ca_device *device, ca_arena *arena, int64_t rows, int64_t latents,
                              ca_scvi_model *model) {
    CA_TRY(ca_matrix_new(device, arena, rows, 2 * latents, NULL, &model->latents.posterior));
    CA_TRY(ca_matrix_new(device, arena, rows, 2 * latents, NULL, &model->posterior_slopes));
    CA_TRY(ca_matrix_new(device, arena, rows, latents, NULL, &model->latents.normals));
    CA_TRY(ca_matrix_new(device, arena, rows, latents, NULL, &model->samples));
    CA_TRY(ca_matrix_new(device, arena, rows, latents, NULL, &model->sample_slopes));
    return ca_floats_new(device, arena, 1, NULL, &model->latents.divergence_weight);
}

ca_status ca_scvi_model_new(const ca_context *context, ca_arena *arena, ca_scvi_shape shape,
                            ca_scvi_data data, ca_scvi_model *model) {
    ca_device *device = context->device;
    *model = (ca_scvi_model){.counts = data.counts};
    ca_parameters *parameters = &model->parameters;
    const ca_stack_shape encoder = {shape.layers,   data.genes,   shape.units, 0,
                                    data.minibatch, shape.dropout};
    const ca_stack_shape decoder = {shape.layers, shape.latents,  shape.units,
                                    data.batches, data.minibatch, 0};
    CA_TRY(ca_stack_new(device, arena, encoder, parameters, &model->encoder));
    CA_TRY(
        ca_linear_add(parameters, arena, shape.units, 1, 2 * shape.latents, &model->to_posterior));
    CA_TRY(ca_stack_new(device, arena, decoder, parameters, &model->decoder));
    CA_TRY(add_emission(arena, shape, data, model));
    CA_TRY(make_latents(device, arena, data.minibatch, shape.latents, model));
    return ca_parameters_make(parameters, device, arena,
                              ca_random_key(context->seed, "scvi start"));
}

ca_status ca_scvi_draw_noise(const ca_context *context, const ca_scvi_model *model,
                             ca_minibatch cells, ca_ints step, ca_network_use use) {
    const ca_noise masks = {ca_random_key(context->seed, "scvi dropout"), step};
    const ca_noise normals = {ca_random_key(context->seed, "scvi latents"), step};
    if (use == CA_TO_LEARN)
        CA_TRY(ca_stack_draw_masks(context->device, &model->encoder, cells, masks));
    return ca_draw_normals(context->device, cells, normals, model->latents.normals);
}

static ca_status encode(const ca_context *context, const ca_scvi_model *model, ca_minibatch cells,
                        ca_network_use use) {
    const ca_hidden_layer *first = model->encoder.first;
    CA_TRY(ca_counts_forward(context->device, cells, model->counts, first->linear.weights,
                             first->norm.inputs));
    return ca_stack_forward(context, &model->encoder, cells, use);
}

/* Up to the decoder's last hidden layer. */
static ca_status run_forward(const ca_context *context, const ca_scvi_model *model,
                             ca_minibatch cells, ca_network_use use, ca_doubles loss) {
    ca_device *device = context->device;
    const ca_hidden_layer *first = model->decoder.first;
    CA_TRY(encode(context, model, cells, use));
    CA_TRY(ca_linear_forward(device, cells, model->to_posterior, model->encoder.last->norm.outputs,
                             model->latents.posterior));
    CA_TRY(ca_latents_forward(device, cells, model->latents, model->samples, loss));
    CA_TRY(ca_linear_forward(device, cells, first->linear, model->samples, first->norm.inputs));
    return ca_stack_forward(context, &model->decoder, cells, use);
}

/* From there. */
static ca_status run_backward(const ca_context *context, const ca_scvi_model *model,
                              ca_minibatch cells, ca_gradients gradients) {
    ca_device *device = context->device;
    const ca_stack *encoder = &model->encoder, *decoder = &model->decoder;
    CA_TRY(ca_stack_backward(context, decoder, cells, gradients));
    CA_TRY(ca_linear_backward(
        device, cells, decoder->first->linear, model->samples, decoder->first->slopes,
        ca_linear_gradients(gradients, decoder->first->linear), model->sample_slopes));
    CA_TRY(ca_latents_backward(device, cells, model->latents, model->sample_slopes,
                               model->posterior_slopes));
    CA_TRY(ca_linear_backward(
        device, cells, model->to_posterior, encoder->last->norm.outputs, model->posterior_slopes,
        ca_linear_gradients(gradients, model->to_posterior), encoder->last->slopes));
    CA_TRY(ca_stack_backward(context, encoder, cells, gradients));
    return ca_counts_backward(device, cells, model->counts, encoder->first->slopes,
                              ca_gradient_of(gradients, encoder->first->linear.weights));
}

/* The emission's part of a block that is laid out like the parameters. */
static ca_emission emission_in(const ca_scvi_model *model, ca_floats block) {
    const ca_gradients laid_out = {model->parameters.values, block};
    const ca_matrix biases = ca_gradient_of(laid_out, model->gene_biases);
    return (ca_emission){ca_gradient_of(laid_out, model->gene_weights),
                         {biases.data, biases.cols},
                         ca_gradient_of(laid_out, model->log_thetas)};
}

static ca_status emit(ca_device *device, const ca_scvi_model *model, ca_minibatch cells,
                      ca_doubles loss, const ca_emission *gradients) {
    const ca_hidden_layer *last = model->decoder.last;
    return ca_counts_loss(device, cells, model->counts,
                          emission_in(model, model->parameters.values), last->norm.outputs, loss,
                          gradients, last->slopes);
}

ca_status ca_scvi_learn(const ca_context *context, const ca_scvi_model *model, ca_minibatch cells,
                        ca_doubles loss, ca_floats gradients) {
    const ca_emission of_emission = emission_in(model, gradients);
    CA_TRY(run_forward(context, model, cells, CA_TO_LEARN, loss));
    CA_TRY(emit(context->device, model, cells, loss, &of_emission));
    return run_backward(context, model, cells, (ca_gradients){model->parameters.values, gradients});
}

ca_status ca_scvi_evaluate(const ca_context *context, const ca_scvi_model *model,
                           ca_minibatch cells, ca_doubles loss) {
    CA_TRY(run_forward(context, model, cells, CA_TO_EVALUATE, loss));
    return emit(context->device, model, cells, loss, NULL);
}

ca_status ca_scvi_embed(const ca_context *context, const ca_scvi_model *model, ca_minibatch cells,
                        ca_matrix means) {
    const ca_linear to_means = {CA_COLUMNS(model->to_posterior.weights, 0, means.cols),
                                CA_COLUMNS(model->to_posterior.shifts, 0, means.cols)};
    CA_TRY(encode(context, model, cells, CA_TO_EVALUATE));
    return ca_linear_forward(context->device, cells, to_means, model->encoder.last->norm.outputs,
                             means);
}
