/*
 * A name agrees with a label as far as the labels that its cells match in other studies bear like
 * names. Exchanges that raise the agreement are made one at a time, the best first: where two
 * studies disagree, an exchange in either would settle it, and one in each would not.
 */
#include "align/pair_model.h"
#include "align/settings.h"

#include <math.h>

typedef struct {
    const ca_labelled *labelled;
    const ca_name_evidence *names;
    ca_gains links; /* under CA_SAME, how surely the cells relate two labels */
} partners;

typedef struct {
    int32_t a, b;
    double gain;
} exchange;

static ca_status find_partners(ca_arena *arena, ca_evidence evidence, partners *self) {
    ca_tie *ties;
    int64_t count = 0;
    CA_NEW_UNSET(arena, ties, evidence.count);
    for (const ca_label_pair *pair = evidence.pairs; pair < evidence.pairs + evidence.count;
         pair++) {
        const int32_t a = pair->annotations[0], b = pair->annotations[1];
        if (pair->kind == CA_LONE_UNKNOWN || pair->kind == CA_IN_ONE_BATCH ||
            !(ca_bears_finest_name(self->names, a) || ca_bears_finest_name(self->names, b)))
            continue;
        double odds[CA_APART];
        ca_pair_odds(pair, NULL, odds);
        const double best = fmax(odds[CA_SAME], fmax(odds[CA_INSIDE], odds[CA_AROUND]));
        const double doubt =
            exp((ca_align_defaults.swaps.half_odds - best) / ca_align_defaults.swaps.softness);
        ties[count++] = (ca_tie){a, b, {llround(CA_GAIN_UNIT / (1 + doubt))}};
    }
    return ca_gains_new(arena, self->labelled->count, 0, ties, count, &self->links);
}

/* Of a label's cells with the name that another of its batch now bears. */
static double agreement(const partners *self, int32_t label, int32_t bearer) {
    double sum = 0;
    for (int64_t at = self->links.starts[label]; at < self->links.starts[label + 1]; at++) {
        const ca_tie *tie = &self->links.ties[at];
        const ca_name_relation names = ca_borne_names_relate(self->names, bearer, tie->b);
        if (names == CA_NAMES_EQUAL || names == CA_NAMES_INSIDE || names == CA_NAMES_AROUND)
            sum += (double)tie->gains[CA_SAME];
        else if (names == CA_NAMES_OVERLAP)
            sum += (double)tie->gains[CA_SAME] * ca_align_defaults.swaps.overlap;
    }
    return sum / CA_GAIN_UNIT;
}

static double shared_partners(const ca_gains *links, int32_t a, int32_t b) {
    double sum = 0;
    for (const ca_tie *x = links->ties + links->starts[a]; x < links->ties + links->starts[a + 1];
         x++)
        for (const ca_tie *y = links->ties + links->starts[b];
             y < links->ties + links->starts[b + 1]; y++)
            sum += x->b == y->b ? (double)(x->gains[CA_SAME] * y->gains[CA_SAME]) : 0;
    return sum;
}

/* Between labels that match the same others, it is the names that must settle a close call. */
static bool are_distant(const ca_gains *links, int32_t a, int32_t b) {
    return shared_partners(links, a, b) <=
           ca_align_defaults.swaps.most_alike *
               sqrt(shared_partners(links, a, a) * shared_partners(links, b, b));
}

static exchange best_with(const partners *self, const double *agreements, int32_t a) {
    exchange best = {a, -1, ca_align_defaults.swaps.least_gain};
    const int64_t end = self->labelled->batch_starts[self->labelled->batch_of[a] + 1];
    for (int32_t b = a + 1; b < end; b++) {
        if (!ca_can_exchange_names(self->names, a, b))
            continue;
        const double gain =
            agreement(self, a, b) + agreement(self, b, a) - agreements[a] - agreements[b];
        if (gain > best.gain && are_distant(&self->links, a, b))
            best = (exchange){a, b, gain};
    }
    return best;
}

ca_status ca_undo_swaps(const ca_labelled *labelled, ca_evidence evidence, ca_name_evidence *names,
                        ca_error *error) {
    CA_ARENA(scratch, error);
    partners self = {labelled, .names = names};
    double *agreements;
    exchange *offers;
    CA_TRY(find_partners(&scratch, evidence, &self));
    CA_NEW_UNSET(&scratch, agreements, labelled->count);
    CA_NEW_UNSET(&scratch, offers, labelled->count);
    for (int round = 0; round < ca_align_defaults.swaps.most && self.links.starts[labelled->count];
         round++) {
        for (int32_t at = 0; at < labelled->count; at++)
            agreements[at] = agreement(&self, at, at);
#pragma omp parallel for schedule(dynamic, 16)
        for (int32_t at = 0; at < labelled->count; at++)
            offers[at] = best_with(&self, agreements, at);
        exchange best = offers[0];
        for (int32_t at = 1; at < labelled->count; at++)
            best = offers[at].gain > best.gain ? offers[at] : best;
        if (best.b < 0)
            break;
        ca_exchange_names(names, best.a, best.b);
    }
    return CA_OK;
}
