
#include "base/random.h"
#include "comm/sample.h"
#include "methods/otharmonizer/otharmonizer.h"

ca_status ca_count_clusters(const ca_context *context, const ca_labelled *labelled,
                            ca_matrix embedding, ca_share cells, const int32_t *annotation_of,
                            int64_t most_cells, int64_t *clusters_in) {
    CA_ARENA(scratch, context->error);
    int32_t *batch_of, *cluster_of;
    CA_NEW_UNSET(&scratch, batch_of, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++)
        batch_of[cell] = annotation_of[cell] < 0 ? -1 : labelled->batch_of[annotation_of[cell]];
    ca_sample sample;
    ca_matrix points;
    int64_t clusters = 0;
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(context->seed, "cells to cluster"), batch_of,
                            cells.total, labelled->batches, most_cells, &sample));
    CA_TRY(ca_sample_points(context, &scratch, embedding, cells, &sample, &points));
    CA_NEW(&scratch, cluster_of, sample.count);
    CA_TRY(ca_leiden(context, points, cluster_of, &clusters));
    int64_t *last_batch; /* seen in each cluster, plus 1 */
    CA_NEW(&scratch, last_batch, clusters);
    for (int64_t batch = 0; clusters && batch < labelled->batches; batch++) {
        clusters_in[batch] = 0;
        for (int64_t at = sample.starts[batch]; at < sample.starts[batch + 1]; at++) {
            clusters_in[batch] += last_batch[cluster_of[at]] != batch + 1;
            last_batch[cluster_of[at]] = batch + 1;
        }
    }
    return CA_OK;
}
