#include "model/model.h"

/* Explains a type by one row of a discriminant. */
static void explain_type(const ca_solution *solution, int64_t row, int64_t type,
                         const ca_explanation *explanation) {
    for (int64_t gene = 0; gene < solution->fitted->genes; gene++) {
        const int64_t at = type * explanation->width + gene;
        const double apart = ca_row(solution->means, row)[gene] - solution->centre.data[gene];
        explanation->genes[at] = solution->fitted->columns[gene];
        explanation->differences[at] = apart;
        explanation->evidence[at] = apart * ca_row(solution->weights, row)[gene];
    }
}

static ca_status explain_part(ca_device *device, const ca_model *model, int64_t part,
                              const ca_explanation *explanation) {
    CA_ARENA(scratch, device->error);
    const ca_discriminant *fitted = ca_model_part(model, part);
    ca_solution solution;
    CA_TRY(ca_discriminant_solve(device, &scratch, fitted, NULL, &solution));
    for (int64_t row = 0; row < fitted->types; row++) {
        const int64_t type = ca_type_of_part(model, part, row);
        if (type >= 0)
            explain_type(&solution, row, type, explanation);
    }
    return CA_OK;
}

/* A type whose family has no genes of its own is explained by what sets that family apart. */
static ca_status explain_by_families(ca_device *device, const ca_model *model,
                                     const ca_explanation *explanation) {
    CA_ARENA(scratch, device->error);
    ca_solution solution;
    CA_TRY(ca_discriminant_solve(device, &scratch, &model->discriminant, NULL, &solution));
    for (int64_t type = 0; type < model->labels.count; type++) {
        const int32_t family = model->families.family_of[type];
        if (!ca_model_part(model, family)->genes)
            explain_type(&solution, family, type, explanation);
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
    return model->families.count ? explain_by_families(context->device, model, explanation) : CA_OK;
}
