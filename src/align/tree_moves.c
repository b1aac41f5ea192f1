#include "align/tree_moves.h"

#include "tree/tree.h"

/* What the annotations in motion would gain at one node. Heads lead, and a body hangs below. */
typedef struct {
    int64_t joined;   /* from its own annotations, if the heads join them */
    int64_t above;    /* from it and its ancestors, if all go below it */
    int64_t below;    /* from its subtree, if the heads go above it */
    int64_t children; /* the part of that which is from its children's subtrees */
    int64_t worthy;   /* the sum of its children's `below`, of those above 0 */
    bool is_touched;
} node_gains;

/* How many of the annotations in motion have met a batch, or a node's annotations in sum. */
typedef struct {
    int64_t heads, all;
    int64_t heads_held; /* those of its subtree */
    bool is_listed;
} meetings;

/*
 * Where not all batches have met, only those that have are strangers. One annotation's count serves
 * the next of its batch, unless the tree has changed.
 */
typedef struct {
    meetings *of_batch; /* zero between counts */
    meetings *of_node;
    int32_t *batches, *nodes, node_count;
    int32_t batch; /* that it holds for, or -1 */
} census;

typedef struct {
    int32_t *place, before;
} change;

struct ca_move_room {
    node_gains *sums;                /* by node; zero between moves */
    int32_t *touched, touched_count; /* parents before children */
    int32_t *homes;                  /* the nodes of the annotations in motion */
    census met;
    int32_t idle; /* the first of a chain of idle nodes, by `children.next` */
    GArray *changes;
    int64_t kept_total;
};

typedef struct {
    const int32_t *annotations;
    int32_t heads, count; /* if there are more than the heads, a whole subtree moves */
    int32_t node;         /* where the heads are, or -1 */
    bool alone;           /* they are all that it holds */
    int32_t path;         /* so many nodes were touched first: that one, and its ancestors */
} movers;

static const ca_place NOWHERE = {CA_APART, -1, 0};

/* Every change of the tree's shape goes through here, so that it can be taken back. */
static void set(ca_movable_tree *movable, int32_t *place, int32_t value) {
    const change made = {place, *place};
    g_array_append_val(movable->room->changes, made);
    *place = value;
    movable->room->met.batch = -1;
}

void ca_moves_keep(ca_movable_tree *movable) {
    g_array_set_size(movable->room->changes, 0);
    movable->room->kept_total = movable->total;
}

void ca_moves_undo(ca_movable_tree *movable) {
    const GArray *changes = movable->room->changes;
    for (guint at = changes->len; at-- > 0;)
        *g_array_index(changes, change, at).place = g_array_index(changes, change, at).before;
    movable->total = movable->room->kept_total;
    movable->room->met.batch = -1;
    ca_moves_keep(movable);
}

static void chain(ca_movable_tree *movable, ca_chains chains, int32_t item, int32_t owner) {
    const int32_t next = chains.first[owner];
    set(movable, &chains.next[item], next);
    set(movable, &chains.previous[item], -1);
    set(movable, &chains.first[owner], item);
    if (next >= 0)
        set(movable, &chains.previous[next], item);
}

static void unchain(ca_movable_tree *movable, ca_chains chains, int32_t item, int32_t owner) {
    const int32_t next = chains.next[item], previous = chains.previous[item];
    set(movable, previous < 0 ? &chains.first[owner] : &chains.next[previous], next);
    if (next >= 0)
        set(movable, &chains.previous[next], previous);
}

static void add_held(ca_movable_tree *movable, int32_t node, int32_t count) {
    for (; count && node > CA_ROOT; node = movable->parent[node])
        set(movable, &movable->held[node], movable->held[node] + count);
}

/* Takes annotations from their node, or from none, to another, or to none. */
static void transfer(ca_movable_tree *movable, const int32_t *annotations, int32_t count,
                     int32_t to) {
    const int32_t from = movable->node_of[annotations[0]];
    for (const int32_t *annotation = annotations; annotation < annotations + count; annotation++) {
        if (from >= 0)
            unchain(movable, movable->members, *annotation, from);
        if (to >= 0)
            chain(movable, movable->members, *annotation, to);
        set(movable, &movable->node_of[*annotation], to);
    }
    if (from >= 0)
        set(movable, &movable->size[from], movable->size[from] - count);
    if (to >= 0)
        set(movable, &movable->size[to], movable->size[to] + count);
    add_held(movable, from, -count);
    add_held(movable, to, count);
}

