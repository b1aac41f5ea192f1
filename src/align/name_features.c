#include "align/name_features.h"

#include <string.h>

/* Of the names of one batch, how many stand so to one label's. Counts stop at 2. */
typedef struct {
    uint8_t holders; /* equal or around */
    uint8_t fitting; /* equal or inside */
    uint8_t inside;
    uint8_t sisters; /* inside or overlapping */
} tally;

struct ca_name_evidence {
    const ca_labelled *labelled;
    ca_words *words;
    bool *is_coarse; /* a label above the finest level is no rival of those in it */
    int32_t *borne;  /* whose name each annotation is taken to bear */
    const ca_partners *partners;
    int64_t *firsts; /* each annotation's tallies, one for each partner of its batch */
    tally *tallies;
};

static bool fits(ca_name_relation relation) {
    return relation == CA_NAMES_EQUAL || relation == CA_NAMES_INSIDE;
}

static bool is_sister(ca_name_relation relation) {
    return relation == CA_NAMES_INSIDE || relation == CA_NAMES_OVERLAP;
}

static tally *tally_of(const ca_name_evidence *names, int32_t label, int32_t of_batch) {
    const int32_t *batch_of = names->labelled->batch_of;
    return names->tallies + names->firsts[label] - names->partners->starts[batch_of[label]] +
           ca_partner_place(names->partners, batch_of[label], batch_of[of_batch]);
}

static void count(uint8_t *counter, bool holds) {
    if (holds && *counter < 2)
        ++*counter;
}

static void tally_label(const ca_name_evidence *names, int32_t own) {
    const int32_t batch = names->labelled->batch_of[own];
    const int32_t *partner = names->partners->items + names->partners->starts[batch];
    for (int64_t at = names->firsts[own]; at < names->firsts[own + 1]; at++, partner++) {
        const int64_t *range = names->labelled->batch_starts + *partner;
        tally *found = &names->tallies[at];
        *found = (tally){0};
        if (*partner == batch || !ca_bears_finest_name(names, own))
            continue;
        for (int32_t other = (int32_t)range[0]; other < range[1]; other++) {
            if (names->is_coarse[other])
                continue;
            const ca_name_relation relation = ca_borne_names_relate(names, other, own);
            count(&found->holders, relation == CA_NAMES_EQUAL || relation == CA_NAMES_AROUND);
            count(&found->fitting, fits(relation));
            count(&found->inside, relation == CA_NAMES_INSIDE);
            count(&found->sisters, is_sister(relation));
        }
    }
}

ca_status ca_name_evidence_new(ca_arena *arena, const ca_labelled *labelled,
                               const ca_partners *partners, ca_rules rules,
                               const ca_ontology *ontology, const int32_t *terms,
                               ca_name_evidence **names) {
    ca_name_evidence *self;
    const char **texts;
    CA_NEW(arena, self, 1);
    CA_NEW_UNSET(arena, texts, labelled->count);
    CA_NEW(arena, self->is_coarse, labelled->count);
    CA_NEW_UNSET(arena, self->borne, labelled->count);
    CA_NEW(arena, self->firsts, (int64_t)labelled->count + 1);
    for (int32_t at = 0; at < labelled->count; at++) {
        const int64_t *range = partners->starts + labelled->batch_of[at];
        self->firsts[at + 1] = self->firsts[at] + range[1] - range[0];
    }
    CA_NEW_UNSET(arena, self->tallies, self->firsts[labelled->count]);
    self->partners = partners;
    self->labelled = labelled;
    for (int32_t at = 0; at < labelled->count; at++)
        texts[self->borne[at] = at] = labelled->annotations[at].label;
    CA_TRY(ca_words_new(arena, (ca_names){texts, labelled->count}, ontology, terms, &self->words));
    for (const ca_rule *rule = rules.items; rule < rules.items + rules.count; rule++)
        self->is_coarse[rule->b] |= rule->line == CA_BY_LEVELS && rule->relation == CA_INSIDE;
#pragma omp parallel for schedule(dynamic, 16)
    for (int32_t at = 0; at < labelled->count; at++)
        tally_label(self, at);
    *names = self;
    return CA_OK;
}

ca_name_relation ca_name_evidence_relate(const ca_name_evidence *names, int32_t a, int32_t b) {
    return names && names->labelled->batch_of[a] != names->labelled->batch_of[b]
               ? ca_words_relate(names->words, a, b)
               : CA_NAMES_SILENT;
}

bool ca_name_is_mute(const ca_name_evidence *names, int32_t annotation) {
    return !names || ca_words_claim_nothing(names->words, annotation);
}

bool ca_bears_finest_name(const ca_name_evidence *names, int32_t annotation) {
    return !names->is_coarse[annotation] &&
           !ca_words_traits(names->words, names->borne[annotation]).is_silent;
}

bool ca_can_exchange_names(const ca_name_evidence *names, int32_t a, int32_t b) {
    return !names->is_coarse[a] && !names->is_coarse[b] &&
           (ca_bears_finest_name(names, a) || ca_bears_finest_name(names, b));
}

void ca_exchange_names(ca_name_evidence *names, int32_t a, int32_t b) {
    const int32_t own = names->borne[a];
    names->borne[a] = names->borne[b];
    names->borne[b] = own;
    tally_label(names, a);
    tally_label(names, b);
}

ca_name_relation ca_borne_names_relate(const ca_name_evidence *names, int32_t a, int32_t b) {
    return names ? ca_name_evidence_relate(names, names->borne[a], names->borne[b])
                 : CA_NAMES_SILENT;
}

void ca_name_features(const ca_name_evidence *names, int32_t a, int32_t b,
                      bool features[CA_NAME_FEATURES]) {
    const ca_name_relation relation = ca_borne_names_relate(names, a, b);
    memset(features, 0, CA_NAME_FEATURES * sizeof *features);
    features[CA_NAME_EQUAL] = relation == CA_NAMES_EQUAL;
    features[CA_NAME_INSIDE] = relation == CA_NAMES_INSIDE;
    features[CA_NAME_OVERLAP] = relation == CA_NAMES_OVERLAP;
    features[CA_NAME_UNRELATED] = relation == CA_NAMES_UNRELATED;
    features[CA_NAME_DIFFERENT] = relation == CA_NAMES_DIFFERENT;
    if (relation == CA_NAMES_SILENT || names->is_coarse[a] || names->is_coarse[b])
        return;
    const tally *around_b = tally_of(names, b, a);
    features[CA_NAME_ELSEWHERE] = tally_of(names, a, b)->holders > fits(relation);
    features[CA_NAME_RIVAL] = around_b->fitting > fits(relation);
    features[CA_NAME_CHILD] = around_b->inside > (relation == CA_NAMES_INSIDE);
    features[CA_NAME_SISTER] = is_sister(relation) && around_b->sisters > 1;
}
