/* What marks each of the reference's types. Not collective. */
#ifndef CA_CLASSIFY_KNOWN_TYPES_H
#define CA_CLASSIFY_KNOWN_TYPES_H

#include "classify/markers.h"
#include "classify/settings.h"

/* The reference's types, on the genes that a query measures. */
typedef struct {
    const ca_classify_settings *settings;
    ca_levels levels;
    int32_t *columns; /* each gene's in the query's matrix; the discriminant's come first */
    int64_t screened; /* how many those are; or all, for a panel */
    double total;     /* of a mean type's profile on all these genes */
    float *quartiles; /* each gene's lower one, over the types */
    float *weights;   /* of the screened genes in a correlation: how much types differ in them */
    ca_marker_set *markers, *broad_markers; /* for each type */
} ca_known_types;

/* `genes` are the profiles' own numbers of those that `known->columns` lists. */
CA_CHECKED ca_status ca_known_types_describe(ca_arena *arena, ca_mean_profiles profiles,
                                             const int32_t *genes, int64_t count,
                                             ca_known_types *known);

#endif
