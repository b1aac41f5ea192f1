/*
 * Partial transport as a minimum-cost flow in whole units. Mass that stays goes from the sources to
 * a sink, and to the targets from a spring; one dear arc from the sink to the spring stands for the
 * mass that has yet to move. The simplex sees only a few arcs for each source: a pass over all
 * pairs adds those that would lower the cost, until there are none.
 */
#include "device/dense.h"
#include "transport/transport.h"

#include <glib.h>
#include <math.h>

/*
 * The network simplex method for uncapacitated minimum-cost flow (Ahuja, Magnanti and Orlin 1993,
 * chapter 11). Only arcs of the spanning tree carry flow, so each is kept with its lower node.
 */

typedef struct {
    int32_t from, to;
    double cost;
} flow_arc;

typedef struct {
    int32_t parent, depth;
    int32_t child, next, previous; /* -1 where there is none */
    flow_arc arc;                  /* to or from the parent */
    int64_t flow;
    double potential; /* an arc improves the flow if it costs less than the rise along it */
} flow_node;

static bool points_up(const flow_node *nodes, int32_t node) {
    return nodes[node].arc.from == node;
}

static void link_to_parent(flow_node *nodes, int32_t node, flow_arc arc, int64_t flow) {
    flow_node *own = &nodes[node];
    own->parent = arc.from == node ? arc.to : arc.from;
    own->arc = arc;
    own->flow = flow;
    own->previous = -1;
    own->next = nodes[own->parent].child;
    if (own->next >= 0)
        nodes[own->next].previous = node;
    nodes[own->parent].child = node;
}

static void unlink_from_parent(flow_node *nodes, int32_t node) {
    const flow_node *own = &nodes[node];
    *(own->previous >= 0 ? &nodes[own->previous].next : &nodes[own->parent].child) = own->next;
    if (own->next >= 0)
        nodes[own->next].previous = own->previous;
}

/* Sets the depths and potentials of a subtree from its parent's. */
static void refresh(flow_node *nodes, int32_t top) {
    for (int32_t node = top;;) {
        flow_node *own = &nodes[node];
        own->depth = nodes[own->parent].depth + 1;
        own->potential = nodes[own->parent].potential +
                         (points_up(nodes, node) ? -own->arc.cost : own->arc.cost);
        if (own->child >= 0) {
            node = own->child;
            continue;
        }
        while (node != top && nodes[node].next < 0)
            node = nodes[node].parent;
        if (node == top)
            return;
        node = nodes[node].next;
    }
}

/* Makes a node the root. */
static void simplex_root(flow_node *nodes, int32_t root) {
    nodes[root] = (flow_node){.parent = -1, .child = -1, .next = -1, .previous = -1};
}

/* Hangs a new node from the tree by an arc, whose flow must be positive. */
static void simplex_attach(flow_node *nodes, int32_t node, flow_arc arc, int64_t flow) {
    nodes[node].child = -1;
    link_to_parent(nodes, node, arc, flow);
    refresh(nodes, node);
}

static int32_t common_ancestor(const flow_node *nodes, int32_t a, int32_t b) {
    while (a != b) {
        if (nodes[a].depth > nodes[b].depth)
            a = nodes[a].parent;
        else
            b = nodes[b].parent;
    }
    return a;
}

static void pivot(flow_node *nodes, flow_arc entering) {
    /* The last blocking arc round the cycle leaves, which rules out cycling (Cunningham 1976). */
    const int32_t apex = common_ancestor(nodes, entering.from, entering.to);
    int32_t leaving = -1, end = entering.from;
    int64_t flow = INT64_MAX;
    for (int32_t node = entering.from; node != apex; node = nodes[node].parent)
        if (points_up(nodes, node) && nodes[node].flow < flow)
            flow = nodes[leaving = node].flow;
    for (int32_t node = entering.to; node != apex; node = nodes[node].parent)
        if (!points_up(nodes, node) && nodes[node].flow <= flow) {
            flow = nodes[leaving = node].flow;
            end = entering.to;
        }
    for (int32_t node = entering.from; node != apex; node = nodes[node].parent)
        nodes[node].flow += points_up(nodes, node) ? -flow : flow;
    for (int32_t node = entering.to; node != apex; node = nodes[node].parent)
        nodes[node].flow += points_up(nodes, node) ? flow : -flow;

    /* The path from the entering arc to the leaving one is turned upside down. */
    for (int32_t node = end, last = -1; last != leaving;) {
        const flow_node before = nodes[node];
        unlink_from_parent(nodes, node);
        link_to_parent(nodes, node, entering, flow);
        entering = before.arc;
        flow = before.flow;
        last = node;
        node = before.parent;
    }
    refresh(nodes, end);
}

