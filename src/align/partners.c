#include "align/partners.h"

#include "align/settings.h"
#include "base/order.h"
#include "base/random.h"
#include "transport/near_points.h"

#include <math.h>
#include <string.h>

enum {
    NEAR_LABELS = 8, /* of each label, whose studies are candidates */
    WITNESSES = 3    /* partners that should have each of a study's types */
};

ca_status ca_partners_of_pairs(ca_arena *arena, int64_t studies, const GArray *pairs,
                               ca_partners *partners) {
    CA_ARENA(scratch, arena->error);
    const int32_t *ends = (const int32_t *)pairs->data;
    int64_t *starts, *order, count = 0;
    CA_TRY(ca_list_by_group(&scratch, ends, 2 * (int64_t)pairs->len, studies, &starts, &order));
    partners->studies = studies;
    CA_NEW(arena, partners->starts, studies + 1);
    CA_NEW_UNSET(arena, partners->items, starts[studies] + studies);
    for (int32_t study = 0; study < studies; partners->starts[++study] = count) {
        int32_t *own = partners->items + count, listed = 0;
        own[listed++] = study;
        for (int64_t at = starts[study]; at < starts[study + 1]; at++)
            own[listed++] = ends[order[at] ^ 1];
        count += ca_sort_distinct(own, listed);
    }
    return CA_OK;
}

int64_t ca_partner_place(const ca_partners *partners, int64_t study, int64_t other) {
    const int64_t *range = partners->starts + study;
    const int64_t at = ca_find_rising(partners->items + range[0], range[1] - range[0], other);
    return at < 0 ? -1 : range[0] + at;
}

/* A study is chosen about as often as it chooses. Studies of few labels need more partners. */
int64_t ca_partners_to_choose(int64_t least, int64_t studies, int64_t labels) {
    const double usual = fmax(1, (double)labels / (double)ca_max(1, studies));
    const double met = (double)least * fmax(1, ca_align_defaults.partners.few_labels / usual);
    return !least || met + 1 >= (double)studies ? 0 : (int64_t)ceil(met / 2);
}

typedef struct {
    const ca_suitors *from;
    int64_t choices;
    uint64_t key;
    ca_points means;                 /* of the labels that have cells */
    int64_t *firsts;                 /* each study's, among those */
    int32_t *study_of;               /* and the reverse */
    int32_t *present, present_count; /* the studies that have any */
    int32_t *near;                   /* NEAR_LABELS for each */
} matchmaker;

/* One study's choice. */
typedef struct {
    const matchmaker *all;
    int32_t study, *chosen, count;
    int64_t labels;
    bool *is_known;              /* by study: itself, chosen, or a candidate */
    float (*nearest)[WITNESSES]; /* for each label, in the partners so far: rising log distances */
} chooser;

static bool is_wanted(const chooser *self, int32_t other) {
    return self->all->from->is_wanted[self->study * self->all->from->studies + other];
}

/* The log squared distance from each of its labels to the nearest of another study. */
CA_VECTORIZED static void measure(const chooser *self, int32_t other, float *distances) {
    const matchmaker *all = self->all;
    for (int64_t label = 0; label < self->labels; label++) {
        const float *mean = ca_point(all->means, all->firsts[self->study] + label);
        float least = INFINITY;
        for (int64_t at = all->firsts[other]; at < all->firsts[other + 1]; at++) {
            const float square =
                ca_squared_distance(mean, ca_point(all->means, at), all->means.cols);
            least = square < least ? square : least;
        }
        distances[label] = logf(least + 1e-12F);
    }
}

static void take(chooser *self, int32_t other, const float *distances) {
    self->chosen[self->count++] = other;
    self->is_known[other] = true;
    for (int64_t label = 0; label < self->labels && is_wanted(self, other); label++) {
        float *nearest = self->nearest[label], distance = distances[label];
        for (int at = 0; at < WITNESSES; at++) {
            const float further = fmaxf(nearest[at], distance);
            nearest[at] = fminf(nearest[at], distance);
            distance = further;
        }
    }
}

/* Goes on from a random study to the next that it may take. Unwanted ones still anchor it. */
static void take_any(chooser *self, float *room) {
    const matchmaker *all = self->all;
    const uint64_t draw = ca_random(ca_random(all->key, self->study), self->count);
    int32_t found = -1;
    for (int64_t step = 0; step < all->present_count; step++) {
        const int32_t other = all->present[((draw >> 1) + step) % all->present_count];
        if (self->is_known[other] || (found >= 0 && !is_wanted(self, other)))
            continue;
        if (is_wanted(self, found = other))
            break;
    }
    measure(self, found, room);
    take(self, found, room);
}

/* Squared, so that a label that had no match outweighs many that get a slightly better one. */
static double worth_of(const chooser *self, const float *distances) {
    double worth = 0;
    for (int64_t label = 0; label < self->labels; label++) {
        const double gain = fmax(0, self->nearest[label][WITNESSES - 1] - distances[label]);
        worth += gain * gain;
    }
    return round(worth * 1e3); /* keeps the choice the same on any number of ranks */
}

