#include "tree/metrics.h"

#include "tree/edit_distance.h"
#include "tree/naming.h"

#include <math.h>

typedef enum { ABOVE, BELOW, EQUAL, UNRELATED, ABSENT, RELATIONS } relation;

static relation relate(const ca_matched_tree *side, ca_convention convention, int32_t a,
                       int32_t b) {
    if (a < 0 || b < 0)
        return ABSENT;
    if (a == b)
        return EQUAL;
    if (convention == CA_CONVENTION_OTHARMONIZER) {
        const int32_t *parent = side->tree->parent;
        return parent[b] == a ? ABOVE : parent[a] == b ? BELOW : UNRELATED;
    }
    if (ca_outline_contains(&side->outline, a, b))
        return ABOVE;
    return ca_outline_contains(&side->outline, b, a) ? BELOW : UNRELATED;
}

static double f1(int64_t agreed, int64_t in_either) {
    return in_either ? 2.0 * (double)agreed / (double)in_either : 1;
}

static double ah_f1(const ca_matching *matching, ca_convention convention) {
    const ca_matched_tree *tree = &matching->sides[0], *truth = &matching->sides[1];
    int64_t agreed[RELATIONS] = {0}, found[RELATIONS] = {0};
    /* Number -1 is the root, which the authors' program counts as an annotation. */
    for (int32_t a = convention == CA_CONVENTION_OTHARMONIZER ? -1 : 0;
         a < matching->annotation_count; a++) {
        const int32_t in_tree = a < 0 ? CA_ROOT : tree->node_of[a];
        const int32_t in_truth = a < 0 ? CA_ROOT : truth->node_of[a];
        for (int32_t b = a + 1; b < matching->annotation_count; b++) {
            const relation built = relate(tree, convention, in_tree, tree->node_of[b]);
            const relation right = relate(truth, convention, in_truth, truth->node_of[b]);
            found[built]++;
            found[right]++;
            agreed[right] += built == right;
        }
    }
    return (f1(agreed[ABOVE] + agreed[BELOW], found[ABOVE] + found[BELOW]) +
            f1(agreed[EQUAL], found[EQUAL]) + f1(agreed[UNRELATED], found[UNRELATED])) /
           3;
}

/* A branch is a node and its children. It is known by that node. */
static int32_t first_child(const ca_outline *outline, int32_t node) {
    return outline->size[node] > 1 ? outline->order[outline->place[node] + 1] : -1;
}

static int32_t next_in_branch(const ca_outline *outline, int32_t branch, int32_t node) {
    if (node == branch)
        return first_child(outline, branch);
    const int32_t place = outline->place[node] + outline->size[node];
    return place < outline->place[branch] + outline->size[branch] ? outline->order[place] : -1;
}

typedef struct {
    const ca_matched_tree *side, *other;
    int32_t *sizes;            /* of the other tree's branches; 1 for a leaf */
    int32_t *shared, *counted; /* nodes in common with each, and the last branch that had any */
} branch_search;

static double best_match(const branch_search *search, int32_t branch, ca_convention convention) {
    const ca_outline *outline = &search->side->outline;
    int32_t size = 0;
    for (int32_t node = branch; node >= 0; node = next_in_branch(outline, branch, node))
        size++;
    double best = 0;
    for (int32_t node = branch; node >= 0; node = next_in_branch(outline, branch, node)) {
        const int32_t partner = search->side->partner[node];
        if (partner < 0)
            continue;
        const int32_t holders[] = {partner, search->other->tree->parent[partner]};
        for (int at = 0; at < CA_COUNT(holders); at++) {
            const int32_t holder = holders[at];
            if (holder < 0 || search->sizes[holder] == 1)
                continue;
            const int32_t shared =
                search->counted[holder] == branch ? search->shared[holder] + 1 : 1;
            search->shared[holder] = shared;
            search->counted[holder] = branch;
            const int32_t others =
                convention == CA_CONVENTION_PAPER ? search->sizes[holder] - shared : 0;
            best = fmax(best, (double)shared / (size + others));
        }
    }
    return best;
}

