/* Fits a discriminant to labelled cells. */
#ifndef CA_CLASSIFY_FIT_H
#define CA_CLASSIFY_FIT_H

#include "classify/discriminant.h"
#include "methods/scsorterdl/cells.h"

/* Results on cells from discriminants that did not see them. */
typedef struct {
    int64_t cells;
    double accuracy;        /* NaN without cells */
    float *probabilities;   /* if the caller gives room: for this rank's cells that have a type */
    bool spends_matrix;     /* if the caller wants none of those, and has no more use for it */
    const int32_t *type_of; /* with probabilities: every cell's, also if the reference spares it */
} ca_out_of_fold;

/* The reference has two types or more. */
CA_CHECKED ca_status ca_discriminant_fit(const ca_context *context, ca_arena *arena,
                                         const ca_reference *reference, int64_t most_genes,
                                         ca_discriminant *fitted, ca_out_of_fold *results);

#endif
