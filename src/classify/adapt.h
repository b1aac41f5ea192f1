/* Fits a discriminant's types to the known cells of one batch. Nothing here is collective. */
#ifndef CA_CLASSIFY_ADAPT_H
#define CA_CLASSIFY_ADAPT_H

#include "classify/evidence.h"
#include "classify/rows.h"

/* A sample of the batch. A cell counts only as far as it is known. */
typedef struct {
    const ca_classify_settings *settings;
    const ca_solution *solution;
    ca_csr x;
    ca_matrix64 scores;     /* the solution's */
    ca_matrix64 posteriors; /* by those and by the pools */
    const double *known;
    const ca_pooled_cells *pooled;
    ca_matrix64 pool_scores;
} ca_adapting_cells;

/* How a batch differs from the reference, measured type by type so that composition plays no part.
 */
typedef struct {
    double distance; /* between the types' means, beyond noise: squared deviations for each gene */
    double variety;  /* how far its types lie apart, as a share of how far the reference's do */
} ca_difference;

/* A batch without known cells has the distance of all of them, and no variety. */
CA_CHECKED ca_status ca_measure_difference(ca_device *device, const ca_adapting_cells *batch,
                                           ca_difference *difference);

/*
 * Gives each type's weights on the points' axes and its offset, which make its adapted score; and
 * those scores for the sample. The pools count for a share, from 0 to 1, of their full weight.
 */
CA_CHECKED ca_status ca_adapt(ca_device *device, ca_arena *arena, const ca_adapting_cells *batch,
                              double of_pools, ca_matrix64 *weights, double *offsets,
                              ca_matrix64 *scores);

#endif
