#include "align/lineage_names.h"

#include "tree/naming.h"

#include <glib.h>
#include <math.h>

/* Characters in a name of two parts; and genes in a name by markers. */
enum { LONGEST_PAIR = 40, MARKERS = 2 };

/* Labelled nodes with no labelled node between them and a lineage. */
typedef struct {
    int64_t *nodes, count;
} members;

typedef struct {
    const ca_lineage_settings *settings;
    const ca_lineage_evidence *evidence;
    const ca_node_profiles *profiles;
    ca_tree *tree;
    ca_outline outline;
    ca_arena *arena, *scratch;
    ca_dictionary *taken; /* names, in lower case */
    GHashTable *claimed;  /* words that all the members of an earlier lineage had */
    ca_word (*words)[CA_MOST_WORDS];
    int32_t *word_counts; /* by node, as are the words */
    int32_t *terms;       /* by node; below 0 for none */
} namer;

static bool is_labelled(const namer *self, int32_t node) {
    return ca_outline_member_count(&self->outline, node) > 0;
}

static bool take(const namer *self, const char *name) {
    g_autofree char *lower = g_utf8_strdown(name, -1);
    const int64_t before = ca_dictionary_names(self->taken).count;
    return ca_dictionary_add(self->taken, lower) == before;
}

static ca_status list_members(ca_arena *arena, const namer *self, int32_t lineage, members *found) {
    const ca_outline *outline = &self->outline;
    const int32_t first = outline->place[lineage], end = first + outline->size[lineage];
    CA_NEW(arena, found->nodes, end - first);
    found->count = 0;
    for (int32_t place = first; place < end;) {
        const int32_t node = outline->order[place];
        if (is_labelled(self, node))
            found->nodes[found->count++] = node;
        place += is_labelled(self, node) ? outline->size[node] : 1;
    }
    return CA_OK;
}

typedef bool (*trait)(const namer *self, int64_t node, int32_t which);

static bool has_word(const namer *self, int64_t node, int32_t word) {
    for (int32_t at = 0; at < self->word_counts[node]; at++)
        if (self->words[node][at].number == word)
            return true;
    return false;
}

static bool has_term(const namer *self, int64_t node, int32_t term) {
    return self->terms[node] >= 0 &&
           ca_ontology_is_a(self->evidence->ontology, self->terms[node], term);
}

/* Whether nearly all the nodes with that word or term are in the lineage, and none is above it. */
static bool is_exclusive(const namer *self, int32_t lineage, trait has, int32_t which) {
    double inside = 0, all = 0;
    for (int32_t node = 1; node < self->tree->nodes; node++) {
        if (!has(self, node, which))
            continue;
        if (ca_outline_contains(&self->outline, node, lineage))
            return false;
        all++;
        inside += ca_outline_contains(&self->outline, lineage, node);
    }
    return inside >= self->settings->exclusive * all;
}

static ca_status find_terms(const namer *self) {
    const ca_lineage_evidence *evidence = self->evidence;
    ca_term_vote *votes;
    CA_NEW(self->scratch, votes, self->tree->annotation_count);
    for (int32_t node = 0; node < self->tree->nodes; node++) {
        int64_t count = 0;
        for (int64_t at = self->outline.starts[node];
             evidence->ontology && at < self->outline.starts[node + 1]; at++)
            if (evidence->term_of[self->outline.members[at]] >= 0)
                votes[count++] = (ca_term_vote){evidence->term_of[self->outline.members[at]], 1};
        self->terms[node] =
            count ? ca_ontology_agree(evidence->ontology, votes, count, 0.5) : CA_NO_TERM;
    }
    return CA_OK;
}

/* Nearly all that are named need terms. A term that every node has, such as "cell", says nothing.
 */
static ca_status name_by_term(const namer *self, int32_t lineage, members all, ca_lineage *named) {
    CA_ARENA(scratch, self->arena->error);
    const ca_ontology *ontology = self->evidence->ontology;
    ca_term_vote *votes;
    int64_t count = 0, speakers = 0;
    CA_NEW(&scratch, votes, all.count);
    for (const int64_t *node = all.nodes; node < all.nodes + all.count; node++) {
        speakers += self->terms[*node] >= 0 || self->word_counts[*node] > 0;
        if (self->terms[*node] >= 0)
            votes[count++] = (ca_term_vote){self->terms[*node], 1};
    }
    if (2 * count <= all.count || (double)count < self->settings->exclusive * (double)speakers)
        return CA_OK;
    const int32_t term = ca_ontology_agree(ontology, votes, count, 1 - 0.5 / (double)count);
    bool tells = false;
    for (int32_t node = 1; term >= 0 && node < self->tree->nodes && !tells; node++)
        tells = self->terms[node] >= 0 && !has_term(self, node, term);
    if (!tells || !is_exclusive(self, lineage, has_term, term))
        return CA_OK;
    named->term = ontology->ids.items[term];
    named->term_name = ontology->names.items[term];
    const char *text = named->term_name;
    for (int tries = 0; tries < 2 && !named->name; tries++) {
        named->name = take(self, text) ? text : NULL;
        CA_FORMAT(self->arena, text, "%s lineage", text);
    }
    return CA_OK;
}

