#include "methods/scsorterdl/fit.h"
#include "methods/scsorterdl/voter.h"
#include "probe/probe.h"

#include <string.h>

static ca_status make_reference(const ca_context *context, ca_arena *arena, const float *dense,
                                int64_t cells, int64_t genes, ca_reference *reference) {
    int64_t *sizes;
    CA_NEW(arena, sizes, reference->types);
    for (int64_t cell = 0; cell < cells; cell++)
        if (reference->type_of[cell] >= 0)
            sizes[reference->type_of[cell]]++;
    reference->sizes = sizes;
    reference->cells = ca_my_cells(context, cells);
    return probe_slabs(context, arena, dense, cells, genes, &reference->values);
}

PROBE(wilcoxon, const float *dense, int64_t cells, int64_t genes, const int32_t *type_of,
      int64_t types, int64_t piece, int64_t wanted, double *z, bool *chosen) {
    PROBE_BEGIN;
    ca_reference reference = {.type_of = type_of, .types = types};
    CA_TRY(make_reference(&context, &arena, dense, cells, genes, &reference));
    CA_TRY(ca_wilcoxon(&context, &reference, piece, z));
    return ca_wilcoxon_choose(context.error, z, genes, types, wanted, chosen);
}

/* Deals the cells into `fold_of`, and gives the members' coefficients and whole intercepts. */
PROBE(members, const float *dense, int64_t cells, int64_t genes, const int32_t *type_of,
      int64_t types, int32_t *member_genes, int64_t members, int64_t width, int64_t folds,
      int64_t teams, double shrinkage, const bool *measured, int32_t *fold_of, float *coefficients,
      float *intercepts) {
    PROBE_BEGIN;
    ca_reference reference = {.type_of = type_of, .types = types};
    ca_swarm swarm = {.types = types,
                      .genes = genes,
                      .members = members,
                      .width = width,
                      .member_genes = member_genes,
                      .shrinkage = shrinkage};
    ca_roles roles;
    ca_discriminants solved;
    CA_TRY(make_reference(&context, &arena, dense, cells, genes, &reference));
    CA_TRY(ca_roles_deal(&context, &arena, &reference, folds, cells, 0.15, &roles));
    CA_TRY(ca_swarm_sum_moments(&context, &arena, &reference, &roles, teams, &swarm));
    CA_TRY(ca_swarm_solve(&context, &arena, &swarm, measured, &solved));
    memcpy(fold_of, roles.fold_of, (size_t)cells * sizeof *fold_of);
    for (int64_t member = 0; member < members; member++) {
        const int64_t row = member * solved.coefficients.stride;
        memcpy(coefficients + member * types * width, solved.coefficients.data + row,
               (size_t)(types * width) * sizeof *coefficients);
        for (int64_t type = 0; type < types; type++)
            intercepts[member * types + type] =
                solved.shifts.data[row + type] + solved.offsets.data[row + type];
    }
    return CA_OK;
}

PROBE(roles, const int32_t *type_of, int64_t cells, int64_t types, int64_t head_cells,
      uint8_t *role_of) {
    PROBE_BEGIN;
    const ca_reference reference = {
        .cells = ca_my_cells(&context, cells), .type_of = type_of, .types = types};
    ca_roles roles;
    CA_TRY(ca_roles_deal(&context, &arena, &reference, 5, head_cells, 0.15, &roles));
    memcpy(role_of, roles.role_of, (size_t)cells);
    return CA_OK;
}