static void hang(ca_movable_tree *movable, int32_t node, int32_t parent) {
    unchain(movable, movable->children, node, movable->parent[node]);
    add_held(movable, movable->parent[node], -movable->held[node]);
    set(movable, &movable->parent[node], parent);
    chain(movable, movable->children, node, parent);
    add_held(movable, parent, movable->held[node]);
}

static int32_t add_node(ca_movable_tree *movable, int32_t parent) {
    const int32_t idle = movable->room->idle, node = idle < 0 ? movable->nodes : idle;
    if (idle < 0)
        set(movable, &movable->nodes, node + 1);
    else
        set(movable, &movable->room->idle, movable->children.next[idle]);
    set(movable, &movable->parent[node], parent);
    chain(movable, movable->children, node, parent);
    return node;
}

/* Drops an empty node, and hands its children to another. */
static void dissolve(ca_movable_tree *movable, int32_t node, int32_t heir) {
    while (movable->children.first[node] >= 0)
        hang(movable, movable->children.first[node], heir);
    unchain(movable, movable->children, node, movable->parent[node]);
    set(movable, &movable->children.next[node], movable->room->idle);
    set(movable, &movable->room->idle, node);
}

ca_status ca_moves_new(ca_arena *arena, const ca_gains *gains, const ca_tree *start,
                       ca_movable_tree *movable) {
    const int64_t most = (int64_t)gains->count + 2;
    const int64_t batches = gains->met ? gains->met->partners.studies : 0;
    ca_move_room *room;
    *movable = (ca_movable_tree){gains, .nodes = start->nodes};
    CA_NEW(arena, room, 1);
    CA_NEW(arena, room->sums, most);
    CA_NEW_UNSET(arena, room->touched, most);
    CA_NEW_UNSET(arena, room->homes, most);
    CA_NEW(arena, room->met.of_batch, batches);
    CA_NEW_UNSET(arena, room->met.batches, batches);
    CA_NEW(arena, room->met.of_node, batches ? most : 0);
    CA_NEW_UNSET(arena, room->met.nodes, batches ? most : 0);
    room->idle = room->met.batch = -1;
    CA_TRY(ca_arena_list(arena, sizeof(change), &room->changes));
    movable->room = room;
    CA_NEW(arena, movable->size, most);
    CA_NEW(arena, movable->held, most);
    int32_t **links[] = {&movable->node_of,       &movable->parent,
                         &movable->members.first, &movable->children.first,
                         &movable->members.next,  &movable->members.previous,
                         &movable->children.next, &movable->children.previous};
    for (int64_t at = 0; at < CA_COUNT(links); at++)
        CA_NEW_NONE(arena, *links[at], most);
    for (int32_t node = start->nodes - 1; node > CA_ROOT; node--)
        chain(movable, movable->children, node, movable->parent[node] = start->parent[node]);
    for (int32_t at = gains->count - 1; at >= 0; at--) {
        transfer(movable, &at, 1, start->node_of[at]);
        ca_moves_keep(movable);
    }
    return CA_OK;
}

/* The node after one in the pre-order of a subtree, or -1. */
static int32_t next_under(const ca_movable_tree *movable, int32_t top, int32_t node) {
    if (movable->children.first[node] >= 0)
        return movable->children.first[node];
    while (node != top && movable->children.next[node] < 0)
        node = movable->parent[node];
    return node == top ? -1 : movable->children.next[node];
}

ca_status ca_moves_finish(const ca_movable_tree *movable, ca_tree *tree, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *number;
    CA_NEW(&scratch, number, movable->nodes);
    tree->nodes = 1;
    for (int32_t node = CA_ROOT; (node = next_under(movable, CA_ROOT, node)) >= 0;) {
        number[node] = tree->nodes++;
        tree->parent[number[node]] = number[movable->parent[node]];
    }
    for (int32_t at = 0; at < tree->annotation_count; at++)
        tree->node_of[at] = number[movable->node_of[at]];
    return ca_tree_renumber(tree, error);
}

