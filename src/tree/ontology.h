/* An ontology of cell types: terms, each of which is a kind of any number of others. */
#ifndef CA_TREE_ONTOLOGY_H
#define CA_TREE_ONTOLOGY_H

#include "base/names.h"

/* What looking up a text may give instead of a term. */
enum { CA_NO_TERM = -1, CA_AMBIGUOUS_TERM = -2, CA_OBSOLETE_TERM = -3 };

/* The ways in which a text stands for a term, the strongest first. */
typedef enum { CA_BY_ID, CA_BY_ALT_ID, CA_BY_NAME, CA_BY_SYNONYM, CA_BY_OLD_NAME } ca_term_key;

typedef struct ca_term_index ca_term_index;

/* Its functions share room to work in, so they are for one thread. */
typedef struct {
    const char *version; /* "" if it states none */
    ca_names ids, names;
    int64_t *starts; /* term t is a kind of parents[starts[t]] .. parents[starts[t + 1] - 1] */
    int32_t *parents;
    int32_t *depth; /* the terms on its longest way up, with itself */
    ca_names texts; /* the names and exact synonyms of cell types, by term */
    int64_t *text_starts;
    ca_term_index *index;
} ca_ontology;

/* Completes an ontology that has all but depths and an index. Refuses a cycle. */
CA_CHECKED ca_status ca_ontology_prepare(ca_arena *arena, ca_ontology *ontology);

/* Makes a text stand for a term, or for CA_OBSOLETE_TERM, unless it has a stronger meaning. */
void ca_ontology_add_key(const ca_ontology *ontology, const char *text, ca_term_key how,
                         int32_t term);

/* By id, name or synonym. Case and underscores matter only where they tell terms apart. */
int32_t ca_ontology_find(const ca_ontology *ontology, const char *text);

/* Lists a term and then all that it is a kind of. The list lasts until the next call here. */
int32_t ca_ontology_above(const ca_ontology *ontology, int32_t term, const int32_t **terms);

/* Whether `term` is `kind`, or a kind of it. */
bool ca_ontology_is_a(const ca_ontology *ontology, int32_t term, int32_t kind);

/* Whether term a is deeper than b; of two equally deep ones, that with the lower id is. */
bool ca_ontology_is_deeper(const ca_ontology *ontology, int32_t a, int32_t b);

typedef struct {
    int32_t term; /* one below 0 counts towards the total alone */
    int64_t weight;
} ca_term_vote;

/* The deepest term that more than that share of the votes are at or below, or CA_NO_TERM. */
int32_t ca_ontology_agree(const ca_ontology *ontology, const ca_term_vote *votes, int64_t count,
                          double share);

#endif
