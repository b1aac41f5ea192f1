#include "tree/metrics.h"

#include "tree/naming.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Two trees side by side: which of their annotations and nodes are the same. */
typedef struct {
    const ca_tree *tree;
    ca_outline outline; /* with siblings sorted by their annotations, as the convention says */
    int32_t *node_of;   /* for each annotation of the matching; -1 if this tree lacks it */
    int32_t *partner;   /* each node's in the other tree, with just the same annotations, or -1 */
} matched_tree;

typedef struct {
    ca_annotation *annotations; /* those of either tree, sorted by batch and label */
    int32_t annotation_count;
    matched_tree sides[2];
} tree_pair;

static int compare_annotations(const void *left, const void *right) {
    const ca_annotation *a = left, *b = right;
    const int by_batch = strcmp(a->batch, b->batch);
    return by_batch ? by_batch : strcmp(a->label, b->label);
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static ca_status unite_annotations(ca_arena *arena, tree_pair *matching) {
    const ca_tree *a = matching->sides[0].tree, *b = matching->sides[1].tree;
    const int64_t count = (int64_t)a->annotation_count + b->annotation_count;
    ca_annotation *all;
    CA_NEW(arena, all, count);
    memcpy(all, a->annotations, a->annotation_count * sizeof *all);
    memcpy(all + a->annotation_count, b->annotations, b->annotation_count * sizeof *all);
    qsort(all, count, sizeof *all, compare_annotations);
    matching->annotations = all;
    for (int64_t at = 0; at < count; at++)
        if (at == 0 || compare_annotations(&all[at], &all[matching->annotation_count - 1]) != 0)
            all[matching->annotation_count++] = all[at];
    return CA_OK;
}

/* A node's annotations as text, sorted and joined by &. */
static ca_status node_text(ca_arena *arena, const ca_tree *tree, const ca_outline *outline,
                           int32_t node, const char **text) {
    CA_ARENA(scratch, arena->error);
    const int64_t count = ca_outline_member_count(outline, node);
    const int64_t *members = outline->members + outline->starts[node];
    const char **parts;
    CA_NEW(&scratch, parts, count + 1);
    for (int64_t at = 0; at < count; at++)
        CA_TRY(ca_annotation_text(&scratch, tree->annotations[members[at]], &parts[at]));
    qsort(parts, count, sizeof *parts, compare_texts);
    g_autofree char *joined = g_strjoinv("&", (char **)parts);
    CA_FORMAT(arena, *text, "%s", joined);
    return CA_OK;
}

static ca_status rank_by_text(const ca_tree *tree, double *keys, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_outline outline;
    struct {
        const char *text;
        int32_t node;
    } * sorted;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_NEW(&scratch, sorted, tree->nodes);
    for (int32_t node = 0; node < tree->nodes; node++) {
        sorted[node].node = node;
        CA_TRY(node_text(&scratch, tree, &outline, node, &sorted[node].text));
    }
    qsort(sorted, tree->nodes, sizeof *sorted, compare_texts);
    for (int32_t rank = 0; rank < tree->nodes; rank++)
        keys[sorted[rank].node] = rank;
    return CA_OK;
}

static ca_status arrange(ca_arena *arena, tree_pair *matching, ca_convention convention,
                         int which) {
    matched_tree *side = &matching->sides[which];
    const ca_tree *tree = side->tree;
    double *keys;
    CA_NEW(arena, keys, tree->nodes);
    CA_NEW_NONE(arena, side->node_of, matching->annotation_count);
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        const ca_annotation *found =
            bsearch(&tree->annotations[at], matching->annotations, matching->annotation_count,
                    sizeof *found, compare_annotations);
        CA_REQUIRE(arena->error, found && tree->node_of[at] > CA_ROOT);
        side->node_of[found - matching->annotations] = tree->node_of[at];
    }
    if (convention == CA_CONVENTION_OTHARMONIZER) {
        CA_TRY(rank_by_text(tree, keys, arena->error));
    } else {
        /* Nodes share no annotation, so the least of each decides. */
        for (int32_t at = matching->annotation_count - 1; at >= 0; at--)
            if (side->node_of[at] >= 0)
                keys[side->node_of[at]] = at;
    }
    return ca_outline_new(arena, tree, keys, &side->outline);
}