int32_t ca_moves_list(const ca_movable_tree *movable, int32_t top, int32_t *annotations,
                      int32_t *heads) {
    int32_t count = 0;
    *heads = movable->size[top];
    for (int32_t node = top; node >= 0; node = next_under(movable, top, node))
        for (int32_t at = movable->members.first[node]; at >= 0; at = movable->members.next[at])
            annotations[count++] = at;
    return count;
}

/* Lists a node as one to look at, after its ancestors. */
static void touch_anew(const ca_movable_tree *movable, int32_t node) {
    ca_move_room *room = movable->room;
    int32_t count = 0;
    for (int32_t at = node; at >= 0 && !room->sums[at].is_touched; at = movable->parent[at])
        count++;
    room->touched_count += count;
    for (int32_t at = 1; at <= count; at++, node = movable->parent[node]) {
        room->touched[room->touched_count - at] = node;
        room->sums[node].is_touched = true;
    }
}

static inline node_gains *touch(const ca_movable_tree *movable, int32_t node) {
    if (!movable->room->sums[node].is_touched)
        touch_anew(movable, node);
    return &movable->room->sums[node];
}

static void sum_ties(const ca_movable_tree *movable, const movers *m) {
    const ca_gains *gains = movable->gains;
    for (int32_t at = 0; at < m->count; at++) {
        const int64_t *range = &gains->starts[m->annotations[at]];
        for (const ca_tie *tie = gains->ties + range[0]; tie < gains->ties + range[1]; tie++) {
            if (movable->node_of[tie->b] < 0)
                continue;
            node_gains *sums = touch(movable, movable->node_of[tie->b]);
            sums->above += tie->gains[CA_INSIDE];
            sums->joined += tie->gains[at < m->heads ? CA_SAME : CA_INSIDE];
            sums->below += at < m->heads ? tie->gains[CA_AROUND] : 0;
        }
    }
}

static int64_t list_met_batches(const ca_met_batches *met, const movers *m, const census *found) {
    int64_t count = 0;
    for (int32_t at = 0; at < m->count; at++) {
        const int64_t *range = met->partners.starts + met->batch_of[m->annotations[at]];
        for (int64_t place = range[0]; place < range[1]; place++) {
            const int32_t batch = met->partners.items[place];
            if (!found->of_batch[batch].all++)
                found->batches[count++] = batch;
            found->of_batch[batch].heads += at < m->heads;
        }
    }
    return count;
}

static meetings *enter(census *found, int32_t node) {
    if (!found->of_node[node].is_listed) {
        found->of_node[node].is_listed = true;
        found->nodes[found->node_count++] = node;
    }
    return &found->of_node[node];
}

/* Of movers that are lifted, but one alone counts itself, as the next of its batch would. */
static void take_census(const ca_movable_tree *movable, const movers *m) {
    const ca_met_batches *met = movable->gains->met;
    census *found = &movable->room->met;
    const int32_t own = m->count == 1 ? met->batch_of[m->annotations[0]] : -1;
    if (own >= 0 && own == found->batch)
        return;
    found->batch = own;
    while (found->node_count)
        found->of_node[found->nodes[--found->node_count]] = (meetings){0};
    if (own >= 0 && m->node >= 0)
        *enter(found, m->node) = (meetings){1, 1, .is_listed = true};
    for (int64_t count = list_met_batches(met, m, found); count-- > 0;) {
        const int32_t batch = found->batches[count];
        const meetings each = found->of_batch[batch];
        const int32_t *end = movable->node_of + met->batch_starts[batch + 1];
        for (const int32_t *node = movable->node_of + met->batch_starts[batch]; node < end; node++)
            if (*node >= 0) {
                meetings *sums = enter(found, *node);
                sums->all += each.all;
                sums->heads += each.heads;
            }
        found->of_batch[batch] = (meetings){0};
    }
    for (int32_t at = found->node_count; at-- > 0;)
        for (int32_t node = found->nodes[at]; node > CA_ROOT; node = movable->parent[node])
            enter(found, node)->heads_held += found->of_node[found->nodes[at]].heads;
}

