#include "tree/ontology.h"

#include <glib.h>
#include <string.h>

typedef struct {
    int32_t term;
    ca_term_key how;
} meaning;

struct ca_term_index {
    GHashTable *exact, *folded; /* meanings, by text */
    int32_t *listed;
    bool *is_listed;
    int64_t *weights; /* 0 between calls */
};

static void release_index(void *resource) {
    ca_term_index *index = resource;
    g_hash_table_unref(index->exact);
    g_hash_table_unref(index->folded);
}

/* Follows parents depth first. A term on the way has the depth -1 until all above it have theirs.
 */
static ca_status find_depths(ca_ontology *ontology, ca_error *error) {
    CA_ARENA(scratch, error);
    int32_t *way, *depth = ontology->depth;
    int64_t *followed;
    CA_NEW(&scratch, way, ontology->ids.count);
    CA_NEW(&scratch, followed, ontology->ids.count);
    for (int32_t start = 0, steps = 0; start < ontology->ids.count; start++) {
        if (!depth[start])
            depth[way[steps++] = start] = -1;
        while (steps) {
            const int32_t term = way[steps - 1],
                          *parents = ontology->parents + ontology->starts[term];
            const int64_t count = ontology->starts[term + 1] - ontology->starts[term];
            if (followed[term] == count) {
                depth[way[--steps]] = 1;
                for (int64_t at = 0; at < count; at++)
                    depth[term] = MAX(depth[term], depth[parents[at]] + 1);
                continue;
            }
            const int32_t parent = parents[followed[term]++];
            if (depth[parent] < 0)
                return ca_fail(error, "'%s' is a kind of itself, in a cycle through '%s'",
                               ontology->ids.items[parent], ontology->ids.items[term]);
            if (!depth[parent])
                depth[way[steps++] = parent] = -1;
        }
    }
    return CA_OK;
}

ca_status ca_ontology_prepare(ca_arena *arena, ca_ontology *ontology) {
    ca_term_index *index;
    CA_NEW(arena, ontology->depth, ontology->ids.count);
    CA_NEW(arena, index, 1);
    CA_NEW(arena, index->listed, ontology->ids.count);
    CA_NEW(arena, index->is_listed, ontology->ids.count);
    CA_NEW(arena, index->weights, ontology->ids.count);
    index->exact = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    index->folded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    CA_TRY(ca_arena_own(arena, index, release_index));
    ontology->index = index;
    return find_depths(ontology, arena->error);
}

static void add_meaning(GHashTable *table, const char *text, meaning added) {
    meaning *known = g_hash_table_lookup(table, text);
    if (!known)
        g_hash_table_insert(table, g_strdup(text), g_memdup2(&added, sizeof added));
    else if (known->term == CA_OBSOLETE_TERM ||
             (added.term != CA_OBSOLETE_TERM && added.how < known->how))
        *known = added;
    else if (added.term != CA_OBSOLETE_TERM && added.how == known->how && added.term != known->term)
        known->term = CA_AMBIGUOUS_TERM;
}

/* An id may come as CL_0000084, alone or at the end of a web address, and a name as B_cell. */
static char *fold(const char *text) {
    const char *start = strstr(text, "://") ? strrchr(text, '/') + 1 : text;
    char *folded = g_strstrip(g_utf8_casefold(start, -1)), *bar = strchr(folded, '_');
    if (bar && bar[1] && !bar[1 + strspn(bar + 1, "0123456789")])
        *bar = ':';
    return g_strdelimit(folded, "_", ' ');
}

void ca_ontology_add_key(const ca_ontology *ontology, const char *text, ca_term_key how,
                         int32_t term) {
    g_autofree char *folded = fold(text);
    if (!*folded)
        return;
    add_meaning(ontology->index->exact, text, (meaning){term, how});
    add_meaning(ontology->index->folded, folded, (meaning){term, how});
}

int32_t ca_ontology_find(const ca_ontology *ontology, const char *text) {
    g_autofree char *folded = fold(text);
    const meaning *found = g_hash_table_lookup(ontology->index->exact, text);
    if (!found || found->term == CA_OBSOLETE_TERM)
        found = g_hash_table_lookup(ontology->index->folded, folded);
    return found ? found->term : CA_NO_TERM;
}

int32_t ca_ontology_above(const ca_ontology *ontology, int32_t term, const int32_t **terms) {
    const ca_term_index *index = ontology->index;
    int32_t count = 1;
    *terms = index->listed;
    index->listed[0] = term;
    for (int32_t at = 0; at < count; at++) {
        const int64_t *starts = ontology->starts + index->listed[at];
        for (int64_t edge = starts[0]; edge < starts[1]; edge++)
            if (!index->is_listed[ontology->parents[edge]])
                index->is_listed[index->listed[count++] = ontology->parents[edge]] = true;
    }
    for (int32_t at = 0; at < count; at++)
        index->is_listed[index->listed[at]] = false;
    return count;
}

bool ca_ontology_is_a(const ca_ontology *ontology, int32_t term, int32_t kind) {
    const int32_t *above;
    for (int32_t at = ca_ontology_above(ontology, term, &above); at > 0; at--)
        if (above[at - 1] == kind)
            return true;
    return false;
}

bool ca_ontology_is_deeper(const ca_ontology *ontology, int32_t a, int32_t b) {
    if (ontology->depth[a] != ontology->depth[b])
        return ontology->depth[a] > ontology->depth[b];
    return strcmp(ontology->ids.items[a], ontology->ids.items[b]) < 0;
}

int32_t ca_ontology_agree(const ca_ontology *ontology, const ca_term_vote *votes, int64_t count,
                          double share) {
    int64_t *weights = ontology->index->weights, total = 0;
    const int32_t *above;
    for (const ca_term_vote *vote = votes; vote < votes + count; vote++) {
        total += vote->weight;
        for (int32_t at = vote->term < 0 ? 0 : ca_ontology_above(ontology, vote->term, &above);
             at > 0; at--)
            weights[above[at - 1]] += vote->weight;
    }
    int32_t best = CA_NO_TERM;
    for (const ca_term_vote *vote = votes; vote < votes + count; vote++)
        for (int32_t at = vote->term < 0 ? 0 : ca_ontology_above(ontology, vote->term, &above);
             at > 0; at--) {
            const int32_t term = above[at - 1];
            if ((double)weights[term] > share * (double)total &&
                (best < 0 || ca_ontology_is_deeper(ontology, term, best)))
                best = term;
            weights[term] = 0;
        }
    return best;
}
