/* Finds the terms of labels by their words, where their text is no name or synonym as it stands. */
#ifndef CA_TREE_TERM_MATCH_H
#define CA_TREE_TERM_MATCH_H

#include "tree/ontology.h"

/*
 * Where `terms` has CA_NO_TERM, gives a label the term that says most of what it says and nothing
 * else: "T cells" gets T cell, and so does "exhausted T 2" if there is no finer one. Of several
 * such terms, it gets one that the others are kinds of, or none. An abbreviation is also matched
 * anew if its term in `terms` has another meaning. A label that is "" is left alone.
 */
CA_CHECKED ca_status ca_match_terms(const ca_ontology *ontology, ca_names labels, int32_t *terms,
                                    ca_error *error);

#endif