/* `is_home` says that the movers' node is this one, or below it. */
static meetings strangers_at(const ca_movable_tree *movable, const movers *m, int32_t node,
                             bool is_home) {
    const int64_t size = movable->size[node], held = movable->held[node];
    if (!movable->gains->met)
        return (meetings){size * m->heads, size * m->count, .heads_held = held * m->heads};
    meetings found = movable->room->met.of_node[node];
    if (m->count == 1) {
        found.heads = found.all -= node == m->node;
        found.heads_held -= is_home;
    }
    return found;
}

static bool is_whole(const movers *m) {
    return m->count > m->heads;
}

/* Takes the movers out of the counts, or puts them back. Their nodes stay. */
static void count_movers(const ca_movable_tree *movable, const movers *m, int sign) {
    if (m->node >= 0)
        movable->size[m->node] += sign * m->heads;
    for (int32_t node = m->node; node > CA_ROOT; node = movable->parent[node])
        movable->held[node] += sign * m->count;
}

/* Takes the movers out for a look, which put_back ends, and sums what they have with each node. */
static void lift(const ca_movable_tree *movable, movers *m) {
    m->node = movable->node_of[m->annotations[0]];
    m->alone = m->node >= 0 && movable->size[m->node] == m->heads;
    for (int32_t at = 0; at < m->count; at++) {
        movable->room->homes[at] = movable->node_of[m->annotations[at]];
        movable->node_of[m->annotations[at]] = -1;
    }
    count_movers(movable, m, -1);
    touch(movable, m->node < 0 ? CA_ROOT : m->node);
    m->path = movable->room->touched_count;
    sum_ties(movable, m);
    if (movable->gains->met)
        take_census(movable, m);
}

/* Turns those sums into the gains of places. */
static void propagate(const ca_movable_tree *movable, const movers *m) {
    const ca_move_room *room = movable->room;
    const int64_t strangers = movable->gains->strangers;
    for (int32_t at = room->touched_count - 1; at > 0; at--) {
        const int32_t node = room->touched[at], parent = movable->parent[node];
        const meetings met = strangers_at(movable, m, node, at < m->path);
        node_gains *sums = &room->sums[node];
        sums->below += sums->children;
        room->sums[parent].children += sums->below;
        sums->children += strangers * (met.heads_held - met.heads);
        sums->below += strangers * met.heads_held;
        sums->above += strangers * met.all;
        sums->joined += strangers * met.all;
        room->sums[parent].worthy += movable->size[node] ? ca_max(0, sums->below) : sums->worthy;
    }
    for (int32_t at = 1; at < room->touched_count; at++) {
        node_gains *sums = &room->sums[room->touched[at]];
        const int64_t above = room->sums[movable->parent[room->touched[at]]].above;
        sums->above += above;
        sums->joined += above + sums->children;
    }
}

static void put_back(const ca_movable_tree *movable, const movers *m) {
    for (int32_t at = 0; at < m->count; at++)
        movable->node_of[m->annotations[at]] = movable->room->homes[at];
    count_movers(movable, m, 1);
}

static void forget_sums(ca_move_room *room) {
    while (room->touched_count)
        room->sums[room->touched[--room->touched_count]] = (node_gains){0};
}

static ca_place former_place(const ca_movable_tree *movable, const movers *m) {
    if (m->node < 0)
        return NOWHERE;
    return (ca_place){m->alone ? CA_INSIDE : CA_SAME, m->alone ? movable->parent[m->node] : m->node,
                      movable->room->sums[m->node].joined};
}

static void keep_better(ca_place *best, ca_place place, ca_place barred) {
    if ((place.relation != barred.relation || place.node != barred.node) &&
        (best->node < 0 || place.gain > best->gain))
        *best = place;
}

