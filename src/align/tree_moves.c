#include "align/tree_moves.h"

#include "tree/tree.h"

#include <string.h>

/* What the annotations in motion would gain at one node. Heads lead, and a body hangs below. */
struct ca_node_gains {
    int64_t joined;   /* from its own annotations, if the heads join them */
    int64_t above;    /* from it and its ancestors, if all go below it */
    int64_t below;    /* from its subtree, if the heads go above it */
    int64_t children; /* the sum of its children's `below` */
    int64_t worthy;   /* the same, of those above 0 */
    bool marked;      /* in the subtree that was last marked */
};

typedef struct {
    const int32_t *annotations;
    int32_t heads, count;
    int32_t node; /* where the heads are, or -1 */
    bool alone;   /* they are all that it holds */
    bool whole;   /* its subtree moves too, and is marked */
} movers;

static const ca_place NOWHERE = {CA_APART, -1, 0};

static int64_t room(const ca_movable_tree *movable) {
    return (int64_t)movable->gains->count + 2;
}

ca_status ca_moves_new(ca_arena *arena, const ca_gains *gains, const ca_tree *start,
                       ca_movable_tree *movable) {
    CA_ARENA(scratch, arena->error);
    ca_outline outline;
    CA_TRY(ca_outline_new(&scratch, start, NULL, &outline));
    *movable = (ca_movable_tree){gains, .nodes = start->nodes};
    CA_NEW_COPY(arena, movable->node_of, start->node_of, gains->count);
    CA_NEW(arena, movable->parent, room(movable));
    CA_NEW(arena, movable->size, room(movable));
    CA_NEW(arena, movable->order, room(movable));
    CA_NEW(arena, movable->sums, room(movable));
    for (int32_t node = 0; node < room(movable); node++)
        movable->order[node] = node < start->nodes ? outline.order[node] : node;
    for (int32_t node = 0; node < start->nodes; node++) {
        movable->parent[node] = start->parent[node];
        movable->size[node] = (int32_t)ca_outline_member_count(&outline, node);
    }
    return CA_OK;
}

void ca_moves_copy(ca_movable_tree *to, const ca_movable_tree *from) {
    const size_t bytes = (size_t)room(from) * sizeof(int32_t);
    memcpy(to->node_of, from->node_of, (size_t)from->gains->count * sizeof(int32_t));
    memcpy(to->parent, from->parent, bytes);
    memcpy(to->size, from->size, bytes);
    memcpy(to->order, from->order, bytes);
    to->nodes = from->nodes;
    to->total = from->total;
}

ca_status ca_moves_finish(const ca_movable_tree *movable, ca_tree *tree, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *number;
    CA_NEW(&scratch, number, room(movable));
    tree->nodes = movable->nodes;
    for (int32_t at = 1; at < movable->nodes; at++) {
        number[movable->order[at]] = at;
        tree->parent[at] = number[movable->parent[movable->order[at]]];
    }
    for (int32_t at = 0; at < tree->annotation_count; at++)
        tree->node_of[at] = number[movable->node_of[at]];
    return ca_tree_renumber(tree, error);
}

static void mark_subtree(ca_movable_tree *movable, int32_t top) {
    movable->sums[CA_ROOT].marked = top == CA_ROOT;
    for (int32_t at = 1; at < movable->nodes; at++) {
        const int32_t node = movable->order[at];
        movable->sums[node].marked = node == top || movable->sums[movable->parent[node]].marked;
    }
}

int32_t ca_moves_list(ca_movable_tree *movable, int32_t top, int32_t *annotations, int32_t *heads) {
    mark_subtree(movable, top);
    int32_t count = movable->size[top];
    *heads = 0;
    for (int32_t at = 0; at < movable->gains->count; at++)
        if (movable->node_of[at] == top)
            annotations[(*heads)++] = at;
        else if (movable->node_of[at] >= 0 && movable->sums[movable->node_of[at]].marked)
            annotations[count++] = at;
    return count;
}

static bool vanishes(const ca_movable_tree *movable, const movers *m, int32_t node) {
    return m->whole ? movable->sums[node].marked : m->alone && node == m->node;
}

