#include "io/tree_file.h"

#include "base/order.h"
#include "io/text_file.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* A whole release imports organs and proteins, whose names are no cell types. */
#define TOP_CELL "CL:0000000"

typedef enum { ID, NAME, ALT_ID, SYNONYM, IS_A, IS_OBSOLETE, REPLACED_BY, TAGS } tag;

static const char *const tag_names[TAGS] = {"id",   "name",        "alt_id",     "synonym",
                                            "is_a", "is_obsolete", "replaced_by"};

/* One line about a term. */
typedef struct {
    int32_t term;
    tag tag;
    const char *value;
} fact;

typedef struct {
    ca_arena *arena;
    ca_ontology *ontology;
    ca_dictionary *ids;
    GArray *facts;
    int32_t *current; /* each term's self, or what replaces it, or CA_OBSOLETE_TERM */
} reader;

bool ca_is_obo(const char *text) {
    return g_regex_match_simple("(*ANYCRLF)^[ \t]*\\[Term\\][ \t]*(!.*)?$", text, G_REGEX_MULTILINE,
                                0);
}

/* Ends the text at the first of `stops` that has no backslash, and returns what follows that. */
static char *unescape(char *text, const char *stops) {
    char *from = text, *to = text;
    for (; *from && !strchr(stops, *from); from++) {
        const bool is_escape = *from == '\\' && from[1];
        from += is_escape;
        *to++ = (char)(is_escape && strchr("nWt", *from) ? ' ' : *from);
    }
    from += *from != '\0';
    *to = '\0';
    g_strstrip(text);
    return from;
}

/* The value of a tag that matters, or NULL. An is_a that holds only in some species is none. */
static const char *read_value(const char *name, char *text, tag *found) {
    const bool is_exact = strcmp(name, "exact_synonym") == 0;
    *found = is_exact ? SYNONYM : ID;
    while (!is_exact && *found < TAGS && strcmp(name, tag_names[*found]) != 0)
        ++*found;
    if (*found == TAGS || (*found == SYNONYM && *text != '"'))
        return NULL;
    if (*found == SYNONYM) {
        const char *scope = g_strchug(unescape(++text, "\""));
        return is_exact || g_str_has_prefix(scope, "EXACT") ? text : NULL;
    }
    const char *rest = unescape(text, "!{");
    return *text && !strstr(rest, "gci_") ? text : NULL;
}

/* The id need not be a stanza's first line, so its facts learn their term at its end. */
static ca_status end_term(const reader *self, guint first, int64_t line) {
    fact *facts = (fact *)self->facts->data;
    int32_t term = -1;
    for (guint at = first; term < 0 && at < self->facts->len; at++)
        if (facts[at].tag == ID)
            term = ca_dictionary_add(self->ids, facts[at].value);
    if (term < 0)
        return ca_fail(self->arena->error, "line %" PRId64 ": the term has no id", line);
    for (guint at = first; at < self->facts->len; at++)
        facts[at].term = term;
    return CA_OK;
}

static ca_status read_facts(const reader *self, char *text) {
    int64_t opened = 0; /* the line where the open term starts */
    guint first = 0;
    for (int64_t number = 1; *text; number++) {
        char *line = ca_cut_line(&text);
        if (*line == '[') {
            if (opened)
                CA_TRY(end_term(self, first, opened));
            opened = g_str_has_prefix(line, "[Term]") ? number : 0;
            first = self->facts->len;
            continue;
        }
        fact found;
        char *value = g_strchug(unescape(line, ":"));
        if (strcmp(line, "data-version") == 0)
            CA_FORMAT(self->arena, self->ontology->version, "%s", value);
        else if (opened && (found.value = read_value(line, value, &found.tag)))
            g_array_append_val(self->facts, found);
    }
    return opened ? end_term(self, first, opened) : CA_OK;
}

static const fact *fact_at(const reader *self, guint at) {
    return &g_array_index(self->facts, fact, at);
}

/* An obsolete term gives way to its one replacement, which may be obsolete in its turn. */
static ca_status replace_obsolete(const reader *self, ca_arena *scratch) {
    const int32_t terms = (int32_t)self->ontology->ids.count;
    int32_t *current = self->current, *replacements;
    CA_NEW(scratch, replacements, terms);
    for (int32_t term = 0; term < terms; term++)
        current[term] = term;
    for (guint at = 0; at < self->facts->len; at++) {
        const fact *item = fact_at(self, at);
        if (item->tag == IS_OBSOLETE && strcmp(item->value, "true") == 0)
            current[item->term] = CA_OBSOLETE_TERM;
    }
    for (guint at = 0; at < self->facts->len; at++) {
        const fact *item = fact_at(self, at);
        if (item->tag != REPLACED_BY || current[item->term] == item->term)
            continue;
        const int32_t other = ca_dictionary_find(self->ids, item->value);
        const bool is_one = !replacements[item->term]++ && other >= 0 && other != item->term;
        current[item->term] = is_one ? other : CA_OBSOLETE_TERM;
    }
    for (int32_t term = 0; term < terms; term++) {
        int32_t found = term;
        for (int steps = 0; found >= 0 && current[found] != found; steps++)
            found = steps < 100 && current[found] != term ? current[found] : CA_OBSOLETE_TERM;
        current[term] = found;
    }
    return CA_OK;
}

