/* What a curator would call a lineage. */
#include "align/lineage_steps.h"

#include "align/markers.h"
#include "tree/terms.h"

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
    ca_dictionary *taken;     /* names, in lower case */
    ca_dictionary *claimed;   /* phrases that an earlier lineage was, whatever it was called */
    ca_word_list *words;      /* by node; none where they say nothing of the cells */
    int32_t *terms;           /* by node, with an ontology; below 0 for none */
    ca_marker_index *markers; /* or NULL */
} namer;

static bool is_labelled(const namer *self, int32_t node) {
    return ca_outline_member_count(&self->outline, node) > 0;
}

/* Says whether it was new. */
static bool take(ca_dictionary *taken, const char *name) {
    g_autofree char *lower = g_utf8_strdown(name, -1);
    const int64_t before = ca_dictionary_names(taken).count;
    return ca_dictionary_add(taken, lower) == before;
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

static const ca_word *find_word(const ca_word_list *list, int32_t number) {
    for (const ca_word *word = list->items; word < list->items + list->count; word++)
        if (word->number == number)
            return word;
    return NULL;
}

typedef bool (*trait)(const namer *self, int64_t node, const void *which);

static bool has_words(const namer *self, int64_t node, const void *which) {
    const ca_word_list *wanted = which;
    for (int32_t at = 0; at < wanted->count; at++)
        if (!find_word(&self->words[node], wanted->items[at].number))
            return false;
    return true;
}

static bool has_term(const namer *self, int64_t node, const void *which) {
    return self->terms[node] >= 0 &&
           ca_ontology_is_a(self->evidence->ontology, self->terms[node], *(const int32_t *)which);
}

/* Whether nearly all the nodes with those words or that term are in it, and none is above it. */
static bool is_exclusive(const namer *self, int32_t lineage, trait has, const void *which) {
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

/* If a member is called just that, this is its "lineage". */
static ca_status take_term_name(const namer *self, const char *text, const char **name) {
    for (int tries = 0; tries < 2 && !*name; tries++) {
        *name = take(self->taken, text) ? text : NULL;
        CA_FORMAT(self->arena, text, "%s lineage", text);
    }
    return CA_OK;
}

/* The deepest that holds all the members with terms, if nearly all that are named have one. */
static ca_status find_common_term(const namer *self, members all, int32_t *term) {
    CA_ARENA(scratch, self->arena->error);
    ca_term_vote *votes;
    int64_t count = 0, speakers = 0;
    CA_NEW(&scratch, votes, all.count);
    for (const int64_t *node = all.nodes; node < all.nodes + all.count; node++) {
        speakers += self->terms[*node] >= 0 || self->words[*node].count > 0;
        if (self->terms[*node] >= 0)
            votes[count++] = (ca_term_vote){self->terms[*node], 1};
    }
    *term = CA_NO_TERM;
    if (2 * count <= all.count || (double)count < self->settings->exclusive * (double)speakers)
        return CA_OK;
    const int32_t common =
        ca_ontology_agree(self->evidence->ontology, votes, count, 1 - 0.5 / (double)count);
    /* A term that every node has, such as "cell", says nothing. */
    for (int32_t node = 1; common >= 0 && node < self->tree->nodes && *term < 0; node++)
        if (self->terms[node] >= 0 && !has_term(self, node, &common))
            *term = common;
    return CA_OK;
}

/* A name by words brings its own term, if that is finer and holds most members that have one. */
static int32_t refine_term(const namer *self, members all, const char *name, int32_t term) {
    const ca_ontology *ontology = self->evidence->ontology;
    const int32_t named = ca_ontology_find(ontology, name);
    if (named < 0 || (term >= 0 && !ca_ontology_is_deeper(ontology, named, term)))
        return term;
    int64_t votes = 0;
    for (const int64_t *node = all.nodes; node < all.nodes + all.count; node++)
        votes += has_term(self, *node, &named) ? 1 : -(self->terms[*node] >= 0);
    return votes > 0 ? named : term;
}

static bool names_a_kind(const namer *self, int64_t node) {
    for (int32_t at = 0; at < self->words[node].count; at++)
        if (self->words[node].items[at].is_kind)
            return true;
    return false;
}

/* None unless most names say something; and of those, the kinds of cell if nearly all are. */
static ca_status list_speakers(ca_arena *arena, const namer *self, members all, members *found) {
    int64_t speakers = 0, kinds = 0;
    for (const int64_t *node = all.nodes; node < all.nodes + all.count; node++) {
        speakers += self->words[*node].count > 0;
        kinds += names_a_kind(self, *node);
    }
    const bool by_kind = (double)kinds >= self->settings->exclusive * (double)speakers;
    CA_NEW(arena, found->nodes, all.count);
    found->count = 0;
    for (int64_t at = 0; 2 * speakers > all.count && at < all.count; at++)
        if (by_kind ? names_a_kind(self, all.nodes[at]) : self->words[all.nodes[at]].count > 0)
            found->nodes[found->count++] = all.nodes[at];
    return CA_OK;
}

/* An abbreviation of several meanings needs another name to bear it out: a root has "endo" too. */
static ca_word_list common_words(const namer *self, members some) {
    for (int64_t at = 0; at < some.count; at++)
        if (!ca_words_traits(self->profiles->words, some.nodes[at]).is_ambiguous)
            return ca_words_shared(self->profiles->words, some.nodes, some.count);
    return (ca_word_list){0};
}

/* Just what kind of cell they say: "excitatory neuron", without its layer and its genes. */
static ca_word_list kind_of(ca_word_list list) {
    ca_word_list kind = {0};
    bool has_kind = false;
    for (const ca_word *word = list.items; word < list.items + list.count; word++) {
        has_kind |= word->is_kind;
        if (word->implies_kind || word->is_distancing)
            kind.items[kind.count++] = *word;
    }
    return has_kind ? kind : (ca_word_list){0};
}

/* With a capital, unless it starts like "pDC". */
static ca_status title_of(const namer *self, ca_word_list list, const char **text) {
    const char *phrase;
    char *copy;
    CA_TRY(ca_words_phrase(self->scratch, self->profiles->words, &list, &phrase));
    CA_FORMAT(self->arena, copy, "%s", phrase);
    if (*copy && g_ascii_islower(copy[1]))
        *copy = g_ascii_toupper(*copy);
    *text = copy;
    return CA_OK;
}

/* Whether the words are just this member's name, or it is only akin to what they name. */
static bool needs_suffix(const namer *self, int64_t member, const ca_word_list *common) {
    const ca_word_list *own = &self->words[member];
    bool is_distanced = false, states_kind = false;
    for (const ca_word *word = own->items; word < own->items + own->count; word++) {
        const bool is_common = find_word(common, word->number);
        is_distanced |= word->is_distancing && !is_common;
        states_kind |= word->is_kind && !word->is_implied && is_common;
    }
    return (is_distanced && states_kind) ||
           (own->count == common->count &&
            !ca_words_traits(self->profiles->words, member).is_numbered);
}

/* "B" and "B activated" are the "B cell lineage", and so are "pro-B" and "naive B". */
static ca_status name_by_words(const namer *self, int32_t lineage, members speakers,
                               const char **name) {
    const ca_word_list common = common_words(self, speakers);
    const char *text;
    CA_TRY(title_of(self, common, &text));
    if (!*text || !is_exclusive(self, lineage, has_words, &common) || !take(self->claimed, text) ||
        *name)
        return CA_OK;
    bool has_suffix = false;
    for (int64_t at = 0; at < speakers.count; at++)
        has_suffix |= needs_suffix(self, speakers.nodes[at], &common);
    if (has_suffix)
        CA_FORMAT(self->arena, text, "%s lineage", text);
    *name = take(self->taken, text) ? text : NULL;
    return CA_OK;
}

static ca_status join(const namer *self, const char *first, const char *second, const char **name) {
    const char *text;
    CA_FORMAT(self->arena, text, "%s / %s", first, second);
    *name = g_utf8_strlen(text, -1) <= LONGEST_PAIR && take(self->taken, text) ? text : NULL;
    return CA_OK;
}

/* Two members give their names as they stand, unless one holds the other. */
static ca_status name_by_two_labels(const namer *self, const int64_t pair[2], const char **name) {
    const char *const *labels = self->profiles->labels.items;
    if (ca_words_relate(self->profiles->words, pair[0], pair[1]) < CA_NAMES_OVERLAP)
        return CA_OK;
    return join(self, labels[pair[0]], labels[pair[1]], name);
}

/* Whether these are all of a kind that the lexicon knows, and that none of the others is. */
static bool stands_apart(const namer *self, members some, members others) {
    const ca_word_list common = common_words(self, some);
    for (const ca_word *word = common.items; word < common.items + common.count; word++) {
        bool is_own = word->is_kind && word->is_known;
        for (int64_t at = 0; is_own && at < others.count; at++)
            is_own = !find_word(&self->words[others.nodes[at]], word->number);
        if (is_own)
            return true;
    }
    return false;
}

/* One of the two parts is of one of the first member's kinds. The larger part is named first. */
static ca_status name_by_two_kinds(const namer *self, members all, const char **name) {
    CA_ARENA(scratch, self->arena->error);
    const ca_word_list *first = &self->words[*all.nodes];
    members parts[2];
    CA_NEW(&scratch, parts[0].nodes, all.count);
    CA_NEW(&scratch, parts[1].nodes, all.count);
    for (int32_t at = 0; !*name && at < first->count; at++) {
        parts[0].count = parts[1].count = 0;
        for (const int64_t *node = all.nodes; node < all.nodes + all.count; node++) {
            members *part = &parts[!find_word(&self->words[*node], first->items[at].number)];
            part->nodes[part->count++] = *node;
        }
        if (!stands_apart(self, parts[0], parts[1]) || !stands_apart(self, parts[1], parts[0]))
            continue;
        const char *texts[2];
        for (int side = 0; side < 2; side++)
            CA_TRY(title_of(self, kind_of(common_words(self, parts[side])), &texts[side]));
        const int larger = parts[1].count > parts[0].count;
        CA_TRY(join(self, texts[larger], texts[!larger], name));
    }
    return CA_OK;
}

/* Its own genes among those of its parent's nodes, by column of the profiles. */
static ca_status rate_genes(const namer *self, int32_t lineage, float *leads) {
    CA_ARENA(scratch, self->arena->error);
    const int32_t *parent = self->tree->parent;
    const ca_feature_rows rows = self->profiles->cells;
    int32_t *parts, count = 0;
    CA_NEW_UNSET(&scratch, parts, self->tree->nodes);
    parts[CA_ROOT] = CA_NOT_COMPARED;
    for (int32_t place = 1; place < self->tree->nodes; place++) {
        const int32_t node = self->outline.order[place];
        parts[node] = parent[node] == lineage           ? count++
                      : parent[node] == parent[lineage] ? CA_OUTSIDE_GROUP
                                                        : parts[parent[node]];
    }
    for (int32_t node = 1; node < rows.count; node++)
        parts[node] = is_labelled(self, node) ? parts[node] : CA_NOT_COMPARED;
    return ca_find_own_genes(rows, parts, self->settings->lead, self->settings->marker_sharing,
                             leads, scratch.error);
}

/* Where markers are listed, a gene must be among them, and they give the order. */
static ca_status keep_listed(const namer *self, int32_t lineage, float *leads) {
    ca_node_markers listed;
    CA_TRY(ca_find_node_markers(self->markers, lineage, &listed, self->arena->error));
    for (int64_t col = 0; col < self->profiles->cells.width; col++) {
        int32_t rank = 0;
        while (rank < listed.count && listed.markers[rank].gene != self->profiles->feature_of[col])
            rank++;
        leads[col] = leads[col] > 0 ? (float)(listed.count - rank) : 0;
    }
    return CA_OK;
}

/* As human genes are, "C8orf4" too, and those of mice are not. */
static bool is_in_capitals(const char *gene) {
    for (const char *at = gene; *at; at += g_str_has_prefix(at, "orf") ? 3 : 1)
        if (g_ascii_islower(*at) && !g_str_has_prefix(at, "orf"))
            return false;
    return true;
}

/* Such as "CCL5+ GZMA+ ", in one species' spelling; or "". */
static ca_status list_markers(ca_arena *arena, const namer *self, int32_t lineage,
                              const char **text) {
    const char *const *genes = self->evidence->features.genes.items;
    const int64_t width = self->profiles->cells.width, *gene_of = self->profiles->feature_of;
    float *leads;
    CA_NEW_UNSET(arena, leads, width);
    CA_TRY(rate_genes(self, lineage, leads));
    if (self->evidence->labelled)
        CA_TRY(keep_listed(self, lineage, leads));
    const char *first = NULL;
    for (int marker = 0; marker < MARKERS; marker++) {
        int64_t best = -1;
        float most = 0;
        for (int64_t col = 0; col < width; col++) {
            const float lead = roundf(1e3F * leads[col]); /* the same on any number of ranks */
            if (lead > most &&
                (!first || is_in_capitals(genes[gene_of[col]]) == is_in_capitals(first))) {
                most = lead;
                best = col;
            }
        }
        if (best < 0)
            break;
        first = genes[gene_of[best]];
        leads[best] = 0;
        CA_FORMAT(arena, *text, "%s%s+ ", *text, first);
    }
    return CA_OK;
}

/* "CCL5+ GZMA+ T cell", with a number if need be; or without markers "T cell lineage 1". */
static ca_status name_by_markers(const namer *self, int32_t lineage, members speakers,
                                 const char **name) {
    CA_ARENA(scratch, self->arena->error);
    const ca_word_list kind = kind_of(common_words(self, speakers));
    const char *markers = "", *text;
    if (self->evidence->features.genes.count)
        CA_TRY(list_markers(&scratch, self, lineage, &markers));
    if (*markers) {
        CA_TRY(ca_words_phrase(&scratch, self->profiles->words, &kind, &text));
        CA_FORMAT(self->arena, text, "%s%s", markers, *text ? text : "cell");
    } else {
        CA_TRY(title_of(self, kind, &text));
        CA_FORMAT(self->arena, text, "%s%s", text, *text ? " lineage" : "Lineage");
    }
    *name = *markers ? text : NULL;
    for (int number = *markers ? 2 : 1; !*name || !take(self->taken, *name); number++)
        CA_FORMAT(self->arena, *name, "%s %d", text, number);
    return CA_OK;
}

static ca_status name_lineage(const namer *self, int32_t lineage) {
    CA_ARENA(scratch, self->arena->error);
    const ca_ontology *ontology = self->evidence->ontology;
    ca_lineage *named = &self->tree->lineages[lineage];
    members all, speakers;
    int32_t term = CA_NO_TERM;
    CA_TRY(list_members(&scratch, self, lineage, &all));
    CA_TRY(list_speakers(&scratch, self, all, &speakers));
    if (ontology)
        CA_TRY(find_common_term(self, all, &term));
    if (term >= 0 && is_exclusive(self, lineage, has_term, &term))
        CA_TRY(take_term_name(self, ontology->names.items[term], &named->name));
    CA_TRY(name_by_words(self, lineage, speakers, &named->name));
    if (ontology && named->name)
        term = refine_term(self, all, named->name, term);
    if (term >= 0) {
        named->term = ontology->ids.items[term];
        named->term_name = ontology->names.items[term];
    }
    if (!named->name && all.count == 2 && speakers.count == 2)
        CA_TRY(name_by_two_labels(self, all.nodes, &named->name));
    if (!named->name && 2 * speakers.count > all.count + 1)
        CA_TRY(name_by_two_kinds(self, speakers, &named->name));
    return named->name ? CA_OK : name_by_markers(self, lineage, speakers, &named->name);
}

/* "doublets" and "hybrid" say nothing of what the cells are. */
static ca_word_list telling_words(const ca_words *words, int64_t node) {
    const ca_word_list list = ca_words_shared(words, &node, 1);
    for (int32_t at = 0; at < list.count; at++)
        if (list.items[at].is_kind || !list.items[at].is_distancing)
            return list;
    return (ca_word_list){0};
}

ca_status ca_lineages_name(ca_arena *arena, const ca_lineage_settings *settings,
                           const ca_lineage_evidence *evidence, const ca_node_profiles *profiles,
                           ca_tree *tree) {
    CA_ARENA(scratch, arena->error);
    namer self = {settings, evidence, profiles, tree, .arena = arena, .scratch = &scratch};
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &self.outline));
    if (evidence->labelled)
        CA_TRY(ca_marker_index_new(&scratch, tree, evidence->labelled, &self.markers));
    CA_TRY(ca_dictionary_new(&scratch, &self.taken));
    CA_TRY(ca_dictionary_new(&scratch, &self.claimed));
    CA_NEW(&scratch, self.words, tree->nodes);
    if (evidence->ontology)
        CA_TRY(ca_node_terms(&scratch, evidence->ontology, evidence->term_of, tree, &self.terms));
    for (int32_t node = 0; node < profiles->labels.count; node++) {
        self.words[node] = telling_words(profiles->words, node);
        if (tree->lineages[node].name)
            take(self.taken, tree->lineages[node].name);
    }
    for (int32_t at = 0; at < tree->annotation_count; at++) {
        take(self.taken, tree->annotations[at].label);
        if (tree->given_names && tree->given_names[at])
            take(self.taken, tree->given_names[at]);
    }
    for (const int32_t *node = self.outline.order + 1; node < self.outline.order + tree->nodes;
         node++)
        if (tree->lineages[*node].is_found && !tree->lineages[*node].name)
            CA_TRY(name_lineage(&self, *node));
    return CA_OK;
}