/* A node's parent once the movers have left. */
static int32_t parent_left(const ca_movable_tree *movable, const movers *m, int32_t node) {
    const int32_t parent = movable->parent[node];
    return m->alone && parent == m->node ? movable->parent[parent] : parent;
}

static void sum_ties(ca_movable_tree *movable, const movers *m) {
    const ca_gains *gains = movable->gains;
    for (int32_t at = 0; at < movable->nodes; at++) {
        const int32_t node = movable->order[at];
        const int64_t each = gains->strangers * movable->size[node];
        movable->sums[node] = (ca_node_gains){each * m->count, each * m->count, each * m->heads,
                                              .marked = movable->sums[node].marked};
    }
    for (int32_t at = 0; at < m->count; at++) {
        const int64_t *range = &gains->starts[m->annotations[at]];
        for (const ca_tie *tie = gains->ties + range[0]; tie < gains->ties + range[1]; tie++) {
            if (movable->node_of[tie->b] < 0)
                continue;
            ca_node_gains *sums = &movable->sums[movable->node_of[tie->b]];
            sums->above += tie->gains[CA_INSIDE];
            sums->joined += tie->gains[at < m->heads ? CA_SAME : CA_INSIDE];
            sums->below += at < m->heads ? tie->gains[CA_AROUND] : 0;
        }
    }
}

/* Takes the heads out of their node, which stays for now, and sums the gains everywhere. */
static void lift(ca_movable_tree *movable, movers *m) {
    m->node = movable->node_of[m->annotations[0]];
    for (int32_t at = 0; at < m->heads; at++)
        movable->node_of[m->annotations[at]] = -1;
    m->alone = m->node >= 0 && (movable->size[m->node] -= m->heads) == 0;
    sum_ties(movable, m);
    for (int32_t at = movable->nodes - 1; at > 0; at--) {
        const int32_t node = movable->order[at];
        if (vanishes(movable, m, node))
            continue;
        ca_node_gains *sums = &movable->sums[node];
        ca_node_gains *parent = &movable->sums[parent_left(movable, m, node)];
        sums->below += sums->children;
        parent->children += sums->below;
        parent->worthy += ca_max(0, sums->below);
    }
    for (int32_t at = 1; at < movable->nodes; at++) {
        const int32_t node = movable->order[at];
        const int64_t above = movable->sums[movable->parent[node]].above;
        movable->sums[node].above += above;
        movable->sums[node].joined += above + movable->sums[node].children;
    }
}

static ca_place former_place(const ca_movable_tree *movable, const movers *m) {
    if (m->node < 0)
        return NOWHERE;
    if (!m->alone)
        return (ca_place){CA_SAME, m->node, movable->sums[m->node].joined};
    const int32_t parent = movable->parent[m->node];
    ca_place place = {CA_INSIDE, parent, movable->sums[parent].above};
    for (int32_t at = 1; at < movable->nodes && !m->whole; at++)
        if (movable->parent[movable->order[at]] == m->node)
            place.gain += movable->sums[movable->order[at]].below;
    return place;
}

static void keep_better(ca_place *best, ca_place place, ca_place barred) {
    if ((place.relation != barred.relation || place.node != barred.node) &&
        (best->node < 0 || place.gain > best->gain))
        *best = place;
}

/* A new child of a node takes over those of its children that it gains by. */
static ca_place best_place(const ca_movable_tree *movable, const movers *m, ca_place barred) {
    ca_place best = NOWHERE;
    for (int32_t at = 0; at < movable->nodes; at++) {
        const int32_t node = movable->order[at];
        const ca_node_gains *sums = &movable->sums[node];
        if (vanishes(movable, m, node))
            continue;
        if (node != CA_ROOT)
            keep_better(&best, (ca_place){CA_SAME, node, sums->joined}, barred);
        keep_better(&best, (ca_place){CA_INSIDE, node, sums->above + sums->worthy}, barred);
    }
    return best;
}

static void settle(ca_movable_tree *movable, const movers *m, int32_t node) {
    movable->size[node] += m->heads;
    for (int32_t at = 0; at < m->heads; at++)
        movable->node_of[m->annotations[at]] = node;
}