static ca_status find_partners(ca_arena *arena, int32_t annotations, matched_tree *side,
                               const matched_tree *other) {
    /* Only the root keeps the partner that all start with. */
    CA_NEW(arena, side->partner, side->tree->nodes);
    for (int32_t at = 0; at < annotations; at++) {
        const int32_t node = side->node_of[at], theirs = other->node_of[at];
        if (node < 0)
            continue;
        const bool alike = theirs >= 0 && ca_outline_member_count(&side->outline, node) ==
                                              ca_outline_member_count(&other->outline, theirs);
        const bool agreed = side->partner[node] == CA_ROOT || side->partner[node] == theirs;
        side->partner[node] = alike && agreed ? theirs : -1;
    }
    return CA_OK;
}

/* Every annotation must be placed, and occur once in its tree. */
static ca_status match_trees(ca_arena *arena, const ca_tree *tree, const ca_tree *truth,
                             ca_convention convention, tree_pair *matching) {
    *matching = (tree_pair){.sides = {{.tree = tree}, {.tree = truth}}};
    matched_tree *sides = matching->sides;
    CA_TRY(unite_annotations(arena, matching));
    CA_TRY(arrange(arena, matching, convention, 0));
    CA_TRY(arrange(arena, matching, convention, 1));
    CA_TRY(find_partners(arena, matching->annotation_count, &sides[0], &sides[1]));
    return find_partners(arena, matching->annotation_count, &sides[1], &sides[0]);
}

/* The edit distance of two ordered trees at unit costs (Zhang and Shasha 1989). */

/* No distance exceeds the two trees' nodes together. */
typedef uint16_t edits;

enum { MOST_NODES = 10001 };
static const double MOST_STEPS = 1e10;

/* A tree in post-order. All three lists hold, and `first` is indexed by, places in that order. */
typedef struct {
    int32_t *place;    /* by node */
    int32_t *first;    /* of the subtree */
    int32_t *keyroots; /* the root and the nodes with an earlier sibling, rising */
    int32_t keyroot_count;
    double steps; /* the keyroots' subtrees, summed */
} postorder;

static ca_status postorder_new(ca_arena *arena, const ca_outline *tree, bool mirrored,
                               postorder *walk) {
    bool *claimed;
    *walk = (postorder){0};
    CA_NEW(arena, walk->place, tree->nodes);
    CA_NEW(arena, walk->first, tree->nodes);
    CA_NEW(arena, walk->keyroots, tree->nodes);
    CA_NEW(arena, claimed, tree->nodes);
    for (int32_t node = 0; node < tree->nodes; node++) {
        const int32_t first = mirrored ? tree->nodes - tree->place[node] - tree->size[node]
                                       : tree->place[node] - tree->depth[node];
        walk->place[node] = first + tree->size[node] - 1;
        walk->first[walk->place[node]] = first;
    }
    int32_t *keyroot = walk->keyroots + tree->nodes;
    for (int32_t place = tree->nodes - 1; place >= 0; place--) {
        if (claimed[walk->first[place]])
            continue;
        claimed[walk->first[place]] = true;
        *--keyroot = place;
        walk->keyroot_count++;
        walk->steps += place - walk->first[place] + 1;
    }
    walk->keyroots = keyroot;
    return CA_OK;
}

typedef struct {
    postorder a, b;
    int32_t *partner; /* by place */
    int64_t b_nodes;
    edits *subtrees; /* for each pair of places */
    edits *forests;  /* for the prefixes of two keyroots' subtrees */
} comparison;

