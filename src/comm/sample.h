/* Samples of cells that every rank holds, whichever rank the cells belong to. */
#ifndef CA_COMM_SAMPLE_H
#define CA_COMM_SAMPLE_H

#include "comm/context.h"

/* Group g is items starts[g] to starts[g + 1], in random order: any prefix is a sample too. */
typedef struct {
    int64_t *cells, *starts;
    int64_t groups, count;
} ca_sample;

/* Not collective. Up to `most` cells of each group; a cell of a negative group is never drawn. */
CA_CHECKED ca_status ca_sample_groups(ca_arena *arena, uint64_t key, const int32_t *group_of,
                                      int64_t cells, int64_t groups, int64_t most,
                                      ca_sample *sample);

/* Not collective. A copy of `group_of`, with -1 for the cells that are not in such a sample. */
CA_CHECKED ca_status ca_thin_groups(ca_arena *arena, uint64_t key, const int32_t *group_of,
                                    int64_t cells, int64_t groups, int64_t most, int32_t **thinned);

/* Not collective. Up to `most` of the cells in any group, as one group. */
CA_CHECKED ca_status ca_sample_pooled(ca_arena *arena, uint64_t key, const int32_t *group_of,
                                      int64_t cells, int64_t most, ca_sample *sample);

/* The sample's rows of a matrix that is split between ranks as `share` says, on every host. */
CA_CHECKED ca_status ca_sample_rows(const ca_context *context, ca_arena *arena, ca_matrix own,
                                    ca_share share, const ca_sample *sample, float **rows);

/* The same rows on every device, less their mean, as distances from dot products need. */
CA_CHECKED ca_status ca_sample_points(const ca_context *context, ca_arena *arena, ca_matrix own,
                                      ca_share share, const ca_sample *sample, ca_matrix *points);

#endif
