/*
 * A tree stands for each pair's similarity by the mean over the pairs that first meet in the same
 * group. Dissolving a group adds its strength, squared, to the squared error of that fit. So the
 * weakest is dissolved into its parent until all that are left pass. Time and memory are O(n²).
 */
#include "align/lineage_steps.h"

#include <math.h>
#include <string.h>

/* A sibling or a group. The sums are over the pairs of siblings that first meet in it. */
typedef struct {
    double pairs, all, cells, names, variance;
    int32_t up, size;
    int32_t depth; /* the groups that it lies in, with itself */
    bool has_new, is_dissolved, is_too_deep;
    bool has_genes; /* of its own, as found since its parts and its parent last changed */
} clade;

typedef struct {
    const ca_lineage_settings *settings;
    const ca_siblings *siblings;
    double least_gap;
    int32_t count, top;    /* of siblings; and the last clade, which holds them all */
    clade *clades;         /* the siblings, and then groups in the order of their merges */
    ca_similarity *pairs;  /* of slots, as a triangle */
    int32_t *slots;        /* each has a clade that has yet to merge, or -1 */
    int32_t *labels;       /* clades by studies */
    double *log_factorial; /* of 0 to `count` */
} dendrogram;

static ca_similarity *pair_at(const dendrogram *self, int64_t a, int64_t b) {
    return &self->pairs[a > b ? a * (a - 1) / 2 + b : b * (b - 1) / 2 + a];
}

static int32_t *labels_of(const dendrogram *self, int32_t group) {
    return self->labels + group * self->siblings->studies;
}

/* A tie goes to `before`, so that a chain of nearest neighbours ends. */
static int32_t nearest(const dendrogram *self, int32_t slot, int32_t before) {
    int32_t best = before;
    for (int32_t other = 0; other < self->count; other++)
        if (other != slot && self->slots[other] >= 0 &&
            (best < 0 || pair_at(self, slot, other)->all > pair_at(self, slot, best)->all))
            best = other;
    return best;
}

static void merge(const dendrogram *self, int32_t kept, int32_t freed, int32_t merged) {
    clade *a = &self->clades[self->slots[kept]], *b = &self->clades[self->slots[freed]];
    const ca_similarity mean = *pair_at(self, kept, freed);
    const double pairs = (double)a->size * b->size;
    const float share = (float)b->size / (float)(a->size + b->size);
    self->clades[merged] = (clade){pairs,
                                   pairs * mean.all,
                                   pairs * mean.cells,
                                   pairs * mean.names,
                                   pairs * mean.variance,
                                   .size = a->size + b->size,
                                   .has_new = a->has_new || b->has_new};
    for (int64_t study = 0; study < self->siblings->studies; study++)
        labels_of(self, merged)[study] =
            labels_of(self, self->slots[kept])[study] + labels_of(self, self->slots[freed])[study];
    a->up = b->up = self->slots[kept] = merged;
    self->slots[freed] = -1;
    for (int32_t other = 0; other < self->count; other++) {
        if (other == kept || self->slots[other] < 0)
            continue;
        ca_similarity *to = pair_at(self, kept, other);
        const ca_similarity *from = pair_at(self, freed, other);
        to->all += share * (from->all - to->all);
        to->cells += share * (from->cells - to->cells);
        to->names += share * (from->names - to->names);
        to->variance += share * (from->variance - to->variance);
    }
}

/* By the chain of nearest neighbours. Slot 0 is never freed. */
static void link_by_average(const dendrogram *self, int32_t *chain) {
    for (int32_t merged = self->count, length = 0; merged <= self->top;) {
        if (!length)
            chain[length++] = 0;
        const int32_t last = chain[length - 1], before = length > 1 ? chain[length - 2] : -1;
        const int32_t next = nearest(self, last, before);
        if (next != before) {
            chain[length++] = next;
            continue;
        }
        merge(self, (int32_t)ca_min(last, next), (int32_t)ca_max(last, next), merged++);
        length -= 2;
    }
}

