/* Cuts a label's name into words, and spells out its abbreviations. */
#ifndef CA_TREE_TOKENS_H
#define CA_TREE_TOKENS_H

#include <glib.h>
#include <stdbool.h>

/* What a name says of a word: "CD16+" or "CD16", "CD16-" or "non-classical", "hi" and "lo". */
typedef enum { CA_PRESENT, CA_ABSENT, CA_HIGH, CA_LOW, CA_LEVELS } ca_level;

typedef struct {
    char text[40];  /* singular, in lower case, and cut to fit; "/" stands for "and" and "or" */
    char typed[40]; /* as the name has it */
    ca_level level;
} ca_token;

typedef struct {
    ca_token items[48]; /* a name's later words are dropped */
    int count;
    bool is_numbered, is_abbreviated, is_ambiguous;
} ca_tokens;

/* The lexicon's abbreviations by spelling, with room for the caller's own words, mapped to NULL. */
GHashTable *ca_known_words_new(void);

/* Words such as "cell" and "cluster" are left out, and so are the numbers of clusters. */
void ca_tokenize(GHashTable *known, const char *name, ca_tokens *tokens);

#endif