/* A parent that the file does not define is passed over. */
static ca_status link_terms(const reader *self, ca_arena *scratch) {
    ca_ontology *ontology = self->ontology;
    const int64_t count = self->facts->len;
    const fact *facts = (const fact *)self->facts->data;
    int32_t *child_of, *parent_of;
    int64_t *order;
    CA_NEW_UNSET(scratch, child_of, count);
    CA_NEW_UNSET(scratch, parent_of, count);
    for (int64_t at = 0; at < count; at++) {
        const int32_t parent =
            facts[at].tag == IS_A ? ca_dictionary_find(self->ids, facts[at].value) : -1;
        parent_of[at] = parent < 0 ? -1 : self->current[parent];
        child_of[at] = parent_of[at] < 0 || parent_of[at] == facts[at].term ? -1 : facts[at].term;
    }
    CA_TRY(ca_list_by_group(self->arena, child_of, count, ontology->ids.count, &ontology->starts,
                            &order));
    CA_NEW(self->arena, ontology->parents, ontology->starts[ontology->ids.count]);
    for (int64_t at = 0; at < ontology->starts[ontology->ids.count]; at++)
        ontology->parents[at] = parent_of[order[at]];
    return ca_ontology_prepare(self->arena, ontology);
}

/* Parents are less deep than their children, so they are settled first. */
static ca_status find_cells(const reader *self, ca_arena *scratch, bool **is_cell) {
    const ca_ontology *ontology = self->ontology;
    const int64_t terms = ontology->ids.count;
    const int32_t top = ca_dictionary_find(self->ids, TOP_CELL);
    int64_t *starts, *order;
    CA_NEW(scratch, *is_cell, terms);
    CA_TRY(ca_list_by_group(scratch, ontology->depth, terms, terms + 1, &starts, &order));
    for (const int64_t *term = order; term < order + terms; term++) {
        (*is_cell)[*term] = top < 0 || g_str_has_prefix(ontology->ids.items[*term], "CL:");
        for (int64_t edge = ontology->starts[*term]; edge < ontology->starts[*term + 1]; edge++)
            (*is_cell)[*term] |= (*is_cell)[ontology->parents[edge]];
    }
    return CA_OK;
}

static ca_status list_texts(const reader *self, ca_arena *scratch, const bool *is_cell) {
    ca_ontology *ontology = self->ontology;
    const int64_t count = self->facts->len;
    const fact *facts = (const fact *)self->facts->data;
    int32_t *term_of;
    int64_t *order;
    CA_NEW_UNSET(scratch, term_of, count);
    for (int64_t at = 0; at < count; at++) {
        const int32_t term = facts[at].term;
        const bool is_text = facts[at].tag == NAME || facts[at].tag == SYNONYM;
        term_of[at] = is_text && is_cell[term] && self->current[term] == term ? term : -1;
    }
    CA_TRY(ca_list_by_group(self->arena, term_of, count, ontology->ids.count,
                            &ontology->text_starts, &order));
    ontology->texts.count = ontology->text_starts[ontology->ids.count];
    CA_NEW(self->arena, ontology->texts.items, ontology->texts.count);
    for (int64_t at = 0; at < ontology->texts.count; at++)
        CA_FORMAT(self->arena, ontology->texts.items[at], "%s", facts[order[at]].value);
    return CA_OK;
}

static ca_status index_terms(const reader *self, ca_arena *scratch) {
    ca_ontology *ontology = self->ontology;
    bool *is_cell;
    CA_TRY(find_cells(self, scratch, &is_cell));
    CA_NEW(self->arena, ontology->names.items, ontology->names.count = ontology->ids.count);
    for (int64_t term = 0; term < ontology->ids.count; term++)
        ontology->names.items[term] = "";
    for (guint at = 0; at < self->facts->len; at++) {
        const fact *item = fact_at(self, at);
        const int32_t term = self->current[item->term];
        const char *text = item->value;
        if (item->tag == NAME)
            CA_FORMAT(self->arena, ontology->names.items[item->term], "%s", text);
        if (item->tag == ID || item->tag == ALT_ID)
            ca_ontology_add_key(ontology, text, item->tag == ID ? CA_BY_ID : CA_BY_ALT_ID, term);
        if ((item->tag != NAME && item->tag != SYNONYM) || !is_cell[term < 0 ? item->term : term])
            continue;
        if (term == item->term)
            ca_ontology_add_key(ontology, text, item->tag == NAME ? CA_BY_NAME : CA_BY_SYNONYM,
                                term);
        else
            ca_ontology_add_key(ontology, text + (g_str_has_prefix(text, "obsolete ") ? 9 : 0),
                                CA_BY_OLD_NAME, term);
    }
    return list_texts(self, scratch, is_cell);
}

static ca_status parse(ca_arena *arena, char *text, ca_ontology *ontology) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) facts = g_array_new(false, false, sizeof(fact));
    reader self = {arena, ontology, .facts = facts};
    *ontology = (ca_ontology){.version = ""};
    CA_TRY(ca_dictionary_new(arena, &self.ids));
    CA_TRY(read_facts(&self, text));
    ontology->ids = ca_dictionary_names(self.ids);
    if (!ontology->ids.count)
        return ca_fail(arena->error, "it has no [Term]; give the ontology's .obo file, not its OWL "
                                     "or JSON, nor a web page about it");
    CA_NEW(&scratch, self.current, ontology->ids.count);
    CA_TRY(replace_obsolete(&self, &scratch));
    CA_TRY(link_terms(&self, &scratch));
    return index_terms(&self, &scratch);
}

ca_status ca_obo_read(ca_arena *arena, const char *path, ca_ontology *ontology) {
    CA_ARENA(scratch, arena->error);
    const char *text;
    CA_TRY(ca_text_read(&scratch, path, &text));
    CA_TRY_IN(parse(arena, (char *)text, ontology), arena->error, "%s", path);
    return CA_OK;
}
