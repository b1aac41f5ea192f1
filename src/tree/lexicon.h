/*
 * The words of the field, from general knowledge of tissues and species. Lists are split by '|'.
 * Every table ends with NULL.
 */
#ifndef CA_TREE_LEXICON_H
#define CA_TREE_LEXICON_H

typedef struct {
    const char *name; /* as a node would be called */
    const char *spellings;
    const char *implied; /* earlier rows' names: what every such cell also is */
} ca_lexicon_entry;

/* Kinds of cell. Two names whose kinds have nothing to do with each other are different. */
extern const ca_lexicon_entry ca_cell_kinds[];

/* Words that qualify a kind, where they have several spellings or imply something. */
extern const ca_lexicon_entry ca_qualifiers[];

typedef struct {
    const char *spellings; /* in lower case; '?' starts one that has other meanings too */
    const char *meaning;
} ca_abbreviation;

extern const ca_abbreviation ca_abbreviations[];

/* Lists of qualifiers, of each of which a cell has one at most. */
extern const char *const ca_opposites[];

/* Kinds that several lineages have, so that they contradict no other. */
extern const char *const ca_loose_kinds[];

/* Lists of kinds, of each of which authors use one for another. There is room for 32. */
extern const char *const ca_confusable_kinds[];

/* With one of these, a name does not lie inside the rest: a monocyte progenitor is no monocyte. */
extern const char *const ca_distancing_words[];

/* What the Cell Ontology says of a type, and authors take for granted. */
extern const char *const ca_unspoken_words[];

#endif
