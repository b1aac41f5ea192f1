/*
 * A droplet of two cells detects the genes of both. So it has the markers that each of two distant
 * types has and the other lacks, at levels that ambient RNA does not reach, and more genes than
 * either. That is measured on the batch's own known cells. Nothing here is collective.
 */
#ifndef CA_CLASSIFY_DOUBLETS_H
#define CA_CLASSIFY_DOUBLETS_H

#include "classify/discriminant.h"
#include "classify/settings.h"

/* Only a batch's commonest types are looked for. */
enum { CA_DOUBLET_TYPES = 24, CA_DOUBLET_MARKERS = 32 };

/* The markers that a second type would add to a first. */
typedef struct {
    int16_t genes[CA_DOUBLET_MARKERS];
    int32_t count;
    float single, added; /* how many of them the first detects, and how many more both do */
    float level, rise;   /* the sum of their values in the first, and how much more in the second */
} ca_doublet_markers;

/* It holds no pointers. */
typedef struct {
    int32_t count, types[CA_DOUBLET_TYPES];
    float depths[CA_DOUBLET_TYPES]; /* each type's median of detected genes */
    ca_doublet_markers pairs[CA_DOUBLET_TYPES][CA_DOUBLET_TYPES];
} ca_doublet_model;

/*
 * `x` is on the host, with rows of length 1. `depth_of` has the genes that its cells detect, once
 * their batches are made equally deep. A cell of no known type has a negative one.
 */
CA_CHECKED ca_status ca_doublets_fit(const ca_classify_settings *settings, ca_csr x,
                                     const float *depth_of, const int32_t *type_of,
                                     const ca_solution *solution, ca_doublet_model *model,
                                     ca_error *error);

/*
 * Of a row of `x` whose likeliest type is given. It needs less evidence, the greater the `share` of
 * clear doublets among the cells that are like it. That is NaN if they have markers which no two
 * types explain: then it is none.
 */
bool ca_is_doublet(const ca_classify_settings *settings, const ca_doublet_model *model, ca_csr x,
                   int64_t row, float depth, int64_t type, double share);

/* The genes that a row of a matrix on the host detects. */
int64_t ca_detected_genes(ca_csr x, int64_t row);

#endif