/* Of the gap in the cells' similarity. */
static double standard_error(const clade *own, const clade *up) {
    return sqrt(own->variance / (own->pairs * own->pairs) + up->variance / (up->pairs * up->pairs));
}

/* Its gap, over the gap that it needs. The best of k groups has √(2 ln k) errors by chance. */
static double support(const dendrogram *self, const clade *own) {
    const ca_lineage_settings *settings = self->settings;
    const clade *up = &self->clades[own->up];
    const double *logs = self->log_factorial;
    const double log_choices = logs[up->size] - logs[own->size] - logs[up->size - own->size];
    const double for_strength = settings->least_strength * sqrt(1 / own->pairs + 1 / up->pairs);
    const double for_chance = settings->errors * sqrt(2 * log_choices) * standard_error(own, up);
    return (own->all / own->pairs - up->all / up->pairs) /
           fmax(self->least_gap, fmax(for_strength, for_chance));
}

static bool splits_a_study(const dendrogram *self, int32_t group) {
    const int32_t *inside = labels_of(self, group), *all = labels_of(self, self->clades[group].up);
    for (int64_t study = 0; study < self->siblings->studies; study++)
        if (inside[study] && inside[study] < all[study])
            return true;
    return false;
}

/*
 * Its members must be alike, and not just less unlike than the rest. Names cannot make a group that
 * the cells do not show. Nor can cells alone make one of whole studies: that may be a batch effect.
 */
static bool is_borne_out(const dendrogram *self, int32_t group) {
    const clade *own = &self->clades[group], *up = &self->clades[own->up];
    const double noise = self->settings->cell_errors * standard_error(own, up);
    const double names_gap = own->names / own->pairs - up->names / up->pairs;
    return own->all / own->pairs > noise &&
           own->cells / own->pairs - up->cells / up->pairs > noise &&
           (names_gap >= self->settings->least_gap || splits_a_study(self, group));
}

static void mark_too_deep(const dendrogram *self) {
    clade *clades = self->clades;
    for (int32_t at = self->top - 1; at >= 0; at--) {
        clades[at].depth = clades[clades[at].up].depth + (at >= self->count);
        clades[at].is_too_deep = at < self->count && clades[at].depth > self->siblings->room[at];
    }
    for (int32_t at = 0; at < self->top; at++)
        clades[clades[at].up].is_too_deep |= clades[at].is_too_deep;
}

/* The weakest group that fails, or else the weakest above a sibling that lies too deep, or -1. */
static int32_t next_to_dissolve(const dendrogram *self) {
    int32_t weakest[2] = {-1, -1};
    double least[2] = {INFINITY, INFINITY};
    mark_too_deep(self);
    for (int32_t at = self->count; at < self->top; at++) {
        const clade *own = &self->clades[at];
        if (own->is_dissolved)
            continue;
        const double found = support(self, own);
        const int passes = found >= 1 && own->has_new && is_borne_out(self, at);
        if (found < least[passes] && (!passes || own->is_too_deep)) {
            least[passes] = found;
            weakest[passes] = at;
        }
    }
    return weakest[weakest[0] < 0];
}

static void dissolve(const dendrogram *self, int32_t group) {
    clade *own = &self->clades[group], *up = &self->clades[own->up];
    own->is_dissolved = true;
    up->pairs += own->pairs;
    up->all += own->all;
    up->cells += own->cells;
    up->names += own->names;
    up->variance += own->variance;
    for (int32_t at = 0; at < group; at++)
        if (self->clades[at].up == group) {
            self->clades[at].up = own->up;
            self->clades[at].has_genes = false;
        }
    up->has_genes = false;
}

