/*
 * Whether pools of a batch's cells are of the reference's types. A pool's mean has little shot
 * noise, so its genes can be compared with a type's on an absolute scale: the type's markers must
 * be there, and the pool's own markers must be the type's. Nothing here is collective.
 */
#ifndef CA_CLASSIFY_EVIDENCE_H
#define CA_CLASSIFY_EVIDENCE_H

#include "classify/markers.h"
#include "classify/settings.h"

/* The reference's types, on the genes that a query measures. */
typedef struct {
    const ca_classify_settings *settings;
    ca_levels levels;
    int32_t *columns; /* each gene's in the query's matrix; the discriminant's come first */
    int32_t *genes;   /* and its number in the profiles */
    int64_t screened; /* how many come first; or all, for a panel */
    double total;     /* of a mean type's profile on all these genes */
    float *quartiles; /* each gene's lower one, over the types */
    float *weights;   /* of the screened genes in a correlation: how much types differ in them */
    ca_marker_set *markers, *broad_markers; /* for each type */
} ca_known_types;

/* A sample of one batch. Matrices have a row for each cell. */
typedef struct {
    int64_t pools;
    const int32_t *pool_of;    /* no pool is without cells */
    ca_levels levels;          /* of the pools, on the known types' genes */
    ca_matrix64 probabilities; /* the discriminant's */
    ca_matrix64 points;        /* in deviations within the reference's types */
    ca_matrix64 centres;       /* of those types there */
    const double *detected;    /* each cell's genes */
} ca_pooled_cells;

/* The caller's arrays, with an element or a row of types for each pool. */
typedef struct {
    ca_cell_evidence *evidence; /* comes with the means of its cells' own features */
    ca_matrix64 scores;
    int32_t *types; /* the likeliest */
    float *shifts;  /* from that type's profile, beyond noise, as a share of its length */
} ca_pool_results;

CA_CHECKED ca_status ca_weigh_pools(ca_device *device, const ca_known_types *known,
                                    const ca_pooled_cells *cells, const ca_pool_results *results);

/* A cell's probabilities once its pool's scores are taken into account. They may be the same. */
void ca_posteriors_with_pool(const ca_classify_settings *settings, const double *probabilities,
                             const double *pool_scores, int64_t types, double *posteriors);

/* The known types of a batch that have moved most from the reference, and in which genes. */

enum { CA_SHIFTED_TYPES = 5, CA_MOVED_GENES = 8 };

typedef struct {
    int32_t type;
    float shift;                                      /* the mean of its cells' */
    int32_t up[CA_MOVED_GENES], down[CA_MOVED_GENES]; /* the profiles' genes, then -1 for none */
} ca_type_shift;

/* By falling shift. */
typedef struct {
    int64_t count;
    ca_type_shift items[CA_SHIFTED_TYPES];
} ca_type_shifts;

/* Not collective. A cell counts for its pool's type, unless its `type_of` is negative. */
CA_CHECKED ca_status ca_find_shifts(const ca_known_types *known, const ca_pooled_cells *cells,
                                    const ca_pool_results *pools, const int32_t *type_of,
                                    ca_type_shifts *shifts, ca_error *error);

#endif
