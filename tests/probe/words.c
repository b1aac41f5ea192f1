/* What labels' names say. Names come as one text, a line each. */
#include "tree/words.h"

#include "io/tree_file.h"
#include "probe/probe.h"
#include "tree/terms.h"

#include <glib.h>

/* `ontology` is a file or "". `relations` is names by names, and `common` has room for 256 bytes.
 */
PROBE(words, const char *lines, const char *ontology_path, int32_t *relations, bool *traits,
      int32_t *terms, char *common) {
    CA_ARENA(arena, &probe_error);
    g_auto(GStrv) items = g_strsplit(lines, "\n", 0);
    const ca_names names = {(const char **)items, g_strv_length(items)};
    ca_ontology ontology;
    ca_words *words;
    int64_t *all;
    const char *text;
    CA_NEW(&arena, all, names.count);
    if (*ontology_path)
        CA_TRY(ca_obo_read(&arena, ontology_path, &ontology));
    for (int64_t at = 0; *ontology_path && at < names.count; at++)
        terms[at] = ca_ontology_find(&ontology, names.items[at]);
    if (*ontology_path)
        CA_TRY(ca_match_terms(&ontology, names, terms, &probe_error));
    CA_TRY(ca_words_new(&arena, names, *ontology_path ? &ontology : NULL, terms, &words));
    for (int64_t a = 0; a < names.count; a++) {
        ((ca_name_traits *)traits)[all[a] = a] = ca_words_traits(words, a);
        for (int64_t b = 0; b < names.count; b++)
            relations[a * names.count + b] = ca_words_relate(words, a, b);
    }
    const ca_word_list shared = ca_words_shared(words, all, names.count);
    CA_TRY(ca_words_phrase(&arena, words, &shared, &text));
    g_strlcpy(common, text, 256);
    return CA_OK;
}
