/*
 * Iterated local search. Single moves cannot split a node or swap two halves of a clade, so each
 * subtree in turn is taken apart and put back in a random order, which is kept if it gains.
 */
#include "align/tree_search.h"

#include "align/settings.h"
#include "base/random.h"

#include <limits.h>

/* Drops the frozen annotations from a list, and returns how many are left. */
static int32_t keep_loose(const bool *frozen, int32_t *list, int32_t count) {
    int32_t loose = 0;
    for (int32_t at = 0; at < count; at++)
        if (!frozen[list[at]])
            list[loose++] = list[at];
    return loose;
}

static bool move_nodes(ca_movable_tree *movable, const bool *frozen, int32_t *list) {
    bool moved = false;
    for (int32_t node = 1; node < movable->nodes; node++) {
        int32_t heads;
        if (!movable->size[node])
            continue;
        const int32_t count = ca_moves_list(movable, node, list, &heads);
        const int32_t below = keep_loose(frozen, list + heads, count - heads);
        const int32_t loose = keep_loose(frozen, list, heads);
        if (below && loose + below == count && ca_moves_move_subtree(movable, list, heads, count))
            moved = true;
        else if (loose > 1)
            moved |= ca_moves_move(movable, list, loose);
    }
    return moved;
}

void ca_search_climb(ca_movable_tree *movable, const bool *frozen, int passes, int32_t *list) {
    for (bool moved = true; moved && passes-- > 0;) {
        moved = false;
        for (int32_t annotation = 0; annotation < movable->gains->count; annotation++)
            moved |= !frozen[annotation] && ca_moves_move(movable, &annotation, 1);
        moved |= move_nodes(movable, frozen, list);
    }
}

/* Takes annotations out, and puts them back one by one in a random order. */
static void rebuild(ca_movable_tree *movable, uint64_t key, int64_t *annotations, int32_t count) {
    ca_random_shuffle(key, annotations, count, count);
    for (int32_t at = 0; at < count; at++)
        ca_moves_remove(movable, (int32_t)annotations[at]);
    int passes =
        MAX(ca_align_defaults.search.least_passes, ca_align_defaults.search.most_work / count);
    for (bool moved = true; moved && passes-- > 0;) {
        moved = false;
        for (int32_t at = 0; at < count; at++)
            moved |= ca_moves_move(movable, &(int32_t){(int32_t)annotations[at]}, 1);
    }
}

typedef struct {
    ca_movable_tree tree;
    const bool *frozen;
    int32_t *list;
    int64_t *loose;
} searcher;

static void rebuild_subtree(searcher *s, uint64_t key, int32_t top) {
    int32_t heads;
    const int32_t loose =
        keep_loose(s->frozen, s->list, ca_moves_list(&s->tree, top, s->list, &heads));
    if (loose < 2)
        return;
    for (int32_t at = 0; at < loose; at++)
        s->loose[at] = s->list[at];
    const int64_t before = s->tree.total;
    ca_moves_keep(&s->tree);
    rebuild(&s->tree, key, s->loose, loose);
    if (top == CA_ROOT)
        ca_search_climb(&s->tree, s->frozen, INT_MAX, s->list);
    if (s->tree.total <= before)
        ca_moves_undo(&s->tree);
}

ca_status ca_search_tree(const ca_gains *gains, const bool *frozen, uint64_t key, ca_tree *tree,
                         ca_error *error) {
    CA_ARENA(scratch, error);
    searcher s = {.frozen = frozen};
    CA_TRY(ca_moves_new(&scratch, gains, tree, &s.tree));
    CA_NEW(&scratch, s.list, gains->count);
    CA_NEW(&scratch, s.loose, gains->count);
    ca_search_climb(&s.tree, frozen, INT_MAX, s.list);
    const int rounds =
        CLAMP(ca_align_defaults.search.most_work / (gains->count + 1),
              ca_align_defaults.search.least_rounds, ca_align_defaults.search.most_rounds);
    for (int round = 0, idle = 0; round < rounds && idle < ca_align_defaults.search.patience;
         round++) {
        const int64_t before = s.tree.total;
        const uint64_t round_key = ca_random(key, (uint64_t)round);
        for (int32_t node = CA_ROOT; node < s.tree.nodes; node++)
            if (node == CA_ROOT || s.tree.size[node])
                rebuild_subtree(&s, ca_random(round_key, (uint64_t)node), node);
        ca_search_climb(&s.tree, frozen, INT_MAX, s.list);
        idle = s.tree.total > before ? 0 : idle + 1;
    }
    return ca_moves_finish(&s.tree, tree, error);
}
