/*
 * What the names of labels say, whatever their case, order, plurals, punctuation and usual
 * abbreviations: "T cells CD8+" is "CD8 T cell", which lies inside "T" and "Lymphocytes".
 */
#ifndef CA_TREE_WORDS_H
#define CA_TREE_WORDS_H

#include "tree/ontology.h"
#include "tree/tree.h"

/* How one name stands to another. From equal on, each has less in common than the last. */
typedef enum {
    CA_NAMES_SILENT,    /* one says nothing, as "3", "cluster 3", "c3" and "unknown" do */
    CA_NAMES_EQUAL,     /* "Mk" and "Megakaryocytes" */
    CA_NAMES_INSIDE,    /* "Treg" or "T 2" to "T cells", and "T" to "T/NK" */
    CA_NAMES_AROUND,    /* the reverse */
    CA_NAMES_OVERLAP,   /* some words are shared: "naive T" and "CD4 T", or "T 1" and "T 1" */
    CA_NAMES_UNRELATED, /* none are, yet they may be synonyms: "beta" and "type B pancreatic" */
    CA_NAMES_DIFFERENT  /* known kinds differ, or words are opposed: "B" and "T", CD16+ and CD16- */
} ca_name_relation;

/* A list of names, each parsed once. Any number of threads may read it. */
typedef struct ca_words ca_words;

/*
 * `ontology` and `terms` may be NULL. Otherwise `terms` has each name's term, or one below 0, and
 * terms and their ancestors count too.
 */
CA_CHECKED ca_status ca_words_new(ca_arena *arena, ca_names names, const ca_ontology *ontology,
                                  const int32_t *terms, ca_words **words);

/* The same for the labels of a tree's annotations. */
CA_CHECKED ca_status ca_words_of_tree(ca_arena *arena, const ca_tree *tree,
                                      const ca_ontology *ontology, const int32_t *terms,
                                      ca_words **words);

/* How name a stands to name b. It takes a few comparisons of integers. */
ca_name_relation ca_words_relate(const ca_words *words, int64_t a, int64_t b);

/* Whether it is silent beside any name: it has neither words nor a term. */
bool ca_words_claim_nothing(const ca_words *words, int64_t name);

/* Whether a name says more than its term does, as "activated T" does with the term T cell. */
bool ca_words_exceed_term(const ca_words *words, int64_t name);

/* Whether one denies what the other says, as CD14- does CD14+, and CD8 does CD4. */
bool ca_words_are_opposed(const ca_words *words, int64_t a, int64_t b);

/*
 * How well a term's name or synonym describes a label, both being in the list: 0 unless the label
 * lies within it and it has the label's kinds of cell; else more for each of the label's words.
 */
int ca_words_fit(const ca_words *words, int64_t label, int64_t term);

/* What a name's text is like, whatever its term. */
typedef struct {
    bool is_silent;
    bool is_numbered;    /* one part of what its words say: "Astrocyte 1", "other T" */
    bool is_abbreviated; /* "Mk", "CD14 Mono"; but not "NK" or "T", which are the full names */
    bool is_ambiguous;   /* an abbreviation was given the commonest of its meanings: "EC" */
} ca_name_traits;

ca_name_traits ca_words_traits(const ca_words *words, int64_t name);

enum { CA_MOST_WORDS = 31 };

typedef struct {
    int32_t number;     /* the same in every name of the list */
    bool is_kind;       /* of cell, as "T cell" is and "naive" is not */
    bool is_known;      /* to the lexicon */
    bool implies_kind;  /* as "T cell" and "excitatory" do */
    bool is_implied;    /* by another word of the set */
    bool is_distancing; /* "like" or "progenitor": the cell is not quite what the others say */
} ca_word;

typedef struct {
    int32_t count;
    ca_word items[CA_MOST_WORDS];
} ca_word_list;

/*
 * What all the listed names state or imply, silent ones aside. "B" has "lymphocyte" too, and so
 * has "T/NK".
 */
ca_word_list ca_words_shared(const ca_words *words, const int64_t *names, int64_t count);

/* Words as a name, such as "CD4 T cell" or "monocyte-like cell"; or "" if there are none. */
CA_CHECKED ca_status ca_words_phrase(ca_arena *arena, const ca_words *words,
                                     const ca_word_list *list, const char **text);

#endif