static int32_t position(const ca_movable_tree *movable, int32_t node) {
    int32_t at = 0;
    while (movable->order[at] != node)
        at++;
    return at;
}

static void shift(ca_movable_tree *movable, int32_t from, int32_t to) {
    int32_t *order = movable->order;
    const int32_t node = order[from];
    if (from < to)
        memmove(order + from, order + from + 1, (size_t)(to - from) * sizeof *order);
    else
        memmove(order + to + 1, order + to, (size_t)(from - to) * sizeof *order);
    order[to] = node;
}

/* Drops an empty node, and hands its children to another. */
static void dissolve(ca_movable_tree *movable, int32_t node, int32_t heir) {
    shift(movable, position(movable, node), --movable->nodes);
    for (int32_t at = 1; at < movable->nodes; at++)
        if (movable->parent[movable->order[at]] == node)
            movable->parent[movable->order[at]] = heir;
}

static int32_t add_child(ca_movable_tree *movable, const movers *m, int32_t parent) {
    const int32_t added = movable->order[movable->nodes];
    for (int32_t at = 1; at < movable->nodes; at++) {
        const int32_t node = movable->order[at];
        if (movable->parent[node] == parent && movable->sums[node].below > 0 &&
            !vanishes(movable, m, node))
            movable->parent[node] = added;
    }
    movable->parent[added] = parent;
    movable->sums[added].marked = false;
    shift(movable, movable->nodes++, position(movable, parent) + 1);
    return added;
}

static bool move(ca_movable_tree *movable, movers m) {
    lift(movable, &m);
    const ca_place former = former_place(movable, &m);
    const ca_place best = best_place(movable, &m, NOWHERE);
    if (m.node >= 0 && best.gain <= former.gain) {
        settle(movable, &m, m.node);
        return false;
    }
    movable->total += best.gain - former.gain;
    if (m.alone && !m.whole) {
        dissolve(movable, m.node, movable->parent[m.node]);
        m.alone = false;
    }
    const int32_t node = best.relation == CA_SAME ? best.node : add_child(movable, &m, best.node);
    settle(movable, &m, node);
    if (!m.whole)
        return true;
    dissolve(movable, m.node, node);
    for (int32_t at = 1, unseen = movable->nodes - 1; unseen > 0; unseen--)
        if (movable->sums[movable->order[at]].marked)
            shift(movable, at, movable->nodes - 1);
        else
            at++;
    return true;
}

bool ca_moves_move(ca_movable_tree *movable, const int32_t *annotations, int32_t count) {
    return move(movable, (movers){annotations, count, .count = count});
}

bool ca_moves_move_subtree(ca_movable_tree *movable, const int32_t *annotations, int32_t heads,
                           int32_t count) {
    mark_subtree(movable, movable->node_of[annotations[0]]);
    return move(movable, (movers){annotations, heads, count, .whole = true});
}

void ca_moves_remove(ca_movable_tree *movable, int32_t annotation) {
    movers m = {&annotation, 1, .count = 1};
    lift(movable, &m);
    movable->total -= former_place(movable, &m).gain;
    if (m.alone)
        dissolve(movable, m.node, movable->parent[m.node]);
}

ca_place ca_moves_runner_up(ca_movable_tree *movable, int32_t annotation) {
    movers m = {&annotation, 1, .count = 1};
    lift(movable, &m);
    const ca_place former = former_place(movable, &m);
    ca_place best = best_place(movable, &m, former);
    best.gain -= former.gain;
    if (!m.alone && best.relation == CA_INSIDE && best.node == movable->parent[m.node]) {
        best.relation = movable->sums[m.node].below > 0 ? CA_AROUND : CA_APART;
        best.node = m.node;
    }
    for (int32_t at = 1; at < movable->nodes && m.alone; at++) {
        const int32_t node = movable->order[at];
        const int64_t below = movable->sums[node].below;
        if (movable->parent[node] == m.node)
            keep_better(&best, (ca_place){CA_APART, node, -below}, former);
        else if (movable->parent[node] == former.node && node != m.node)
            keep_better(&best, (ca_place){CA_AROUND, node, below}, former);
    }
    settle(movable, &m, m.node);
    return best;
}