/* A new child of a node takes over those of its children that it gains by. */
static ca_place best_place(const ca_movable_tree *movable, ca_place barred) {
    const ca_move_room *room = movable->room;
    ca_place best = NOWHERE;
    for (int32_t at = 0; at < room->touched_count; at++) {
        const int32_t node = room->touched[at];
        const node_gains *sums = &room->sums[node];
        if (node != CA_ROOT && !movable->size[node])
            continue;
        if (node != CA_ROOT)
            keep_better(&best, (ca_place){CA_SAME, node, sums->joined}, barred);
        keep_better(&best, (ca_place){CA_INSIDE, node, sums->above + sums->worthy}, barred);
    }
    return best;
}

static int32_t add_child(ca_movable_tree *movable, int32_t parent) {
    const ca_move_room *room = movable->room;
    const int32_t added = add_node(movable, parent);
    for (const int32_t *node = room->touched; node < room->touched + room->touched_count; node++)
        if (movable->size[*node] && movable->parent[*node] == parent && room->sums[*node].below > 0)
            hang(movable, *node, added);
    return added;
}

static void leave(ca_movable_tree *movable, const movers *m) {
    transfer(movable, m->annotations, m->heads, -1);
    if (m->alone && !is_whole(m))
        dissolve(movable, m->node, movable->parent[m->node]);
}

static bool move(ca_movable_tree *movable, movers m) {
    lift(movable, &m);
    propagate(movable, &m);
    const ca_place former = former_place(movable, &m), best = best_place(movable, NOWHERE);
    const bool gains = m.node < 0 || best.gain > former.gain;
    put_back(movable, &m);
    if (gains) {
        movable->total += best.gain - former.gain;
        leave(movable, &m);
        const int32_t node = best.relation == CA_SAME ? best.node : add_child(movable, best.node);
        transfer(movable, m.annotations, m.heads, node);
        if (is_whole(&m))
            dissolve(movable, m.node, node);
    }
    forget_sums(movable->room);
    return gains;
}

bool ca_moves_move(ca_movable_tree *movable, const int32_t *annotations, int32_t count) {
    return move(movable, (movers){annotations, count, .count = count});
}

bool ca_moves_move_subtree(ca_movable_tree *movable, const int32_t *annotations, int32_t heads,
                           int32_t count) {
    return move(movable, (movers){annotations, heads, .count = count});
}

void ca_moves_remove(ca_movable_tree *movable, int32_t annotation) {
    movers m = {&annotation, 1, .count = 1};
    lift(movable, &m);
    propagate(movable, &m);
    movable->total -= former_place(movable, &m).gain;
    put_back(movable, &m);
    leave(movable, &m);
    forget_sums(movable->room);
}

/* Of the children that a lifted annotation has no tie to, none is better than one of one label. */
static void touch_children(const ca_movable_tree *movable, int32_t parent) {
    bool has_least = false;
    for (int32_t node = movable->children.first[parent]; node >= 0 && !has_least;
         node = movable->children.next[node]) {
        has_least = movable->held[node] == 1 && !movable->room->sums[node].is_touched;
        touch(movable, node);
    }
}

ca_place ca_moves_runner_up(ca_movable_tree *movable, int32_t annotation) {
    const ca_move_room *room = movable->room;
    movers m = {&annotation, 1, .count = 1};
    lift(movable, &m);
    if (m.alone) {
        touch_children(movable, movable->parent[m.node]);
        for (int32_t at = movable->children.first[m.node]; at >= 0; at = movable->children.next[at])
            touch(movable, at);
    }
    propagate(movable, &m);
    const ca_place former = former_place(movable, &m);
    ca_place best = best_place(movable, former);
    best.gain -= former.gain;
    if (!m.alone && best.relation == CA_INSIDE && best.node == movable->parent[m.node]) {
        best.relation = room->sums[m.node].below > 0 ? CA_AROUND : CA_APART;
        best.node = m.node;
    }
    for (int32_t at = 1; at < room->touched_count && m.alone; at++) {
        const int32_t node = room->touched[at];
        const int64_t below = room->sums[node].below;
        if (movable->parent[node] == m.node)
            keep_better(&best, (ca_place){CA_APART, node, -below}, former);
        else if (movable->parent[node] == former.node && node != m.node)
            keep_better(&best, (ca_place){CA_AROUND, node, below}, former);
    }
    put_back(movable, &m);
    forget_sums(movable->room);
    return best;
}
