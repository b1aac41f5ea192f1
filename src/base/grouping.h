/* Cells in numbered groups, such as donors. */
#ifndef CA_BASE_GROUPING_H
#define CA_BASE_GROUPING_H

#include <stdint.h>

typedef struct {
    const int32_t *group_of; /* for all cells; negative where it is missing */
    int64_t count;
} ca_grouping;

#endif
