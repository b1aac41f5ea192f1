#include "model/model.h"

static ca_status explain_discriminant(ca_device *device, ca_arena *arena, const ca_model *model,
                                      ca_explanation *explanation) {
    CA_ARENA(scratch, device->error);
    const ca_discriminant *fitted = &model->discriminant;
    ca_solution solution;
    CA_TRY(ca_discriminant_solve(device, &scratch, fitted, NULL, &solution));
    *explanation = (ca_explanation){.genes_used = fitted->genes};
    CA_NEW(arena, explanation->evidence, fitted->types * model->screened_count);
    CA_NEW(arena, explanation->differences, fitted->types * model->screened_count);
    for (int64_t type = 0; type < fitted->types; type++)
        for (int64_t gene = 0; gene < fitted->genes; gene++) {
            const int64_t at = type * model->screened_count + fitted->columns[gene];
            const double apart = ca_row(solution.means, type)[gene] - solution.centre.data[gene];
            explanation->differences[at] = apart;
            explanation->evidence[at] = apart * ca_row(solution.weights, type)[gene];
        }
    return CA_OK;
}

ca_status ca_model_explain(const ca_context *context, ca_arena *arena, const ca_model *model,
                           ca_explanation *explanation) {
    return model->swarm ? ca_swarm_explain(context, arena, model->swarm, explanation)
                        : explain_discriminant(context->device, arena, model, explanation);
}
