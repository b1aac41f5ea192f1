#include "integrate/integrate.h"
#include "methods/otharmonizer/otharmonizer.h"
#include "preprocess/preprocess.h"
#include "probe/probe.h"

PROBE(variable_genes, const float *dense, int64_t cells, int64_t genes, const int32_t *batch_of,
      int64_t batches, int64_t wanted, int32_t *new_column) {
    PROBE_BEGIN;
    ca_slabs *slabs;
    bool *is_chosen;
    CA_NEW(&arena, is_chosen, genes);
    CA_TRY(probe_slabs(&context, &arena, dense, cells, genes, &slabs));
    CA_TRY(ca_variable_genes(&context, slabs, batch_of, batches, NULL, wanted, is_chosen));
    for (int32_t gene = 0, chosen = 0; gene < genes; gene++)
        new_column[gene] = is_chosen[gene] ? chosen++ : -1;
    return CA_OK;
}

PROBE(pca, const float *dense, int64_t cells, int64_t genes, const int32_t *group_of,
      int64_t wanted, float *scores) {
    PROBE_BEGIN;
    ca_slabs *slabs;
    ca_matrix found;
    CA_TRY(probe_slabs(&context, &arena, dense, cells, genes, &slabs));
    CA_TRY(ca_pca(&context, &arena, slabs, group_of, 1, wanted, &found));
    return CA_GET(context.device, scores, found, cells * found.cols);
}

PROBE(harmony, float *embedding, int64_t cells, int64_t depth, const int32_t *batch_of,
      int64_t batches, const int32_t *fitted) {
    PROBE_BEGIN;
    const ca_harmony_settings settings = {100, 10, 2, 0.2};
    int64_t rounds;
    return ca_harmony(&context, &settings, (ca_share){0, cells, cells}, batch_of, batches, fitted,
                      (ca_matrix){embedding, cells, depth, depth}, &rounds);
}

PROBE(leiden, float *points, int64_t count, int64_t depth, int32_t *cluster_of) {
    PROBE_BEGIN;
    int64_t clusters;
    return ca_leiden(&context, (ca_matrix){points, count, depth, depth}, cluster_of, &clusters);
}
