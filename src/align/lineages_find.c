/* Finds the lineages of a tree: the groups, their names, and their nodes. */
#include "align/lineages.h"

#include "align/lineage_steps.h"

#include <math.h>

/*
 * Sources. "Tissues": chosen by the triples of labels that agree with a taxonomy, on the tissues
 * that docs/measurements.md lists. "Null": the least that leaves equidistant simulated types almost
 * always flat. "Reading": for a tree that a person takes in. "Cost": bounds time or memory.
 * "Custom": what statisticians commonly do.
 */
const ca_lineage_settings ca_lineage_defaults = {
    .genes = 1000,           /* tissues; 500 and 2,000 do as well */
    .shift_prior = 2,        /* tissues */
    .shift_rounds = 15,      /* cost */
    .baseline = 0.25,        /* tissues */
    .peers = 256,            /* cost */
    .names_weight = 0.4,     /* under a half, so that cells overrule a wrong name */
    .least_gap = 0.05,       /* reading */
    .least_strength = 0.2,   /* reading */
    .errors = 1.3,           /* null */
    .cell_errors = 2,        /* custom */
    .most_levels = 4,        /* reading */
    .most_siblings = 5000,   /* cost */
    .lead = 0.5,             /* tissues */
    .ample_similarity = 0.1, /* tissues */
    .fewest_genes = 10,      /* tissues */
    .sharing = 0.9,          /* tissues */
    .marker_sharing = 0.75,  /* reading */
    .exclusive = 0.8,        /* reading */
};

/* The outline and the arrays are of the nodes that the tree had at first. */
typedef struct {
    const ca_lineage_settings *settings;
    const ca_label_features *features;
    ca_tree *tree;
    ca_outline outline;
    ca_node_profiles profiles;
    bool *is_new;    /* nothing at or below it was in an old tree */
    int32_t *levels; /* the most lineages on a way down from it, with itself */
    ca_error *error;
} finder;

static bool is_lineage(const finder *self, int32_t node) {
    return node >= self->outline.nodes ||
           (node != CA_ROOT && !ca_outline_member_count(&self->outline, node));
}

static void describe_nodes(const finder *self, const ca_tree *old) {
    const ca_tree *tree = self->tree;
    for (int32_t node = 0; node < tree->nodes; node++)
        self->is_new[node] = !is_lineage(self, node) && !tree->lineages[node].id;
    for (int32_t at = 0; old && at < tree->annotation_count; at++)
        self->is_new[tree->node_of[at]] &= old->node_of[at] < 0;
    for (int32_t place = tree->nodes - 1; place > 0; place--) {
        const int32_t node = self->outline.order[place], parent = tree->parent[node];
        self->levels[node] += is_lineage(self, node);
        self->levels[parent] = (int32_t)ca_max(self->levels[parent], self->levels[node]);
        self->is_new[parent] &= self->is_new[node];
    }
}

static int64_t list_children(const finder *self, int32_t parent, int64_t *children) {
    int64_t count = 0;
    for (int32_t node = 1; node < self->outline.nodes; node++)
        if (self->tree->parent[node] == parent)
            children[count++] = node;
    return count;
}

/* The mean similarity of one row to the others before `end`. */
static double affinity(const finder *self, const ca_node_profiles *means, int64_t row,
                       int64_t end) {
    double sum = 0;
    for (int64_t other = 0; other < end; other++)
        if (other != row)
            sum += ca_similarity_of(means, self->settings->names_weight, row, other).all;
    return sum / (double)(end - (row < end));
}

/*
 * Offers an old lineage to its new siblings. One fits if it is nearer to being as like the
 * lineage's children as they are like each other, than as the old siblings are.
 */
static ca_status offer(const finder *self, int32_t lineage, const int64_t *siblings, int64_t count,
                       double *best) {
    CA_ARENA(scratch, self->error);
    int64_t *tops;
    CA_NEW(&scratch, tops, self->outline.nodes);
    const int64_t children = list_children(self, lineage, tops);
    if (children < 2)
        return CA_OK;
    ca_node_profiles means;
    for (int64_t at = 0; at < count; at++)
        tops[children + at] = siblings[at];
    CA_TRY(ca_subtree_profiles(&scratch, &self->profiles, &self->outline, tops, children + count,
                               &means));
    double within = 0, outside = 0, outsiders = 0;
    for (int64_t at = 0; at < children + count; at++)
        if (at < children) {
            within += affinity(self, &means, at, children) / (double)children;
        } else if (tops[at] != lineage && !self->is_new[tops[at]]) {
            outside += affinity(self, &means, at, children);
            outsiders++;
        }
    const double needed = (within + outside / fmax(outsiders, 1)) / 2;
    for (int64_t at = 0; at < count; at++) {
        if (!self->is_new[siblings[at]])
            continue;
        const double found = affinity(self, &means, children + at, children);
        if (found > needed && found > best[at]) {
            best[at] = found;
            self->tree->parent[siblings[at]] = lineage;
        }
    }
    return CA_OK;
}