/* The studies of its labels' nearest labels, the nearest first. */
static int64_t list_candidates(const chooser *self, int64_t most, int32_t *candidates) {
    const matchmaker *all = self->all;
    const int32_t *near = all->near + all->firsts[self->study] * NEAR_LABELS;
    int64_t count = 0;
    for (int rank = 0; rank < NEAR_LABELS; rank++)
        for (int64_t label = 0; label < self->labels && count < most; label++) {
            const int32_t other = all->study_of[near[label * NEAR_LABELS + rank]];
            if (!self->is_known[other] && is_wanted(self, other))
                self->is_known[candidates[count++] = other] = true;
        }
    return count;
}

static ca_status choose(const matchmaker *all, int32_t study, int32_t *chosen, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t labels = all->firsts[study + 1] - all->firsts[study];
    const int64_t most = ca_align_defaults.partners.candidates * all->choices;
    chooser self = {all, study, chosen, .labels = labels};
    int32_t *candidates;
    ca_points distances;
    CA_NEW(&scratch, self.is_known, all->from->studies);
    CA_NEW_UNSET(&scratch, self.nearest, labels);
    CA_NEW_UNSET(&scratch, candidates, most);
    CA_TRY(ca_points_new(&scratch, most, labels, &distances));
    self.is_known[study] = true;
    for (int64_t at = 0; at < labels * WITNESSES; at++)
        self.nearest[at / WITNESSES][at % WITNESSES] = 100;
    while (2 * self.count < all->choices)
        take_any(&self, distances.data);
    const int64_t count = list_candidates(&self, most, candidates);
    for (int64_t at = 0; at < count; at++)
        measure(&self, candidates[at], ca_point(distances, at));
    for (int64_t left = count; left > 0 && self.count < all->choices; left--) {
        int64_t best = -1;
        double highest = -1;
        for (int64_t at = 0; at < count; at++) {
            const double worth = candidates[at] < 0 ? -1 : worth_of(&self, ca_point(distances, at));
            best = worth > highest ? at : best;
            highest = fmax(highest, worth);
        }
        take(&self, candidates[best], ca_point(distances, best));
        candidates[best] = -1;
    }
    while (self.count < all->choices)
        take_any(&self, distances.data);
    return CA_OK;
}

static bool is_present(const matchmaker *self, int32_t study) {
    return self->firsts[study + 1] > self->firsts[study];
}

static ca_status list_labels(ca_arena *arena, matchmaker *self) {
    const ca_suitors *from = self->from;
    const int64_t labels = from->label_starts[from->studies];
    ca_points *means = &self->means;
    CA_TRY(ca_points_means(arena, from->cells, from->cell_starts, labels, means));
    CA_NEW(arena, self->firsts, from->studies + 1);
    CA_NEW_UNSET(arena, self->study_of, labels);
    CA_NEW_UNSET(arena, self->present, from->studies);
    means->rows = 0;
    for (int32_t study = 0; study < from->studies; self->firsts[++study] = means->rows) {
        for (int64_t at = from->label_starts[study]; at < from->label_starts[study + 1]; at++)
            if (from->cell_starts[at + 1] > from->cell_starts[at]) {
                self->study_of[means->rows] = study;
                memmove(ca_point(*means, means->rows++), ca_point(*means, at),
                        (size_t)means->cols * sizeof(float));
            }
        if (means->rows > self->firsts[study])
            self->present[self->present_count++] = study;
    }
    return CA_OK;
}

static ca_status find_near_labels(ca_device *device, ca_arena *arena, matchmaker *self) {
    const int64_t labels = self->means.rows;
    ca_matrix means;
    float *squares;
    CA_TRY(ca_points_centre(self->means, arena->error));
    CA_TRY(ca_matrix_new(device, arena, labels, self->means.cols, self->means.data, &means));
    CA_NEW_UNSET(arena, self->near, labels * NEAR_LABELS);
    CA_NEW_UNSET(arena, squares, labels * NEAR_LABELS);
    return ca_find_near(device, means, means, labels, NEAR_LABELS, self->near, squares);
}

ca_status ca_partners_choose(ca_device *device, ca_arena *arena, const ca_suitors *from,
                             int64_t least, uint64_t key, ca_partners *partners) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) pairs = g_array_new(false, false, sizeof(int32_t[2]));
    matchmaker self = {from, .key = key};
    int32_t *chosen;
    CA_TRY(list_labels(&scratch, &self));
    self.choices = ca_partners_to_choose(least, self.present_count, self.means.rows);
    CA_NEW_UNSET(&scratch, chosen, self.choices);
    if (self.choices)
        CA_TRY(find_near_labels(device, &scratch, &self));
    for (int32_t at = 0; at < self.present_count && self.choices; at++) {
        CA_TRY(choose(&self, self.present[at], chosen, arena->error));
        for (const int32_t *other = chosen; other < chosen + self.choices; other++)
            g_array_append_vals(pairs, ((int32_t[]){self.present[at], *other}), 1);
    }
    for (int32_t study = 0; study < from->studies && !self.choices; study++)
        for (int32_t other = 0; other < study; other++)
            if (from->is_wanted[study * from->studies + other] ||
                (is_present(&self, study) && is_present(&self, other)))
                g_array_append_vals(pairs, ((int32_t[]){study, other}), 1);
    return ca_partners_of_pairs(arena, from->studies, pairs, partners);
}
