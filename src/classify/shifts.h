/* The known types of a batch that have moved most from the reference, and in which genes. */
#ifndef CA_CLASSIFY_SHIFTS_H
#define CA_CLASSIFY_SHIFTS_H

#include "classify/evidence.h"

enum { CA_SHIFTED_TYPES = 5, CA_MOVED_GENES = 8 };

typedef struct {
    int32_t type;
    float shift;                                      /* the mean of its cells' */
    int32_t up[CA_MOVED_GENES], down[CA_MOVED_GENES]; /* the matrix's columns, then -1 for none */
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
