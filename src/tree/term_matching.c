/* Finds the terms of labels by their words. */
#include "tree/terms.h"
#include "tree/words.h"

#include <glib.h>
#include <string.h>

/* By its best text, where a name goes before a synonym; 0 if any text denies the label. */
static int rank_term(const ca_ontology *ontology, const ca_words *words, int64_t label,
                     int32_t term) {
    const int64_t *starts = ontology->text_starts + term;
    int rank = 0;
    for (int64_t at = starts[0]; at < starts[1]; at++) {
        const int fit = ca_words_fit(words, label, at);
        if (fit)
            rank = MAX(rank,
                       2 * fit + !strcmp(ontology->texts.items[at], ontology->names.items[term]));
    }
    for (int64_t at = starts[0]; rank && at < starts[1]; at++)
        if (!ca_words_traits(words, at).is_abbreviated && ca_words_are_opposed(words, label, at))
            return 0;
    return rank;
}

/* Of the terms that fit, the deepest that all the best ones are, or are kinds of. */
static int32_t settle(const ca_ontology *ontology, const GArray *best, const int64_t *fitted_by,
                      int64_t label) {
    const int32_t *above;
    int32_t found = CA_NO_TERM;
    if (!best->len)
        return found;
    const int32_t common = ca_ontology_agree(ontology, (const ca_term_vote *)best->data, best->len,
                                             1 - 0.5 / best->len);
    for (int32_t at = common < 0 ? 0 : ca_ontology_above(ontology, common, &above); at-- > 0;)
        if (fitted_by[above[at]] == label &&
            (found < 0 || ca_ontology_is_deeper(ontology, above[at], found)))
            found = above[at];
    return found;
}

/* The ontology has abbreviations in senses that are out of use: its "DC2" is plasmacytoid. */
static bool is_misread(const ca_ontology *ontology, const ca_words *words, int64_t label,
                       int32_t term) {
    if (term < 0 || !ca_words_traits(words, label).is_abbreviated)
        return false;
    for (int64_t at = ontology->text_starts[term]; at < ontology->text_starts[term + 1]; at++)
        if (!strcmp(ontology->texts.items[at], ontology->names.items[term]))
            return ca_words_relate(words, label, at) >= CA_NAMES_UNRELATED;
    return false;
}

ca_status ca_match_terms(const ca_ontology *ontology, ca_names labels, int32_t *terms,
                         ca_error *error) {
    CA_ARENA(scratch, error);
    g_autoptr(GArray) best = g_array_new(false, false, sizeof(ca_term_vote));
    const int64_t texts = ontology->texts.count;
    ca_names all = {.count = texts + labels.count};
    ca_words *words;
    int64_t *fitted_by; /* the last label that each term fitted */
    CA_NEW_NONE(&scratch, fitted_by, ontology->ids.count);
    CA_NEW(&scratch, all.items, all.count);
    for (int64_t at = 0; at < all.count; at++)
        all.items[at] = at < texts ? ontology->texts.items[at] : labels.items[at - texts];
    CA_TRY(ca_words_new(&scratch, all, NULL, NULL, &words));
    for (int64_t label = 0; label < labels.count; label++) {
        const bool is_id = strchr(labels.items[label], ':');
        if (!is_id && is_misread(ontology, words, texts + label, terms[label]))
            terms[label] = CA_NO_TERM;
        if (terms[label] != CA_NO_TERM || ca_words_traits(words, texts + label).is_ambiguous)
            continue;
        int most = 1;
        g_array_set_size(best, 0);
        for (int32_t term = 0; term < ontology->ids.count; term++) {
            const int rank = rank_term(ontology, words, texts + label, term);
            const ca_term_vote vote = {term, 1};
            if (rank)
                fitted_by[term] = label;
            if (rank > most)
                g_array_set_size(best, 0);
            if (rank >= most)
                g_array_append_val(best, vote);
            most = MAX(most, rank);
        }
        terms[label] = settle(ontology, best, fitted_by, label);
    }
    return CA_OK;
}