static ca_status check_genes(const dendrogram *self, int32_t group, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_feature_rows rows = self->siblings->means.cells;
    clade *clades = self->clades;
    int32_t *parts, count = 0;
    float *leads;
    CA_NEW_UNSET(&scratch, parts, self->top + 1);
    CA_NEW_UNSET(&scratch, leads, rows.width);
    for (int32_t at = self->top; at >= 0; at--)
        parts[at] = at == clades[group].up                       ? CA_OUTSIDE_GROUP
                    : at == self->top || clades[at].is_dissolved ? CA_NOT_COMPARED
                    : clades[at].up == group                     ? count++
                                                                 : parts[clades[at].up];
    CA_TRY(ca_find_own_genes(rows, parts, self->settings->lead, self->settings->sharing, leads,
                             error));
    int64_t genes = 0;
    for (int64_t col = 0; col < rows.width; col++)
        genes += leads[col] > 0;
    clades[group].has_genes = genes >= self->settings->fewest_genes;
    return CA_OK;
}

/*
 * The last group to form whose parts are hardly alike and have no genes of their own, or -1. What
 * is left when one lineage is set aside has a gap, but nothing else.
 */
static ca_status find_geneless(const dendrogram *self, int32_t *group, ca_error *error) {
    const bool are_genes = self->siblings->means.spread == 0;
    for (*group = self->top - 1; are_genes && *group >= self->count; --*group) {
        const clade *own = &self->clades[*group];
        if (own->is_dissolved || own->has_genes ||
            own->all / own->pairs >= self->settings->ample_similarity)
            continue;
        CA_TRY(check_genes(self, *group, error));
        if (!own->has_genes)
            return CA_OK;
    }
    *group = -1;
    return CA_OK;
}

/* Genes cost most to test, so they come last. */
static ca_status prune(const dendrogram *self, ca_error *error) {
    for (;;) {
        int32_t group = next_to_dissolve(self);
        if (group < 0)
            CA_TRY(find_geneless(self, &group, error));
        if (group < 0)
            return CA_OK;
        dissolve(self, group);
    }
}

static ca_status start(ca_arena *arena, dendrogram *self) {
    const int64_t count = self->count;
    CA_NEW(arena, self->clades, self->top + 1);
    CA_NEW_UNSET(arena, self->pairs, count * (count - 1) / 2);
    CA_NEW(arena, self->slots, count);
    CA_NEW(arena, self->log_factorial, count + 1);
    CA_NEW(arena, self->labels, (self->top + 1) * self->siblings->studies);
    memcpy(self->labels, self->siblings->labels, count * self->siblings->studies * sizeof(int32_t));
    for (int32_t at = 0; at < count; at++) {
        self->clades[at] = (clade){.size = 1, .has_new = self->siblings->is_new[at]};
        self->slots[at] = at;
        self->log_factorial[at + 1] = self->log_factorial[at] + log(at + 1);
    }
#pragma omp parallel for schedule(dynamic) if (count > 64)
    for (int64_t a = 1; a < count; a++)
        for (int64_t b = 0; b < a; b++)
            *pair_at(self, a, b) =
                ca_similarity_of(&self->siblings->means, self->settings->names_weight, a, b);
    return CA_OK;
}

ca_status ca_group_siblings(const ca_lineage_settings *settings, const ca_siblings *siblings,
                            int32_t *parent, int32_t *groups, ca_error *error) {
    CA_ARENA(scratch, error);
    const int32_t count = (int32_t)siblings->means.cells.count;
    /* Any points in few dimensions can be cut into parts, with gaps up to a random pair's scatter.
     */
    const double scatter =
        siblings->means.spread > 0 ? sqrt(2 / (double)siblings->means.cells.width) : 0;
    dendrogram self = {settings, siblings, fmax(settings->least_gap, scatter), count,
                       .top = 2 * count - 2};
    int32_t *chain, *number;
    CA_REQUIRE(error, count >= 2);
    CA_NEW(&scratch, chain, count + 1);
    CA_NEW(&scratch, number, self.top + 1);
    CA_TRY(start(&scratch, &self));
    link_by_average(&self, chain);
    CA_TRY(prune(&self, error));

    int32_t kept = 0;
    for (int32_t at = 0; at <= self.top; at++)
        number[at] = at == self.top || self.clades[at].is_dissolved ? -1 : kept++;
    for (int32_t at = 0; at < self.top; at++)
        if (number[at] >= 0)
            parent[number[at]] = number[self.clades[at].up];
    *groups = kept - count;
    return CA_OK;
}
