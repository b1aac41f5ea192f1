#include "methods/scsorterdl/fit.h"
#include "probe/probe.h"

#include <string.h>

PROBE(draw_genes, int64_t sampler, const double *z, int64_t genes, int64_t types, int64_t members,
      int64_t width, int32_t *member_genes) {
    PROBE_BEGIN;
    ca_swarm swarm = {.types = types, .genes = genes, .members = members, .width = width};
    CA_NEW(&arena, swarm.columns, genes);
    for (int32_t gene = 0; gene < genes; gene++)
        swarm.columns[gene] = gene;
    CA_TRY(ca_genes_draw_weighted(&context, &arena, (ca_gene_sampler)sampler, z, &swarm));
    memcpy(member_genes, swarm.member_genes, (size_t)(members * width) * sizeof *member_genes);
    return CA_OK;
}
