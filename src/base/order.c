#include "base/order.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

static int compare_values(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int compare_indices(const void *left, const void *right, void *context) {
    const double *keys = context;
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    const int by_key = compare_values(keys + a, keys + b);
    return by_key ? by_key : (a > b) - (a < b);
}

void ca_order_rising(const double *keys, int64_t count, int64_t *order) {
    for (int64_t at = 0; at < count; at++)
        order[at] = at;
    qsort_r(order, (size_t)count, sizeof *order, compare_indices, (void *)keys);
}

/* Puts an index into a heap whose top is the last in order, in place of the one at `at`. */
static void sink(const double *keys, int64_t *heap, int64_t count, int64_t at, int64_t index) {
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child +=
            child + 1 < count && compare_indices(heap + child + 1, heap + child, (void *)keys) > 0;
        if (compare_indices(heap + child, &index, (void *)keys) < 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = index;
}

void ca_order_least(const double *keys, int64_t count, int64_t wanted, int64_t *order) {
    for (int64_t at = wanted - 1; at >= 0; at--)
        sink(keys, order, wanted, at, at);
    for (int64_t at = wanted; at < count; at++)
        if (keys[at] < keys[order[0]])
            sink(keys, order, wanted, 0, at);
    qsort_r(order, (size_t)wanted, sizeof *order, compare_indices, (void *)keys);
}

/* Hoare's selection, with pivots at places that no order of the keys makes poor. */
void ca_choose_least(const double *keys, int64_t count, int64_t wanted, int64_t *order) {
    for (int64_t at = 0; at < count; at++)
        order[at] = at;
    for (int64_t first = 0, end = count; first < wanted && wanted < end;) {
        const int64_t place = first + ca_random_below((uint64_t)first, (uint64_t)end, end - first);
        const int64_t pivot = order[place];
        int64_t below = first;
        order[place] = order[end - 1];
        for (int64_t at = first; at < end - 1; at++) {
            const int64_t index = order[at];
            order[at] = order[below];
            order[below] = index;
            below += (keys[index] < keys[pivot]) | ((keys[index] == keys[pivot]) & (index < pivot));
        }
        order[end - 1] = order[below];
        order[below] = pivot;
        if (below < wanted)
            first = below + 1;
        else
            end = below;
    }
}

void ca_order_by_group(const int32_t *group_of, int64_t count, int64_t groups, int64_t *starts,
                       int64_t *order) {
    memset(starts, 0, (size_t)(groups + 1) * sizeof *starts);
    for (int64_t at = 0; at < count; at++)
        if (group_of[at] >= 0)
            starts[group_of[at]]++;
    for (int64_t group = 0; group < groups; group++)
        starts[group + 1] += starts[group];
    for (int64_t at = count - 1; at >= 0; at--)
        if (group_of[at] >= 0)
            order[--starts[group_of[at]]] = at;
}

ca_status ca_list_by_group(ca_arena *arena, const int32_t *group_of, int64_t count, int64_t groups,
                           int64_t **starts, int64_t **order) {
    CA_NEW(arena, *starts, groups + 1);
    CA_NEW_UNSET(arena, *order, count);
    ca_order_by_group(group_of, count, groups, *starts, *order);
    return CA_OK;
}

double ca_quantile(double *values, int64_t count, double share) {
    qsort(values, (size_t)count, sizeof *values, compare_values);
    const double place = share * (double)(count - 1);
    const int64_t below = (int64_t)place, above = ca_min(below + 1, count - 1);
    return values[below] + (place - (double)below) * (values[above] - values[below]);
}

static int compare_numbers(const void *one, const void *other) {
    const int32_t a = *(const int32_t *)one, b = *(const int32_t *)other;
    return (a > b) - (a < b);
}

int64_t ca_sort_distinct(int32_t *numbers, int64_t count) {
    int64_t kept = 0;
    if (count)
        qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
    for (int64_t at = 0; at < count; at++)
        if (!kept || numbers[at] != numbers[kept - 1])
            numbers[kept++] = numbers[at];
    return kept;
}

int64_t ca_first_at_least(const int32_t *numbers, int64_t first, int64_t end, int64_t number) {
    while (first < end) {
        const int64_t middle = (first + end) / 2;
        if (numbers[middle] < number)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

int64_t ca_find_rising(const int32_t *numbers, int64_t count, int64_t number) {
    int64_t first = 0;
    for (; count > 1; count -= count / 2)
        first += numbers[first + count / 2] <= number ? count / 2 : 0;
    return count && numbers[first] == number ? first : -1;
}
