/* Cells' probabilities of the types: of all, or of each cell's few likeliest if types are many. */
#ifndef CA_CLASSIFY_PROBABILITIES_H
#define CA_CLASSIFY_PROBABILITIES_H

#include "base/arena.h"

enum { CA_LIKELIEST = 16 };

/* With more, cells.h5ad has its probabilities as a sparse matrix. */
enum { CA_MOST_DENSE_TYPES = 1000 };

/* Rows of `width` values, which add up to 1. A pointer to one row is such a table too. */
typedef struct {
    int64_t width;
    float *values;
    int32_t *types; /* each value's, rising along a row; NULL if a row has every type in order */
} ca_probabilities;

/* Zeros, for all `types` or for CA_LIKELIEST of them. */
CA_CHECKED ca_status ca_probabilities_new(ca_arena *arena, int64_t cells, int64_t types,
                                          bool lists_all, ca_probabilities *probabilities);

static inline ca_probabilities ca_probabilities_row(ca_probabilities all, int64_t row) {
    return (ca_probabilities){all.width, all.values + row * all.width,
                              all.types ? all.types + row * all.width : NULL};
}

static inline int32_t ca_type_at(ca_probabilities row, int64_t at) {
    return row.types ? row.types[at] : (int32_t)at;
}

/* It is 0 for a type that the row does not list. */
float ca_probability_of(ca_probabilities row, int32_t type);

/* The same cells' probabilities of all types. */
CA_CHECKED ca_status ca_probabilities_of_all(ca_arena *arena, ca_probabilities likeliest,
                                             int64_t cells, int64_t types, ca_probabilities *all);

/* The likeliest of the types that it has been offered, likeliest first. All zeros is empty. */
typedef struct {
    int32_t count, types[CA_LIKELIEST];
    float values[CA_LIKELIEST];
} ca_likeliest;

/* Adds to the type's probability. Of equals, the earlier stays. */
void ca_likeliest_add(ca_likeliest *list, int32_t type, float value);

/* Fills in a row of CA_LIKELIEST. If the list is shorter, the first other types get zeros. */
void ca_likeliest_store(ca_likeliest list, ca_probabilities row);

#endif
