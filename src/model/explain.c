#include "model/model.h"

/* Part -1 is the discriminant of the families, for the types of those that have no genes. */
static ca_status explain_part(ca_device *device, const ca_model *model, int64_t part,
                              const ca_explanation *explanation) {
    CA_ARENA(scratch, device->error);
    const ca_discriminant *fitted = part < 0 ? &model->discriminant : ca_model_part(model, part);
    ca_solution solution;
    CA_TRY(ca_discriminant_solve(device, &scratch, fitted, NULL, &solution));
    for (int64_t place = 0; place < (part < 0 ? model->labels.count : fitted->types); place++) {
        const int64_t row = part < 0 ? model->families.family_of[place] : place;
        const int64_t type = part >= 0                          ? ca_type_of_part(model, part, row)
                             : ca_model_part(model, row)->genes ? -1
                                                                : place;
        for (int64_t gene = 0; type >= 0 && gene < fitted->genes; gene++) {
            const int64_t at = type * explanation->width + gene;
            const double apart = ca_row(solution.means, row)[gene] - solution.centre.data[gene];
            explanation->genes[at] = fitted->columns[gene];
            explanation->differences[at] = apart;
            explanation->evidence[at] = apart * ca_row(solution.weights, row)[gene];
        }
    }
    return CA_OK;
}

ca_status ca_model_explain(const ca_context *context, ca_arena *arena, const ca_model *model,
                           ca_explanation *explanation) {
    if (model->swarm) {
        CA_TRY(ca_swarm_explain(context, arena, model->swarm, explanation));
        explanation->width = model->screened_count;
        return CA_OK;
    }
    *explanation =
        (ca_explanation){.width = model->discriminant.genes, .genes_used = model->screened_count};
    for (int64_t part = 0; part < ca_model_parts(model); part++)
        explanation->width = ca_max(explanation->width, ca_model_part(model, part)->genes);
    CA_NEW(arena, explanation->genes, model->labels.count * explanation->width);
    CA_NEW(arena, explanation->evidence, model->labels.count * explanation->width);
    CA_NEW(arena, explanation->differences, model->labels.count * explanation->width);
    for (int64_t part = 0; part < ca_model_parts(model); part++)
        if (ca_model_part(model, part)->genes)
            CA_TRY(explain_part(context->device, model, part, explanation));
    return model->families.count ? explain_part(context->device, model, -1, explanation) : CA_OK;
}
