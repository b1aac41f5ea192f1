#include "align/draft.h"

#include "tree/outline.h"

#include <string.h>

/* What the annotations in motion would gain at one node. Heads lead, and a body hangs below. */
struct ca_draft_node {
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

static int64_t room(const ca_draft *draft) {
    return (int64_t)draft->gains->count + 2;
}

ca_status ca_draft_new(ca_arena *arena, const ca_gains *gains, const ca_tree *start,
                       ca_draft *draft) {
    CA_ARENA(scratch, arena->error);
    ca_outline outline;
    CA_TRY(ca_outline_new(&scratch, start, NULL, &outline));
    *draft = (ca_draft){gains, .nodes = start->nodes};
    CA_NEW(arena, draft->node_of, gains->count);
    CA_NEW(arena, draft->parent, room(draft));
    CA_NEW(arena, draft->size, room(draft));
    CA_NEW(arena, draft->order, room(draft));
    CA_NEW(arena, draft->sums, room(draft));
    memcpy(draft->node_of, start->node_of, (size_t)gains->count * sizeof(int32_t));
    for (int32_t node = 0; node < room(draft); node++)
        draft->order[node] = node < start->nodes ? outline.order[node] : node;
    for (int32_t node = 0; node < start->nodes; node++) {
        draft->parent[node] = start->parent[node];
        draft->size[node] = (int32_t)ca_outline_member_count(&outline, node);
    }
    return CA_OK;
}

void ca_draft_copy(ca_draft *to, const ca_draft *from) {
    const size_t bytes = (size_t)room(from) * sizeof(int32_t);
    memcpy(to->node_of, from->node_of, (size_t)from->gains->count * sizeof(int32_t));
    memcpy(to->parent, from->parent, bytes);
    memcpy(to->size, from->size, bytes);
    memcpy(to->order, from->order, bytes);
    to->nodes = from->nodes;
    to->total = from->total;
}

ca_status ca_draft_finish(const ca_draft *draft, ca_tree *tree, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *number;
    CA_NEW(&scratch, number, room(draft));
    tree->nodes = draft->nodes;
    for (int32_t at = 1; at < draft->nodes; at++) {
        number[draft->order[at]] = at;
        tree->parent[at] = number[draft->parent[draft->order[at]]];
    }
    for (int32_t at = 0; at < tree->annotation_count; at++)
        tree->node_of[at] = number[draft->node_of[at]];
    return ca_tree_renumber(tree, error);
}

static void mark_subtree(ca_draft *draft, int32_t top) {
    draft->sums[CA_ROOT].marked = top == CA_ROOT;
    for (int32_t at = 1; at < draft->nodes; at++) {
        const int32_t node = draft->order[at];
        draft->sums[node].marked = node == top || draft->sums[draft->parent[node]].marked;
    }
}

int32_t ca_draft_list(ca_draft *draft, int32_t top, int32_t *annotations, int32_t *heads) {
    mark_subtree(draft, top);
    int32_t count = draft->size[top];
    *heads = 0;
    for (int32_t at = 0; at < draft->gains->count; at++)
        if (draft->node_of[at] == top)
            annotations[(*heads)++] = at;
        else if (draft->node_of[at] >= 0 && draft->sums[draft->node_of[at]].marked)
            annotations[count++] = at;
    return count;
}

static bool vanishes(const ca_draft *draft, const movers *m, int32_t node) {
    return m->whole ? draft->sums[node].marked : m->alone && node == m->node;
}

/* A node's parent once the movers have left. */
static int32_t parent_left(const ca_draft *draft, const movers *m, int32_t node) {
    const int32_t parent = draft->parent[node];
    return m->alone && parent == m->node ? draft->parent[parent] : parent;
}

static void sum_ties(ca_draft *draft, const movers *m) {
    const ca_gains *gains = draft->gains;
    for (int32_t at = 0; at < draft->nodes; at++) {
        const int32_t node = draft->order[at];
        const int64_t each = gains->strangers * draft->size[node];
        draft->sums[node] = (ca_draft_node){each * m->count, each * m->count, each * m->heads,
                                            .marked = draft->sums[node].marked};
    }
    for (int32_t at = 0; at < m->count; at++) {
        const int64_t *range = &gains->starts[m->annotations[at]];
        for (const ca_tie *tie = gains->ties + range[0]; tie < gains->ties + range[1]; tie++) {
            if (draft->node_of[tie->b] < 0)
                continue;
            ca_draft_node *sums = &draft->sums[draft->node_of[tie->b]];
            sums->above += tie->gains[CA_INSIDE];
            sums->joined += tie->gains[at < m->heads ? CA_SAME : CA_INSIDE];
            sums->below += at < m->heads ? tie->gains[CA_AROUND] : 0;
        }
    }
}

/* Takes the heads out of their node, which stays for now, and sums the gains everywhere. */
static void lift(ca_draft *draft, movers *m) {
    m->node = draft->node_of[m->annotations[0]];
    for (int32_t at = 0; at < m->heads; at++)
        draft->node_of[m->annotations[at]] = -1;
    m->alone = m->node >= 0 && (draft->size[m->node] -= m->heads) == 0;
    sum_ties(draft, m);
    for (int32_t at = draft->nodes - 1; at > 0; at--) {
        const int32_t node = draft->order[at];
        if (vanishes(draft, m, node))
            continue;
        ca_draft_node *sums = &draft->sums[node];
        ca_draft_node *parent = &draft->sums[parent_left(draft, m, node)];
        sums->below += sums->children;
        parent->children += sums->below;
        parent->worthy += ca_max(0, sums->below);
    }
    for (int32_t at = 1; at < draft->nodes; at++) {
        const int32_t node = draft->order[at];
        const int64_t above = draft->sums[draft->parent[node]].above;
        draft->sums[node].above += above;
        draft->sums[node].joined += above + draft->sums[node].children;
    }
}

static ca_place former_place(const ca_draft *draft, const movers *m) {
    if (m->node < 0)
        return NOWHERE;
    if (!m->alone)
        return (ca_place){CA_SAME, m->node, draft->sums[m->node].joined};
    const int32_t parent = draft->parent[m->node];
    ca_place place = {CA_INSIDE, parent, draft->sums[parent].above};
    for (int32_t at = 1; at < draft->nodes && !m->whole; at++)
        if (draft->parent[draft->order[at]] == m->node)
            place.gain += draft->sums[draft->order[at]].below;
    return place;
}

static void keep_better(ca_place *best, ca_place place, ca_place barred) {
    if ((place.relation != barred.relation || place.node != barred.node) &&
        (best->node < 0 || place.gain > best->gain))
        *best = place;
}

/* A new child of a node takes over those of its children that it gains by. */
static ca_place best_place(const ca_draft *draft, const movers *m, ca_place barred) {
    ca_place best = NOWHERE;
    for (int32_t at = 0; at < draft->nodes; at++) {
        const int32_t node = draft->order[at];
        const ca_draft_node *sums = &draft->sums[node];
        if (vanishes(draft, m, node))
            continue;
        if (node != CA_ROOT)
            keep_better(&best, (ca_place){CA_SAME, node, sums->joined}, barred);
        keep_better(&best, (ca_place){CA_INSIDE, node, sums->above + sums->worthy}, barred);
    }
    return best;
}

static void settle(ca_draft *draft, const movers *m, int32_t node) {
    draft->size[node] += m->heads;
    for (int32_t at = 0; at < m->heads; at++)
        draft->node_of[m->annotations[at]] = node;
}

static int32_t position(const ca_draft *draft, int32_t node) {
    int32_t at = 0;
    while (draft->order[at] != node)
        at++;
    return at;
}

static void shift(ca_draft *draft, int32_t from, int32_t to) {
    int32_t *order = draft->order;
    const int32_t node = order[from];
    if (from < to)
        memmove(order + from, order + from + 1, (size_t)(to - from) * sizeof *order);
    else
        memmove(order + to + 1, order + to, (size_t)(from - to) * sizeof *order);
    order[to] = node;
}

/* Drops an empty node, and hands its children to another. */
static void dissolve(ca_draft *draft, int32_t node, int32_t heir) {
    shift(draft, position(draft, node), --draft->nodes);
    for (int32_t at = 1; at < draft->nodes; at++)
        if (draft->parent[draft->order[at]] == node)
            draft->parent[draft->order[at]] = heir;
}

static int32_t add_child(ca_draft *draft, const movers *m, int32_t parent) {
    const int32_t added = draft->order[draft->nodes];
    for (int32_t at = 1; at < draft->nodes; at++) {
        const int32_t node = draft->order[at];
        if (draft->parent[node] == parent && draft->sums[node].below > 0 &&
            !vanishes(draft, m, node))
            draft->parent[node] = added;
    }
    draft->parent[added] = parent;
    draft->sums[added].marked = false;
    shift(draft, draft->nodes++, position(draft, parent) + 1);
    return added;
}

static bool move(ca_draft *draft, movers m) {
    lift(draft, &m);
    const ca_place former = former_place(draft, &m);
    const ca_place best = best_place(draft, &m, NOWHERE);
    if (m.node >= 0 && best.gain <= former.gain) {
        settle(draft, &m, m.node);
        return false;
    }
    draft->total += best.gain - former.gain;
    if (m.alone && !m.whole) {
        dissolve(draft, m.node, draft->parent[m.node]);
        m.alone = false;
    }
    const int32_t node = best.relation == CA_SAME ? best.node : add_child(draft, &m, best.node);
    settle(draft, &m, node);
    if (!m.whole)
        return true;
    dissolve(draft, m.node, node);
    for (int32_t at = 1, unseen = draft->nodes - 1; unseen > 0; unseen--)
        if (draft->sums[draft->order[at]].marked)
            shift(draft, at, draft->nodes - 1);
        else
            at++;
    return true;
}

bool ca_draft_move(ca_draft *draft, const int32_t *annotations, int32_t count) {
    return move(draft, (movers){annotations, count, .count = count});
}

bool ca_draft_move_subtree(ca_draft *draft, const int32_t *annotations, int32_t heads,
                           int32_t count) {
    mark_subtree(draft, draft->node_of[annotations[0]]);
    return move(draft, (movers){annotations, heads, count, .whole = true});
}

void ca_draft_remove(ca_draft *draft, int32_t annotation) {
    movers m = {&annotation, 1, .count = 1};
    lift(draft, &m);
    draft->total -= former_place(draft, &m).gain;
    if (m.alone)
        dissolve(draft, m.node, draft->parent[m.node]);
}

ca_place ca_draft_runner_up(ca_draft *draft, int32_t annotation) {
    movers m = {&annotation, 1, .count = 1};
    lift(draft, &m);
    const ca_place former = former_place(draft, &m);
    ca_place best = best_place(draft, &m, former);
    best.gain -= former.gain;
    for (int32_t at = 1; at < draft->nodes && m.alone; at++) {
        const int32_t node = draft->order[at];
        const int64_t below = draft->sums[node].below;
        if (draft->parent[node] == m.node)
            keep_better(&best, (ca_place){CA_APART, node, -below}, former);
        else if (draft->parent[node] == former.node && node != m.node)
            keep_better(&best, (ca_place){CA_AROUND, node, below}, former);
    }
    settle(draft, &m, m.node);
    return best;
}