/* Adds each branch of one tree to `branches`, and its best match in the other to `sum`. */
static ca_status match_branches(const ca_matched_tree *side, const ca_matched_tree *other,
                                ca_convention convention, double *sum, int64_t *branches,
                                ca_error *error) {
    CA_ARENA(scratch, error);
    branch_search search = {.side = side, .other = other};
    CA_NEW(&scratch, search.sizes, other->tree->nodes);
    CA_NEW(&scratch, search.shared, other->tree->nodes);
    CA_NEW(&scratch, search.counted, other->tree->nodes);
    for (int32_t node = 0; node < other->tree->nodes; node++) {
        search.sizes[node]++;
        if (node != CA_ROOT)
            search.sizes[other->tree->parent[node]]++;
    }
    for (int32_t place = 0; place < side->outline.nodes; place++) {
        const int32_t node = side->outline.order[place];
        if (side->outline.size[node] > 1) {
            *sum += best_match(&search, node, convention);
            ++*branches;
        }
    }
    return CA_OK;
}

static ca_status list_lacking(ca_arena *arena, const ca_matching *matching,
                              const ca_matched_tree *side, ca_names *lacking) {
    lacking->count = 0;
    CA_NEW(arena, lacking->items, matching->annotation_count);
    for (int32_t at = 0; at < matching->annotation_count; at++)
        if (side->node_of[at] < 0)
            CA_TRY(ca_annotation_text(arena, matching->annotations[at],
                                      &lacking->items[lacking->count++]));
    return CA_OK;
}

static ca_status score_bare(ca_arena *arena, const ca_tree *tree, const ca_tree *truth,
                            ca_convention convention, ca_tree_scores *scores) {
    ca_error *error = arena->error;
    CA_REQUIRE(error, tree->nodes > 1 && truth->nodes > 1);
    if (ca_max(tree->annotation_count, truth->annotation_count) > CA_MOST_SCORED_ANNOTATIONS)
        return ca_fail(error, "the trees hold %d and %d annotations, and the limit is %d each",
                       tree->annotation_count, truth->annotation_count, CA_MOST_SCORED_ANNOTATIONS);
    CA_ARENA(scratch, error);
    ca_matching matching;
    CA_TRY(ca_matching_new(&scratch, tree, truth, convention, &matching));
    const ca_matched_tree *sides = matching.sides;

    int64_t distance, branches = 0;
    CA_TRY(
        ca_edit_distance(&sides[0].outline, &sides[1].outline, sides[0].partner, &distance, error));
    const int32_t nodes = tree->nodes + truth->nodes - (convention == CA_CONVENTION_OTHARMONIZER);
    scores->teds = 1 - (double)distance / nodes;

    double sum = 0;
    CA_TRY(match_branches(&sides[0], &sides[1], convention, &sum, &branches, error));
    CA_TRY(match_branches(&sides[1], &sides[0], convention, &sum, &branches, error));
    scores->pcbs = sum / (double)branches;

    scores->ah_f1 = ah_f1(&matching, convention);
    CA_TRY(list_lacking(arena, &matching, &sides[1], &scores->only_in_tree));
    return list_lacking(arena, &matching, &sides[0], &scores->only_in_truth);
}

ca_status ca_tree_score(ca_arena *arena, const ca_tree *tree, const ca_tree *truth,
                        ca_convention convention, ca_tree_scores *scores) {
    CA_ARENA(scratch, arena->error);
    ca_tree bare[2];
    CA_TRY(ca_tree_without_lineages(&scratch, tree, &bare[0]));
    CA_TRY(ca_tree_without_lineages(&scratch, truth, &bare[1]));
    return score_bare(arena, &bare[0], &bare[1], convention, scores);
}