/* Pivots until none of the arcs saves more than `tolerance` a unit. */
static void simplex_optimize(flow_node *nodes, const flow_arc *arcs, int64_t count,
                             double tolerance) {
    const int64_t block = 1 + (int64_t)sqrt((double)count);
    for (int64_t at = 0, fruitless = 0; fruitless < count;) {
        const flow_arc *best = NULL;
        double most = tolerance;
        for (int64_t seen = 0; seen < block; seen++, at = at + 1 < count ? at + 1 : 0) {
            const flow_arc *arc = &arcs[at];
            const double saving = nodes[arc->to].potential - nodes[arc->from].potential - arc->cost;
            if (saving > most) {
                most = saving;
                best = arc;
            }
        }
        fruitless = best ? 0 : fruitless + block;
        if (best)
            pivot(nodes, *best);
    }
}

enum { NEW_ARCS = 12, BAND = 256 }; /* for each source in a pass; sources priced at once */

typedef struct {
    ca_device *device;
    ca_cost cost;
    ca_matrix from, to, dots;
    float *points, *norms; /* on the host: the sources, then the targets, as nodes are numbered */
    float *host_dots, *rises;
    flow_node *nodes;
    GArray *arcs;
    double tolerance;
} network;

static ca_status fetch(const network *n, ca_matrix points, int64_t first) {
    CA_REQUIRE(n->device->error, points.stride == points.cols);
    float *host = n->points + first * points.cols;
    CA_TRY(CA_GET(n->device, host, points, points.rows * points.cols));
    for (int64_t at = 0; at < points.rows * points.cols; at++)
        n->norms[first + at / points.cols] += host[at] * host[at];
    return CA_OK;
}

static flow_arc arc_between(const network *n, int64_t source, int64_t target) {
    const int64_t depth = n->from.cols;
    double square = 0;
    for (int64_t at = 0; at < depth; at++)
        square += pow((double)n->points[source * depth + at] - n->points[target * depth + at], 2);
    return (flow_arc){(int32_t)source, (int32_t)target,
                      n->cost == CA_COST_SQUARED ? square : sqrt(square)};
}

/* Finds the arcs that would save most for one source. Those that save nothing have `from` -1. */
static void price_source(const network *n, int64_t source, float *dots, flow_arc *found) {
    const int64_t sources = n->from.rows, targets = n->to.rows;
    const float *norms = n->norms + sources;
    const float own = (float)n->nodes[source].potential;
#pragma omp simd
    for (int64_t at = 0; at < targets; at++)
        dots[at] =
            n->rises[at] - own - ca_cost_of(n->cost, n->norms[source] + norms[at] - 2 * dots[at]);
    /* Targets take turns at the slots, so that sources do not all pick the same few. */
    for (int64_t slot = 0; slot < NEW_ARCS; slot++) {
        int64_t best = slot;
        for (int64_t at = slot; at < targets; at += NEW_ARCS)
            best = dots[at] > dots[best] ? at : best;
        found[slot].from = -1;
        if (best >= targets)
            continue;
        const flow_arc arc = arc_between(n, source, sources + best);
        if (n->nodes[arc.to].potential - n->nodes[source].potential - arc.cost > n->tolerance)
            found[slot] = arc;
    }
}