static bool names_a_kind(const namer *self, int64_t node) {
    for (int32_t at = 0; at < self->word_counts[node]; at++)
        if (self->words[node][at].is_kind)
            return true;
    return false;
}

/* Keeps none unless most names say something; and of those, the kinds of cell if most are. */
static void keep_speakers(const namer *self, members *all) {
    int64_t speakers = 0, kinds = 0, kept = 0;
    for (const int64_t *node = all->nodes; node < all->nodes + all->count; node++) {
        speakers += self->word_counts[*node] > 0;
        kinds += names_a_kind(self, *node);
    }
    for (int64_t at = 0; 2 * speakers > all->count && at < all->count; at++)
        if (2 * kinds > speakers ? names_a_kind(self, all->nodes[at])
                                 : self->word_counts[all->nodes[at]] > 0)
            all->nodes[kept++] = all->nodes[at];
    all->count = kept;
}

static int64_t count_holders(const namer *self, members some, int32_t word) {
    int64_t count = 0;
    for (int64_t at = 0; at < some.count; at++)
        count += has_word(self, some.nodes[at], word);
    return count;
}

/* Their common words, with a capital unless they start like "pDC". */
static ca_status phrase_of(const namer *self, members some, const char **text) {
    const char *common;
    char *copy;
    CA_TRY(ca_words_common(self->scratch, self->profiles->words, some.nodes, some.count, &common));
    CA_FORMAT(self->arena, copy, "%s", common);
    if (*copy && g_ascii_islower(copy[1]))
        *copy = g_ascii_toupper(*copy);
    *text = copy;
    return CA_OK;
}

/* If a member is called just that, as in "B" and "B activated", this is the "B cell lineage". */
static ca_status name_by_words(const namer *self, int32_t lineage, members all, const char **name) {
    int32_t common = 0;
    bool tells = false, is_a_member = false;
    for (int32_t at = 0; all.count && at < self->word_counts[*all.nodes]; at++) {
        const int32_t word = self->words[*all.nodes][at].number;
        if (count_holders(self, all, word) < all.count)
            continue;
        common++;
        tells |= is_exclusive(self, lineage, has_word, word) &&
                 g_hash_table_add(self->claimed, GINT_TO_POINTER(word));
    }
    if (!tells || *name)
        return CA_OK;
    for (int64_t at = 0; at < all.count; at++)
        is_a_member |= self->word_counts[all.nodes[at]] == common &&
                       !ca_words_traits(self->profiles->words, all.nodes[at]).is_numbered;
    const char *text;
    CA_TRY(phrase_of(self, all, &text));
    if (is_a_member)
        CA_FORMAT(self->arena, text, "%s lineage", text);
    *name = take(self, text) ? text : NULL;
    return CA_OK;
}

/* Whether these are one node, or have a word in common that none of the others has. */
static bool stands_apart(const namer *self, members some, members others) {
    for (int32_t at = 0; some.count > 1 && at < self->word_counts[*some.nodes]; at++) {
        const int32_t word = self->words[*some.nodes][at].number;
        if (count_holders(self, some, word) == some.count && !count_holders(self, others, word))
            return true;
    }
    return some.count == 1;
}

static ca_status join_parts(const namer *self, const members parts[2], const char **name) {
    const char *texts[2], *text;
    for (int side = 0; side < 2; side++) {
        texts[side] = self->profiles->labels.items[*parts[side].nodes];
        if (parts[side].count > 1 || names_a_kind(self, *parts[side].nodes))
            CA_TRY(phrase_of(self, parts[side], &texts[side]));
    }
    const int larger = parts[1].count > parts[0].count;
    CA_FORMAT(self->arena, text, "%s / %s", texts[larger], texts[!larger]);
    *name = g_utf8_strlen(text, -1) <= LONGEST_PAIR && take(self, text) ? text : NULL;
    return CA_OK;
}

/* One of the two parts has the first member, so it is that member alone or has one of its words. */
static ca_status name_by_two_parts(const namer *self, members all, const char **name) {
    CA_ARENA(scratch, self->arena->error);
    members parts[2];
    CA_NEW(&scratch, parts[0].nodes, all.count);
    CA_NEW(&scratch, parts[1].nodes, all.count);
    for (int32_t at = 0; all.count && !*name && at <= self->word_counts[*all.nodes]; at++) {
        const bool is_alone = at == self->word_counts[*all.nodes];
        parts[0].count = parts[1].count = 0;
        for (const int64_t *node = all.nodes; node < all.nodes + all.count; node++) {
            const bool is_first = is_alone
                                      ? node == all.nodes
                                      : has_word(self, *node, self->words[*all.nodes][at].number);
            parts[!is_first].nodes[parts[!is_first].count++] = *node;
        }
        if (stands_apart(self, parts[0], parts[1]) && stands_apart(self, parts[1], parts[0]))
            CA_TRY(join_parts(self, parts, name));
    }
    return CA_OK;
}

