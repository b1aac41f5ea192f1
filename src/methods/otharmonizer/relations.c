#include "methods/otharmonizer/otharmonizer.h"

#include "base/order.h"

static double mass_between(const ca_relations *r, int64_t group, int64_t other) {
    const int64_t source = ca_min(group, other), target = ca_max(group, other) - r->sources;
    return r->plan[source * (r->groups - r->sources) + target];
}

double ca_share_in(const ca_relations *relations, int64_t group, int64_t other) {
    const double moved = relations->moved[group];
    return moved > 0 ? mass_between(relations, group, other) / moved : 0;
}

/* Finds what a group moved, and returns the group of the other side that most of it went to. */
static int64_t follow_mass(ca_relations *r, const ca_relation_settings *settings,
                           const ca_transport *transport, int64_t group) {
    const bool is_source = group < r->sources;
    const int64_t first = is_source ? r->sources : 0, end = is_source ? r->groups : r->sources;
    int64_t best = first;
    for (int64_t other = first; other < end; other++) {
        r->moved[group] += mass_between(r, group, other);
        if (mass_between(r, group, other) > mass_between(r, group, best))
            best = other;
    }
    const ca_side *side = is_source ? &transport->from : &transport->to;
    const int64_t *start = side->starts + (is_source ? group : group - r->sources);
    if (r->moved[group] * (double)side->points.rows <
        settings->least_moved * (double)(start[1] - start[0]))
        r->moved[group] = 0;
    return best;
}

static void pair_equals(ca_relations *r, const int64_t *best, double least) {
    for (int64_t group = 0; group < r->sources; group++) {
        const int64_t other = best[group];
        if (r->roles[group] == CA_UNRELATED && r->roles[other] == CA_UNRELATED &&
            best[other] == group && ca_share_in(r, group, other) > least &&
            ca_share_in(r, other, group) > least) {
            r->roles[group] = r->roles[other] = CA_EQUAL;
            r->partners[group] = other;
            r->partners[other] = group;
        }
    }
}

static bool could_be_child(const ca_relations *r, const int64_t *best, double least, int64_t group,
                           int64_t parent) {
    return r->roles[group] == CA_UNRELATED && best[group] == parent && r->moved[parent] > 0 &&
           ca_share_in(r, group, parent) > least;
}

/* Gives each free group its children, in `order`, if it has at least `fewest`. */
static void adopt(ca_relations *r, const int64_t *best, const int64_t *order, double least,
                  int64_t fewest) {
    for (int64_t at = 0; at < r->groups; at++) {
        const int64_t parent = order[at];
        int64_t children = 0;
        for (int64_t group = 0; r->roles[parent] == CA_UNRELATED && group < r->groups; group++)
            children += could_be_child(r, best, least, group, parent);
        if (children < fewest)
            continue;
        r->roles[parent] = CA_PARENT;
        for (int64_t group = 0; group < r->groups; group++)
            if (could_be_child(r, best, least, group, parent)) {
                r->roles[group] = CA_CHILD;
                r->partners[group] = parent;
            }
    }
}

ca_status ca_relate(ca_arena *arena, const ca_relation_settings *settings,
                    const ca_transport *transport, ca_relations *relations) {
    CA_ARENA(scratch, arena->error);
    const int64_t groups = transport->from.groups + transport->to.groups;
    *relations = (ca_relations){transport->from.groups, groups, .plan = transport->plan};
    int64_t *best, *order;
    double *keys;
    CA_NEW(arena, relations->moved, groups);
    CA_NEW(arena, relations->roles, groups);
    CA_NEW(arena, relations->partners, groups);
    CA_NEW(&scratch, best, groups);
    CA_NEW(&scratch, order, groups);
    CA_NEW(&scratch, keys, groups);
    /* Where two groups claim each other, the one that moved more mass is the parent. */
    for (int64_t group = 0; group < groups; group++) {
        best[group] = follow_mass(relations, settings, transport, group);
        keys[group] = -round(relations->moved[group] * 1e9);
    }
    ca_order_rising(keys, groups, order);
    if (!settings->equal_first)
        adopt(relations, best, order, settings->child_share, 2);
    pair_equals(relations, best, settings->equal_share);
    adopt(relations, best, order, settings->child_share, 1);
    return CA_OK;
}