static ca_status price_all(network *n) {
    const int64_t sources = n->from.rows, targets = n->to.rows;
    for (int64_t at = 0; at < targets; at++)
        n->rises[at] = (float)n->nodes[sources + at].potential;
    for (int64_t top = 0; top < sources; top += BAND) {
        const int64_t rows = ca_min(BAND, sources - top);
        flow_arc found[BAND * NEW_ARCS];
        CA_TRY(ca_gemm(n->device, 1, CA_ROWS(n->from, top, rows), CA_AS_IS, n->to, CA_TRANSPOSED, 0,
                       CA_ROWS(n->dots, 0, rows)));
        CA_TRY(CA_GET(n->device, n->host_dots, n->dots, rows * targets));
#pragma omp parallel for
        for (int64_t row = 0; row < rows; row++)
            price_source(n, top + row, n->host_dots + row * targets, found + row * NEW_ARCS);
        for (int64_t at = 0; at < rows * NEW_ARCS; at++)
            if (found[at].from >= 0)
                g_array_append_val(n->arcs, found[at]);
    }
    return CA_OK;
}

static void attach(network *n, int32_t node, flow_arc arc, int64_t flow) {
    simplex_attach(n->nodes, node, arc, flow);
    g_array_append_val(n->arcs, arc);
}

/* Starts with nothing moved. Each source has `unit` times the targets, and each target the reverse.
 */
static void start(network *n, double share, int64_t unit) {
    const int32_t sources = (int32_t)n->from.rows, targets = (int32_t)n->to.rows;
    const int32_t sink = sources + targets, spring = sink + 1;
    float widest = 0;
    for (int32_t node = 0; node < sink; node++)
        widest = ca_maxf(widest, n->norms[node]);
    const double dearest = ca_cost_of(n->cost, 4 * widest);
    n->tolerance = 1e-10 * dearest;
    simplex_root(n->nodes, sink);
    attach(n, spring, (flow_arc){sink, spring, dearest > 0 ? 1.01 * dearest : 1},
           llround(share * (double)(unit * sources * targets)));
    for (int32_t node = 0; node < sources; node++)
        attach(n, node, (flow_arc){node, sink, 0}, unit * targets);
    for (int32_t node = sources; node < sink; node++)
        attach(n, node, (flow_arc){spring, node, 0}, unit * sources);
}

static int64_t group_at(const ca_side *side, int64_t point) {
    int64_t group = 0;
    while (side->starts[group + 1] <= point)
        group++;
    return group;
}

ca_status ca_transport_exactly(ca_device *device, const ca_transport_settings *settings,
                               ca_transport *problem) {
    CA_ARENA(scratch, device->error);
    const int64_t sources = problem->from.points.rows, targets = problem->to.points.rows;
    const int64_t unit = ca_div_up(1LL << 50, sources * targets);
    g_autoptr(GArray) arcs = g_array_new(false, false, sizeof(flow_arc));
    network n = {device, settings->cost, problem->from.points, problem->to.points, .arcs = arcs};
    CA_TRY(ca_matrix_new(device, &scratch, ca_min(BAND, sources), targets, NULL, &n.dots));
    CA_NEW_UNSET(&scratch, n.host_dots, n.dots.rows * targets);
    CA_NEW(&scratch, n.points, (sources + targets) * n.from.cols);
    CA_NEW(&scratch, n.norms, sources + targets);
    CA_NEW(&scratch, n.rises, targets);
    CA_NEW(&scratch, n.nodes, sources + targets + 2);
    CA_TRY(fetch(&n, n.from, 0));
    CA_TRY(fetch(&n, n.to, sources));
    start(&n, ca_mass_to_move(settings, problem), unit);
    for (guint known = 0; known < arcs->len; problem->sweeps++) {
        known = arcs->len;
        simplex_optimize(n.nodes, &g_array_index(arcs, flow_arc, 0), known, n.tolerance);
        CA_TRY(price_all(&n));
    }
    for (const flow_node *node = n.nodes; node < n.nodes + sources + targets + 2; node++)
        if (node->flow && node->arc.from < sources && node->arc.to < sources + targets)
            problem->plan[group_at(&problem->from, node->arc.from) * problem->to.groups +
                          group_at(&problem->to, node->arc.to - sources)] +=
                (double)node->flow / (double)(unit * sources * targets);
    return CA_OK;
}