static void compare_keyroots(const comparison *both, int32_t a_root, int32_t b_root) {
    const int32_t a_first = both->a.first[a_root], b_first = both->b.first[b_root];
    const int64_t width = b_root - b_first + 2;
    for (int64_t y = 0; y < width; y++)
        both->forests[y] = (edits)y;
    for (int32_t a = a_first; a <= a_root; a++) {
        edits *row = both->forests + (a - a_first + 1) * width;
        edits *subtrees = both->subtrees + a * both->b_nodes;
        const edits *above = row - width;
        const edits *before = both->forests + (both->a.first[a] - a_first) * width;
        row[0] = (edits)(above[0] + 1);
        for (int32_t b = b_first, y = 1; b <= b_root; b++, y++) {
            const bool whole = both->a.first[a] == a_first && both->b.first[b] == b_first;
            const int64_t match = whole ? above[y - 1] + (both->partner[a] != b)
                                        : before[both->b.first[b] - b_first] + subtrees[b];
            row[y] = (edits)ca_min(match, ca_min(above[y], row[y - 1]) + 1);
            if (whole)
                subtrees[b] = row[y];
        }
    }
}

/* Mirroring both trees keeps their distance, and can take far fewer steps. */
static ca_status choose_direction(ca_arena *arena, const ca_outline *a, const ca_outline *b,
                                  comparison *both) {
    postorder a_mirrored, b_mirrored;
    CA_TRY(postorder_new(arena, a, false, &both->a));
    CA_TRY(postorder_new(arena, b, false, &both->b));
    CA_TRY(postorder_new(arena, a, true, &a_mirrored));
    CA_TRY(postorder_new(arena, b, true, &b_mirrored));
    if (a_mirrored.steps * b_mirrored.steps < both->a.steps * both->b.steps) {
        both->a = a_mirrored;
        both->b = b_mirrored;
    }
    if (both->a.steps * both->b.steps > MOST_STEPS)
        return ca_fail(arena->error,
                       "the trees are too deep: their edit distance takes %.1e steps, and the "
                       "limit is %.0e",
                       both->a.steps * both->b.steps, MOST_STEPS);
    return CA_OK;
}

/*
 * `partner` gives for each node of `a` the node of `b` that equals it, or -1. Takes four bytes for
 * each pair of nodes, and refuses trees that are too large or too deep to compare in a minute.
 */
static ca_status edit_distance(const ca_outline *a, const ca_outline *b, const int32_t *partner,
                               int64_t *distance, ca_error *error) {
    if (a->nodes > MOST_NODES || b->nodes > MOST_NODES)
        return ca_fail(error, "the trees hold %d and %d types, and the limit is %d each",
                       a->nodes - 1, b->nodes - 1, MOST_NODES - 1);
    CA_ARENA(scratch, error);
    comparison both = {.b_nodes = b->nodes};
    CA_TRY(choose_direction(&scratch, a, b, &both));
    CA_NEW(&scratch, both.partner, a->nodes);
    CA_NEW(&scratch, both.subtrees, a->nodes * both.b_nodes);
    CA_NEW(&scratch, both.forests, (a->nodes + 1) * (both.b_nodes + 1));
    for (int32_t node = 0; node < a->nodes; node++)
        both.partner[both.a.place[node]] = partner[node] < 0 ? -1 : both.b.place[partner[node]];
    for (int32_t x = 0; x < both.a.keyroot_count; x++)
        for (int32_t y = 0; y < both.b.keyroot_count; y++)
            compare_keyroots(&both, both.a.keyroots[x], both.b.keyroots[y]);
    *distance = both.subtrees[a->nodes * both.b_nodes - 1];
    return CA_OK;
}

typedef enum { ABOVE, BELOW, EQUAL, UNRELATED, ABSENT, RELATIONS } relation;

static relation relate(const matched_tree *side, ca_convention convention, int32_t a, int32_t b) {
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

static double ah_f1(const tree_pair *matching, ca_convention convention) {
    const matched_tree *tree = &matching->sides[0], *truth = &matching->sides[1];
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
    const matched_tree *side, *other;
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
static ca_status match_branches(const matched_tree *side, const matched_tree *other,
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

static ca_status list_lacking(ca_arena *arena, const tree_pair *matching, const matched_tree *side,
                              ca_names *lacking) {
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
    tree_pair matching;
    CA_TRY(match_trees(&scratch, tree, truth, convention, &matching));
    const matched_tree *sides = matching.sides;

    int64_t distance, branches = 0;
    CA_TRY(edit_distance(&sides[0].outline, &sides[1].outline, sides[0].partner, &distance, error));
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
