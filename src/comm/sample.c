#include "comm/sample.h"

#include "base/order.h"
#include "base/random.h"
#include "device/dense.h"

#include <string.h>

ca_status ca_sample_groups(ca_arena *arena, uint64_t key, const int32_t *group_of, int64_t cells,
                           int64_t groups, int64_t most, ca_sample *sample) {
    CA_ARENA(scratch, arena->error);
    int64_t *starts, *order;
    CA_TRY(ca_list_by_group(&scratch, group_of, cells, groups, &starts, &order));
    *sample = (ca_sample){.groups = groups};
    CA_NEW(arena, sample->starts, groups + 1);
    for (int64_t group = 0; group < groups; group++)
        sample->starts[group + 1] = sample->count +=
            ca_min(most, starts[group + 1] - starts[group]);
    CA_NEW_UNSET(arena, sample->cells, sample->count);
    for (int64_t group = 0; group < groups; group++) {
        const int64_t taken = sample->starts[group + 1] - sample->starts[group];
        ca_random_shuffle(ca_random(key, (uint64_t)group), order + starts[group],
                          starts[group + 1] - starts[group], taken);
        memcpy(sample->cells + sample->starts[group], order + starts[group],
               (size_t)taken * sizeof *order);
    }
    return CA_OK;
}

ca_status ca_thin_groups(ca_arena *arena, uint64_t key, const int32_t *group_of, int64_t cells,
                         int64_t groups, int64_t most, int32_t **thinned) {
    CA_ARENA(scratch, arena->error);
    ca_sample sample;
    CA_TRY(ca_sample_groups(&scratch, key, group_of, cells, groups, most, &sample));
    CA_NEW_NONE(arena, *thinned, cells);
    for (const int64_t *cell = sample.cells; cell < sample.cells + sample.count; cell++)
        (*thinned)[*cell] = group_of[*cell];
    return CA_OK;
}

ca_status ca_sample_pooled(ca_arena *arena, uint64_t key, const int32_t *group_of, int64_t cells,
                           int64_t most, ca_sample *sample) {
    CA_ARENA(scratch, arena->error);
    int32_t *pooled;
    CA_NEW_UNSET(&scratch, pooled, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        pooled[cell] = group_of[cell] < 0 ? -1 : 0;
    return ca_sample_groups(arena, key, pooled, cells, 1, most, sample);
}

ca_status ca_sample_rows(const ca_context *context, ca_arena *arena, ca_matrix own, ca_share share,
                         const ca_sample *sample, float **rows) {
    CA_ARENA(scratch, context->error);
    int32_t *held;
    int64_t count = 0;
    CA_NEW_UNSET(&scratch, held, sample->count);
    for (int64_t at = 0; at < sample->count; at++)
        if (ca_share_holds(share, sample->cells[at]))
            held[count++] = (int32_t)(sample->cells[at] - share.first);
    ca_ints wanted;
    ca_matrix gathered;
    float *host;
    CA_TRY(ca_ints_new(context->device, &scratch, count, held, &wanted));
    CA_TRY(ca_matrix_new(context->device, &scratch, count, own.cols, NULL, &gathered));
    CA_TRY(ca_gather_rows(context->device, own, wanted, gathered));
    CA_FETCH(context->device, &scratch, host, gathered, count * own.cols);
    CA_NEW(arena, *rows, sample->count * own.cols);
    for (int64_t at = 0; at < sample->count; at++)
        if (ca_share_holds(share, sample->cells[at])) {
            memcpy(*rows + at * own.cols, host, (size_t)own.cols * sizeof *host);
            host += own.cols;
        }
    return ca_comm_all(context->comm, CA_SUM, *rows, sample->count * own.cols);
}

ca_status ca_sample_points(const ca_context *context, ca_arena *arena, ca_matrix own,
                           ca_share share, const ca_sample *sample, ca_matrix *points) {
    CA_ARENA(scratch, context->error);
    float *rows;
    double *mean;
    CA_TRY(ca_sample_rows(context, &scratch, own, share, sample, &rows));
    CA_NEW(&scratch, mean, own.cols);
    for (int64_t row = 0; row < sample->count; row++)
        for (int64_t col = 0; col < own.cols; col++)
            mean[col] += rows[row * own.cols + col];
    for (int64_t col = 0; col < own.cols; col++)
        mean[col] /= (double)sample->count;
    for (int64_t row = 0; row < sample->count; row++)
        for (int64_t col = 0; col < own.cols; col++)
            rows[row * own.cols + col] = (float)(rows[row * own.cols + col] - mean[col]);
    return ca_matrix_new(context->device, arena, sample->count, own.cols, rows, points);
}
