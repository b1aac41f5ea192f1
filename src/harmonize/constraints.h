/* The curator's word on how labels are related. */
#ifndef CA_HARMONIZE_CONSTRAINTS_H
#define CA_HARMONIZE_CONSTRAINTS_H

#include "align/labelled_cells.h"
#include "align/rules.h"
#include "dataset/dataset.h"

/*
 * Not collective. Puts a table of constraints before `rules`, and the relations of a frozen tree of
 * the same annotations after them; either may be NULL. Fails, naming the lines, unless some tree
 * obeys all of that. Given the studies, it skips a row about a label whose cells are all excluded.
 */
CA_CHECKED ca_status ca_constraints_read(ca_arena *arena, const char *path,
                                         const ca_dataset *dataset, const ca_labelled *labelled,
                                         const ca_tree *frozen, ca_rules *rules, int64_t *skipped);

#endif
