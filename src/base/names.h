/*
 * Lists of names, such as genes or labels, and look-up in them. Spellings that Unicode holds to be
 * the same text, as é is whether it takes one code point or two, are one name.
 */
#ifndef CA_BASE_NAMES_H
#define CA_BASE_NAMES_H

#include "base/arena.h"

/* A view; some arena owns the strings, which are UTF-8. */
typedef struct {
    const char **items;
    int64_t count;
} ca_names;

/* Those of an array, and those of a list that ends in NULL. */
#define CA_NAMES(array) ((ca_names){(const char **)(array), CA_COUNT(array)})
ca_names ca_names_of(char *const *list);

/* NULL is the same only as NULL. */
bool ca_same_text(const char *one, const char *other);

/* The first place of a name in a list without NULLs, or -1. It looks at each in turn. */
int64_t ca_names_find(ca_names names, const char *name);

/* The list's own spelling of a name that it has; any other, and NULL, as it is. */
const char *ca_as_listed(ca_names names, const char *name);

/* Numbers distinct names in the order, and the spelling, in which they are first added. */
typedef struct ca_dictionary ca_dictionary;

CA_CHECKED ca_status ca_dictionary_new(ca_arena *arena, ca_dictionary **dictionary);

/* Returns the name's number, after adding a copy of it if it is new. */
int32_t ca_dictionary_add(ca_dictionary *dictionary, const char *name);

/* Adds those that are not NULL. */
void ca_dictionary_add_all(ca_dictionary *dictionary, ca_names names);

/* Adds a name unless it is NULL, and returns the dictionary's copy. */
const char *ca_dictionary_keep(ca_dictionary *dictionary, const char *name);

/* Returns the name's number, or -1. */
int32_t ca_dictionary_find(const ca_dictionary *dictionary, const char *name);

/* The strings last as long as the dictionary; the list lasts until the next addition. */
ca_names ca_dictionary_names(const ca_dictionary *dictionary);

/* How many of the names, which may be NULL, are in the dictionary. */
int64_t ca_count_known(ca_names names, const ca_dictionary *known);

/* Numbers text by first appearance in the dictionary, with -1 for NULL. */
void ca_number_text(ca_dictionary *dictionary, ca_names text, int32_t *numbers);

/* The same into a new array, with a new list of the distinct texts. */
CA_CHECKED ca_status ca_number_distinct(ca_arena *arena, ca_names text, ca_names *distinct,
                                        int32_t **numbers);

/* Cuts a list to the names at these places, in a new array. */
CA_CHECKED ca_status ca_names_select(ca_arena *arena, const int32_t *columns, int64_t count,
                                     ca_names *names);

/* A name as it looks: stripped, and in NFKC, which has no no-break space. The caller frees it. */
char *ca_name_plain(const char *name);

/* Writes "'a', 'b' and 5 more", or "none", for a message. Returns `text`. */
const char *ca_names_preview(ca_names names, int64_t most, char *text, size_t size);

/* The same in `size` bytes that last to the end of the block. */
#define CA_PREVIEW(names, most, size) ca_names_preview(names, most, (char[size]){0}, size)

#endif