/* Each gene's lowest level among the lineage's children, less the highest among its siblings. */
static ca_status rate_markers(ca_arena *arena, const namer *self, int32_t lineage, float **leads) {
    const int32_t *parent = self->tree->parent;
    int64_t *tops, count = 0;
    ca_node_profiles means;
    CA_NEW(arena, tops, self->tree->nodes);
    for (int32_t node = 1; node < self->tree->nodes; node++)
        if (node != lineage && (parent[node] == lineage || parent[node] == parent[lineage]))
            tops[count++] = node;
    CA_TRY(ca_subtree_profiles(arena, self->profiles, &self->outline, tops, count, &means));
    CA_NEW(arena, *leads, means.cells.width);
    for (int64_t col = 0; col < means.cells.width; col++) {
        float lowest = INFINITY, highest = -INFINITY;
        for (int64_t at = 0, index = col; at < count; at++, index += means.cells.width) {
            if (means.cells.weights[index] && parent[tops[at]] == lineage)
                lowest = fminf(lowest, means.cells.values[index]);
            else if (means.cells.weights[index])
                highest = fmaxf(highest, means.cells.values[index]);
        }
        (*leads)[col] = isinf(lowest - highest) ? 0 : roundf(1e3F * (lowest - highest));
    }
    return CA_OK;
}

/* "CCL5+ GZMA+ T cell", with a number if need be; or without markers "T cell lineage 1". */
static ca_status name_by_markers(const namer *self, int32_t lineage, members speakers,
                                 const char **name) {
    CA_ARENA(scratch, self->arena->error);
    const ca_names genes = self->evidence->features.genes;
    const char *common, *start = "";
    float *leads;
    CA_TRY(
        ca_words_common(&scratch, self->profiles->words, speakers.nodes, speakers.count, &common));
    CA_TRY(rate_markers(&scratch, self, lineage, &leads));
    for (int marker = 0; genes.count && marker < MARKERS; marker++) {
        int64_t best = 0;
        for (int64_t col = 1; col < self->profiles->cells.width; col++)
            best = leads[col] > leads[best] ? col : best;
        if (leads[best] > 0)
            CA_FORMAT(&scratch, start, "%s%s+ ", start,
                      genes.items[self->profiles->feature_of[best]]);
        leads[best] = 0;
    }
    const char *text;
    if (*start)
        CA_FORMAT(self->arena, text, "%s%s", start, *common ? common : "cell");
    else
        CA_FORMAT(self->arena, text, "%s%s", common, *common ? " lineage" : "Lineage");
    *name = *start ? text : NULL;
    for (int number = *start ? 2 : 1; !*name || !take(self, *name); number++)
        CA_FORMAT(self->arena, *name, "%s %d", text, number);
    return CA_OK;
}

static ca_status name_lineage(const namer *self, int32_t lineage) {
    CA_ARENA(scratch, self->arena->error);
    ca_lineage *named = &self->tree->lineages[lineage];
    members all;
    CA_TRY(list_members(&scratch, self, lineage, &all));
    const int64_t count = all.count;
    if (self->evidence->ontology)
        CA_TRY(name_by_term(self, lineage, all, named));
    keep_speakers(self, &all);
    CA_TRY(name_by_words(self, lineage, all, &named->name));
    if (!named->name && 2 * all.count > count + 1)
        CA_TRY(name_by_two_parts(self, all, &named->name));
    return named->name ? CA_OK : name_by_markers(self, lineage, all, &named->name);
}

ca_status ca_lineages_name(ca_arena *arena, const ca_lineage_settings *settings,
                           const ca_lineage_evidence *evidence, const ca_node_profiles *profiles,
                           ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
    namer self = {settings,          evidence, profiles, tree, .arena = arena, .scratch = &scratch,
                  .claimed = claimed};
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &self.outline));
    CA_TRY(ca_dictionary_new(&scratch, &self.taken));
    CA_NEW(&scratch, self.words, tree->nodes);
    CA_NEW(&scratch, self.word_counts, tree->nodes);
    CA_NEW(&scratch, self.terms, tree->nodes);
    CA_TRY(find_terms(&self));
    for (int32_t node = 0; node < profiles->labels.count; node++) {
        self.word_counts[node] = ca_words_list(profiles->words, node, self.words[node]);
        if (tree->lineages[node].name)
            take(&self, tree->lineages[node].name);
    }
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        take(&self, tree->annotations[at].label);
        if (tree->given_names && tree->given_names[at])
            take(&self, tree->given_names[at]);
    }
    for (int32_t place = 1; place < tree->nodes; place++)
        if (self.outline.order[place] >= profiles->labels.count)
            CA_TRY(name_lineage(&self, self.outline.order[place]));
    return CA_OK;
}
