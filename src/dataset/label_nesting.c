#include "dataset/dataset.h"

/* The kinds of pair that are counted: a label with any above it, and with the next one only. */
typedef enum { ABOVE, NEXT_ABOVE } pairing;

static gpointer key_of(pairing kind, int32_t label, int32_t above) {
    return GSIZE_TO_POINTER((gsize)kind << 62 | (gsize)label << 31 | (gsize)above);
}

static int64_t sum_of(const ca_nesting *self, pairing kind, int32_t label, int32_t above) {
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(self->sums, key_of(kind, label, above)));
}

static int64_t add(ca_nesting *self, pairing kind, int32_t label, int32_t above, int64_t cells) {
    cells += sum_of(self, kind, label, above);
    g_hash_table_insert(self->sums, key_of(kind, label, above), GSIZE_TO_POINTER(cells));
    return cells;
}

static int64_t first_place(const int32_t *path, int32_t label) {
    int64_t at = 0;
    while (path[at] != label)
        at++;
    return at;
}

static void count_path(ca_nesting *self, const int32_t *path, int64_t length, int64_t cells) {
    for (int64_t at = 0; at < length; at++) {
        const int32_t label = path[at];
        if (first_place(path, label) < at)
            continue;
        self->cells[label] += cells;
        for (int64_t above = 0; above < at; above++)
            if (first_place(path, path[above]) == above)
                add(self, ABOVE, label, path[above], cells);
        const bool comes_again = at + 1 < length && path[at + 1] == label;
        if (at == 0 && !comes_again)
            continue;
        self->placed[label] += cells;
        const int32_t holder = at ? path[at - 1] : label;
        const int64_t held = add(self, NEXT_ABOVE, label, holder, cells);
        if (held > self->held[label]) {
            self->held[label] = held;
            self->holder[label] = holder;
        }
    }
}

/* Two files may nest the same two names in opposite ways. */
static bool would_loop(const ca_nesting *self, int32_t label, int32_t parent) {
    while (parent >= 0 && parent != label)
        parent = self->parent[parent];
    return parent == label;
}

static void choose_parents(ca_nesting *self, const int32_t *path, int64_t length) {
    for (int64_t at = 1; at < length; at++)
        for (int64_t above = 0; above < at; above++) {
            const int32_t label = path[at], other = path[above], best = self->parent[label];
            const double inside = (double)sum_of(self, ABOVE, label, other);
            if (inside < CA_NESTED_SHARE * (double)self->placed[label] ||
                would_loop(self, label, other))
                continue;
            if (best < 0 || self->cells[other] < self->cells[best] ||
                (self->cells[other] == self->cells[best] && sum_of(self, ABOVE, other, best)))
                self->parent[label] = other;
        }
}

ca_status ca_nesting_find(ca_arena *arena, const ca_paths *paths, const int64_t *cells,
                          int64_t labels, ca_nesting *nesting) {
    *nesting = (ca_nesting){.sums = g_hash_table_new(NULL, NULL)};
    CA_TRY(ca_arena_own(arena, nesting->sums, (ca_release)g_hash_table_unref));
    CA_NEW_NONE(arena, nesting->parent, labels);
    CA_NEW(arena, nesting->is_split, labels);
    CA_NEW(arena, nesting->cells, labels);
    CA_NEW(arena, nesting->placed, labels);
    CA_NEW(arena, nesting->holder, labels);
    CA_NEW(arena, nesting->held, labels);
    const int64_t *starts = paths->starts;
    for (int64_t at = 0; at < paths->count; at++)
        if (cells[at])
            count_path(nesting, paths->labels + starts[at], starts[at + 1] - starts[at], cells[at]);
    for (int64_t at = 0; at < paths->count; at++)
        if (cells[at])
            choose_parents(nesting, paths->labels + starts[at], starts[at + 1] - starts[at]);
    for (int64_t label = 0; label < labels; label++)
        if (nesting->parent[label] >= 0)
            nesting->is_split[nesting->parent[label]] = true;
    return CA_OK;
}

bool ca_nesting_is_same(const ca_nesting *nesting, int32_t label, int32_t above) {
    const int64_t shared = sum_of(nesting, ABOVE, label, above);
    return shared == nesting->cells[label] && shared == nesting->cells[above];
}

bool ca_nesting_overlaps(const ca_nesting *nesting, int32_t one, int32_t other) {
    return sum_of(nesting, ABOVE, one, other) || sum_of(nesting, ABOVE, other, one);
}