static ca_status join_old_lineages(const finder *self, const int64_t *siblings, int64_t count) {
    CA_ARENA(scratch, self->error);
    double *best;
    CA_NEW(&scratch, best, count);
    for (int64_t at = 0; at < count; at++)
        if (is_lineage(self, (int32_t)siblings[at]))
            CA_TRY(offer(self, (int32_t)siblings[at], siblings, count, best));
    return CA_OK;
}

static void count_labels(const finder *self, int64_t top, int32_t *by_study) {
    const ca_outline *outline = &self->outline;
    const int32_t *first = outline->order + outline->place[top];
    for (const int32_t *node = first; node < first + outline->size[top]; node++)
        for (int64_t at = outline->starts[*node]; at < outline->starts[*node + 1]; at++)
            by_study[ca_study_of_label(self->features, outline->members[at])]++;
}

static ca_status add_groups(const finder *self, int32_t parent, const int64_t *children,
                            int64_t count) {
    CA_ARENA(scratch, self->error);
    ca_tree *tree = self->tree;
    const int64_t studies = self->features->studies;
    int32_t *room, *labels, *group_of, groups, above = 0;
    bool *is_new;
    CA_NEW(&scratch, room, count);
    CA_NEW(&scratch, is_new, count);
    CA_NEW(&scratch, labels, count * studies);
    CA_NEW(&scratch, group_of, 2 * count);
    for (int32_t node = parent; node != CA_ROOT; node = tree->parent[node])
        above += is_lineage(self, node);
    for (int64_t at = 0; at < count; at++) {
        room[at] =
            (int32_t)ca_max(0, self->settings->most_levels - above - self->levels[children[at]]);
        is_new[at] = self->is_new[children[at]];
        count_labels(self, children[at], labels + at * studies);
    }
    ca_siblings siblings = {.room = room, .is_new = is_new, .studies = studies, .labels = labels};
    CA_TRY(ca_subtree_profiles(&scratch, &self->profiles, &self->outline, children, count,
                               &siblings.means));
    CA_TRY(ca_group_siblings(self->settings, &siblings, group_of, &groups, self->error));
    const int32_t offset = tree->nodes - (int32_t)count;
    for (int64_t at = 0; at < count + groups; at++) {
        const int32_t group = group_of[at] < 0 ? parent : offset + group_of[at];
        if (at < count)
            tree->parent[children[at]] = group;
        else
            ca_tree_add_lineage(tree, (ca_lineage){.is_found = true}, group);
    }
    return CA_OK;
}

ca_status ca_lineages_find(ca_arena *arena, const ca_lineage_settings *settings,
                           const ca_lineage_evidence *evidence, ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    const int32_t nodes = tree->nodes;
    finder self = {settings, &evidence->features, tree, .error = arena->error};
    int64_t *children;
    CA_TRY(ca_tree_reserve(arena, tree, nodes));
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &self.outline));
    CA_TRY(ca_node_profiles_new(&scratch, settings, &evidence->features, tree, &self.profiles));
    CA_NEW(&scratch, self.is_new, nodes);
    CA_NEW(&scratch, self.levels, nodes);
    CA_NEW(&scratch, children, nodes);
    describe_nodes(&self, evidence->old);
    /* Old nodes go first, as new ones may move down into them. */
    for (int place = 0; place < 2 * nodes; place++) {
        const int32_t parent = self.outline.order[place % nodes];
        if (self.outline.size[parent] == 1 || self.is_new[parent] != (place >= nodes))
            continue;
        CA_TRY(join_old_lineages(&self, children, list_children(&self, parent, children)));
        const int64_t count = list_children(&self, parent, children);
        if (count > 2 && count <= settings->most_siblings)
            CA_TRY(add_groups(&self, parent, children, count));
    }
    return ca_lineages_name(arena, settings, evidence, &self.profiles, tree);
}
