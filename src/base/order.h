/*
 * Ordering and grouping on the host. Ties go to the lower index, so that the order is the same
 * everywhere.
 */
#ifndef CA_BASE_ORDER_H
#define CA_BASE_ORDER_H

#include "base/arena.h"

/* Fills `order` with 0 .. count - 1, by rising key. No key may be NaN. */
void ca_order_rising(const double *keys, int64_t count, int64_t *order);

/* The same for only the first `wanted` places of that order, from 1 to `count` of them. */
void ca_order_least(const double *keys, int64_t count, int64_t wanted, int64_t *order);

/* The same indices in no order, in linear time. `order` has room for all, and the rest follow. */
void ca_choose_least(const double *keys, int64_t count, int64_t wanted, int64_t *order);

/*
 * Sorts indices by group, keeping their order within each; a negative group is left out. Group g
 * is order[starts[g]] .. order[starts[g + 1] - 1], so `starts` has groups + 1 elements.
 */
void ca_order_by_group(const int32_t *group_of, int64_t count, int64_t groups, int64_t *starts,
                       int64_t *order);

/* The same into new arrays. */
CA_CHECKED ca_status ca_list_by_group(ca_arena *arena, const int32_t *group_of, int64_t count,
                                      int64_t groups, int64_t **starts, int64_t **order);

/* Sorts the values and returns their quantile, interpolated linearly. `count` is at least 1. */
double ca_quantile(double *values, int64_t count, double share);

/* Sorts numbers, drops their repeats, and returns how many are left. */
int64_t ca_sort_distinct(int32_t *numbers, int64_t count);

/* The first place from `first` to `end` with this number or a greater one. They never fall. */
int64_t ca_first_at_least(const int32_t *numbers, int64_t first, int64_t end, int64_t number);

/* The place of a number in a rising list, or -1. */
int64_t ca_find_rising(const int32_t *numbers, int64_t count, int64_t number);

/* Cells in numbered groups, such as donors. */
typedef struct {
    const int32_t *group_of; /* for all cells; negative where it is missing */
    int64_t count;
} ca_grouping;

#endif
